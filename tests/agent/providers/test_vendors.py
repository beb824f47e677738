"""Where Gemini, Azure and llama.cpp's router differ from other servers."""

from contextlib import aclosing

import httpx
import pytest
from aiohttp import web

from agent.media.transcription import transcribe
from agent.model import ModelError
from agent.models import Models
from agent.providers.vendors import VENDORS, Server, Tuning
from agent.transcript import Delta
from tests.agent.providers.asking import DONE, add, ask, chunk, failure, request
from tests.fakes.model import Fail, FakeModel, Raw, Rules
from tests.fakes.transcriber import Transcriber

GEMINI = "gemini-flash-latest"
NEEDS = VENDORS["gemini"].needs
THOUGHT = {"extra_content": {"google": {"thought": True}}}
AZURE = "https://mine.openai.azure.com"


@pytest.mark.parametrize(
    ("model", "effort", "extra", "config", "plain_effort"),
    [
        (GEMINI, None, {}, {"include_thoughts": True}, None),
        (GEMINI, "low", {}, {"include_thoughts": True, "thinking_level": "low"}, None),
        (GEMINI, "max", {}, {"include_thoughts": True, "thinking_level": "high"}, None),
        (GEMINI, "none", {}, None, "none"),
        (GEMINI, None, {"reasoning_effort": "low"}, None, "low"),
        ("gemma-4-31b-it", None, {}, None, None),
    ],
)
async def test_gemini_is_asked_to_show_its_thoughts(fake, reach, model, effort, extra, config, plain_effort):
    fake.script("Hi")
    await ask(reach(model, needs=NEEDS, tuning=Tuning(reasoning_effort=effort), extra_body=extra))
    body = fake.requests[0].body
    assert body.get("extra_body") == (config and {"google": {"thinking_config": config}})
    assert (body.get("reasoning_effort"), fake.refusals) == (plain_effort, [])


async def test_a_gemini_without_thinking_levels_still_gets_its_effort(fake, reach):
    fake.script(Fail(400, "Thinking level is not supported for this model."), "Hi")
    await ask(reach("gemini-2.5-flash", needs=NEEDS, tuning=Tuning(reasoning_effort="low")))
    assert fake.requests[1].body["reasoning_effort"] == "low"
    assert "extra_body" not in fake.requests[1].body


@pytest.mark.parametrize(("opening", "closing"), [("<thought>", "</thought>"), ("", "")])
async def test_geminis_thoughts_are_no_part_of_its_answer(fake, reach, opening, closing):
    thoughts = [chunk(content=f"{opening}I say ", **THOUGHT), chunk(content='"', **THOUGHT)]
    fake.script(Raw([*thoughts, chunk("stop", content=f'{closing}"Hi" it is.'), DONE]))
    *deltas, reply = [piece async for piece in reach(GEMINI, needs=NEEDS).stream(request())]
    assert (reply.reasoning, reply.text) == ('I say "', '"Hi" it is.')
    assert deltas[-1] == Delta("text", reply.text)


@pytest.mark.parametrize("loaded", [True, False])
async def test_llama_cpps_router_tells_the_size_of_each_model(reach, loaded):
    async def props(http):
        size = 32_768 if http.query.get("model") == "org/m:Q4" and not loaded else 0
        return web.json_response({"default_generation_settings": {"n_ctx": size}})

    entry = {"owned_by": "llamacpp", "meta": {"n_ctx": 32_768, "n_ctx_train": 262_144} if loaded else None}
    listed = {"org/m:Q4": Rules(listed=entry), "other": Rules()}
    async with FakeModel(models=listed, routes=[web.get("/props", props)]) as server:
        assert await reach("org/m:Q4", url=server.url).context_tokens() == 32_768


class Redirected(httpx.AsyncHTTPTransport):
    """Takes every request to the fake server, whichever host it names."""

    def __init__(self, fake):
        super().__init__()
        self._port = httpx.URL(fake.url).port

    async def handle_async_request(self, request):
        path = request.url.path.replace("/openai/v1", "/v1")
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=self._port, path=path)
        return await super().handle_async_request(request)


def models_at(fake, url, **server):
    models = Models({}, default=Server(url, "key", **server), protocol="native")
    models.client = httpx.AsyncClient(transport=Redirected(fake), trust_env=False)
    return aclosing(models)


@pytest.mark.parametrize(
    ("url", "model", "extra", "wire"),
    [
        (AZURE, "gpt-6-luna", {}, "responses"),
        ("https://api.openai.com/v1", "gpt-5.6", {}, "responses"),
        (AZURE, "gpt-6-luna", {"reasoning_effort": "none"}, "chat"),
        (AZURE, "gpt-35-turbo", {}, "chat"),
        (AZURE, "Mistral-Large-3", {}, "chat"),
        ("https://gateway.example", "gpt-6-luna", {}, "chat"),
    ],
)
async def test_openais_newer_models_are_asked_in_responses_from_the_start(fake, url, model, extra, wire):
    fake.script("Hi")
    async with models_at(fake, url, extra_body=extra) as models:
        await ask(models.get(model), tools=[add])
    assert [sent.wire for sent in fake.requests] == [wire]


async def test_azure_transcribes_at_the_deployments_address():
    ears = Transcriber("Good morning.", key="key", azure=True)
    async with FakeModel(routes=ears.routes) as fake, models_at(fake, AZURE) as models:
        assert await transcribe(models, "our-ears", b"sound", "ogg") == "Good morning."
    assert ears.requests[0].model == "our-ears"


async def test_an_azure_deployments_own_address_is_used_as_it_is_given():
    asked = []

    def answer(sent):
        asked.append(str(sent.url))
        return httpx.Response(401)

    deployment = f"{AZURE}/openai/deployments/ours"
    server = Server(f"{deployment}/chat/completions?api-version=2024-10-21", "key", key_variable="KEY")
    async with aclosing(Models({}, default=server)) as models:
        models.client = httpx.AsyncClient(transport=httpx.MockTransport(answer), trust_env=False)
        await failure(models.get("gpt-6-luna"))
        with pytest.raises(ModelError):
            await transcribe(models, "ours", b"sound", "ogg")
    assert asked[-2:] == [
        f"{deployment}/{path}?api-version=2024-10-21" for path in ("chat/completions", "audio/transcriptions")
    ]
