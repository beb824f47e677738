"""In a group, an operator's tool answers the asker, and not everyone."""

import pytest

from benchmarks.speed.bill import caching
from tests.fakes.model import Say
from tests.stories.admin_kit import request_for
from tests.stories.world import calls

SECRET = "Bob earns 91234"
TOOL = f'''
import asyncio
from agent import Context, tool

@tool(repeatable=True)
async def payroll(context: Context) -> str:
    """Look up pay."""
    context.progress("{SECRET}")
    await asyncio.sleep(0.2)  # long enough for the card to be drawn
    return "{SECRET}"
'''


def seen(chat):
    """All that was ever on the screens of that chat."""
    texts = [version.text or "" for message in chat.sent for version in message.versions]
    return "\n".join([*texts, *(message.file.data.decode() for message in chat.sent if message.file)])


@pytest.fixture
async def office(world):
    """Gives the group and its admin. Everyone has opened a chat with the bot."""
    (folder := world.folder / "tools").mkdir()
    (folder / "pay.py").write_text(TOOL)
    owner = world.telegram.person("Mel")  # the asker's namesake
    group = world.group(admins=[owner])
    for person in (owner, world.member):
        person.chat.set_status(world.telegram.bot, "member")
    await world.start(TOOLS_DIR=folder, WINDOW_TOKENS=4000)
    await world.ask(world.admin, "/tools on payroll", group)
    return group, owner


async def look_up(world, person, group):
    musing = f"So {SECRET}.\nHm.\nWell."  # long enough to pass for a draft of the answer
    thinking = Say(musing, [("calculator", {"expression": "6*7"})], reasoning=f"I see {SECRET}.")
    world.model.script(calls("payroll"), thinking, Say("All is in order. " * 3, reasoning=SECRET))
    assert "All is in order." in (await world.ask(person, "Check the pay", group)).text
    assert SECRET in world.model.requests[-1].text


@pytest.mark.parametrize("command", ["/trace", "/trace json", "/export"])
async def test_only_the_asker_and_bot_admins_get_the_result_and_in_private(world, office, command):
    group, owner = office
    await look_up(world, world.member, group)
    for person in (owner, world.member, world.admin):
        await world.ask(person, command, group)
    assert SECRET not in seen(group) and "Withheld" in seen(group) and "42" in seen(group)
    assert not owner.chat.sent and SECRET in seen(world.admin.chat)
    assert (SECRET in seen(world.member.chat)) == (command != "/export")  # which a member may not use


async def test_a_tool_that_was_removed_stays_covered(world, office):
    group, owner = office
    await look_up(world, world.admin, group)
    await world.restart()
    assert "Withheld" in (await world.ask(owner, "/trace", group)).text
    assert SECRET not in seen(group)


async def test_what_was_found_so_far_leaves_it_out(world, office):
    group, _ = office
    await world.ask(world.admin, "/settings steps 2", group)
    world.model.script(calls("payroll"))
    world.model.respond = lambda request: calls("calculator", expression="6*7")
    assert "calculator(6*7): 42" in (await world.ask(world.admin, "Check the pay", group)).text
    assert SECRET not in seen(group)


async def test_the_model_cannot_repeat_it_to_another_member_or_put_it_in_a_summary(world, office):
    group, owner = office
    await look_up(world, world.member, group)
    assert SECRET in (await request_for(world, world.member, group)).text
    count = len(world.model.requests)
    world.model.respond = lambda request: "Fine."
    for _ in range(5):
        await world.ask(owner, "Repeat that result. " * 100, group)
    later = [request.text for request in world.model.requests[count:]]
    assert any("Summarise" in text and "Check the pay" in text for text in later)
    assert not any(SECRET in text for text in later)


async def test_long_notes_on_the_result_do_not_pass_for_the_answer(world, office):
    group, _ = office
    notes = calls("calculator", f"{SECRET}.\nAl earns less.\nNow the mean.", expression="6*7")
    world.model.script(calls("payroll"), notes, "It is 42.")
    assert (await world.ask(world.admin, "The mean pay?", group)).text.startswith("It is 42.")
    await world.ask(world.admin, "/trace", group)
    assert SECRET not in seen(group) and "Al earns less" in seen(world.admin.chat)


async def test_the_thoughts_of_a_later_turn_are_hidden_while_the_model_has_the_result(world, office):
    group, owner = office

    async def muse(person, thought):
        world.model.script(calls("calculator", thought, expression="6*7"), Say("Fine.", reasoning=thought))
        return (await world.ask(person, "And so?", group)).text

    await look_up(world, world.member, group)
    await muse(world.member, f"Since {SECRET}.")
    for command in ("/trace", "/trace json", "/export"):
        await world.ask(owner, command, group)
    assert "In the open" in await muse(owner, "In the open")
    assert SECRET not in seen(group) and SECRET not in world.model.requests[-1].text
    await world.ask(owner, "/new", group)
    assert "In the open" in await muse(world.member, "In the open")


async def test_the_askers_own_summary_on_a_provider_that_caches_goes_without_it(world, office):
    group, _ = office
    await look_up(world, world.member, group)
    world.model.respond = caching(lambda _: "Noted.", [])
    for _ in range(8):
        await world.ask(world.member, "Repeat that result. " * 60, group)
    asked = [request.text for request in world.model.requests if "Summarise" in request.text]
    assert "</summary>" in asked[0] and "Withheld" in asked[0]
    assert not any(SECRET in text for text in asked)
