"""Replies that pass for an answer. The markups follow each family's chat template."""

import json

import pytest

from agent import Agent, NoAnswer, tool
from agent.model import Request
from agent.react import with_protocol
from agent.react.protocol import ANNOUNCE
from agent.testing import ScriptedModel, calling
from agent.transcript import Delta, Question
from tests.agent.react.kit import TOOLS, Chunked, hear, reading

ARGUMENTS = '{"city": "Oslo", "days": 2}'
CALL = f'{{"name": "get_weather", "arguments": {ARGUMENTS}}}'


def dsml(bar="｜"):
    tag = f"{bar}DSML{bar}"
    return (
        f'<{tag}function_calls>\n<{tag}invoke name="get_weather">\n'
        f'<{tag}parameter name="city" string="true">Oslo</{tag}parameter>\n'
        f'<{tag}parameter name="days" string="false">2</{tag}parameter>\n'
        f"</{tag}invoke>\n</{tag}function_calls>"
    )


MARKUPS = {
    "DeepSeek": dsml(),
    "DeepSeek, with plain bars": dsml("|"),
    "DeepSeek, with doubled bars": dsml("｜｜"),
    "DeepSeek R1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather\n"
    f"```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "invoke": dsml("").replace("DSML", ""),
    "Granite": f"<|tool_call|>[{CALL}]",
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0"
    f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "GLM": "<tool_call>get_weather\n<arg_key>city</arg_key>\n<arg_value>Oslo</arg_value>\n"
    "<arg_key>days</arg_key>\n<arg_value>2</arg_value>\n</tool_call>",
    "Harmony": f"<|channel|>commentary to=functions.get_weather <|constrain|>json"
    f"<|message|>{ARGUMENTS}<|call|>",
    "Mistral": f"[TOOL_CALLS]get_weather[ARGS]{ARGUMENTS}",
    "Llama": f"<|python_tag|>{CALL.replace('arguments', 'parameters')}<|eom_id|>",
    "Python": '[get_weather(city="Oslo", days=2)]',
    "Gemma": '```tool_code\nprint(get_weather(city="Oslo", days=2))\n```',
    "elements": "<get_weather>\n<city>Oslo</city>\n<days>2</days>\n</get_weather>",
    "JSON": CALL,
    "OpenAI's JSON": json.dumps(
        {"type": "function", "function": {"name": "get_weather", "arguments": ARGUMENTS}}
    ),
    "Gemma 4": '<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>,days:2}<tool_call|>',
    "Gemini": 'print(default_api.get_weather(city="Oslo", days=2))',
    "Command R": f'[{{"tool_call_id": "0", "tool_name": "get_weather", "parameters": {ARGUMENTS}}}]',
    "Apertus": f'<|tools_prefix|>[{{"get_weather": {ARGUMENTS}}}]<|tools_suffix|>',
    "Kimi, without its tokens": f"functions.get_weather:0{ARGUMENTS}",
    "a log": f"[Called tool get_weather with {ARGUMENTS}]",
    "labels": f"Tool: get_weather\nArguments: {ARGUMENTS}",
    "attributes": '<get_weather city="Oslo" days="2"/>',
    "wrapped JSON": f'{{"tool_calls": [{CALL}]}}',
    "flat JSON": '{"tool": "get_weather", "city": "Oslo", "days": 2}',
    "JSON and a courtesy": f"{CALL}\nPlease wait.",
    "a stray token": f"<|im_start|>{CALL}",
}


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize("opening", ["", "One look at the sky. ", "Ein Blick:\n\n"])
@pytest.mark.parametrize("markup", MARKUPS)
async def test_a_call_in_any_markup_is_run(protocol, opening, markup):
    reply, _ = await hear(Chunked([opening, MARKUPS[markup]]), protocol)
    assert reading(reply) == [("get_weather", {"city": "Oslo", "days": 2})]
    assert "Oslo" not in reply.text


async def test_a_fenced_call_is_run_if_the_model_says_that_it_is_making_it():
    reply, _ = await hear(Chunked([f"I will use the weather tool:\n```json\n{CALL}\n```"]), "native")
    assert (reply.text, len(reply.calls)) == ("I will use the weather tool:", 1)


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize(
    "text",
    [
        dsml()[:90],
        dsml().replace("get_weather", "get_tides"),
        dsml().replace("city", "town"),
        "Fine.<|tool_call|>",
        f"<|tool_call|>[{{'arguments': {ARGUMENTS}}}]",
        "call:get_weather{city:Oslo}",
        "[called tool: get_weather]",
        "<tool_call>the weather in Oslo</tool_call>",
        "<|channel|>commentary to=functions.get_tides <|message|>{}",
        f"Sure. {CALL[:-9]}",
        "Let me check if it is raining.",
        "Let me check the forecast for tomorrow.",
        "One moment, please.",
        "I'll add these numbers.",
        'I will call `get_weather(city="Oslo")` next.',
        "Let me fetch the data. This may take a few seconds.",
        "To find the product, I will use the calculator tool.",
        "Sure! Let me check the weather in Oslo for you. One moment, please.",
        "I'll look that up.",
        "Checking the forecast now…",
        "I am going to call `run_python` for this:",
        "好的，我来查一下奥斯陆的天气。",
        "Сейчас посмотрю погоду в Осло.",
        "Voy a buscar el tiempo en Oslo.",
    ],
)
async def test_a_broken_or_only_announced_call_is_asked_for_again(protocol, text):
    assert reading((await hear(Chunked([text]), protocol))[0]) == "repair"


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize(
    "answer",
    [
        "It is 4. Let me know if you need more.",
        "I will check the weather if you tell me the city.",
        "Shall I look that up?",
        "Let me calculate: 2 + 2 = 4.",
        "Let me calculate that. It is 4.",
        "I'll be glad to help.",
        "Reading is good for you.",
        "Running shoes cost about 80 euros.",
        "I used calculator(2*3) and got 6.",
        "Write it so:\n```python\nadd([1, 2])\n```",
        f"DeepSeek writes:\n```\n{dsml()}\n```",
        "Granite opens a call with `<|tool_call|>`.",
        "The token <|im_end|> ends a turn.",
        "<s>old price</s> 12 euros",
        "Plan:\nThought: I can do this",
        "A worksheet.\nThought: I fail\nAction: breathe",
        "The call is:\nadd(1, 2)",
        "def add(a, b):\n    return a + b\n\nadd(1, 2)",
        "Let me calculate it:\n```python\ndef add(a, b):\n    return a + b\nadd(1, 2)\n```",
        "s = set()\ns.add(1)",
        "clock() gives CPU time. For wall time use time()",
        'For example:\nget_weather(city="Oslo")',
        '<appSettings>\n<add key="a" value="b"/>\n</appSettings>',
        "<clock>12:00</clock>",
        "<tool_call> is the tag that opens a call.",
        "Qwen has these tags: <tool_call> and </tool_call>.",
        "模型用<tool_call>标签开始调用。",
        f"Here, <tool_call>{CALL}</tool_call> asks for the weather.",
        f"> <tool_call>{CALL}</tool_call>\n\nThat line of your log is a call.",
        f"~~~\n<tool_call>{CALL}</tool_call>\n~~~\nThat is the format.",
        "<|endoftext|> is the last token.",
        "I'll look forward to it!",
        "Let's get started!",
        "I'll call you Sam.",
        "I will not search for that.",
        "I'll avoid such mistakes.",
        "Let's talk about the weather.",
        'He said, "I will check the oven."',
        "I'll convert it to Celsius, which gives 20 °C.",
        "The postcode is SW1A 1AA.",
    ],
)
async def test_a_real_answer_stands(protocol, answer):
    assert reading((await hear(Chunked([answer]), protocol))[0]) == answer


@pytest.mark.parametrize("markup", ["DeepSeek", "Granite", "Kimi", "Mistral"])
async def test_markup_is_not_streamed(markup):
    model = with_protocol(Chunked(list(f"One look. {MARKUPS[markup]}")), "text")
    shown = ""
    async for piece in model.stream(Request("", [Question("?")], TOOLS)):
        shown += piece.text if isinstance(piece, Delta) else ""
    assert shown == "One look. "


@pytest.mark.parametrize("answer", ["It is 1 <2", "The tag <|tool_call|> opens a call."])
async def test_what_only_looked_like_markup_is_streamed_in_the_end(answer):
    assert (await hear(Chunked(list(answer))))[1]["text"] == answer


async def ask(question, *script, tools=TOOLS):
    model = ScriptedModel(*script)
    return await Agent(with_protocol(model), tools).ask(question), model.requests


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Give me a line of Python that sums 1 and 2.", "add(1, 2)"),
        ("What does a call of get_weather look like?", f"```json\n{CALL}\n```"),
    ],
)
async def test_a_sample_that_was_asked_for_is_not_run(question, answer):
    assert (await ask(question, answer))[0] == answer


@pytest.mark.parametrize("token", ["</s>", "<end_of_turn>", "\u200b", "<|channel>thought\n<channel|>"])
async def test_a_reply_with_nothing_to_read_is_asked_for_again(token):
    assert (await ask("The capital?", token, "Rome."))[0] == "Rome."


async def test_a_stray_token_is_no_part_of_an_answer_and_no_answer_by_itself():
    answer, requests = await ask("The capital?", "<|im_end|>", "<|assistant|>Rome.<|im_end|>")
    assert (answer, len(requests)) == ("Rome.", 2)


async def test_a_model_that_stops_at_its_note_is_no_longer_asked_for_one():
    answer, requests = await ask("Time?", "Let me check.", calling("clock"), "Noon.")
    assert (answer, [ANNOUNCE in request.system for request in requests]) == ("Noon.", [True, False, False])


async def test_a_promise_is_never_the_answer():
    with pytest.raises(NoAnswer):
        await ask("Time?", *["Let me check."] * 3)


async def test_words_that_were_asked_for_are_no_promise():
    assert (await ask("Translate: Voy a comprobarlo.", "I will check it."))[0] == "I will check it."


@tool(writes=True)
def remember(fact: str) -> str:
    """Save a fact."""
    return "Saved."


async def test_a_promise_to_act_stands_only_once_it_is_kept():
    script = "I'll remember that.", calling("remember", fact="tea"), "I'll remember that."
    answer, requests = await ask("I like tea.", *script, tools=[remember])
    assert (answer, len(requests)) == ("I'll remember that.", 3)
