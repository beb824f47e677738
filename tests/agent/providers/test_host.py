import asyncio
import socket

import pytest
from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from agent import Agent
from agent.net.http import http_client
from agent.providers import host
from agent.providers.vendors import VENDORS, Server
from agent.transcript import Question, Reply
from tests.agent.providers.asking import add, ask
from tests.fakes.model import FakeModel, Rules, Say
from tests.fakes.ollama import Ollama
from tests.stories.world import eventually


@pytest.mark.parametrize("context", [2048, 4096, 32768])
async def test_ollama_is_found_on_any_port_and_asked_only_at_first(reach, context):
    async with (ollama := Ollama(context)).server as server:
        model = reach(url=server.url)
        assert await asyncio.gather(*(model.context_tokens() for _ in range(5))) == [context] * 5
        asked = ollama.asked
        assert (await model.context_tokens(), ollama.asked, len(ollama.loaded)) == (context, asked, 2)


@pytest.mark.parametrize("chosen", [None, 9000])
async def test_ollama_ends_a_reply_at_the_size_of_its_context(reach, wire, chosen):
    name = "max_output_tokens" if wire == "responses" else "max_tokens"
    async with Ollama(2048).server as server:
        server.script(Say("Hello."))
        model = reach(url=server.url, wire=wire, extra_body={name: chosen} if chosen else {})
        await model.context_tokens()
        await ask(model)
        assert server.requests[0].body[name] == (chosen or 2048)


@pytest.mark.parametrize("stated", [None, 9000])
@pytest.mark.parametrize(("size", "count"), [("1.7B", 1.7e9), ("135M", 135e6), ("", None)])
async def test_ollama_tells_a_models_size_before_the_first_question(reach, stated, size, count):
    async with Ollama(2048, size=size).server as server:
        assert await reach(url=server.url, context_tokens=stated).size() == count
    assert await reach().size() is None


@pytest.mark.parametrize(("chosen", "sent"), [(None, 300), (100, 100), (900, 300)])
async def test_a_request_can_lower_the_limit_of_its_reply(fake, reach, wire, chosen, sent):
    name = "max_output_tokens" if wire == "responses" else "max_tokens"
    fake.script("Hello.")
    await ask(reach(wire=wire, extra_body={name: chosen} if chosen else {}), max_tokens=300)
    assert fake.requests[0].body[name] == sent


async def test_a_guessed_context_size_leaves_a_reply_room_to_reason(reach):
    async with Ollama(None).server as server:
        server.script(Say("Hello."))
        model = reach(url=server.url)
        assert await model.context_tokens() == host.LOCAL_CONTEXT
        await ask(model)
        assert server.requests[0].limit == 8192


async def test_a_changed_context_is_noticed_in_the_background(reach, monkeypatch):
    monkeypatch.setattr(host, "FRESH_SECONDS", -1)
    async with (ollama := Ollama(8192)).server as server:
        model = reach(url=server.url)
        await model.context_tokens()
        ollama.context = 2048
        assert await model.context_tokens() == 8192
        async with asyncio.timeout(20):
            while await model.context_tokens() != 2048:
                await asyncio.sleep(0)


async def test_an_ollama_that_starts_later_is_found(reach):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        model = reach(url=f"http://127.0.0.1:{port}")
        await model.context_tokens()
    async with Ollama(2048, port).server:
        assert await model.context_tokens() == 2048


async def test_an_ollama_that_starts_later_behind_a_proxy_is_found(reach):
    (ollama := Ollama(2048)).up = False
    async with ollama.server as server:
        model = reach(url=server.url)
        await model.context_tokens()
        ollama.up = True
        assert await model.context_tokens() == 2048


@pytest.mark.parametrize("counted", [4096, 3900])
async def test_an_answer_to_input_that_ollama_cut_is_asked_again_with_less(reach, wire, counted):
    history = [Question("这座城市有什么?"), Reply("有很多博物馆。")] * 40
    async with Ollama(4096).server as server:
        server.script(Say("From a part", usage=(counted, 3)), Say("From the whole", usage=(3584, 3)))
        assert await Agent(reach(url=server.url, wire=wire)).ask("Which?", history) == "From the whole"
    assert len(server.requests[1].messages) < len(server.requests[0].messages) * 0.6


async def test_a_count_over_the_context_or_from_another_server_shows_no_cut(fake, reach):
    fake.script(Say("Hi", usage=(4096, 1)))
    assert await Agent(reach(context_tokens=4096)).ask("Hello") == "Hi"
    async with Ollama(4096).server as server:
        server.script(Say("Hi", usage=(5000, 1)))
        assert await Agent(reach(url=server.url)).ask("Hello") == "Hi"


async def test_the_operators_figure_wins(reach):
    async with Ollama(4096).server as server:
        assert await reach(url=server.url, context_tokens=9000).context_tokens() == 9000


async def test_an_unknown_server_gets_a_default(reach):
    assert await reach().context_tokens() == host.UNKNOWN_CONTEXT
    assert await reach(local=True).context_tokens() == 4096


async def test_a_server_that_ignores_the_probe_holds_up_no_later_question(reach, monkeypatch):
    monkeypatch.setattr(host, "PATIENCE", 0)

    async def silent(http):
        await asyncio.Event().wait()

    async with FakeModel(routes=[web.get("/api/ps", silent)]) as server:
        model = reach(url=server.url)
        assert [await model.context_tokens() for _ in range(50)] == [host.UNKNOWN_CONTEXT] * 50


async def test_ollama_gets_two_requests_at_a_time_and_no_tools_when_an_answer_is_due(reach):
    async with Ollama(4096).server as server:
        server.respond = lambda request: Say("Hi", delay=0.02)
        model = reach(url=server.url)
        await model.context_tokens()
        await asyncio.gather(*(ask(model, tools=[add], may_call=False) for _ in range(6)))
        assert server.most_active <= 2
        assert not any(request.tools for request in server.requests)


async def test_an_unknown_server_is_not_throttled(fake, reach):
    fake.script(*[Say("Hi", hold=(hold := asyncio.Event()))] * 120)
    model = reach()
    await model.context_tokens()
    replies = asyncio.gather(*(ask(model) for _ in range(120)))
    await fake.arrived(120)
    hold.set()
    assert {reply.text for reply in await replies} == {"Hi"}


@pytest.mark.parametrize(
    ("given", "endpoint"),
    [
        ("http://h:1", "http://h:1/v1/models"),
        (" http://h:1/ ", "http://h:1/v1/models"),
        ("http://h:1/v1/", "http://h:1/v1/models"),
        ("https://h/api", "https://h/api/v1/models"),
        ("https://h/v1beta/openai/", "https://h/v1beta/openai/models"),
        ("https://h/api/chat/completions", "https://h/api/models"),
        ("https://h/openai/v1?api-version=2", "https://h/openai/v1/models?api-version=2"),
    ],
)
def test_base_urls_as_people_type_them(given, endpoint):
    assert Server(given).url("/models") == Server(Server(given).base_url).url("/models") == endpoint


def test_a_server_from_json():
    text = '{"base_url": "http://h", "api_key": "hunter\\n", "wire": "messages", "extra_body": {"a": 1}}'
    server = TypeAdapter(Server).validate_json(text)
    assert server == Server("http://h/v1", "hunter", "messages", extra_body={"a": 1})
    assert "hunter" not in repr(server)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"base_url": "localhost:11434"}, "starts with http"),
        ({"base_url": "http://h:port"}, "Port"),
        ({"api_key": "hunter\u200b"}, "copy it again"),
        ({"context_tokens": 0}, "context_tokens"),
        ({"key": "hunter"}, "key"),
        ({"wire": "grpc"}, "wire"),
    ],
)
def test_a_bad_server_is_refused_without_showing_its_key(fields, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        TypeAdapter(Server).validate_python({"base_url": "http://h", "api_key": "hunter"} | fields)
    assert "hunter" not in str(caught.value.errors(include_input=False))


def test_every_vendor_but_ollama_names_its_key_and_uses_https():
    for name, server in VENDORS.items():
        assert server.key_variable == (None if name == "ollama" else f"{name.upper()}_API_KEY")
        assert server.base_url.startswith("https://") == (name != "ollama")


async def test_warming_learns_a_hosted_models_size_but_loads_nothing_on_ollama():
    hosted = FakeModel(models={"m": Rules(listed={"context_length": 50_000})})
    async with hosted, (ollama := Ollama(2048)).server as local, http_client() as client:
        hosts = [host.Host(Server(server.url), client, None, None) for server in (local, hosted)]
        for each in hosts:
            await each.warm("m")
        await eventually(lambda: hosts[1].sizes("m").context == 50_000)
        assert ollama.loaded == ["other:latest"]
