import json
from dataclasses import replace

import pytest

from agent import Agent, NoAnswer, tool
from agent.model import ModelError, Request, complete
from agent.react import check_template, with_protocol
from agent.react.signatures import describe
from agent.testing import ScriptedModel, calling
from agent.transcript import Image, Question, Result, Usage
from tests.agent.react.kit import TOOLS, Chunked, add, calculator, get_weather, hear, reading

CALL = "Thought: I multiply.\nAction: calculator\nAction Input: 2*3"
TEMPLATE = 'Use {tools} ({tool_names}) as {"a": 1} or {{b}}.\nQuestion: {input}\nThought:{agent_scratchpad}'


def agent(*script, protocol="text", template=None, tools=TOOLS, **options):
    model = ScriptedModel(*script)
    return Agent(with_protocol(model, protocol, template), tools, **options), model.requests


async def test_auto_moves_to_text_and_remembers():
    asked, requests = agent(ModelError("no_tools", "m"), CALL, "Final Answer: 6", "Hello", protocol="auto")
    assert [await asked.ask("2*3?"), await asked.ask("Hi")] == ["6", "Hello"]
    assert [bool(request.tools) for request in requests] == [True, False, False, False]
    assert [request.temperature for request in requests] == [None, 0, 0, 0]
    assert requests[2].messages[-1] == Question("Observation: <2*3>")


async def test_native_calls_are_kept_if_the_text_protocol_is_refused_too():
    asked, requests = agent(ModelError("no_tools", "m"), ModelError("rejected", "m"), "Hi", protocol="auto")
    with pytest.raises(NoAnswer):
        await asked.ask("Hi")
    await asked.ask("Hi")
    assert [bool(request.tools) for request in requests] == [True, False, True]


@pytest.mark.parametrize(
    ("protocol", "reason"), [("native", "no_tools"), ("auto", "key"), ("text", "no_tools")]
)
async def test_other_refusals_are_reported(protocol, reason):
    asked, requests = agent(ModelError(reason, "m"), protocol=protocol)
    with pytest.raises(NoAnswer):
        await asked.ask("Hi")
    assert len(requests) == 1


async def test_the_stream_is_closed_at_an_invented_observation_and_still_paid_for():
    model = Chunked([CALL, "\nObservation:", " 7", "\nFinal Answer: 7"])
    reply, shown = await hear(model)
    assert (model.sent, model.closed, shown["text"]) == (2, True, "")
    assert (reading(reply), reply.model) == ([("calculator", {"expression": "2*3"})], "chunked")
    assert reply.usage.input_tokens > 100 and reply.usage.output_tokens > 10


async def test_an_observation_in_untagged_reasoning_cuts_nothing():
    reply, _ = await hear(Chunked([f"Hmm.\n{CALL}\nObservation: 6\n", "</think>\nFinal Answer: 6"]))
    assert (reading(reply), reply.usage) == ("6", Usage(7, 3))


async def test_a_cut_off_input_is_not_run_but_a_cut_off_answer_is_kept():
    assert (await hear(Chunked([CALL], cut_off=True)))[0].problem
    reply, _ = await hear(Chunked(["Final Answer: Once upon"], cut_off=True))
    assert (reading(reply), reply.cut_off) == ("Once upon", True)


async def test_an_unreadable_reply_goes_back_a_bounded_number_of_times():
    asked, requests = agent(*["Thought: Hmm.\nAction: get_weather"] * 3)
    with pytest.raises(NoAnswer):
        await asked.ask("Weather?")
    raw, repair = requests[1].messages[-2:]
    assert (raw.text, len(requests)) == ("Thought: Hmm.\nAction: get_weather", 3)
    assert "lacks city" in repair.text


async def test_the_step_limit_asks_for_a_final_answer_with_the_same_prefix():
    asked, requests = agent(CALL, "Final Answer: 6", max_steps=1)
    assert await asked.ask("2*3?") == "6"
    first, last = requests
    assert "Final Answer" in last.messages[-1].text
    assert (last.system, last.messages[: len(first.messages)]) == (first.system, first.messages)


async def test_custom_tools_take_a_bare_list_of_numbers():
    @tool
    def subtract(numbers: list[float]) -> float:
        """Take the other numbers from the first."""
        return numbers[0] - sum(numbers[1:])

    steps = [
        "Action: add\nAction Input: 1,2,3,4",
        "Action: subtract\nAction Input: 10,5,6",
        "Final Answer: -1",
    ]
    asked, requests = agent(*steps, tools=[add, subtract])
    assert await asked.ask("1+2+3+4-5-6=?") == "-1"
    assert [request.messages[-1].text for request in requests[1:]] == [
        "Observation: 10.0",
        "Observation: -1.0",
    ]


@pytest.mark.parametrize("template", [None, TEMPLATE])
async def test_images_are_kept(template):
    model, image = ScriptedModel("A cat."), Image("image/png", "AAAA")
    await complete(
        with_protocol(model, "text", template), Request("", [Question("What?", images=(image,))], TOOLS)
    )
    assert model.requests[0].messages[-1].images == (image,)


@pytest.mark.parametrize("protocol", ["auto", "native", "text", "json", "choose"])
async def test_a_request_without_tools_is_plain_chat(protocol):
    model, request = ScriptedModel("Thought: is a noun"), Request("Be kind.", [Question("Hi")])
    reply = await complete(with_protocol(model, protocol), request)
    assert (reply.text, model.requests) == ("Thought: is a noun", [request])


async def test_native_calls_pass_and_one_written_as_text_is_run():
    written = '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'
    broken = written.replace("city", "town")
    asked, requests = agent(calling("clock"), broken, written, "Rain at noon.", protocol="native")
    assert await asked.ask("Weather?") == "Rain at noon."
    assert "one short sentence" in requests[0].system
    assert [m.text for m in requests[3].messages if isinstance(m, Result)] == ["noon", "Rain in Oslo"]


@pytest.mark.parametrize(
    "answer",
    [
        "Action: buy milk",
        "Thought: a noun.\nFinal Answer: a game show phrase.",
        '{"name": "Ada", "parameters": {"age": 36}}',
        f"A call looks like this:\n```\n{CALL}\n```",
        f"```\n{CALL}\n```\nThat is how ReAct looks.",
        f"Here is a sample run:\n\n{CALL}\nObservation: 6\nFinal Answer: 6",
    ],
)
async def test_a_native_answer_is_not_mistaken_for_a_call(answer):
    asked, _ = agent(answer, protocol="native")
    assert await asked.ask("Show me.") == answer


async def test_the_json_protocol():
    call = {"thought": "I look.", "action": "get_weather", "action_input": {"city": "Oslo"}}
    answer = {"thought": "Done.", "action": "Final Answer", "action_input": "Rain."}
    asked, requests = agent(json.dumps(call), json.dumps(answer), protocol="json", max_steps=1)
    assert await asked.ask("Weather?") == "Rain."
    assert json.loads(requests[1].messages[-2].text) == call
    choices = [request.json_schema["properties"]["action"]["enum"] for request in requests]
    assert choices == [[*(tool.name for tool in TOOLS), "Final Answer"], ["Final Answer"]]


async def test_a_template_is_filled_once_and_other_braces_stay():
    asked, requests = agent("Thought: Hmm.", CALL, "Final Answer: 6", template=TEMPLATE, tools=[calculator])
    transcript = []
    assert await asked.ask("{tools} {{x}}?", transcript) == "6"
    opening = 'Use calculator(expression): Arithmetic. (calculator) as {"a": 1} or {b}.'
    opening += "\nQuestion: {tools} {{x}}?" + f"\n[Local time: {transcript[0].time}]\nThought:"
    first, repair, last = (request.messages for request in requests)
    assert first == [Question(opening)]
    assert len(repair) == 1 and repair[0].text.startswith(f"{opening} Hmm.\nYour reply has no action")
    assert last[0].text.startswith(f"{opening} I multiply.\nAction: calculator\n")
    assert last[0].text.endswith("\nObservation: <2*3>\nThought:")


@pytest.mark.parametrize(("template", "count"), [(TEMPLATE, 3), ("{chat_history}" + TEMPLATE, 1)])
async def test_a_template_keeps_the_history(template, count):
    asked, requests = agent("Final Answer: Hello, Ada.", "Final Answer: Ada.", template=template)
    transcript = []
    await asked.ask("I am Ada.", transcript)
    await asked.ask("Who am I?", transcript)
    assert len(requests[1].messages) == count
    assert "I am Ada." in requests[1].messages[0].text


@pytest.mark.parametrize(
    "replies",
    [
        [" I know this.\nAnswer: Paris"],
        [" I should think of France first.", "Final Answer: Paris"],
        ["Paris", "Paris"],  # a model that never writes a label is still heard
    ],
)
async def test_a_reply_goes_on_from_the_templates_thought(replies):
    asked, requests = agent(*replies, template=TEMPLATE)
    assert (await asked.ask("The capital?"), len(requests)) == ("Paris", len(replies))


def test_a_bad_template_is_refused_by_name():
    with pytest.raises(ValueError, match=r"lacks \{input\} and \{agent_scratchpad\}"):
        check_template("{tools} {{input}}")
    with pytest.raises(ValueError, match="text protocol"):
        with_protocol(ScriptedModel(), "native", TEMPLATE)


def test_a_signature_tells_what_the_schema_does():
    node = {
        "properties": {"unit": {"enum": ["C", "F"]}, "next": {"$ref": "#/$defs/Node"}},
        "required": ["unit"],
    }
    schema = {"properties": {"at": {"$ref": "#/$defs/Node", "description": "Where"}}, "$defs": {"Node": node}}
    assert describe([get_weather, add]) == (
        "get_weather(city, days?: integer): The forecast.\nadd(numbers: [number]): Add numbers."
    )
    line = describe([replace(add, parameters=schema)])
    assert line.startswith('add(at?: {unit: "C"|"F", next?: {') and line.endswith("(Where)): Add numbers.")
