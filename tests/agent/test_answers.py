import pytest

from agent import Agent, NoAnswer, tool
from agent.model import ModelError
from agent.react import with_protocol
from agent.testing import ScriptedModel, calling

RECIPE = "\n".join(f"{n}. Stir the pot for {n} minutes." for n in range(1, 16))
PROSE = "Tea came to Europe in the seventeenth century. " * 5 + "It stayed."


@tool(writes=True)
def keep():
    """Keep."""
    return "Saved."


@tool
def own():
    """An operator's, of which nothing is known."""
    return "Fine."


@tool(repeatable=True)
def search():
    """Search."""
    return "Found."


async def answer(*script):
    return await Agent(ScriptedModel(*script), [keep, own, search]).ask("Go")


@pytest.mark.parametrize("name", ["keep", "own", "search"])
@pytest.mark.parametrize("text", [RECIPE, PROSE], ids=["list", "prose"])
async def test_an_answer_before_a_last_call_is_given_once(name, text):
    assert await answer(calling(name, text), "Enjoy!") == f"{text}\n\nEnjoy!"
    again = f"Here it is:\n{text.replace('Stir', '**Stir**')}"
    assert await answer(calling(name, text), again) == again


@pytest.mark.parametrize("name", ["keep", "own"])
async def test_it_needs_no_closing_remark(name):
    assert await answer(calling(name, RECIPE), "") == RECIPE


@pytest.mark.parametrize(
    "text", ["Paris.", "4", "Beijing is the capital.", "Париж.", "巴黎。", "Paris. I will save that."]
)
async def test_a_short_answer_before_an_errand_is_given(text):
    assert await answer(calling("keep", text), "Saved.") == f"{text}\n\nSaved."


async def test_a_short_answer_that_is_said_again_is_given_once():
    assert await answer(calling("keep", "Paris."), "It is Paris, and saved.") == "It is Paris, and saved."


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("keep", "I'll save that."),
        ("keep", "Let me make a note."),
        ("keep", "Setting it up."),
        ("keep", "Сейчас запомню."),
        ("keep", "我来记一下。"),
        ("search", "Paris, probably."),
        ("own", "I will look at " + "this and that, " * 20 + "and more."),
    ],
)
async def test_a_note_stays_a_thought(name, note):
    assert await answer(calling(name, note), "Done.") == "Done."


async def test_a_draft_gives_way_to_a_full_answer_and_a_plan_to_later_steps():
    assert await answer(calling("search", PROSE), RECIPE) == RECIPE
    assert await answer(calling("search", RECIPE), calling("own", "Next."), "42.") == "42."
    assert await answer(calling("search", RECIPE), "", "Found it. " * 99) == "Found it. " * 99


async def test_what_the_model_labels_a_thought_is_one():
    model = ScriptedModel(f"Thought: {PROSE}\nAction: keep\nAction Input: {{}}", "Final Answer: Done.")
    assert await Agent(with_protocol(model, "text"), [keep]).ask("Go") == "Done."


async def test_an_outage_after_the_answer_does_not_lose_it():
    with pytest.raises(NoAnswer) as ending:
        await answer(calling("keep", RECIPE), ModelError("timeout", "m"))
    assert str(ending.value).startswith(f"{RECIPE}\n\nm took too long")


async def test_an_answer_stands_though_its_errand_comes_after_the_step_limit():
    model = ScriptedModel(calling("search"), calling("keep", RECIPE))
    assert await Agent(model, [keep, search], max_steps=1).ask("Go") == RECIPE
