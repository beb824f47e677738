from dataclasses import replace

import pytest

from agent import Agent, Example, Use, tool
from agent.context import window
from agent.model import Request
from agent.react import with_protocol
from agent.react.text.examples import FIXED_TOKENS, NO_TOOL
from agent.react.text.prompt import BEGINNING, JSON, TEXT, as_text, flatten
from agent.testing import ScriptedModel
from agent.transcript import Question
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


@pytest.mark.parametrize("dialect", [TEXT, JSON], ids=["text", "json"])
def test_the_room_kept_for_the_fixed_examples_covers_them_and_the_labels_of_a_tools_own(dialect):
    own = [replace(ONE, question=f"Nuts in box {letter}?") for letter in "abcde"]
    request = Request("", [Question("Hi")], [replace(stock, examples=own)])
    *examples, _ = as_text(request, dialect).messages
    assert window.size(flatten([turn for turns in NO_TOOL for turn in turns], dialect.write)) <= FIXED_TOKENS
    assert window.size(examples) <= FIXED_TOKENS + window.tokens(repr(own)) * 3 // 4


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


async def converse(question, *script, protocol="text"):
    model = ScriptedModel(*script)
    return await Agent(with_protocol(model, protocol), [stock, calculator]).ask(question), model.requests


@pytest.mark.parametrize("protocol", ["text", "json"])
@pytest.mark.parametrize(
    "leak",
    ["731 rivets", "The result is 936.", "Nuts.", "The Pacific.", "We have " + "very " * 9 + "few: 731."],
)
async def test_an_answer_that_echoes_an_example_is_written_again_with_none_in_view(protocol, leak):
    script = LOOK, f"Final Answer: {leak}", "756782 rivets"
    answer, requests = await converse("Rivets?", *script, protocol=protocol)
    (question,) = requests[-1].messages
    assert answer == "756782 rivets" and "756782" in question.text
    assert "Count an item" not in requests[-1].system and not requests[-1].json_schema


@pytest.mark.parametrize(
    ("question", "script"),
    [
        ("Is 731 prime?", ["Final Answer: 731 is not."]),
        ("The postcode of Beverly Hills, on Route 2?", ["Final Answer: 90210"]),
        ("A snack?", ["Final Answer: Have an apple, a few nuts or a slice of bread with some cheese."]),
        ("Rivets?", [LOOK, "Final Answer: The count is 756,782."]),
        ("Rivets, times ten?", [LOOK, "Final Answer: 7567820"]),
    ],
)
async def test_any_other_answer_stands(question, script):
    answer, requests = await converse(question, *script)
    assert (f"Final Answer: {answer}", len(requests)) == (script[-1], len(script))


async def test_examples_past_the_budget_take_no_room_from_the_conversation():
    model = with_protocol(ScriptedModel(context=4096), "text")
    rooms = [await Agent(model, [replace(stock, examples=[ONE] * count)]).room() for count in (100, 1000)]
    assert rooms[0] == rooms[1] > 1500
