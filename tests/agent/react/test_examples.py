from dataclasses import replace

import pytest

from agent import Agent, Example, Use, tool
from agent.react import with_protocol
from agent.react.figures import GUESSED
from agent.react.prompt import BEGINNING, TEXT
from agent.testing import ScriptedModel
from tests.agent.react.kit import calculator, get_weather

ONE = Example("Nuts?", [Use("I count.", "stock", {"item": "nuts"}, "731")], "731 nuts.")
BOTH = Example(
    "Nuts and bolts?",
    [
        Use("I count both.", "stock", {"item": "nuts"}, "731"),
        Use("", "stock", {"item": "bolts"}, "205"),
        Use("I add.", "calculator", {"expression": "731+205"}, "936"),
    ],
    "936.",
)


@tool(examples=[ONE, BOTH])
def stock(item: str) -> str:
    """Count an item."""
    return "756782"


async def shown(*tools):
    model = ScriptedModel("Hello")
    await Agent(with_protocol(model, "text"), tools).ask("Hi")
    *examples, question = [message.text for message in model.requests[0].messages]
    assert question.startswith(BEGINNING + "Hi\n[Local time: ")
    return examples


async def test_an_example_is_acted_out_step_by_step():
    turns = await shown(stock, calculator)
    assert turns[turns.index(BOTH.question) :][1:6] == [
        "Thought: I count both.\nAction: stock\nAction Input: nuts\nAction: stock\nAction Input: bolts",
        "Observation: 731\nObservation: 205",
        "Thought: I add.\nAction: calculator\nAction Input: 731+205",
        "Observation: 936",
        "Thought: That is all.\nFinal Answer: 936.",
    ]


async def test_the_tool_with_most_examples_comes_last_and_ends_on_its_first():
    questions = ["What is 6 * 7?", BOTH.question, ONE.question]
    assert [turn for turn in await shown(stock, calculator) if turn in questions] == questions


async def test_an_example_that_needs_a_tool_that_is_off_is_left_out():
    turns = await shown(stock, get_weather)
    assert ONE.question in turns and BOTH.question not in turns


async def test_examples_stop_at_their_budget_and_every_first_precedes_any_second():
    def numbered(n):
        uses = [Use("I count.", f"tool_{n}", {"item": "nuts"}, "7")]
        examples = [Example(question, uses, "7.") for question in ("First?", "Second?")]
        return replace(stock, name=f"tool_{n}", examples=examples)

    few, many, more = [await shown(*map(numbered, range(count))) for count in (3, 100, 200)]
    assert (few.count("First?"), few.count("Second?")) == (3, 3)
    assert many == more and "Second?" not in many
    assert TEXT.example_bytes / 3 < len("".join(many)) < TEXT.example_bytes


def test_an_example_must_use_its_tool():
    with pytest.raises(TypeError, match="never uses count"):

        @tool(examples=[ONE])
        def count(item: str) -> str:
            """Count an item."""


LOOK = "Action: stock\nAction Input: rivets"


async def converse(question, *script, tools=(stock, calculator), **options):
    model = ScriptedModel(*script)
    answer = await Agent(with_protocol(model, "text"), tools, **options).ask(question)
    return answer, [request.messages[-1].text for request in model.requests[1:]]


@pytest.mark.parametrize("reply", ["Final Answer: 731 rivets", "Action: calculator\nAction Input: 731*2"])
async def test_a_figure_from_an_example_is_sent_back(reply):
    answer, told = await converse("Rivets?", reply, LOOK, "Final Answer: 756782")
    assert answer == "756782"
    assert told[0].startswith("731 is from an example")


async def test_mental_arithmetic_is_sent_to_the_calculator():
    call = "Action: calculator\nAction Input: 90417*2683"
    answer, told = await converse("90417 * 2683?", "Final Answer: 25,000,000", call, "Final Answer: Done")
    assert (answer, told) == ("Done", [GUESSED, "Observation: <90417*2683>"])
    assert await converse("90417 * 2683?", "Final Answer: 25000000", tools=[stock]) == ("25000000", [])


async def test_a_miscopied_result_is_sent_back():
    answer, told = await converse("Rivets?", LOOK, "Final Answer: 7,567,820", "Final Answer: 756782")
    assert answer == "756782"
    assert told[1].endswith("exactly 756782.")


@pytest.mark.parametrize(
    ("question", "script"),
    [
        ("Is 731 prime?", ["Final Answer: 731 is not."]),
        ("17 * 43?", ["Final Answer: 731", "Final Answer: 731"]),
        ("Rivets, times ten?", [LOOK, "Final Answer: 7567820", "Final Answer: 7567820"]),
        ("Rivets?", [LOOK, "Final Answer: 756,782"]),
        ("Rivets?", [LOOK, "Final Answer: About 756,700"]),
        ("Rivets?", [LOOK, "Final Answer: 756782,00"]),
        ("When did Apollo 11 land?", ["Final Answer: 1969"]),
        pytest.param(
            "How far is the Moon?",
            ["Final Answer: 384,400 km"],
            marks=pytest.mark.xfail(reason="figures.py must read window.unstamped(last)", strict=True),
        ),
        ("Explain 16-bit ports.", ["Final Answer: " + "They run up to 65535. " * 10 + "Done."]),
        ("19/26?", ["Final Answer: 0.731"]),
        ("17 * 43?", ["Thought: Hm.", "Thought: Hm.", "Final Answer: 731"]),
        ("Rivets, times ten?", [LOOK, "Final Answer: 756782 times ten is 7567820"]),
    ],
)
async def test_a_figure_that_is_given_or_meant_stands(question, script):
    answer, told = await converse(question, *script)
    assert (f"Final Answer: {answer}", len(told)) == (script[-1], len(script) - 1)


async def test_the_last_reply_that_the_step_limit_allows_stands():
    answer, _ = await converse("Rivets?", LOOK, "Final Answer: 731", max_steps=1)
    assert answer == "731"


async def test_only_the_figures_of_shown_examples_are_doubted_however_they_are_grouped():
    assert await converse("5 * 41?", "Final Answer: 205", tools=[stock]) == ("205", [])
    grouped = replace(stock, examples=[replace(ONE, uses=[replace(ONE.uses[0], result="1,857,450")])])
    assert await converse("Far?", "Final Answer: 450 m", tools=[grouped]) == ("450 m", [])
    _, told = await converse("Rivets?", "Final Answer: 1857450", "Final Answer: None", tools=[grouped])
    assert told[0].startswith("1857450 is from an example")


async def test_examples_past_the_budget_take_no_room_from_the_conversation():
    model = with_protocol(ScriptedModel(context=4096), "text")
    rooms = [await Agent(model, [replace(stock, examples=[ONE] * count)]).room() for count in (100, 1000)]
    assert rooms[0] == rooms[1] > 1500
