"""Pictures and speech, on each vendor."""

import asyncio
from base64 import b64encode
from contextlib import AsyncExitStack, aclosing

import pytest

from agent import Agent, Context, File, ToolError, meter
from agent.media import posting, speech
from agent.media.pictures import PICTURE_TOKENS, picture_tool
from agent.media.speech import check_speaker, speak, spoken
from agent.model import ModelError
from agent.models import Models
from agent.providers.vendors import VENDORS, Server, Tuning
from agent.transcript import Usage
from tests.agent.providers.test_metering import Book, open_book
from tests.fakes.model import Fail, FakeModel, Say
from tests.fakes.studio import PICTURE, Studio, mp3
from tests.fakes.web import FakeWeb

KEY = "sk-studio-0123456789"
ESTIMATE = Usage(1, PICTURE_TOKENS)


@pytest.fixture
async def visit(monkeypatch):
    monkeypatch.setattr(posting, "BACKOFF", (0, 0, 0))
    async with AsyncExitStack() as stack:

        async def visit(vendor, *script, replies=()):
            studio = Studio(vendor, *script, key=KEY)
            fake = await stack.enter_async_context(FakeModel(*replies, routes=studio.routes))
            return studio, await stack.enter_async_context(aclosing(Models({vendor: Server(fake.url, KEY)})))

        yield visit


async def draw(models, name, **options):
    return await picture_tool(models, name, **options).run({"prompt": "A fox"}, Context())


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("openai:gpt-image-2.6-flare", Usage(12, 1056)),
        ("azure:our-pictures", Usage(12, 1056)),
        ("xai:grok-imagine-image-2.0", Usage(1, PICTURE_TOKENS, usd=0.02)),
        ("openrouter:openai/gpt-image-2", Usage(9, 1290, usd=0.04)),
        ("gemini:gemini-2.5-flash-image", ESTIMATE),
        ("local:flux", ESTIMATE),
    ],
)
async def test_a_picture_is_drawn_and_charged(visit, name, usage):
    charged, (studio, models) = open_book(), await visit(name.partition(":")[0])
    output = await draw(models, name)
    assert output.files == (File("picture.jpg", PICTURE),) and not output.files[0].for_model
    assert charged == [usage] and not studio.refusals


async def test_a_picture_within_a_run_is_charged_to_that_run(visit):
    _, models = await visit("local", replies=[Say(calls=[("draw_picture", {"prompt": "A fox"})]), "Here."])
    with meter.charged_to(book := Book()):
        await Agent(models.get("local:chat"), [picture_tool(models, "local:flux")]).ask("Draw a fox")
    assert len(book.charged) == 3 and book.charged[1] == ESTIMATE


async def test_pictures_asked_for_at_once_cannot_race_a_cap(visit):
    class Capped(Book):
        async def admit(self, attempt):
            if self.charged:
                raise OverflowError

    studio, models = await visit("local")
    tool, context = picture_tool(models, "local:flux"), Context([])
    with meter.charged_to(Capped()):
        await asyncio.gather(*(tool.run({"prompt": p}, context) for p in "abc"), return_exceptions=True)
    assert len(studio.requests) == 1


async def test_a_stopped_picture_is_charged(visit):
    arrived, release = asyncio.Event(), asyncio.Event()

    async def slowly():
        arrived.set()
        await release.wait()

    charged, (_, models) = open_book(), await visit("local", slowly)
    drawing = asyncio.create_task(draw(models, "local:flux"))
    await arrived.wait()
    drawing.cancel()
    await asyncio.wait([drawing])
    release.set()
    assert charged == [ESTIMATE]


async def test_an_address_is_fetched_only_where_the_guard_allows(visit):
    async with FakeWeb() as web:
        reply = {"data": [{"url": web.page("/fox.jpg", PICTURE, "image/jpeg")}]}
        inline = {"data": [{"url": f"data:image/jpeg;base64,{b64encode(PICTURE).decode()}"}]}
        _, models = await visit("xai", reply, reply, inline)
        with pytest.raises(ToolError, match="not on the public internet"):
            await draw(models, "xai:grok")
        assert (await draw(models, "xai:grok", may_connect=web.services.may_connect)).files[0].data == PICTURE
    assert (await draw(models, "xai:grok")).files[0].data == PICTURE


@pytest.mark.parametrize(
    ("line", "message", "charges"),
    [
        (Fail(400, {"error": {"code": "moderation_blocked", "message": "Not allowed."}}), "Not allowed", 0),
        (Fail(400, f"No such size for {KEY}"), "with an error, so try again or pick another model.$", 0),
        (Fail(402), "out of credit", 0),
        ({"data": []}, "sent no picture", 1),
        ({"data": [{"b64_json": b64encode(b"<html>").decode()}]}, "is no picture", 1),
        (b"<html>", "cannot be reached", 1),
    ],
)
async def test_a_failed_picture_is_explained_and_not_tried_again(visit, line, message, charges):
    charged, (studio, models) = open_book(), await visit("local", line)
    with pytest.raises(ToolError, match=message):
        await draw(models, "local:flux")
    assert len(studio.requests) == 1 and len(charged) == charges


@pytest.mark.parametrize(
    "name",
    [
        "openai:tts-1",
        "azure:gpt-4o-mini-tts",
        "openrouter:hexgrad/kokoro-82m",
        "local:kokoro",
        "mistral:voxtral-mini-tts-latest",
    ],
)
async def test_speech_outlasts_an_outage_and_is_charged_once(visit, name):
    charged, (studio, models) = open_book(), await visit(name.partition(":")[0], Fail(503), Fail(429))
    check_speaker(models, name)
    assert await speak(models, name, "It is **four**.") == mp3("It is four.")
    assert charged == [Usage(11, 16)] and not studio.refusals


async def test_speech_that_fails_is_a_model_error(visit):
    studio, models = await visit("openai", b"RIFF....WAVE")
    assert await speak(models, "openai:tts", "```\nx = 1\n```") is None and not studio.requests
    with pytest.raises(ModelError, match="could not be read"):
        await speak(models, "openai:tts", "Hi")
    with pytest.raises(ModelError, match="Voice 'bo' not found"):
        await speak(models, "openai:tts", "Hi", voice="bo")


@pytest.mark.parametrize(("chosen", "heard"), [(None, "tara"), ("leo", "leo")])
async def test_the_voice_is_the_operators_or_one_that_the_model_has(chosen, heard):
    studio = Studio("openrouter")
    async with FakeModel(routes=studio.routes) as fake:
        server = Server(fake.url.replace("/v1", "/api/v1"))
        async with aclosing(Models({"openrouter": server}, tuning=Tuning(voice=chosen))) as models:
            assert await speak(models, "openrouter:canopylabs/orpheus-3b", "Hi.") == mp3("Hi.")
    assert studio.requests[0]["voice"] == heard


def test_a_vendor_that_cannot_is_refused_at_the_start():
    models = Models({"mine": Server(VENDORS["groq"].base_url, KEY)})
    for check in (check_speaker, picture_tool):
        with pytest.raises(ValueError, match="groq has no"):
            check(models, "mine:model")


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("# Plan\n- *one*\n- [x] two!\n\n> 3 < 4 &amp; 5", "Plan.\none.\ntwo!\n3 < 4 & 5."),
        ("Run:\n```sh\nrm x\n```\nThen `ls`, not `a[0]()`.", "Run:\nThen ls, not."),
        ("See [the docs](https://a.example/x) (https://b.example/y?z=1).", "See the docs."),
        ("At <https://a.example>, www.b.example or c.example/d [1] 🎉", "At, or."),
        ("| City | °C |\n|-|-|\n| Oslo | -4 |", "City, °C.\nOslo, -4."),
        ("见https://a.example/b。好的", "见。好的."),
        ("It is $5 or $6.50, 3.5/5 and/or ~~7~~ 8 km/h.", "It is $5 or $6.50, 3.5/5 and/or 8 km/h."),
        ("---\n![a chart](https://a.example/c.png)", ""),
    ],
)
def test_only_words_are_spoken(markdown, text):
    assert spoken(markdown) == text


@pytest.mark.parametrize(
    ("piece", "end"), [("It is 3.5 long. ", "long."), ("这是一句话。", "。"), ("words ", "words")]
)
def test_long_speech_ends_at_a_boundary(piece, end):
    text = spoken(piece * 9_000)
    assert speech.MAX_CHARS - 20 < len(text) <= speech.MAX_CHARS and text.endswith(end)
