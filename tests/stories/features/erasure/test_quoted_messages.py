"""A question that quotes someone's message or file keeps no copy once that person is erased."""

import asyncio

import pytest

from tests.fakes import samples
from tests.fakes.model import Say
from tests.stories.admin_kit import reply_to, request_for
from tests.stories.files_kit import file_keys, images
from tests.stories.recall_kit import erase_person, where
from tests.stories.world import eventually


@pytest.fixture
async def group(world):
    world.boss = world.telegram.person("Bea")
    group = world.group(admins=[world.boss], members=[world.member], bot="administrator")
    world.model.respond = lambda request: "Fine."
    await world.start()
    return group


@pytest.mark.parametrize("then", ["nothing", "/retry", "an edit"])
@pytest.mark.parametrize("what", ["message", "file"])
async def test_what_a_reply_quotes_goes_with_its_author_and_no_retry_brings_it_back(world, group, what, then):
    if what == "file":
        theirs = world.member.send("document", b"My code is quince", group, name="a.txt")
    else:
        theirs = world.member.say("My code is quince", group)
    world.model.script("It says quince.")
    asked = world.boss.say(world.addressed("Is it a medlar?", group), group, reply_to=theirs)
    await world.idle()
    if then == "/retry":
        await world.ask(world.boss, "/retry", group)
    elif then == "an edit":
        world.boss.edit(asked, world.addressed("Is it a medlar? Say.", group))
        await world.idle()
    assert "quince" in world.model.requests[-1].text
    await erase_person(world, world.member)
    assert await where(world, "quince") == [] and await file_keys(world) == []
    await world.ask(world.boss, "/retry", group)
    sent = world.model.requests[-1].text
    assert "Is it a medlar?" in sent and "quince" not in sent


async def test_a_photo_that_was_replied_to_goes_with_its_sender(world, group):
    photo = world.member.send("photo", samples.png(), group)
    await world.ask(world.boss, "What is it?", group, reply_to=photo)
    assert images(await request_for(world, world.boss, group)) == 1
    await erase_person(world, world.member)
    assert images(await request_for(world, world.boss, group)) == 0


async def test_a_reply_to_someone_else_stays(world, group):
    await world.ask(world.member, "Hello", group)
    theirs = world.admin.say("Buy a medlar", group)
    await world.ask(world.boss, "Why?", group, reply_to=theirs)
    await erase_person(world, world.member)
    assert "Buy a medlar" in (await request_for(world, world.boss, group)).text


async def test_a_reply_that_still_waits_its_turn_loses_its_quotation_too(world, group):
    gate = asyncio.Event()
    world.model.script(Say("Slow.", hold=gate))
    world.admin.say(world.addressed("Think", group), group)
    await world.model.arrived(1)
    theirs = world.member.say("My code is quince", group)
    world.boss.say(world.addressed("Why?", group), group, reply_to=theirs)
    await world.admin.press(await reply_to(world, world.admin, f"/forget {world.member.id}"), "Delete")

    async def queued():
        return await world.redis.llen(f"{world.prefix}turns:lane:{group.id}:0") > 2

    await eventually(queued)
    gate.set()
    await world.idle()
    assert await where(world, "quince") == []


async def test_a_forward_that_is_part_of_a_question_goes_with_its_writer(world, group):
    world.boss.say(world.addressed("Is it a medlar?", group), group)
    forward = world.boss.say("My code is quince", group, forward_from=world.member)
    await world.idle()
    await world.ask(world.boss, "And this?", group, reply_to=forward)
    assert "quince" in world.model.requests[-1].text
    await erase_person(world, world.member)
    assert await where(world, "quince") == [] and await where(world, "medlar")
