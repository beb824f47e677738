import asyncio
from contextlib import aclosing
from dataclasses import replace

import pytest

from agent import Agent
from agent.model import ModelError
from agent.models import Models, WithFallback, connect
from agent.providers.vendors import VENDORS, Server
from agent.testing import ScriptedModel, calling
from agent.transcript import Question, Reply, Result, Summary, last_turn
from tests.agent.providers.asking import add, ask, failure
from tests.fakes.model import Fail, FakeModel, Rules, Say

DOWN = Fail(503, "Down", {"Retry-After": "3600"})


@pytest.fixture
async def fake():
    async with FakeModel() as model:
        yield model


def test_names():
    own = Server("http://127.0.0.1:1")
    models = Models(VENDORS, default=own)
    assert models.locate("qwen3:8b") == (own, "qwen3:8b")
    assert models.locate("mistral") == (own, "mistral")
    assert models.locate("ollama:qwen3:8b") == (VENDORS["ollama"], "qwen3:8b")
    assert models.get("ollama:qwen3:8b") is models.get("ollama:qwen3:8b")
    assert models.get("ollama:qwen3:8b").name == "ollama:qwen3:8b"
    openai = replace(VENDORS["openai"], api_key="k")
    assert Models({"openai": openai}).locate("ft:gpt:me") == (openai, "ft:gpt:me")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("anthropic:claude", "set ANTHROPIC_API_KEY"),
        ("gpt", "set OPENAI_API_KEY"),
        ("antropic:claude", "no known server.*anthropic"),
        ("ollama:", "names no model"),
        ("", "names no model"),
    ],
)
def test_a_bad_name_says_what_to_do(name, advice):
    with pytest.raises(ValueError, match=advice):
        Models(VENDORS).get(name)


async def test_a_conversation_moves_between_vendors(fake):
    wires = ["chat", "messages", "responses", "chat"]
    fake.models = {wire: Rules(signs=True) for wire in wires}
    transcript = []
    async with aclosing(Models({wire: Server(fake.url, wire=wire) for wire in wires})) as models:
        for number, wire in enumerate(wires):
            fake.script(Say("I add.", [("add", {"a": number, "b": 1})], reasoning="Hm."), f"By {wire}")
            assert await Agent(models.get(f"{wire}:{wire}"), [add]).ask("Sum?", transcript) == f"By {wire}"
            assert (fake.requests[-1].wire, fake.requests[-1].last) == (wire, str(number + 1))
            assert last_turn(transcript).answer.model == f"{wire}:{wire}"
    assert not fake.refusals


async def test_the_models_of_a_server_share_its_queue(fake):
    fake.respond = lambda request: Say("Hi", delay=0.02)
    async with aclosing(Models({"box": Server(fake.url, max_concurrent=1)})) as models:
        await asyncio.gather(*(ask(models.get(f"box:{name}")) for name in "abc"))
    assert fake.most_active == 1


async def test_wrap_sees_what_the_protocol_sends(fake):
    seen = []

    class Spy:
        def __init__(self, model):
            self.name, self.context_tokens, self._model = model.name, model.context_tokens, model

        def stream(self, request):
            seen.append(request)
            return self._model.stream(request)

    fake.script("Final Answer: Hi")
    async with aclosing(Models({}, default=Server(fake.url), protocol="text", wrap=Spy)) as models:
        assert (await ask(models.get("m"), tools=[add])).text == "Hi"
    assert not seen[0].tools


@pytest.fixture
async def model(fake):
    servers = {"spare": Server(fake.url, context_tokens=4096)}
    async with aclosing(Models(servers, default=Server(fake.url), fallback="spare:b")) as models:
        yield models.get("a")


async def test_the_fallback_stands_in_for_one_request_and_is_named(fake, model):
    fake.script(DOWN, "Spare", "Back")
    replies = [await ask(model), await ask(model)]
    assert [(reply.text, reply.model) for reply in replies] == [("Spare", "spare:b"), ("Back", "a")]
    assert model.name == "a"


async def test_a_rejection_does_not_go_to_the_fallback(fake, model):
    fake.script(Fail(400, "Flagged"))
    assert (await failure(model)).reason == "rejected"


@pytest.mark.parametrize(
    "line", [Fail(400, "Odd"), Fail(403, "No"), Fail(400, "User location is not supported")]
)
async def test_any_other_refusal_does(fake, model, line):
    fake.script(line, "Spare")
    assert (await ask(model)).text == "Spare"


async def test_when_both_fail_the_first_failure_is_told(fake, model):
    fake.script(Fail(402, "Pay"), DOWN)
    error = await failure(model)
    assert (error.reason, error.halt.model) == ("credit", "a")


async def test_the_fallback_gets_no_more_than_its_context(fake, model):
    fake.respond = lambda request: DOWN if request.model == "a" else "Spare"
    transcript = [Summary("The user is Ada."), *[Question("word " * 400), Reply("Noted.")] * 20]
    assert await Agent(model).ask("Well?", transcript) == "Spare"
    assert 2 * 4096 < fake.requests[-1].size < 4 * 4096
    assert [request.model for request in fake.requests].count("a") == 1  # it is not waited for again
    assert str(fake.requests[-1].body).count("The user is Ada.") == 1


async def test_connect(fake):
    fake.key = "k"
    fake.script("Own", "Vendor")
    assert await Agent(connect("qwen3:8b", base_url=fake.url, api_key="k")).ask("Hi") == "Own"
    assert await Agent(connect("anthropic:claude", base_url=fake.url, api_key="k")).ask("Hi") == "Vendor"
    assert [(sent.wire, sent.model) for sent in fake.requests] == [
        ("chat", "qwen3:8b"),
        ("messages", "claude"),
    ]
    with pytest.raises(ModelError, match="API key"):
        await ask(connect("m", base_url=fake.url))
    with pytest.raises(ValueError, match="api_key"):
        connect("groq:llama")


async def test_a_fallback_that_gets_a_clipped_result_gets_the_tool_that_reads_on():
    class Down(ScriptedModel):
        async def stream(self, request):
            raise ModelError("timeout", "down")
            yield

    fallback = ScriptedModel("Long.", context=8_000)
    transcript = [Question("Read"), calling("handbook"), Result("call_1", "a line of it\n" * 6_000)]
    async for _ in Agent(WithFallback(Down(context=128_000), fallback)).run(transcript):
        pass
    (request,) = fallback.requests
    assert "read_result(" in request.messages[-1].text
    assert "read_result" in [tool.name for tool in request.tools]
