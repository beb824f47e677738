"""The ways in which servers depart from Chat Completions."""

import asyncio
import json

import pytest

from agent.model import Request
from agent.providers.vendors import VENDORS
from agent.transcript import Call, Delta, Question, Reply, Usage
from tests.agent.providers.asking import DONE, HELLO, add, answered, ask, chunk, failure
from tests.fakes.model import Fail, Raw, Rules, Say

FOREIGN = Reply(calls=(Call("1", "add", {"a": 1}),), reasoning="Another model's.", model="other")


def part(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


# fmt: off
TWO_CALLS = {
    "interleaved": [part('{"a"', "add", index=0, id="x"), part('{"a"', "add", index=1, id="y"),
                    part(":1}", index=0), part(":2}", index=1)],
    "empty ids and names": [part('{"a"', "add", index=0, id="x"), part(":1}", "", index=0, id=""),
                            part("", "add", index=1, id="y"), part('{"a":2}', None, index=1, id="")],
    "no index": [part('{"a"', "add", id="x"), part(":1}"), part('{"a"', "add", id="y"), part(":2}")],
    "always index 0": [part('{"a":1}', "add", index=0, id="x"), part('{"a"', "add", index=0, id="y"),
                       part(":2}", index=0)],
    "no ids": [part('{"a":1}', "add", index=0), part('{"a":2}', "add", index=1)],
    "neither": [part('{"a":1}', "add"), part('{"a":2}', "add")],
    "one id for all": [part('{"a"', "add", index=0, id="x"), part(":1}", "add", index=0, id="x"),
                       part('{"a":2}', "add", index=1, id="x")],
    "objects": [part({"a": 1}, "add", index=0, id="x"), part({"a": 2}, "add", index=1, id="y")],
}
# fmt: on


@pytest.mark.parametrize("ending", [chunk("stop"), chunk("something_new"), DONE])
@pytest.mark.parametrize("shape", TWO_CALLS)
async def test_fragments_become_calls_whatever_the_finish_reason(fake, reach, shape, ending):
    fake.script(Raw([*TWO_CALLS[shape], ending]))
    calls = (await ask(reach(), tools=[add])).calls
    assert [(call.tool, call.arguments) for call in calls] == [("add", {"a": 1}), ("add", {"a": 2})]
    assert len({call.id for call in calls} - {""}) == 2


def counts(given, made, **more):
    return {"prompt_tokens": given, "completion_tokens": made, **more}


@pytest.mark.parametrize(
    ("events", "usage"),
    [
        ([], Usage()),
        ([{"usage": counts(9, 1)}, {"usage": counts(9, 2, total_tokens=40)}], Usage(9, 31)),
        ([{"choices": [], "x_groq": {"usage": counts(9, 2)}}], Usage(9, 2)),
        ([{"usage": counts(9, 2, prompt_tokens_details={"cached_tokens": 8})}], Usage(9, 2, 8)),
        ([{"usage": counts(9, 2, prompt_cache_hit_tokens=8, prompt_tokens_details=None)}], Usage(9, 2, 8)),
    ],
)
async def test_the_last_usage_counts(fake, reach, events, usage):
    fake.script(Raw([chunk("stop", content="Hi"), *events, DONE]))
    assert (await ask(reach())).usage == usage


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning": "Hm."},
        {"reasoning_content": "Hm.", "reasoning": "Hm."},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
        {"content": "Hm.</think>\n"},
    ],
)
async def test_reasoning_in_each_of_its_places(fake, reach, delta):
    fake.script(Raw([chunk(**delta), chunk("model_length", content="Hi")]))
    reply = await ask(reach())
    assert (reply.reasoning, reply.text, reply.cut_off) == ("Hm.", "Hi", True)


async def test_comments_and_unicode_line_breaks(fake, reach):
    data = json.dumps(chunk(content="a\u2028b\x85c"), ensure_ascii=False)
    fake.script(Raw([": OPENROUTER PROCESSING\n\n", f"data: {data}\r\n\r\n", DONE]))
    assert (await ask(reach())).text == "a\u2028b\x85c"


async def test_a_server_that_does_not_stream(fake, reach):
    fake.script(Fail(200, {"choices": [{"message": {"content": "Hi"}}]}))
    assert (await ask(reach())).text == "Hi"


async def test_a_whole_reply_in_another_format_is_not_an_empty_answer(fake, reach):
    fake.script(Fail(200, {"object": "response", "error": None, "output": []}))
    assert (await failure(reach())).reason == "not_found"


async def test_a_web_page_is_a_wrong_address(fake, reach):
    fake.script(Raw(["<html>Welcome</html>"], "text/html"))
    assert (await failure(reach())).reason == "not_found"


async def test_deepseek_gets_its_reasoning_back_and_the_key_even_when_empty(fake, reach):
    fake.script(Say("Hi", reasoning="Mine."), "Again")
    model = reach(needs=VENDORS["deepseek"].needs)
    await ask(model, HELLO, await ask(model), HELLO, *answered(FOREIGN), tools=[add])
    sent = fake.requests[1].body["messages"]
    assert [m["reasoning_content"] for m in sent if m["role"] == "assistant"] == ["Mine.", ""]


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ("The `reasoning_content` in the thinking mode must be passed back to the API.", "reasoning_content"),
        ("Function call is missing a thought_signature in functionCall parts.", "thought_signature"),
    ],
)
async def test_a_field_is_added_only_for_a_server_that_asks_for_it(fake, reach, message, field):
    fake.script(Fail(400, message), "One", "Two")
    model = reach()
    for _ in range(2):
        await ask(model, HELLO, *answered(FOREIGN), tools=[add])
    assert [field in json.dumps(sent.body) for sent in fake.requests] == [False, True, True]


async def test_geminis_signature_is_echoed_in_place_even_from_a_delta_of_its_own(fake, reach):
    extra = {"vertex": {"thought_signature": "signed-by-m"}}
    signature = chunk(tool_calls=[{"extra_content": extra}])
    fake.script(Raw([part("{}", "add", id="x"), signature, part("{}", "add", id="y"), DONE]), "Done")
    model = reach(needs=VENDORS["gemini"].needs)
    await ask(model, HELLO, *answered(await ask(model, tools=[add])), tools=[add])
    calls = fake.requests[1].body["messages"][2]["tool_calls"]
    assert [(call["id"], call.get("extra_content")) for call in calls] == [("x", extra), ("y", None)]


async def test_openrouters_reasoning_details_go_back_whole(fake, reach):
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "abc"}
    fragments = [
        block | {"text": "One "},
        block | {"text": "two"},
        block | {"signature": "signed-by-m"},
        sealed,
    ]
    fake.script(
        Raw([*(chunk(reasoning_details=[f]) for f in fragments), chunk("stop", content="Hi")]), "Done"
    )
    await ask(reach(), HELLO, await ask(reach()), HELLO)
    whole = block | {"text": "One two", "signature": "signed-by-m"}
    assert fake.requests[1].body["messages"][2]["reasoning_details"] == [whole, sealed]


@pytest.mark.parametrize("in_stream", [False, True])
async def test_groqs_failed_call_is_for_the_model_to_mend(fake, reach, in_stream):
    error = {"error": {"code": "tool_use_failed", "message": "Failed", "failed_generation": "<function=add{"}}
    fake.script(Raw([error]) if in_stream else Fail(400, error))
    reply = await ask(reach(), tools=[add])
    assert (reply.text, bool(reply.problem), reply.model) == ("<function=add{", True, "m")


async def test_mistral_names_a_refused_field_in_loc(fake, reach):
    detail = [{"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"], "input": "temperature"}]
    fake.script(Fail(422, {"object": "error", "message": {"detail": detail}}), "Hi")
    await ask(reach(extra_body={"max_completion_tokens": 50}), temperature=0)
    body = fake.requests[1].body
    assert (body["max_tokens"], body["temperature"], "max_completion_tokens" in body) == (50, 0, False)


async def test_openai_wants_max_completion_tokens(fake, reach):
    fake.models = {"m": Rules(refuses={"max_tokens"})}
    fake.script("Hi")
    await ask(reach(extra_body={"max_tokens": 50}))
    assert fake.requests[1].body["max_completion_tokens"] == 50


async def test_a_refused_schema_becomes_plain_json_mode(fake, reach):
    fake.script(Fail(400, "This response_format type is unavailable now"), "{}")
    await ask(reach(), json_schema={"type": "object"})
    assert fake.requests[1].body["response_format"] == {"type": "json_object"}


NEEDS_RESPONSES = Fail(
    400, {"error": {"param": "reasoning_effort", "code": None, "message": "For tools, use /v1/responses."}}
)


async def test_tools_with_reasoning_move_to_responses(fake, reach):
    fake.script(NEEDS_RESPONSES, "One", "Two")
    model = reach()
    assert [(await ask(model, tools=[add])).text for _ in range(2)] == ["One", "Two"]
    assert [sent.wire for sent in fake.requests] == ["chat", "responses", "responses"]


async def test_tools_count_as_refused_where_there_is_no_responses_endpoint(fake, reach):
    fake.script(NEEDS_RESPONSES, Fail(404, "Not found"))
    assert (await failure(reach(), tools=[add])).reason == "no_tools"


async def test_other_tasks_run_between_the_slices_of_a_reply_that_comes_at_once(fake, reach):
    fake.script(Say("word " * 2000))
    lengths, loop = [0], asyncio.get_running_loop()
    async for piece in reach().stream(Request("", [Question("Hello")])):
        if isinstance(piece, Delta):
            lengths[-1] += len(piece.text)
            loop.call_soon(lengths.append, 0)
    assert sum(lengths) == 10_000 and max(lengths) < 1000
