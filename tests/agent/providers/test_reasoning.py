"""Asking for thoughts, reading them and sending them back; and what the operator adds to a request."""

import asyncio
import json
from dataclasses import replace

import pytest
from aiohttp import web
from pydantic import TypeAdapter

from agent.model import complete
from agent.providers import remote
from agent.providers.vendors import VENDORS, Server, Tuning
from agent.transcript import Delta, dumps, loads
from tests.agent.providers.asking import HELLO, add, answered, ask, failure, request
from tests.fakes.model import Fail, FakeModel, Rules, Say

ADD = ("add", {"a": 1, "b": 2})
LOW = Tuning(reasoning_effort="low")


async def test_claudes_thinking_is_shown_and_outlives_a_changed_prompt(fake, reach):
    fake.models = {"m": Rules(signs=True, binds=True)}
    fake.script(Say(calls=[ADD], reasoning="Sums."), "It is 3.")
    model = reach(wire="messages", headers={"Anthropic-Beta": "own"})
    reply = await ask(model, tools=[add])
    await complete(model, replace(request(HELLO, *answered(reply), tools=[add]), system="Another day."))
    assert (reply.reasoning, fake.refusals) == ("Sums.", [])
    assert fake.requests[1].headers["anthropic-beta"].startswith("own,")


async def test_a_claude_without_adaptive_thinking_is_asked_for_it_once(fake, reach):
    fake.models = {"m": Rules(adaptive=False)}
    fake.script("One", "Two")
    model = reach(wire="messages")
    assert [(await ask(model)).text for _ in range(2)] == ["One", "Two"]
    assert ["anthropic-beta" in sent.headers for sent in fake.requests] == [True, False, False]


@pytest.mark.parametrize(
    "said",
    [
        "thinking.adaptive.block_binding: Extra inputs are not permitted",
        "Unexpected value(s) for the `anthropic-beta` header.",
    ],
)
async def test_a_gateway_without_the_beta_still_shows_thinking(fake, reach, said):
    fake.script(Fail(400, said), Say("Hi", reasoning="Hm."))
    assert (await ask(reach(wire="messages"))).reasoning == "Hm."
    assert "anthropic-beta" not in fake.requests[1].headers


THINKS = {
    "messages": {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
    "responses": {"type": "response.output_item.added", "output_index": 0, "item": {"type": "reasoning"}},
}
ENDS = {
    "messages": {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    "responses": {"type": "response.completed", "response": {}},
}


@pytest.mark.parametrize("wire", THINKS)
@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.slow
async def test_pings_keep_unseen_thinking_alive_up_to_a_ceiling(reach, wire, ends, monkeypatch):
    monkeypatch.setattr(remote, "LONGEST_THOUGHT", 100 if ends else 0.1)
    asyncio.get_running_loop().call_later(1.3 if ends else 100, (thought := asyncio.Event()).set)

    async def think(http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        await response.write(f"data: {json.dumps(THINKS[wire])}\n\n".encode())
        while not thought.is_set():
            await response.write(b'data: {"type": "ping"}\n\n')
            await asyncio.sleep(0.01)
        await response.write_eof(f"data: {json.dumps(ENDS[wire])}\n\n".encode())
        return response

    async with FakeModel(routes=[web.post(f"/v1/slow/{wire}", think)]) as server:
        model = reach(url=f"{server.url}/slow", wire=wire, first_token=1, stall=20)
        if ends:
            assert (await ask(model)).model == "m"
        else:
            assert (await failure(model)).reason == "timeout"


async def test_commentary_is_a_thought_and_goes_back_with_its_phase(fake, reach):
    fake.models = {"m": Rules(signs=True)}
    fake.script(Say(calls=[ADD], commentary="I add."), Say("Four.", commentary="Let me see."), "Again")
    model = reach(wire="responses")
    step = await ask(model, tools=[add])
    *deltas, answer = [piece async for piece in model.stream(request(HELLO, *answered(step), tools=[add]))]
    assert deltas == [Delta("thought", "Let me see."), Delta("text", "Four.")]
    assert (step.text, answer.text, answer.reasoning) == ("I add.", "Four.", "Let me see.")
    await ask(model, HELLO, *loads(dumps([*answered(step), answer])), HELLO, tools=[add])
    items = [item for item in fake.requests[2].body["input"] if item.get("role") == "assistant"]
    said = [(item["content"], item["phase"]) for item in items]
    assert said == [("I add.", "commentary"), ("Let me see.", "commentary"), ("Four.", "final_answer")]


async def test_commentary_alone_is_no_answer(fake, reach):
    fake.script(Say(commentary="I will look."))
    assert (await ask(reach(wire="responses"))).text == ""


@pytest.mark.parametrize(
    ("server", "field", "value"),
    [
        ({}, "reasoning_effort", "low"),
        ({"needs": VENDORS["openrouter"].needs}, "reasoning", {"effort": "low"}),
        ({"wire": "responses"}, "reasoning", {"summary": "auto", "effort": "low"}),
        ({"wire": "messages"}, "output_config", {"effort": "low"}),
    ],
)
async def test_the_effort_is_sent_in_each_servers_way(fake, reach, server, field, value):
    fake.script("Hi")
    await ask(reach(tuning=LOW, **server))
    assert fake.requests[0].body[field] == value


@pytest.mark.parametrize(
    ("wire", "effort", "field", "value"),
    [
        ("chat", "none", "reasoning_effort", "none"),
        ("responses", "xhigh", "reasoning", {"summary": "auto", "effort": "xhigh"}),
        ("messages", "max", "output_config", {"effort": "max"}),
        ("messages", "none", "thinking", {"type": "disabled"}),
    ],
)
async def test_the_efforts_at_both_ends_can_be_set(fake, reach, wire, effort, field, value):
    fake.script("Hi")
    await ask(reach(wire=wire, tuning=TypeAdapter(Tuning).validate_python({"reasoning_effort": effort})))
    assert (fake.requests[0].body[field], fake.refusals) == (value, [])


@pytest.mark.parametrize(
    ("wire", "said", "field", "left"),
    [
        ("chat", '"smollm" does not support thinking', "reasoning_effort", None),
        ("messages", "This model does not support the effort parameter.", "output_config", None),
        ("responses", "Unsupported parameter: 'reasoning.effort'", "reasoning", {"summary": "auto"}),
        ("responses", "Verify your organization for reasoning.summary", "reasoning", {"effort": "low"}),
    ],
)
async def test_only_the_refused_part_of_a_field_is_dropped(fake, reach, wire, said, field, left):
    fake.script(Fail(400, said), "Hi")
    await ask(reach(wire=wire, tuning=LOW))
    assert fake.requests[1].body.get(field) == left


@pytest.mark.parametrize(
    ("wire", "field", "extra", "sent"),
    [
        ("responses", "reasoning", {"effort": "low"}, {"summary": "auto", "effort": "low"}),
        ("responses", "reasoning", {"effort": "low", "summary": None}, {"effort": "low"}),
        ("responses", "reasoning", None, None),
        ("messages", "thinking", {"type": "disabled"}, {"type": "disabled"}),
        ("chat", "options", {"empty": {}}, {"empty": {}}),
    ],
)
async def test_the_extra_body_is_merged_deeply(fake, reach, wire, field, extra, sent):
    fake.script("Hi")
    await ask(reach(wire=wire, extra_body={field: extra}))
    assert fake.requests[0].body.get(field) == sent


async def test_headers_are_sent_and_kept_secret(fake, reach, wire):
    fake.script(Fail(400, "Bad token opensesame"))
    headers = {"authorization": "Basic opensesame"}
    error = await failure(reach(wire=wire, api_key="k", headers=headers))
    assert fake.requests[0].headers.getall("Authorization") == ["Basic opensesame"]
    assert "opensesame" not in f"{error} {Server(fake.url, headers=headers)}"


@pytest.mark.parametrize(
    "path", ["", "/", "/openai", "/openai/v1/", "/openai/v1/responses?api-version=preview"]
)
def test_azures_address_as_its_portal_shows_it(path):
    root = "https://mine.openai.azure.com"
    assert Server(root + path).url("/models") == f"{root}/openai/v1/models"
