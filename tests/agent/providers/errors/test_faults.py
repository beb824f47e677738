import asyncio
import json
import socket
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from agent.providers import remote
from agent.providers.errors.faults import fault_from, retry_after
from agent.providers.vendors import VENDORS
from agent.transcript import Image, Question
from tests.agent.providers.asking import add, ask, chunk, failure
from tests.fakes.model import Fail, FakeModel, Raw, Say


def coded(code, message="No.", **more):
    return {"error": {"code": code, "message": message, **more}}


def quota(name, delay):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": delay}]
    return [coded(429, "You exceeded your current quota, check your billing details.", details=details)]


KEEP = "The number of tokens to keep from the initial prompt"


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (400, coded("context_length_exceeded"), "overflow"),
        (400, "This model's maximum context length is 8192 tokens", "overflow"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow"),
        (400, "the request exceeds the available context size", "overflow"),
        (400, [coded(400, "The input exceeds the maximum number of tokens allowed")], "overflow"),
        (400, "Input tokens exceed the configured limit of 272000 tokens", "overflow"),
        (400, {"type": "invalid_request_prompt_too_long", "message": "No."}, "overflow"),
        (400, "Range of input length should be [1, 30720]", "overflow"),
        (413, coded("rate_limit_exceeded", "Request too large"), "overflow"),
        (429, coded("credit_balance_exhausted"), "credit"),
        (429, coded("organization_spend_limit_exceeded"), "credit"),
        (429, coded("project_spend_limit_exceeded"), "credit"),
        (429, coded("organization_usage_limit_exceeded"), "credit"),
        (429, coded(None, type="insufficient_quota"), "credit"),
        (429, coded("enforced_spend_limit_reached", type="rate_limit_error"), "credit"),
        (429, coded("PostpaidBillOverdue"), "credit"),
        (400, "Your credit balance is too low", "credit"),
        (402, coded(402), "credit"),
        (200, coded(402), "credit"),
        (400, {"error": "gemma3:4b does not support tools"}, "no_tools"),
        (404, "No endpoints found that support tool use", "no_tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set', "no_tools"),
        (400, "tools param requires --jinja flag", "no_tools"),
        (500, "tools param requires --jinja flag", "no_tools"),
        (500, "image input is not supported", "no_vision"),
        (404, "No endpoints found that support image input", "no_vision"),
        (400, "Invalid content type. image_url is only supported by certain models.", "no_vision"),
        (400, [coded(400, "API key not valid. Please pass a valid API key.")], "key"),
        (403, "Forbidden", "forbidden"),
        (403, "Your input was flagged for harassment", "rejected"),
        (400, coded("data_inspection_failed"), "rejected"),
        (400, "Something else", "rejected"),
        (404, {}, "not_found"),
        (408, "Request timed out", "timeout"),
        (409, "Conflict", "rejected"),
        (400, "You have reached your specified API usage limits.", "credit"),
        (400, "You have reached your specified workspace API usage limits.", "credit"),
        (429, [coded(429, "Your prepayment credits are depleted.")], "credit"),
        (429, "Your project has exceeded its monthly spending cap.", "credit"),
        (403, "Your team has either used all available credits or reached its limit.", "credit"),
        (400, "Budget has been exceeded! Current cost: 10.2", "credit"),
        (429, "Insufficient balance or no resource package.", "credit"),
        (400, "messages[1].content must be a string", "no_vision"),
        (400, {"code": "3051", "message": "Image input is not enabled for this model"}, "no_vision"),
        (400, "Image input modality is not enabled for models/gemma-3-1b-it", "no_vision"),
        (400, {"error": f"{KEEP} is greater than the context length"}, "overflow"),
        (200, {"error": f"{KEEP} is greater than the context length"}, "overflow"),
        (400, {"error": "Trying to keep the first 6000 tokens when context the overflows."}, "overflow"),
        (400, {"error": "Cannot truncate prompt with n_keep (6000) >= n_ctx (4096)"}, "overflow"),
        (400, "Input is too long for requested model.", "overflow"),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", "overflow"),
        (429, "Over the token rate limit. Please retry after 86400 seconds.", "daily_limit"),
        (422, {"detail": [{"msg": "Bad", "input": "my prompt is too long, and flagged"}]}, "rejected"),
        (429, quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "0.01s"), "daily_limit"),
    ],
)
async def test_a_final_error_is_not_retried(fake, reach, status, body, reason):
    fake.script(Fail(status, body))
    question = Question("What?", images=(Image("image/png", "aGk="),))
    assert (await failure(reach(), question, tools=[add], max_tokens=100)).reason == reason


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (429, coded("rate_limit_exceeded"), "rate_limit"),
        (429, coded("slow_down"), "rate_limit"),
        (429, coded("insufficient_quota", "Allocated quota exceeded, see #token-limit"), "rate_limit"),
        (500, "Oops", "unavailable"),
        (529, "Overloaded", "unavailable"),
        (500, "The request exceeded its context deadline", "unavailable"),
        (429, "Too many input tokens this minute", "rate_limit"),
    ],
)
async def test_a_passing_error_is_retried_three_times(fake, reach, status, body, reason):
    fake.script(*[Fail(status, body)] * 7, "At last")
    assert (await failure(reach())).reason == reason
    assert len(fake.requests) == 4
    assert (await ask(reach())).text == "At last"


def test_retry_after_in_its_three_forms():
    assert retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert retry_after({"retry-after": "1.5"}) == 1.5
    assert 20 < retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert retry_after({"retry-after": "soon"}) is None


async def test_retry_after_takes_the_place_of_the_backoff_unless_it_is_long(fake, reach, monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", (1000, 1000))
    fake.script(Fail(429, "Wait", {"Retry-After": "0.01"}), "Hi", Fail(429, "Wait", {"Retry-After": "3600"}))
    assert (await ask(reach())).text == "Hi"
    assert (await failure(reach())).reason == "rate_limit"


@pytest.mark.parametrize(
    ("body", "wait"),
    [
        (quota("GenerateRequestsPerMinutePerProjectPerModel", "45.83s"), 45.83),
        (coded(429, "Limit on tokens per day. Please try again in 1m2.5s."), 62.5),
        (coded(429, "Please try again in 250ms."), 0.25),
        (coded(429, "Please retry after 7 seconds."), 7),
        (coded(429, "Please try again in a while."), None),
    ],
)
def test_a_wait_is_read_from_the_errors_own_words(body, wait):
    assert fault_from(body, 429).wait == wait


async def test_geminis_delay_takes_the_place_of_the_backoff(fake, reach, monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", (1000,))
    fake.script(Fail(429, quota("GenerateRequestsPerMinute", "0.01s")), "Hi")
    assert (await ask(reach())).text == "Hi"


async def test_an_overflow_inside_a_stream(fake, reach, wire):
    fake.script(Raw([{"error": f"{KEEP} is greater than the context length"}]))
    assert (await failure(reach(wire=wire), max_tokens=100)).reason == "overflow"


@pytest.mark.parametrize(
    "line",
    [
        Fail(400, coded("output_parse_failed", "Parsing failed.")),
        Fail(400, coded("json_validate_failed", failed_generation="{")),
        Fail(500, "error parsing tool call: raw='{', err=unexpected end of JSON input"),
        Raw([chunk("function_call_filter: MALFORMED_FUNCTION_CALL")]),
    ],
)
async def test_a_reply_that_the_server_cannot_parse_is_for_the_model_to_mend(fake, reach, line):
    fake.script(line)
    assert "malformed" in (await ask(reach(), tools=[add])).problem


async def test_a_misread_error_teaches_nothing(fake, reach):
    fake.script(*[Fail(400, "The temperature of the GPU is too high")] * 2, "Hi")
    model = reach()
    assert (await failure(model, temperature=0)).reason == "rejected"
    await ask(model, temperature=0)
    assert fake.requests[-1].body["temperature"] == 0


async def test_openrouter_holds_the_providers_own_error_in_its_metadata(fake, reach):
    def relayed(raw):
        return Fail(400, coded(400, "Provider returned error", metadata={"raw": raw}))

    fake.script(relayed(json.dumps(coded(None, param="temperature"))), "Hi", relayed("Bad role order"))
    assert (await ask(reach(), temperature=0)).text == "Hi"
    assert "temperature" not in fake.requests[1].body
    assert (await failure(reach())).halt.detail == "Bad role order"


async def test_a_detail_is_short_and_holds_no_key_or_address(fake, reach):
    secrets = [
        "hunter",
        "10.1.2.3",
        "http://gpu/v1",
        "https://me:pw@x.example/",
        "gpu-box:8000",
        "sk-ab***yz",
    ]
    fake.script(Fail(400, f"Bad input from {' '.join(secrets)}\n" + "word " * 500))
    detail = (await failure(reach(api_key="hunter"))).halt.detail
    assert detail.startswith("Bad input from … … … … … … word")
    assert len(detail) <= 500


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (
            "Change it: https://openrouter.ai/settings/privacy",
            "Change it: https://openrouter.ai/settings/privacy",
        ),
        ("See https://console.x.ai.", "See https://console.x.ai"),
        ("POST https://x.example/v1?key=hush failed", "POST https://x.example/v1 failed"),
        ("Set `litellm.drop_params` for reasoning.effort", "Set `litellm.drop_params` for reasoning.effort"),
        ("Bad messages[1].content in org_01kgg5588eftc8k70aes4864eb", "Bad messages[1].content in …"),
        ("[{'msg': 'Bad', 'input': 'my diary'}]", "[{'msg': 'Bad', …"),
        ("<html><title>Blocked | Cloudflare</title><p>Sorry</p></html>", "Blocked | Cloudflare"),
        ({"code": "E17", "param": None}, '{"code": "E17"}'),
        ("", "error 400"),
        ("Flagged by llm.corp.example, see https://corp.example/rules", "Flagged by …, see …"),
    ],
)
def test_a_detail_keeps_what_leads_to_the_cause(body, detail):
    assert fault_from(body, 400).detail(VENDORS["openrouter"]) == detail


async def test_a_server_that_is_down(reach):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        error = await failure(reach(url=f"http://127.0.0.1:{unused.getsockname()[1]}"))
    assert (error.reason, error.halt.detail) == ("unavailable", "no connection")


@pytest.mark.parametrize(("sent", "limit"), [(0, "first_token"), (1, "stall")])
@pytest.mark.slow
async def test_silence_times_out_and_cuts_the_stream(fake, reach, wire, sent, limit):
    fake.script(Say("One two", hold=asyncio.Event(), hold_after=sent))
    assert (await failure(reach(wire=wire, **{limit: 0.3}))).reason == "timeout"
    await fake.requests[0].cut.wait()


@pytest.mark.parametrize("finished", [False, True])
async def test_pings_keep_no_stream_alive(reach, finished, monkeypatch):
    monkeypatch.setattr(remote, "LINGER", 0.05)

    async def endless(http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        await response.write(
            b'data: {"choices":[{"delta":{"content":"Hi"}}]}\n\n' + b"data: [DONE]\n\n" * finished
        )
        while True:
            await response.write(b': ping\n\ndata: {"choices":[]}\n\n')
            await asyncio.sleep(0.01)

    async with FakeModel(routes=[web.post("/v1/endless/chat/completions", endless)]) as server:
        model = reach(url=f"{server.url}/endless", stall=None if finished else 0.05)
        if finished:
            assert (await ask(model)).text == "Hi"
        else:
            assert (await failure(model)).reason == "timeout"


async def test_time_in_the_queue_is_no_timeout(fake, reach):
    fake.script(Say("One two", hold=(hold := asyncio.Event()), hold_after=1), "Queued")
    model = reach(max_concurrent=1, first_token=0.5)
    both = asyncio.gather(ask(model), ask(model))
    asyncio.get_running_loop().call_later(0.7, hold.set)
    assert [reply.text for reply in await both] == ["One two", "Queued"]
    assert fake.most_active == 1
