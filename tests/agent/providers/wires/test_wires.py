"""What holds in all three wire formats."""

import asyncio
import json

import pytest

from agent.transcript import Call, Delta, Image, Question, Reply, Restart, Usage, dumps, loads
from tests.agent.providers.asking import HELLO, add, answered, ask, failure, request
from tests.fakes.model import Raw, Rules, Say

ADD = ("add", {"a": 1, "b": 2})


async def test_deltas_come_before_one_reply(fake, reach, wire):
    fake.key = "secret"
    fake.script(Say("I add.", [ADD, ("add", {"a": 5})], reasoning="Sums.", usage=(11, 7)))
    model = reach(wire=wire, api_key="secret")
    *deltas, reply = [piece async for piece in model.stream(request(tools=[add]))]
    assert deltas[0] == Delta("reasoning", "Sums.") and {delta.channel for delta in deltas[1:]} == {"text"}
    assert "".join(delta.text for delta in deltas[1:]) == "I add."
    assert reply.calls == (Call("call_0", *ADD), Call("call_1", "add", {"a": 5}))
    assert (reply.text, reply.reasoning, reply.model, reply.usage) == ("I add.", "Sums.", "m", Usage(11, 7))
    assert (fake.requests[0].tools, fake.requests[0].text) == (["add"], "Be brief.\nHello")


async def test_bodies_are_compact_and_the_connection_is_kept(fake, reach, wire):
    fake.script("One", "Two")
    model = reach(wire=wire)
    await ask(model, Question("北京"))
    await ask(model)
    first, second = fake.requests
    assert first.size == len(json.dumps(first.body, separators=(",", ":"), ensure_ascii=False).encode())
    assert first.port == second.port


async def test_call_ids_from_anywhere_become_valid_unique_and_stable(fake, reach, wire):
    fake.script("Fine", "Fine")
    foreign = Reply(calls=(Call("functions.add:0" * 4, *ADD), Call("call00001", *ADD)), model="other")
    own = Reply(calls=(Call("call00004", *ADD),), model="m", opaque={"reasoning_content": True})
    history = [HELLO, *answered(foreign), *answered(own), *answered(foreign), *answered(own)]
    await ask(reach(wire=wire), *history[:4], tools=[add])
    await ask(reach(wire=wire), *history, tools=[add])
    short, long = ([i for message in sent.messages for i in message.calls] for sent in fake.requests)
    assert long[:2] == short
    assert len(set(long)) == 6
    assert all(len(call_id) == 9 and call_id.isalnum() for call_id in long)


@pytest.mark.parametrize("arguments", ['{"a": 1', "[1, 2]", '"{}"', '{"a": NaN}', '{"a": 1e999}', "[" * 5000])
async def test_malformed_arguments_are_a_problem(fake, reach, wire, arguments):
    fake.script(Say("I add.", [ADD, ("add", arguments)]))
    reply = await ask(reach(wire=wire), tools=[add])
    assert "malformed" in reply.problem
    assert arguments in reply.text
    assert not reply.calls


async def test_a_call_may_have_no_arguments(fake, reach, wire):
    fake.script(Say(calls=[("add", "")]))
    assert (await ask(reach(wire=wire), tools=[add])).calls[0].arguments == {}


async def test_the_output_limit_keeps_an_answer_but_voids_calls(fake, reach, wire):
    fake.script(Say("It is", cut_off=True), Say(calls=[("add", "")], cut_off=True))
    answer, call = await ask(reach(wire=wire)), await ask(reach(wire=wire), tools=[add])
    assert (answer.text, answer.cut_off, answer.problem) == ("It is", True, "")
    assert "cut off" in call.problem
    assert not call.calls


async def test_null_content_is_an_empty_reply(fake, reach, wire):
    fake.script(Say(None))
    assert (await ask(reach(wire=wire))).text == ""


async def test_broken_characters_can_be_sent_and_stored(fake, reach, wire):
    fake.script(Say("\ud83d\ude00 \ud83d!", [("add", {"\udc00": "\ud800"})], reasoning="\udfff", chunk=1))
    reply = await ask(reach(wire=wire), Question("\ud800"), tools=[add])
    assert (reply.text, reply.calls[0].arguments) == ("😀 \ufffd!", {"\ufffd": "\ufffd"})
    assert loads(dumps([reply])) == [reply]


async def test_signatures_go_back_only_to_their_model(fake, reach, wire):
    fake.models = {"a": Rules(signs=True), "b": Rules(signs=True)}
    fake.script(Say(calls=[ADD], reasoning="Hm."), "By a", "By b")
    [reply] = loads(dumps([await ask(reach("a", wire=wire), tools=[add])]))
    for name in "ab":
        await ask(reach(name, wire=wire), HELLO, *answered(reply), tools=[add])
    assert [sent.messages[2].signatures for sent in fake.requests[1:]] == [["signed-by-a"], []]


async def test_refused_signatures_are_left_out_of_that_request_alone(fake, reach, wire):
    fake.models = {"m": Rules(signs=True)}
    fake.script(Say(calls=[ADD]), "Without", "With")
    model = reach(wire=wire)
    good = await ask(model, tools=[add])
    [stale] = loads(dumps([good]).replace("signed-by-m", "expired"))
    assert (await ask(model, HELLO, *answered(stale), tools=[add])).text == "Without"
    await ask(model, HELLO, *answered(good), tools=[add])
    assert [sent.messages[2].signatures for sent in fake.requests[1:]] == [["expired"], [], ["signed-by-m"]]


async def test_options_are_sent(fake, reach, wire):
    fake.script("{}")
    schema = {"type": "object", "title": "Wanted"}
    options = {"temperature": 0, "json_schema": schema, "may_call": False}
    await ask(reach(wire=wire, extra_body={"enable_thinking": False}), tools=[add], **options)
    body = fake.requests[0].body
    assert (body["temperature"], body["enable_thinking"], fake.requests[0].tools) == (0, False, ["add"])
    assert body["tool_choice"] == ({"type": "none"} if wire == "messages" else "none")
    assert json.dumps(schema) in json.dumps(body)


async def test_refused_parameters_are_dropped_and_remembered(fake, reach, wire):
    refused = {"temperature", "response_format", "text", "output_config", "include"}
    fake.models = {"m": Rules(refuses=refused | {"tool_choice", "stream_options", "cache_control"})}
    fake.script("One", "Two")
    model = reach(wire=wire)
    options = {"temperature": 0, "json_schema": {"type": "object"}, "may_call": False}
    assert (await ask(model, tools=[add], **options)).text == "One"
    fake.refusals.clear()
    assert (await ask(model, tools=[add], **options)).text == "Two"
    assert not fake.refusals
    assert not fake.requests[-1].tools  # the only way left to forbid a call


async def test_an_image_is_sent(fake, reach, wire):
    fake.script("A cat")
    await ask(reach(wire=wire), Question("What?", images=(Image("image/png", "aGk="),)))
    assert fake.requests[0].messages[-1].images == 1
    assert "aGk=" in json.dumps(fake.requests[0].body)


@pytest.mark.parametrize(
    ("name", "key", "reason"),
    [
        ("blind", "right", "no_vision"),
        ("plain", "right", "no_tools"),
        ("parameter", "right", "no_tools"),
        ("tiny", "right", "overflow"),
        ("missing", "right", "not_found"),
        ("blind", "wrong", "key"),
    ],
)
async def test_refusals_have_their_reason_and_no_retry(fake, reach, wire, name, key, reason):
    fake.key = "right"
    fake.models = {
        "blind": Rules(images=False),
        "plain": Rules(tools=False),
        "parameter": Rules(refuses={"tools"}),
        "tiny": Rules(context=5),
    }
    question = Question("What?", images=(Image("image/png", "aGk="),))
    error = await failure(reach(name, wire=wire, api_key=key), question, tools=[add])
    assert (error.reason, error.halt.model, len(fake.requests)) == (reason, name, 1)


async def test_a_broken_stream_starts_again(fake, reach, wire):
    fake.script(Say("Half", drop=True), "Whole")
    *pieces, reply = [piece async for piece in reach(wire=wire).stream(request())]
    assert pieces == [Delta("text", "Half"), Restart(), Delta("text", "Whole")]
    assert reply.text == "Whole"


async def test_closing_the_generator_cuts_the_stream_and_frees_its_place(fake, reach, wire):
    fake.script(Say("One two", hold=asyncio.Event(), hold_after=1), "Next")
    model = reach(wire=wire, max_concurrent=1)
    pieces = model.stream(request())
    assert await anext(pieces) == Delta("text", "One ")
    await pieces.aclose()
    await fake.requests[0].cut.wait()
    assert (await ask(model)).text == "Next"


async def test_inline_reasoning_stays_out_of_the_answer(fake, reach, wire):
    fake.script(Say("<think>Private notes.\n<final>It is 4.</final>", chunk=3))
    reply = await ask(reach(wire=wire))
    assert (reply.text, reply.reasoning) == ("It is 4.", "Private notes.\n")


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        ("chat", {"choices": [{"delta": {}, "finish_reason": "content_filter"}]}),
        ("chat", {"choices": [{"delta": {"refusal": "I cannot"}}]}),
        ("responses", {"type": "response.refusal.delta", "delta": "I cannot"}),
        (
            "responses",
            {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}},
        ),
        ("responses", {"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}),
        ("messages", {"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
    ],
)
async def test_a_content_filter_is_a_rejection(fake, reach, wire, event):
    fake.script(Raw([event]))
    assert (await failure(reach(wire=wire))).reason == "rejected"


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        ("chat", {"error": {"code": 502, "message": "Provider disconnected"}}),
        ("chat", {"choices": [], "x_groq": {"error": "over_capacity"}}),
        ("chat", {"choices": [{"delta": {}, "finish_reason": "error"}]}),
        ("chat", {"choices": 5}),
        ("chat", "data: {broken\n\n"),
        ("chat", {"choices": [{"delta": {"content": "No end follows"}}]}),
        ("responses", {"type": "error", "code": "server_error", "message": "Oops"}),
        ("responses", {"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}}),
        ("messages", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ],
)
async def test_a_failure_after_the_200_is_retried(fake, reach, wire, event):
    fake.script(Raw([event]), "Second")
    assert (await ask(reach(wire=wire))).text == "Second"


async def test_anthropic_counts_cached_tokens_apart_and_redacts_thinking(fake, reach):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    redacted = {"type": "redacted_thinking", "data": "abc"}
    events = [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": redacted},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "Hi"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
    ]
    fake.script(Raw(events), "Again")
    reply = await ask(reach(wire="messages"))
    await ask(reach(wire="messages"), HELLO, reply, HELLO)
    assert reply.usage == Usage(125, 9, 100, 20)
    assert fake.requests[1].body["messages"][1]["content"] == [redacted, {"type": "text", "text": "Hi"}]
