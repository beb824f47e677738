"""The limit on a reply, and the size of a context."""

import asyncio
import json

import pytest
from aiohttp import web

from agent.providers import host, limits
from agent.providers.vendors import Tuning
from agent.transcript import Question
from tests.agent.providers.asking import ask, chunk, failure
from tests.fakes.model import Fail, FakeModel, Raw, Rules

LONG = Question("word " * 6000)


def limits_sent(fake):
    return [request.limit for request in fake.requests]


def page(path, body):
    async def serve(http):
        return web.json_response(body)

    return web.get(path, serve)


async def test_every_reply_has_a_limit_that_the_operator_can_change(fake, reach, wire):
    fake.script("One", "Two")
    for tuning in (None, Tuning(max_reply_tokens=50_000)):
        await ask(reach(wire=wire, context_tokens=200_000, tuning=tuning))
    assert limits_sent(fake) == [32_000, 50_000]


async def test_a_null_in_the_extra_body_asks_for_no_limit(fake, reach):
    fake.script("One")
    await ask(reach(extra_body={"max_tokens": None}))
    assert limits_sent(fake) == [None]


async def test_the_limit_fits_what_the_server_lists(fake, reach, wire):
    fake.models = {
        "narrow": Rules(context=12_000, reserves=True, listed={"max_model_len": 12_000}),
        "terse": Rules(output=4096, listed={"max_input_tokens": 200_000, "max_tokens": 4096}),
    }
    for name in fake.models:
        fake.script("Hi")
        await (model := reach(name, wire=wire)).context_tokens()
        await ask(model, LONG)
    assert not fake.refusals


@pytest.mark.parametrize(
    ("said", "learned"),
    [
        ("max_tokens is too large: 32000. This model supports at most 16384 completion tokens", 16384),
        (
            "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for x-20241022",
            8192,
        ),
        ("<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]", 8192),
        ("`max_completion_tokens` must be less than or equal to `4,096`", 4096),
    ],
)
async def test_a_models_longest_reply_is_learned_from_one_refusal(fake, reach, wire, said, learned):
    fake.script(Fail(400, said), "One", "Two")
    model = reach(wire=wire, context_tokens=200_000)
    assert [(await ask(model)).text for _ in range(2)] == ["One", "Two"]
    assert limits_sent(fake) == [32_000, learned, learned]


@pytest.mark.parametrize(
    "said",
    [
        "maxOutputTokens is out of range (code 1210, since 2025)",
        {"error": {"code": "context_length_exceeded"}},
    ],
)
async def test_a_limit_in_unknown_words_is_found_by_halving(fake, reach, said):
    fake.respond = lambda sent: Fail(400, said) if sent.limit > 8192 else "Hi"
    model = reach(context_tokens=200_000)
    for _ in range(2):
        await ask(model)
    assert limits_sent(fake) == [32_000, 16_000, 8000, 8000]


@pytest.mark.parametrize(
    "line",
    [
        Fail(400, "Your prompt is too long for the queue, whose limit is 2000 requests"),
        Fail(413, "Request too large on images per minute (IPM): Limit 2000, Requested 2400"),
        Fail(429, "Rate limit reached on tokens per minute (TPM): Limit 6000, Used 5000, Requested 4000"),
        Fail(400, "No max_tokens can mend error 2048"),
        Fail(403, {"error": {"metadata": {"flagged_input": "maximum context length is 2000 tokens"}}}),
        Fail(400, "[{'msg': 'Bad', 'input': 'maximum context length is 2000 tokens'}]"),
    ],
)
async def test_a_number_in_unknown_words_teaches_no_limit(fake, reach, line):
    fake.respond = lambda sent: line
    await failure(model := reach(context_tokens=200_000))
    fake.respond = lambda sent: "Hi"
    await ask(model)
    assert (await model.context_tokens(), fake.requests[-1].limit) == (200_000, 32_000)


async def test_an_outage_that_passes_teaches_no_limit(fake, reach):
    fake.script(Fail(500, "Worker died after 2048 output tokens"), "One", "Two")
    model = reach(context_tokens=200_000)
    for _ in range(2):
        await ask(model)
    assert limits_sent(fake) == [32_000] * 3


async def test_an_overflow_in_the_midst_of_a_reply_teaches_no_limit(fake, reach):
    fake.script(Raw([chunk(content="Well"), {"error": "Context size has been exceeded."}]), "Hi")
    model = reach(context_tokens=200_000)
    assert (await failure(model)).reason == "overflow"
    await ask(model)
    assert limits_sent(fake) == [32_000] * 2


async def test_a_cap_on_output_in_a_minute_limits_the_reply_alone(fake, reach):
    fake.models = {"m": Rules(per_minute={"OTPM": 1000})}
    fake.script("One", "Two")
    model = reach(context_tokens=131_072)
    assert [(await ask(model, LONG)).text for _ in range(2)] == ["One", "Two"]
    assert (limits_sent(fake), await model.context_tokens()) == ([32_000, 1000, 1000], 131_072)


async def test_caps_on_input_and_output_are_each_kept(fake, reach):
    fake.models = {"m": Rules(per_minute={"OTPM": 1000, "ITPM": 7000})}
    fake.script("Hi")
    model = reach(context_tokens=131_072)
    assert (await failure(model, LONG)).reason == "overflow"
    await ask(model)
    assert (limits_sent(fake), await model.context_tokens()) == ([32_000, 1000, 1000], 7000)


async def test_a_limit_that_overflows_the_context_is_lowered(fake, reach, wire):
    fake.models = {"m": Rules(context=4096, reserves=True)}
    fake.script("One", "Two")
    model = reach(wire=wire)
    assert [(await ask(model)).text for _ in range(2)] == ["One", "Two"]
    assert (len(fake.refusals), await model.context_tokens()) == (1, 4096)
    assert (await failure(model, LONG)).reason == "overflow"
    assert len(fake.refusals) == 2


async def test_a_limit_that_counts_towards_a_small_plans_minute_is_lowered(fake, reach):
    said = "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 32079"
    fake.respond = lambda request: Fail(413, said) if request.limit > 7900 else "Hi"
    model = reach(usual_context=128_000)
    assert [(await ask(model)).text for _ in range(2)] == ["Hi", "Hi"]
    assert limits_sent(fake) == [32_000, 2000, 2000]


async def test_an_account_with_little_left_gets_the_reply_that_it_can_afford(fake, reach, wire):
    fake.models = {"m": (rules := Rules(affords=3395))}
    fake.script("Short", "Full")
    model = reach(wire=wire, context_tokens=200_000)
    assert (await ask(model)).text == "Short"
    rules.affords = 20
    assert (await failure(model)).reason == "credit"
    rules.affords = None
    await ask(model)
    assert limits_sent(fake) == [32_000, 3055, 3055, 32_000]


@pytest.mark.parametrize(("seconds", "refusals"), [(300, 1), (-1, 3)])
async def test_a_low_balance_is_remembered_for_a_while(fake, reach, monkeypatch, seconds, refusals):
    monkeypatch.setattr(limits, "CREDIT_SECONDS", seconds)
    fake.models = {"m": Rules(affords=3395)}
    fake.respond = lambda sent: "Hi"
    model = reach(context_tokens=200_000)
    for _ in range(3):
        await ask(model)
    assert len(fake.refusals) == refusals


async def test_a_smaller_reply_is_offered_to_an_empty_account_only_once(fake, reach):
    said = "Use fewer max_tokens. You requested up to {} tokens, but can only afford {}."
    fake.respond = lambda sent: Fail(402, said.format(sent.limit, sent.limit - 1))
    assert (await failure(reach())).reason == "credit"
    assert len(fake.requests) == 2


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "prompt is too long: 10000 tokens > 8192 maximum",
        "input length and `max_tokens` exceed context limit: 9000 + 32000 > 8192, decrease one",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
        {"error": {"message": "It exceeds the available context", "n_prompt_tokens": 9000, "n_ctx": 8192}},
        "Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)",
        "Trying to keep the first 9000 tokens. The model is loaded with context length of only 8192 tokens",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "Input tokens exceed the configured limit of 8,192 tokens. Your messages resulted in 9,000 tokens.",
        "Range of input length should be [1, 8192]",
        "Prompt contains 9000 tokens, too large for model with 8192 maximum context length",
        "Please reduce the length of the messages. Current length is 9000 while limit is 8192",
        "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
    ],
)
async def test_the_context_is_learned_from_an_overflow_that_states_it(fake, reach, said):
    fake.script(Fail(400, said))
    model = reach(context_tokens=100_000)
    assert (await failure(model, LONG)).reason == "overflow"
    assert await model.context_tokens() == 8192


async def test_what_a_refusal_taught_lapses(fake, reach, monkeypatch):
    monkeypatch.setattr(limits, "SETTLED_SECONDS", -1)
    fake.models = {"m": Rules(context=4096)}
    await failure(model := reach(), LONG)
    assert await model.context_tokens() == host.UNKNOWN_CONTEXT


@pytest.mark.parametrize(
    "key", ["max_input_tokens", "max_context_length", "context_length", "context_window", "max_model_len"]
)
async def test_each_model_has_the_size_that_its_server_lists(fake, reach, wire, key):
    fake.key, fake.models = "k", {"a": Rules(listed={key: 200_000}), "b": Rules(listed={key: 8192})}
    vendor = {"wire": wire, "api_key": "k", "key_variable": "KEY", "usual_context": 32_000}
    sizes = [await reach(name, **vendor).context_tokens() for name in ("a", "b", "a:nitro", "unlisted")]
    assert sizes == [200_000, 8192, 200_000, 32_000]


async def test_the_order_is_the_model_the_server_its_word_the_price_list_and_the_default(fake, reach):
    fake.models = {"gpt-4": (rules := Rules(listed={"context_length": 30_000}))}
    stated = {"api_key": "k", "context_tokens": 20_000}
    assert await reach("gpt-4", tuning=Tuning(10_000), **stated).context_tokens() == 10_000
    assert await reach("gpt-4", **stated).context_tokens() == 20_000
    assert await reach("gpt-4", api_key="k").context_tokens() == 30_000
    rules.listed = {"context_length": None}
    assert await reach("gpt-4", api_key="k").context_tokens() == 8192
    assert await reach("gpt-4").context_tokens() == host.UNKNOWN_CONTEXT


async def test_llama_cpp_tells_the_loaded_size_and_the_parameters_under_any_name(reach):
    entry = {"owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072, "n_params": 1_700_000_000}}
    props = page("/props", {"default_generation_settings": {"n_ctx": 6144}})
    async with FakeModel(models={"x.gguf": Rules(listed=entry)}, routes=[props]) as server:
        model = reach(url=server.url)
        assert (await model.size(), await model.context_tokens()) == (1.7e9, 6144)


async def test_lm_studio_tells_the_loaded_size_once_there_is_one(reach, monkeypatch):
    monkeypatch.setattr(host, "FRESH_SECONDS", -1)
    entry = {"id": "m", "max_context_length": 131_072}
    async with FakeModel(routes=[page("/api/v0/models", {"data": [entry]})]) as server:
        model = reach(url=server.url)
        assert await model.context_tokens() == host.UNKNOWN_CONTEXT
        entry["loaded_context_length"] = 6144
        async with asyncio.timeout(20):
            while await model.context_tokens() != 6144:
                await asyncio.sleep(0)


@pytest.mark.parametrize("listing", [None, [], "text", {"data": [5]}, [{"id": "m", "context_length": "big"}]])
async def test_a_list_that_cannot_be_read_leaves_the_default(reach, listing):
    async with FakeModel(routes=[page("/v1/odd/models", listing)]) as server:
        assert await reach(url=f"{server.url}/odd").context_tokens() == host.UNKNOWN_CONTEXT


async def test_a_vendor_is_asked_once_and_never_for_parameters(reach):
    asked = []

    async def listing(http):
        asked.append(http.path)
        return web.json_response({"data": [{"id": "m", "context_length": 50_000}]})

    async with FakeModel(routes=[web.get("/v1/vendor/models", listing)]) as server:
        model = reach(url=f"{server.url}/vendor", key_variable="KEY")
        assert (await model.size(), asked) == (None, [])
        assert await asyncio.gather(*(model.context_tokens() for _ in range(5))) == [50_000] * 5
        assert (await model.context_tokens(), len(asked)) == (50_000, 1)


async def test_the_room_that_vllm_has_left_beside_the_reply_is_not_taken_for_its_context(fake, reach, wire):
    said = (
        "You passed 769 input tokens and requested 32000 output tokens. However, the model's context length "
        "is only 32768 tokens, resulting in a maximum input length of 768 tokens."
    )
    fake.respond = lambda sent: Fail(400, said) if sent.limit == 32_000 else "Hi"
    model = reach(wire=wire, context_tokens=200_000)
    assert (await ask(model, Question("word " * 800))).text == "Hi"
    assert await model.context_tokens() == 32_768


@pytest.mark.parametrize(
    "said",
    [
        "The maximum prompt length is 4096 characters",
        "The maximum input length is 4,096 bytes",
        "This model's maximum context length is 1024k tokens",
        "This model's maximum context length is 1048.576 tokens",
    ],
)
async def test_a_size_in_another_unit_is_not_learned(fake, reach, said):
    fake.respond = lambda sent: Fail(400, said)
    model = reach(context_tokens=200_000)
    assert (await failure(model)).reason == "overflow"
    assert await model.context_tokens() == 200_000


@pytest.mark.parametrize(
    "asked", ["Why is the maximum context length is 2048 tokens?", '{"n_prompt_tokens": 9, "n_ctx": 2048}']
)
async def test_a_figure_that_the_server_only_quotes_from_the_question_is_not_learned(
    fake, reach, wire, asked
):
    fake.respond = lambda sent: Fail(400, f"Could not handle {json.dumps(sent.body)}")
    model = reach(wire=wire, context_tokens=200_000)
    await failure(model, Question(asked))
    assert await model.context_tokens() == 200_000
