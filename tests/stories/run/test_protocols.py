"""Whichever way a model asks for a tool, the person sees steps and an answer."""

from tests.agent.react.test_choose import ANSWER, chosen
from tests.fakes.ollama import Ollama
from tests.stories.world import calls

DSML = (
    '<｜DSML｜tool_calls><｜DSML｜invoke name="calculator">'
    '<｜DSML｜parameter name="expression" string="true">6*7</｜DSML｜parameter>'
    "</｜DSML｜invoke></｜DSML｜tool_calls>"
)


async def test_a_call_in_markup_is_run_and_is_never_the_answer(world):
    await world.start()
    world.model.script(f"I multiply.\n\n{DSML}", "It is 42.")
    card = await world.ask(world.member, "What is 6 times 7?")
    assert card.text.startswith("It is 42.") and "💭 I multiply.\n🔧 calculator  6*7" in card.text
    assert "DSML" not in card.text and world.model.requests[1].last == "42"


async def test_a_promise_and_an_empty_reply_are_asked_for_again(world):
    await world.start()
    world.model.script("I will use the calculator.", "", calls("calculator", expression="6*7"), "It is 42.")
    assert (await world.ask(world.member, "What is 6 times 7?")).text.startswith("It is 42.")


async def test_a_small_model_on_ollama_chooses_its_steps_from_the_first_question_on(world):
    async with Ollama(4096, size="2.5B").server as ollama:
        await world.start(OPENAI_BASE_URL=ollama.url, MODEL="m", MODELS="")
        ollama.script(chosen("calculator", "I multiply.", expression="6*7"), ANSWER, "It is 42.")
        card = await world.ask(world.member, "What is 6 times 7?")
    assert card.text.startswith("It is 42.") and "💭 I multiply.\n🔧 calculator  6*7" in card.text
    assert ["response_format" in request.body for request in ollama.requests] == [True, True, False]
    assert not ollama.refusals and not any(request.tools for request in ollama.requests)
