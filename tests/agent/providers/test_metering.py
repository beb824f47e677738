"""What each attempt is counted as, on each wire."""

import asyncio
from contextlib import aclosing

import pytest

from agent import meter
from agent.providers import host
from agent.providers.vendors import VENDORS
from agent.transcript import Usage
from tests.agent.providers.asking import DONE, HELLO, add, answered, ask, chunk, failure, request
from tests.fakes.model import Fail, Raw, Say


class Book:
    def __init__(self):
        self.charged = []

    async def admit(self, attempt):
        pass

    async def follow(self, attempt):
        pass

    def close(self, attempt):
        self.charged += [] if attempt.free else [attempt.usage]


def open_book():
    meter.current.set(book := Book())
    return book.charged


async def test_a_broken_try_is_estimated_a_refused_one_is_free_and_the_last_is_exact(fake, reach, wire):
    charged = open_book()
    fake.script(Say("abc " * 900, drop=True), Fail(429), Fail(504), Say("Yes.", usage=(11, 7)))
    await ask(reach(wire=wire))
    broken, timed_out, last = charged
    assert broken.input_tokens > 0 and broken.output_tokens > 900 and timed_out.input_tokens > 0
    assert last == Usage(11, 7)


async def test_no_connection_costs_nothing(reach, unused_tcp_port):
    charged = open_book()
    await failure(reach(url=f"http://127.0.0.1:{unused_tcp_port}"))
    assert not charged


async def test_what_has_arrived_counts_even_if_the_reader_leaves_at_once(fake, reach, wire):
    charged = open_book()
    fake.script(Say("abc " * 2000, chunk=2000, hold=asyncio.Event(), hold_after=9))
    async with aclosing(reach(wire=wire).stream(request())) as pieces:
        await anext(pieces)
    assert charged[0].output_tokens > 2000


async def test_a_call_that_breaks_off_counts(fake, reach):
    charged = open_book()
    call = {"index": 0, "id": "a", "function": {"name": "add", "arguments": "abc " * 3000}}
    fake.script(Raw([chunk(tool_calls=[call])]), "Yes.")
    await ask(reach())
    assert charged[0].output_tokens > 3000


async def test_a_reply_that_goes_on_too_long_is_cut_and_kept(fake, reach, wire, monkeypatch):
    monkeypatch.setattr(host.Host, "reply_timeout", -1)
    fake.script(Say("On and on", hold=asyncio.Event(), hold_after=2))
    reply = await ask(reach(wire=wire))
    assert (reply.text, reply.cut_off) == ("On and ", True)


@pytest.mark.parametrize(
    ("told", "usage"),
    [
        ({"num_cached_tokens": 8}, Usage(9, 2, 8)),
        ({"cost_in_usd_ticks": 5 * 10**9}, Usage(9, 2, usd=0.5)),
        (
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}},
            Usage(9, 2, usd=1.25),
        ),
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 1}}, Usage(9, 2, usd=0.25)),
        ({"cost": 0, "is_byok": True}, Usage(9, 2)),
        ({"cost": -1}, Usage(9, 2)),
        ({"cost": {"total_cost": 1}}, Usage(9, 2)),
    ],
)
async def test_vendors_own_figures_are_read(fake, reach, told, usage):
    counts = {"prompt_tokens": 9, "completion_tokens": 2, **told}
    fake.script(Raw([chunk("stop", content="Yes.") | {"usage": counts}, DONE]))
    assert (await ask(reach())).usage == usage


async def test_responses_tell_of_cache_writes(fake, reach):
    usage = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cache_write_tokens": 5}}
    fake.script(Raw([{"type": "response.completed", "response": {"usage": usage}}]))
    assert (await ask(reach(wire="responses"))).usage == Usage(9, 2, 0, 5)


@pytest.mark.parametrize(
    ("name", "marked"), [("anthropic/claude-x", ["system", "tool"]), ("openai/gpt-x", [])]
)
async def test_claude_on_openrouter_gets_marks_for_its_cache(fake, reach, name, marked):
    model = reach(name, needs=VENDORS["openrouter"].needs)
    fake.script(Say(calls=[("add", {"a": 1})]), "Yes.")
    await ask(model, HELLO, *answered(await ask(model, tools=[add])), tools=[add])
    assert [m["role"] for m in fake.requests[1].body["messages"] if "ephemeral" in str(m)] == marked
