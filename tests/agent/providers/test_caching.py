"""How long providers are asked to keep a chat in their caches, and what the chat is then billed."""

import json
from dataclasses import replace

import pytest

from agent.context import clock
from agent.model import complete
from agent.providers.vendors import VENDORS
from agent.transcript import Image, Question, Reply, Usage
from benchmarks.cache import chat
from tests.agent.providers.asking import ask, request
from tests.fakes.model import Rules

CLAUDE = "claude-haiku-5-5"
OPENAI = {"wire": "responses", "needs": VENDORS["openai"].needs}


async def bills(vendor, pauses, questions=12, **options):
    """With the provider's usual lifetime, and with the one that is chosen."""
    return [(await chat(vendor, pauses, questions, usual=usual, **options)).bill for usual in (True, False)]


def history(minutes, usage=Usage(cache_write_tokens=9), **last):  # noqa: B008
    """Seven turns that are so many minutes apart, the last of them under way."""
    messages = []
    for turn in range(7):
        hour, minute = divmod(turn * minutes, 60)
        messages += [Question("Why?", time=f"Monday 2027-01-04 {hour:02}:{minute:02} UTC+00:00")]
        messages += [Reply("Because.", model="m", usage=usage)]
    return [*messages[:-2], replace(messages[-2], **last)]


def long_request(*messages):
    return replace(request(*messages), system="Be brief. " * 500)


@pytest.mark.parametrize(("vendor", "pause"), [("anthropic", 20), ("openai", 180)])
async def test_pauses_that_outlast_the_usual_cache_get_the_longer_one(vendor, pause):
    usual, chosen = await bills(vendor, [pause])
    assert chosen < usual * 0.75


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
@pytest.mark.parametrize("pauses", [[2], [1440], [45, 1440, 1440]])
async def test_other_pauses_pay_no_surcharge(vendor, pauses):
    usual, chosen = await bills(vendor, pauses, 7)
    assert chosen == usual


@pytest.mark.slow
async def test_a_window_that_moves_with_each_turn_is_not_written_for_an_hour():
    usual, chosen = await bills("anthropic", [20], 14, steps=6)
    assert chosen <= usual


@pytest.mark.slow
@pytest.mark.parametrize(("vendor", "pause"), [("anthropic", 20), ("openai", 180)])
async def test_the_longer_life_is_given_up_where_each_turn_misses_the_cache(vendor, pause):
    talk = await chat(vendor, [pause], 14, prompt_changes=True)
    usages = [entry.usage for entry in talk.transcript if isinstance(entry, Reply)]
    assert 0 < len([usage for usage in usages if usage.long_write_tokens]) <= 2


async def test_claude_gets_no_hour_in_responses_where_its_cost_is_not_reported(fake, reach):
    fake.script("Hi")
    await complete(reach(CLAUDE, wire="responses", needs=("cache_marks",)), long_request(*history(20)))
    sent = json.dumps(fake.requests[0].body)
    assert "cache_control" in sent and '"1h"' not in sent


@pytest.mark.parametrize(("vendor", "pause"), [("anthropic", 20), ("openai", 180)])
async def test_long_writes_are_counted_as_the_provider_bills_them(vendor, pause):
    talk = await chat(vendor, [pause], 8)
    usages = [entry.usage for entry in talk.transcript if isinstance(entry, Reply)]
    surcharge = {"anthropic": 0.75, "openai": 1.25}[vendor]
    billed = sum(
        used.input_tokens - 0.9 * used.cached_tokens + 0.25 * used.cache_write_tokens for used in usages
    )
    for_long = sum(used.long_write_tokens for used in usages)
    assert for_long > 0
    assert billed + surcharge * for_long == pytest.approx(talk.bill)


async def test_each_request_of_a_turn_begins_with_the_bytes_of_the_one_before():
    *_, first, second = (await chat("anthropic", [20], 8)).requests
    assert '"ttl": "1h"' in json.dumps(first.body)
    assert first.body["system"] == second.body["system"]
    assert json.dumps(second.body["messages"]).startswith(json.dumps(first.body["messages"])[:-1])


@pytest.mark.parametrize("server", [{"wire": "messages"}, {"needs": VENDORS["openrouter"].needs}])
async def test_the_hour_covers_the_earlier_turns_and_not_the_one_under_way(fake, reach, server):
    fake.script("Hi")
    await complete(reach(CLAUDE, **server), long_request(*history(20)))
    marked = ["1h" in json.dumps(message) for message in fake.requests[0].body["messages"][-5:]]
    assert (marked, fake.refusals) == ([False, True, False, True, False], [])


@pytest.mark.parametrize("mark", [None, {"type": "ephemeral", "ttl": "1h"}])
async def test_the_operators_mark_is_the_only_one(fake, reach, mark):
    fake.script("Hi")
    await ask(reach(CLAUDE, wire="messages", extra_body={"cache_control": mark}))
    assert json.dumps(fake.requests[0].body).count("cache_control") == bool(mark)


async def test_a_server_that_refuses_marks_gets_none(fake, reach):
    fake.models = {CLAUDE: Rules(refuses=["cache_control"])}
    fake.script("Hi")
    await complete(reach(CLAUDE, wire="messages"), long_request(*history(20)))
    assert "cache_control" not in json.dumps(fake.requests[1].body)


@pytest.mark.parametrize(
    ("messages", "asked"),
    [
        (history(180), True),
        (history(180, Usage(cached_tokens=9)), False),  # an older model, which would refuse it
        (history(180, images=(Image("image/png", "AAAA"),)), False),  # later requests may lack the image
    ],
)
async def test_openai_is_asked_for_twelve_hours_only_where_that_can_work(fake, reach, messages, asked):
    fake.script("Hi")
    await complete(reach(**OPENAI), long_request(*messages))
    assert ("prompt_cache_options" in fake.requests[0].body) == asked


async def test_openais_cache_key_follows_the_system_prompt_and_goes_to_no_other_server(fake, reach):
    fake.respond = lambda request: "Hi"
    await ask(reach(**OPENAI))
    await ask(reach(**OPENAI), Question("Other words"))
    await complete(reach(**OPENAI), long_request())
    await ask(reach(wire="responses"))
    first, same, other, elsewhere = (sent.body.get("prompt_cache_key") for sent in fake.requests)
    assert first == same != other
    assert elsewhere is None


async def test_responses_has_the_system_prompt_where_it_is_cached(fake, reach):
    fake.script("Hi")
    await ask(reach(wire="responses"))
    assert fake.requests[0].body["input"][0] == {"role": "system", "content": "Be brief."}
    assert "instructions" not in fake.requests[0].body


def test_a_questions_time_can_be_read_back_and_other_texts_cannot():
    now = clock.now(None)
    assert f"{clock.local_time(now):%Y-%m-%d %H:%M}" in now
    assert [clock.local_time(text) for text in ("", "noon", "at noon on Monday")] == [None] * 3
