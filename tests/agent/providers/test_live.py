"""Each wire format against a real Ollama that serves a model with no tool support."""

import os

import pytest

from agent.transcript import Call, Delta, Question, Reply
from tests.agent.providers.asking import add, answered, ask, failure, request

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

URL = os.environ.get("LIVE_BASE_URL", "http://127.0.0.1:11434/v1")
MODEL = os.environ.get("LIVE_MODEL", "smollm2")


async def test_an_answer_streams_after_another_vendors_call(reach, wire):
    limit = {"max_output_tokens" if wire == "responses" else "max_tokens": 16}
    model = reach(MODEL, url=URL, wire=wire, extra_body=limit)
    step = answered(Reply("I add.", (Call("functions.add:0", "add", {"a": 1, "b": 2}),), model="other"))
    history = [Question("1+2?"), *step, Reply("3"), Question("What is the capital of France?")]
    *deltas, reply = [piece async for piece in model.stream(request(*history, temperature=0))]
    assert "Paris" in reply.text
    assert deltas == [Delta("text", delta.text) for delta in deltas]
    assert "".join(delta.text for delta in deltas) == reply.text
    assert reply.usage.input_tokens > reply.usage.output_tokens > 0


async def test_refusals_are_understood(reach, wire):
    assert (await failure(reach(MODEL, url=URL, wire=wire), tools=[add])).reason == "no_tools"
    assert (await failure(reach("no-such-model", url=URL, wire=wire))).reason == "not_found"


async def test_the_output_limit_is_noticed(reach):
    assert (await ask(reach(MODEL, url=URL, extra_body={"max_tokens": 1}), temperature=0)).cut_off


async def test_the_context_size_is_the_loaded_models(reach):
    model = reach(MODEL, url=URL)
    size = await model.context_tokens()
    loaded = (await model._host.client.get(URL.removesuffix("/v1") + "/api/ps")).json()["models"]
    assert [size] == [entry["context_length"] for entry in loaded if entry["name"].startswith(MODEL)]


async def test_input_that_ollama_cuts_is_an_overflow(reach):
    model = reach(MODEL, url=URL, extra_body={"max_tokens": 1})
    digits = "7 " * await model.context_tokens()
    assert (await failure(model, Question(digits))).reason == "overflow"
