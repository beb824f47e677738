"""Where Ollama differs from other servers: its cloud, its thinking and its sampling."""

import asyncio
import json

import pytest

from agent import Agent
from agent.model import ModelError, Request, complete
from agent.providers import host
from agent.providers.vendors import Tuning
from agent.react import choose, with_protocol
from agent.transcript import Image, Question, Reply
from tests.agent.providers.asking import HELLO, add, answered, ask
from tests.fakes.model import Say
from tests.fakes.ollama import FULL_CONTEXT, Ollama

ADD = ("add", {"a": 1, "b": 2})
CHOICE = json.dumps([{"name": "add", "arguments": ADD[1], "thought": "I add."}])


async def known(model):
    await model.context_tokens()
    return model


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "glm-5:cloud", "mine"])
async def test_a_cloud_model_has_its_full_context_and_no_local_limits(reach, name):
    hold = asyncio.Event()
    async with Ollama(4096, copies=["mine"]).server as server:
        server.respond = lambda request: Say("Hi", hold=hold, usage=(FULL_CONTEXT - 10, 1))
        model = reach(name, url=server.url)
        assert (await model.context_tokens(), await model.size()) == (FULL_CONTEXT, None)
        replies = asyncio.gather(*(ask(model) for _ in range(5)))
        await server.arrived(5)
        hold.set()
        assert {reply.text for reply in await replies} == {"Hi"}
    assert "temperature" not in server.requests[0].body


@pytest.mark.parametrize("name", ["m", "glm-5:cloud"])
async def test_an_image_is_not_sent_to_a_model_that_would_answer_without_seeing_it(reach, name):
    pictured = Request("", [Question("What is this?", images=(Image("image/png", "aGk="),))])
    async with Ollama(4096, sees=False).server as blind, Ollama(4096).server as seeing:
        seeing.script("A cat.")
        assert (await complete(await known(reach(name, url=seeing.url)), pictured)).text == "A cat."
        with pytest.raises(ModelError) as raised:
            await complete(await known(reach(name, url=blind.url)), pictured)
    assert (raised.value.reason, blind.requests) == ("no_vision", [])


async def test_a_local_model_may_have_cloud_in_its_name(reach):
    async with Ollama(4096).server as server:
        assert await reach("word-cloud", url=server.url).context_tokens() == host.LOCAL_CONTEXT


@pytest.mark.parametrize("wire", ["chat", "responses"])
@pytest.mark.parametrize(
    ("modelfile", "asked", "extra", "sent"),
    [
        ({"temperature": 0.6, "top_p": 0.95, "top_k": 20, "stop": '"<end>"'}, None, {}, (0.6, 0.95)),
        ({"temperature": 1}, None, {}, (1, 0.9)),
        ({}, None, {}, (0.8, 0.9)),
        ({"temperature": 0.6}, 0, {}, (0, 0.9)),
        ({"temperature": 0.6}, None, {"temperature": 0.2, "top_p": None}, (0.2, None)),
    ],
)
async def test_a_model_samples_as_under_ollama_run(reach, wire, modelfile, asked, extra, sent):
    async with Ollama(4096, parameters=modelfile).server as server:
        server.script("Hi")
        await ask(await known(reach(url=server.url, wire=wire, extra_body=extra)), temperature=asked)
    body = server.requests[0].body
    assert (body.get("temperature"), body.get("top_p")) == sent
    assert "top_k" not in body


def plans(request):
    return [item.get("reasoning") for item in request.body["messages"] if item["role"] == "assistant"]


async def test_the_reasoning_of_the_turn_under_way_goes_back_with_the_results(reach):
    async with Ollama(4096).server as server:
        server.script(Say(calls=[ADD], reasoning="First I add.", reasoning_field="reasoning"), "3", "4")
        model = await known(reach(url=server.url))
        step = answered(await ask(model, tools=[add]))
        await ask(model, HELLO, *step, tools=[add])
        await ask(model, HELLO, *step, Reply("3"), Question("And then?"), tools=[add])
    assert plans(server.requests[1]) == ["First I add."]
    assert plans(server.requests[2]) == [None, None]


async def test_reasoning_that_would_overflow_the_context_stays_out(reach):
    thoughts = ["Hm. " * 3000, "Once more."]
    async with Ollama(4096).server as server:
        for number, thought in enumerate(thoughts):
            server.script(Say(calls=[("add", {"a": number})], reasoning=thought, reasoning_field="reasoning"))
        server.script("Done.")
        assert await Agent(reach(url=server.url), [add]).ask("Add twice.") == "Done."
    assert plans(server.requests[2]) == [None, "Once more."]


def thinker(obeys):
    """A model whose thought outlasts the limit of a choice, unless it obeys being told not to think."""

    def respond(request):
        if "response_format" not in request.body:
            return "It is 3." if "- add for 1, 2: 3" in request.last else "I guess 4."
        thinks = not (obeys and request.body.get("reasoning_effort") == "none")
        if thinks and request.limit <= choose.MAX_TOKENS:
            return Say(reasoning="Hm.", reasoning_field="reasoning", cut_off=True)
        return '[{"name":"answer"}]' if request.last.startswith("Result") else CHOICE

    return respond


@pytest.mark.parametrize(("obeys", "requests"), [(True, 3), (False, 5)])
async def test_a_small_thinking_model_still_chooses_its_tool(reach, obeys, requests):
    async with Ollama(8192).server as server:
        server.respond = thinker(obeys)
        model = reach(url=server.url, tuning=Tuning(reasoning_effort="high"))
        assert await Agent(with_protocol(model, size=model.size), [add]).ask("Add them.") == "It is 3."
    assert len(server.requests) == requests
    assert server.requests[-1].body["reasoning_effort"] == "high"
