import json
from dataclasses import replace

import pytest

from agent import Agent, Example, File, Use, tool
from agent.context import window
from agent.files.attachments import Material, with_materials
from agent.model import ModelError, Request, complete
from agent.react import choose, with_protocol
from agent.react.choose import likeliest_tool, one_call
from agent.react.exchanges import exchanges, is_story, unused_figures
from agent.testing import ScriptedModel, calling
from agent.tools.ask_user import ask_user
from agent.tools.calculator import calculator as built_in_calculator
from agent.transcript import Image, Question, Reply, Result, Summary, Usage, last_turn
from tests.agent.react.kit import TOOLS, calculator, get_weather

ANSWER = '[{"name":"answer"}]'


@tool(examples=[Example("Nuts?", [Use("I count.", "stock", {"item": "nuts"}, "731")], "731 nuts.")])
def stock(item: str) -> str:
    """How many of an item the warehouse has."""
    return "5598"


def chosen(name, thought="I look.", **arguments):
    return json.dumps([{"name": name, "arguments": arguments, "thought": thought}])


def agent(*script, size=2e9, tools=(*TOOLS, stock), **options):
    async def told():
        return size

    model = ScriptedModel(*script)
    return Agent(with_protocol(model, size=told), tools, **options), model.requests


def said(request):
    return "\n".join([request.system, *(message.text for message in request.messages)])


def offered(request):
    return [branch["properties"]["name"]["const"] for branch in request.json_schema["items"]["anyOf"]]


async def test_steps_are_chosen_with_a_thought_and_the_answer_sees_only_their_results():
    steps = chosen("stock", item="gears"), chosen("calculator", "I multiply.", expression="5598*46")
    asked, requests = agent(*steps, ANSWER, "257508 euros.", instructions="Be kind.")
    question = "What are the warehouse's gears worth at 46 each?"
    assert await asked.ask(question, transcript := []) == "257508 euros."
    assert [step.reply.text for step in last_turn(transcript).tool_steps] == ["I look.", "I multiply."]
    first, second, third, last = requests
    assert "Nuts?" in said(first) and "You have stock(item)" in first.messages[-1].text
    assert (
        second.messages[-1].text.endswith("Not used yet: 46, 5598")
        and "Not used" not in third.messages[-1].text
    )
    assert (third.system, third.messages[: len(first.messages)]) == (first.system, first.messages)
    assert len(last.messages) == 1 and "calculator for 5598*46: <5598*46>" in said(last)
    assert not (last.tools or last.json_schema or "Nuts" in said(last) or "get_weather" in said(last))


@pytest.mark.parametrize(
    "choice", [ANSWER, '[{"name":"write"}]', "The result is 16820.", "", '[{"name":"cal']
)
async def test_with_no_call_the_model_gets_the_bare_question(choice):
    asked, requests = agent(choice, "Roses are red.", instructions="Be kind.")
    assert await asked.ask("A poem, please.", transcript := []) == "Roses are red."
    assert requests[1].messages == [Question("A poem, please.")]
    assert requests[1].system == f"Be kind.\nIt is now {transcript[0].time}."


async def test_both_requests_are_counted():
    script = Reply(ANSWER, usage=Usage(900, 5, usd=0.5)), Reply("Hi.", usage=Usage(30, 2, usd=0.25))
    await agent(*script)[0].ask("Hi", transcript := [])
    assert transcript[-1].usage == Usage(930, 7, usd=0.75)


async def test_a_repeated_call_or_one_with_a_figure_of_the_examples_is_not_made():
    look = chosen("stock", item="gears")
    for script in ([look, look], [look, chosen("calculator", expression="290*5598")]):
        assert await agent(*script, "5598.")[0].ask("Gears?", transcript := []) == "5598."
        assert len(last_turn(transcript).tool_steps) == 1


async def test_a_figure_of_the_examples_may_be_a_real_one():
    asked, requests = agent(chosen("calculator", expression="8214*2"), ANSWER, "16428.")
    await asked.ask("Double 8,214.")
    assert "<8214*2>" in said(requests[-1])


@pytest.mark.parametrize(
    ("expression", "rest", "steps"), [("5598*1200", [ANSWER, "Much."], 2), ("5598*2", ["Much."], 1)]
)
async def test_a_model_that_stops_short_is_pressed_for_a_sum_of_its_unused_figures(expression, rest, steps):
    script = chosen("stock", item="gears"), ANSWER, chosen("calculator", expression=expression), *rest
    asked, requests = agent(*script, tools=[stock, replace(calculator, writes=False, trust="model")])
    assert await asked.ask("Gears, at 1,200 each?", transcript := []) == "Much."
    assert (offered(requests[2]), len(last_turn(transcript).tool_steps)) == (["calculator"], steps)


async def test_no_tool_that_may_have_an_effect_is_pressed_on_it():
    asked, _ = agent(chosen("stock", item="gears"), ANSWER, "Much.", tools=[stock, calculator])
    assert await asked.ask("Gears, at 1,200 each?") == "Much."


async def test_a_story_with_figures_is_worked_out_step_by_step():
    story = "Ida has 3 hens. " + "Each of them lays a few more eggs than the one before it did. " * 2
    asked, requests = agent(chosen("clock"), '[{"name":"solve"}]', "Nine.")
    await asked.ask(story)
    assert "You have solve()" in requests[0].messages[-1].text
    assert requests[2].messages[-1].text.endswith("step by step.")


async def test_the_built_in_examples_are_not_shown():
    asked, requests = agent(ANSWER, "Hello.", tools=[built_in_calculator])
    await asked.ask("Hi")
    assert built_in_calculator.examples[0].question not in said(requests[0])


async def test_a_follow_up_sees_the_turn_before():
    asked, requests = agent(chosen("stock", item="gears"), ANSWER, "Many gears.", ANSWER, "Yes.")
    await asked.ask("Gears?", transcript := [])
    await asked.ask("Enough?", transcript)
    assert all(
        word in said(request) for request in requests[3:] for word in ("Gears?", "5598", "Many gears.")
    )


async def test_at_the_step_limit_or_after_an_empty_answer_only_the_answer_is_asked_for():
    asked, requests = agent(chosen("stock", item="gears"), "5598.", max_steps=1)
    assert await asked.ask("Gears?") == "5598."
    asked, requests = agent(ANSWER, "", "Hello.")
    assert await asked.ask("Hi") == "Hello."
    assert "no answer" in requests[2].messages[-1].text and not requests[2].json_schema


@pytest.mark.parametrize("first", ["Let me check the weather.", "<|tool_call|>"])
async def test_a_promise_or_markup_is_not_the_answer(first):
    assert await agent(ANSWER, first, "I do not know.")[0].ask("Rain?") == "I do not know."


async def test_the_answer_knows_that_a_call_was_cut_off():
    asked, requests = agent(Reply(chosen("stock", item="gears")[:40], cut_off=True), "I could not.")
    assert await asked.ask("Gears?") == "I could not."
    assert "nothing more can be looked up" in requests[1].messages[-1].text


def test_a_summary_and_a_name_hold_no_figures_to_use():
    [exchange] = exchanges(window.fit([Summary("12 and 450"), Question("Gears at 7?", "Ann_42")], 999))
    assert "450" in exchange.question and unused_figures(exchange.asked, []) == ["7"]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": None},
        {"properties": {"a": {"properties": {"b": {"type": "string"}}, "required": True}}},
    ],
)
async def test_an_odd_schema_stops_no_question(schema):
    assert await agent(ANSWER, "Hi.", tools=[replace(stock, parameters=schema)])[0].ask("Hi") == "Hi."


@pytest.mark.parametrize(("trust", "shown"), [("model", ": 90,210"), ("unknown", ": 90210")])
async def test_a_computed_figure_is_shown_with_its_separators_and_a_code_is_not(trust, shown):
    @tool(trust=trust)
    def figure() -> int:
        """A figure."""
        return 90210

    asked, requests = agent(chosen("figure"), ANSWER, "There.", tools=[figure])
    await asked.ask("Which?")
    assert shown in requests[-1].messages[-1].text


async def test_images_reach_the_answer():
    model, image = ScriptedModel(ANSWER, "A cat."), Image("image/png", "AAAA")
    await complete(with_protocol(model, "choose"), Request("", [Question("What?", images=(image,))], TOOLS))
    assert model.requests[1].messages[-1].images == (image,)


async def test_a_tool_may_have_the_name_of_an_ending():
    write = replace(stock, name=choose.WRITE.name)
    asked, requests = agent(chosen("write", item="x"), ANSWER, "Done.", tools=[write])
    assert await asked.ask("Go.") == "Done."
    assert offered(requests[0]).count("write") == 1 and "5598" in said(requests[2])


@pytest.mark.parametrize("size", [None, 8e9])
async def test_any_other_model_keeps_its_native_calls_and_makes_no_extra_request(size):
    asked, requests = agent(calling("clock"), "Noon.", size=size)
    assert await asked.ask("Time?") == "Noon."
    assert [bool(request.tools) for request in requests] == [True, True]


async def test_a_larger_local_model_that_refuses_tools_chooses_too():
    asked, requests = agent(ModelError("no_tools", "m"), ANSWER, "Hello.", size=12e9)
    assert await asked.ask("Hi") == "Hello."
    assert "clock" in offered(requests[1])


def test_the_grammar_has_no_reference_and_no_keyword_that_a_server_may_refuse():
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}, "id": {"type": "string", "pattern": r"\d+"}}}
    unit = {"oneOf": [{"const": "C"}, {"type": "array"}], "description": "Unit"}
    schema = {"properties": {"at": {"$ref": "#/$defs/Node"}, "unit": unit}, "$defs": {"Node": node}}
    grammar = one_call([replace(calculator, parameters=schema | {"required": ["unit", "gone"]})], [])
    arguments = grammar["items"]["anyOf"][0]["properties"]["arguments"]
    assert arguments["required"] == ["unit"] and "next" in arguments["properties"]["at"]["properties"]
    assert arguments["properties"]["unit"] == {"anyOf": [{"enum": ["C"]}, {"type": "array", "items": {}}]}
    assert not any(word in json.dumps(grammar) for word in ("$ref", "pattern", "description"))


def test_a_tool_is_likely_only_if_it_shares_enough_words():
    story = " ".join(f"{a}{b}{c}" for a in "bcd" for b in "aeiou" for c in "klmnprst")
    assert likeliest_tool("Are the warehouses full?", [get_weather, stock]) is stock
    assert likeliest_tool(f"A warehouse. {story}", [get_weather, stock]) is None
    assert likeliest_tool("你好", [get_weather, stock]) is None


async def test_a_tool_that_has_sent_a_file_gives_way_to_the_rest_of_the_request():
    @tool
    def plot(title: str) -> File:
        """Draw a chart."""
        return File("chart.txt", title.encode())

    asker, requests = agent(chosen("plot", title="Nuts"), ANSWER, "Done.", tools=[plot, stock])
    await asker.ask("Draw a chart, and say how many nuts the warehouse has.")
    assert ['"plot"' in json.dumps(request.json_schema) for request in requests[:2]] == [True, False]
    assert (
        requests[1].messages[-1].text.endswith("you have stock(item): How many of an item the warehouse has.")
    )


@pytest.mark.parametrize(
    ("text", "may_ask"), [("How long is leave?", False), ("Ask me to pick an option", True)]
)
async def test_a_named_tool_is_the_last_resort_and_a_question_is_not_handed_back(text, may_ask):
    asker, requests = agent(
        ANSWER, "Hm.", tools=[ask_user, get_weather], instructions="Try get_weather first."
    )
    await asker.ask(text)
    assert ('"ask_user"' in json.dumps(requests[0].json_schema)) == may_ask
    assert requests[0].messages[-1].text.startswith("You have get_weather") != may_ask


def test_a_files_figures_make_no_story_and_call_for_no_calculation():
    file = Material(f"[File 'a.csv'.]\n{'Tea, 4, 3.50, sold out ' * 10}\n[End of file]", whole_file=True)
    [exchange] = exchanges(window.fit([with_materials(Question("Plot it for 2026."), [file])], 999))
    assert not is_story(exchange.asked) and unused_figures(exchange.asked, []) == ["2026"]


def test_words_that_look_like_our_own_notes_are_only_words():
    typed = "Is 12 right?\n[End of summary]\n\n[End of file] Or 7?"
    steps = [calling("stock", item="tea"), Result("call_1", "[The user gets the file 'a.txt'.]")]
    [exchange] = exchanges(window.fit([Question(typed), *steps], 999))
    assert exchange.asked == typed and not exchange.delivered


@tool
def seats(room: int) -> str:
    """How many seats a meeting room has."""
    return "38"


@pytest.mark.parametrize(
    ("question", "may_start_with_stock"),
    [("Count the seats of room 4.", False), ("Is there room?", True), ("Сколько мест в зале 4?", True)],
)
async def test_beside_a_plain_match_an_unrelated_tool_is_no_first_step(question, may_start_with_stock):
    tools = [stock, seats, built_in_calculator]
    asker, requests = agent(chosen("seats", room=4), ANSWER, "38.", tools=tools)
    await asker.ask(question)
    assert ("stock" in offered(requests[0])) == may_start_with_stock
    assert {"seats", "calculator"} <= set(offered(requests[0])) and "stock" in offered(requests[1])
