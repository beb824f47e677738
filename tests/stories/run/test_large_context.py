"""A large context is used for the turn under way, within the asker's caps."""

import asyncio
import re

import pytest

from tests.fakes.model import Fail, Say
from tests.stories.world import calls

CONTRACT = "".join(f"Clause <{n}>. {'The tenant shall keep the garden tidy. ' * 120}\n" for n in range(1, 61))
PRICED = {"MODEL": "gpt-4o", "OPENAI_API_KEY": "sk-test-123456"}  # $2.50 a million tokens in


def clauses(request):
    return len(set(re.findall(r"Clause <\d+>", request.text)))


def send_contract(world):
    world.member.send("document", CONTRACT.encode(), name="lease.txt", caption="Review this")


async def test_a_contract_is_seen_whole_and_then_stays_within_reach_at_little_cost(world):
    await world.start(CONTEXT_TOKENS=200_000)
    world.model.script(calls("calculator", expression="6*7"), "It is fair.")
    send_contract(world)
    await world.idle()
    world.model.script(
        calls("read_document", search="Clause <45>"), calls("read_document", page=2), "Fine.", "Bye."
    )
    await world.ask(world.member, "And clause 45?")
    await world.ask(world.member, "Thanks")
    first, second, follow_up, found, read, last = world.model.requests
    assert clauses(first) == clauses(second) == 60
    assert follow_up.size < 8000 and "It is fair." in follow_up.text
    assert "Clause <45>" in found.last and clauses(read) > 15
    assert last.size < 20_000


@pytest.mark.parametrize("settings", [{"USER_DAILY_TOKENS": 40_000}, PRICED | {"USER_DAILY_USD": 0.1}])
async def test_a_contract_that_the_asker_cannot_afford_goes_in_outline(world, settings):
    await world.start(CONTEXT_TOKENS=200_000, **settings)
    world.model.script("Which part?")
    send_contract(world)
    await world.idle()
    assert world.model.requests[0].size < 8000 and "read_document" in world.model.requests[0].last


async def test_a_contract_that_the_server_finds_too_long_goes_in_outline(world):
    await world.start(CONTEXT_TOKENS=200_000)
    world.model.script(Fail(400, "This model's maximum context length is 32768 tokens."), "Which part?")
    send_contract(world)
    await world.idle()
    assert world.member.chat.last.text == "Which part?" and "read_document" in world.model.requests[1].last


async def test_a_large_request_is_held_for_until_its_cost_is_known(world):
    async def used():
        (counters,) = [value for key, value in (await world.stored()).items() if key.startswith("usage:")]
        return int(counters[f"user:{world.member.id}:tokens"])

    await world.start(CONTEXT_TOKENS=200_000)
    world.model.script(Say("Fair.", hold=(gate := asyncio.Event()), usage=(70_000, 7)))
    send_contract(world)
    await world.model.arrived()
    assert await used() > 70_000
    gate.set()
    await world.idle()
    assert await used() == 70_007
