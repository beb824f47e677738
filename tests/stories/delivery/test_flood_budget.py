"""How often a card is edited, and what a chat's budget allows."""

import asyncio
from itertools import pairwise

import pytest

from agent.transcript import Question, Remark, last_turn
from bot.run import publisher
from bot.store import pacing
from bot.store.database import open_database
from bot.store.pacing import Urgency
from bot.view import card
from tests.fakes.model import Say

HOUR_MS = 3_600_000


@pytest.fixture
async def database(paced_world):
    async with open_database(paced_world.environment["REDIS_URL"], paced_world.telegram.bot_id) as database:
        yield database


async def wait_for(database, address, urgency=Urgency.ANSWER, until=0):
    return await database.read(pacing.take_slot_after(address, urgency, until))


async def turn_back_the_clock(world, address):
    """To the stored times, that is the same as if they moved ahead."""
    key = f"{world.prefix}pace:{address}"
    for name in set(await world.redis.hkeys(key)) - {"skew"}:
        await world.redis.hincrby(key, name, HOUR_MS)
    for index, time in enumerate(await world.redis.lrange(f"{key}:recent", 0, -1)):
        await world.redis.lset(f"{key}:recent", index, int(time) + HOUR_MS)


async def test_a_hold_does_not_outlast_its_length_when_the_clock_goes_back(paced_world, database):
    await database.run(pacing.block(5, 30))
    await turn_back_the_clock(paced_world, 5)
    wait, until = await wait_for(database, 5)
    assert 0 < wait <= 30_000
    # Whoever has sat that out may go, though the server's clock says that no time has passed.
    assert (await wait_for(database, 5, until=until))[0] == 0


async def test_nor_does_a_groups_minute(paced_world, database):
    until = 0
    for _ in range(2 * pacing.GROUP_LIMIT):
        wait, until = await wait_for(database, -5, until=until)
        if wait > pacing.INTERVAL_MS:
            break
    await turn_back_the_clock(paced_world, -5)
    assert pacing.INTERVAL_MS < (await wait_for(database, -5))[0] <= pacing.GROUP_WINDOW_MS


async def test_after_a_429_progress_slows_down_and_answers_do_not(database):
    await database.run(pacing.block(5, 0))
    for address in (5, 6):
        assert (await wait_for(database, address, Urgency.PROGRESS))[0] == 0
    assert (await wait_for(database, 6, Urgency.PROGRESS))[0] == 0
    assert (await wait_for(database, 5, Urgency.PROGRESS))[0] > pacing.INTERVAL_MS
    assert (await wait_for(database, 5))[0] == 0


async def gaps_between_edits(world, say, count):
    """They are bounded from below, which no load can spoil."""
    drawn, draw = [], publisher.Publisher._next

    def noted(publisher):
        drawn.append((asyncio.get_running_loop().time(), post := draw(publisher)))
        return post

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publisher.Publisher, "_next", noted)
        await world.start()
        world.model.script(say)
        world.member.say("Write")
        await world.telegram.until(lambda: len(drawn) > count, 30)
        await world.ask(world.member, "/stop")
    return [(b[0] - a[0]) / publisher.STREAM_SECONDS for a, b in pairwise(drawn)], drawn


async def test_edits_slow_down_as_a_run_goes_on(world):
    gaps, _ = await gaps_between_edits(world, Say("x" * 1400, chunk=1, pace=0.02), 20)
    assert gaps[19] > 3


async def test_the_counter_alone_is_rarely_worth_an_edit(world):
    gaps, drawn = await gaps_between_edits(world, Say("x" * 900_000, chunk=1500, pace=0.02), 3)
    assert "characters" in drawn[1][1].text.text and min(gaps[1:]) >= publisher.SLOWEST


def test_the_card_shows_its_heading_and_that_a_remark_was_taken_in():
    turn = last_turn([Question("Price?"), Remark("actually,\nin euros")])
    shown = card.working(turn, card.Live(), card.Appearance(True, "off", "Read as Latin-1."))
    assert shown.text == "Read as Latin-1.\n↪️ actually, in euros\n💭 Thinking…"
