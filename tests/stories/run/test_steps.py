"""What becomes of a run's steps: text before a call, calls that are repeated, and the step limit."""

import pytest

from tests.fakes import samples
from tests.stories.world import calls

RECIPE = "\n".join(f"Step {n}: stir the pot for {n} minutes." for n in range(1, 16))
STATUS = '''
from agent import tool

states = ["40%", "80%", "The total is 7341."]


@tool(writes=False)
def job_status(job: str) -> str:
    """How far a job has got."""
    return states.pop(0)
'''


@pytest.mark.parametrize("closing", ["I have saved that.", "", RECIPE], ids=["remark", "empty", "repeat"])
@pytest.mark.parametrize(("in_group", "thinking"), [(False, "full"), (False, "off"), (True, "full")])
async def test_a_recipe_written_before_a_call_is_in_the_chat_once(world, in_group, thinking, closing):
    group = world.group() if in_group else None
    await world.start()
    await world.ask(world.admin, f"/settings default thinking {thinking}")
    world.model.script(calls("remember", RECIPE, fact="Mel is vegan"), closing)
    card = await world.ask(world.member, "A recipe, please. I am vegan.", group)
    assert card.text.startswith(RECIPE) and closing in card.text
    assert card.text.count("Step 1:") == 1


async def test_a_status_is_asked_for_until_it_is_done(world):
    (folder := world.folder / "tools").mkdir()
    (folder / "jobs.py").write_text(STATUS)
    await world.start(TOOLS_DIR=folder)
    world.model.script(*[calls("job_status", job="a")] * 3, "7341.")
    card = await world.ask(world.admin, "Wait for job a")
    assert [request.last for request in world.model.requests[1:]] == ["40%", "80%", "The total is 7341."]
    assert card.text.startswith("7341.\n\n3 steps")


async def test_a_reminder_that_the_model_sets_twice_is_set_once(world):
    await world.start()
    world.model.script(*[calls("set_reminder", text="Stretch", when="in 90 minutes")] * 2, "Set.")
    await world.ask(world.member, "Remind me")
    assert "already made this call" in world.model.requests[-1].last
    assert (await world.ask(world.member, "/reminders")).text.count("Stretch") == 1


async def at_the_limit(world, chat=None, **settings):
    await world.start(MAX_STEPS=1, **settings)
    world.model.script(calls("calculator", expression="6*7"), "So far 42.")
    card = await world.ask(world.member, "Count on", chat)
    assert card.buttons == ["Continue"]
    return card


async def test_continue_goes_on_with_the_steps_so_far_after_a_restart_and_works_once(world):
    card = await at_the_limit(world)
    data = card.keyboard[0][0]["callback_data"]
    await world.restart(MAX_STEPS=1)
    world.model.script(calls("calculator", expression="42*2"), "Now 84.", "That is all.")
    await world.press(world.member, card, "Continue")
    assert world.model.requests[2].last == "42"
    second = world.member.chat.last
    assert card.text.startswith("So far 42.") and not card.buttons
    assert second.text.startswith("Now 84.")
    assert "no longer works" in await world.press(world.member, second, data=data)
    await world.press(world.member, second, "Continue")
    assert (
        world.member.chat.last.text.startswith("That is all.\n\n2 steps")
        and not world.member.chat.last.buttons
    )
    assert "So far 42." in (await world.ask(world.member, "/export")).file.data.decode()
    world.model.script("Afresh.")
    await world.ask(world.member, "/retry")
    (question,) = world.model.requests[-1].messages[1:]
    assert question.text.startswith("Count on")


async def test_only_whoever_asked_may_continue_and_two_presses_count_once(world):
    card = await at_the_limit(world, group := world.group())
    for other in (world.telegram.person("Bob"), world.admin):
        assert "Only the person who asked" in await world.press(other, card, "Continue")
    world.model.script("Done.")
    data = card.keyboard[0][0]["callback_data"]
    await world.member.press(card, data=data)
    assert "no longer works" in await world.press(world.member, card, data=data)
    assert group.last.text.startswith("Done.") and len(world.model.requests) == 3


@pytest.mark.parametrize("since", ["Something else", "/new", "/retry"])
async def test_continue_does_nothing_once_the_conversation_has_moved_on(world, since):
    card = await at_the_limit(world)
    world.model.respond = lambda request: "Fine."
    await world.ask(world.member, since)
    asked = len(world.model.requests)
    assert "no longer works" in await world.press(world.member, card, "Continue")
    assert len(world.model.requests) == asked


async def test_continue_needs_access_and_quota_and_waits_for_them(world):
    card = await at_the_limit(world, USER_DAILY_QUESTIONS=1)
    await world.press(world.member, card, "Continue")
    assert "used up" in world.member.chat.last.text
    await world.ask(world.admin, "/quota user 5")
    await world.ask(world.admin, f"/deny {world.member.id}")
    assert "private" in await world.press(world.member, card, "Continue")
    await world.ask(world.admin, f"/allow {world.member.id}")
    world.model.script("Done.")
    await world.press(world.member, card, "Continue")
    assert world.member.chat.last.text.startswith("Done.") and len(world.model.requests) == 3


async def test_continuing_keeps_the_reminders_of_the_steps_before(world):
    await world.start(MAX_STEPS=1)
    world.model.script(calls("set_reminder", text="Tea", when="in 1 hour"), "One.")
    card = await world.ask(world.member, "Two reminders")
    world.model.script(calls("set_reminder", text="Cake", when="in 2 hours"), "Both.")
    await world.press(world.member, card, "Continue")
    listed = (await world.ask(world.member, "/reminders")).text
    assert "Tea" in listed and "Cake" in listed


async def test_continuing_keeps_the_questions_photo_in_view(world):
    await world.start(MAX_STEPS=1)
    world.model.script(calls("calculator", expression="6*7"), "So far 42.", "Done.")
    world.member.send("photo", samples.jpeg(), caption="Add up this bill")
    await world.idle()
    await world.press(world.member, world.member.chat.last, "Continue")
    assert world.model.requests[2].body["messages"][1] == world.model.requests[0].body["messages"][1]
    assert world.model.requests[2].messages[1].images


@pytest.mark.parametrize("thinking", ["full", "off"])
@pytest.mark.parametrize(("sums", "is_noted"), [([], False), (["1/0", "2/0"], True), (["1/0", "1/2"], False)])
async def test_an_answer_after_nothing_but_failed_calls_says_so(world, thinking, sums, is_noted):
    await world.start()
    await world.ask(world.admin, f"/settings default thinking {thinking}")
    world.model.script(*(calls("calculator", expression=each) for each in sums), "The total is 7.")
    card = await world.ask(world.member, "What is the total?")
    assert card.text.startswith("The total is 7.")
    assert ("No tool gave a result" in card.text) == is_noted
