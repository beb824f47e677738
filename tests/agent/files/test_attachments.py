import base64
import io
import os
import random
import sys
import zipfile
from contextlib import aclosing

import pillow_heif
import pytest
from PIL import Image

from agent.context.window import tokens
from agent.documents import BadFile, images
from agent.files.attachments import (
    Upload,
    UploadReader,
    default_transcriber,
    evened_out,
    share_of,
    with_materials,
)
from agent.media import transcription
from agent.model import ModelError
from agent.models import Models
from agent.providers.vendors import VENDORS, Server
from agent.transcript import Question
from tests.fakes import samples
from tests.fakes.model import Fail, FakeModel, Say
from tests.fakes.transcriber import Transcriber

VOICE = Upload("file_1.oga", samples.ogg("What time is it?"), speech=True)
BARE = UploadReader(None, None, None)


@pytest.fixture
def ears():
    return Transcriber(key="sesame")


@pytest.fixture
async def server(ears):
    async with FakeModel(routes=ears.routes) as server:
        yield server


@pytest.fixture
async def intake(server):
    async with aclosing(Models({}, default=Server(server.url, "sesame"))) as models:
        yield UploadReader(models, "ears", "eyes")


async def test_a_voice_note_goes_under_a_name_that_servers_take(intake, ears):
    material = await intake.read(VOICE, 500)
    assert material.text == material.heard == "What time is it?"
    assert [(each.model, each.filename) for each in ears.requests] == [("ears", "audio.ogg")]


@pytest.mark.parametrize(
    ("data", "filename"),
    [(b"\0\0\0\x18ftypmp42", "audio.mp4"), (b"ID3\4", "audio.mp3"), (b"RIFF\n\0\0\0WAVE", "audio.wav")],
)
async def test_audio_is_known_by_its_content(intake, ears, data, filename):
    ears.script({"text": " Hi ", "usage": {"type": "tokens", "input_tokens": 9, "output_tokens": 2}})
    material = await intake.read(Upload("a.txt", data), 500)
    assert material.heard == "Hi"
    assert ears.requests[0].filename == filename


async def test_a_long_recording_becomes_a_document(intake, ears):
    ears.script(words := "word " * 3000 + "end")
    material = await intake.read(VOICE, 300)
    assert "".join(material.document.pages) == words and tokens(material.text) <= 300


async def test_transcription_outlasts_an_outage_and_names_a_refusal(intake, ears, monkeypatch):
    monkeypatch.setattr(transcription, "BACKOFF", (0, 0))
    ears.script(Fail(503), {"no": "text"}, "Hi", Fail(401, "Bad key sesame"), " ", *[Fail(429)] * 3)
    assert (await intake.read(VOICE, 500)).heard == "Hi"
    with pytest.raises(ModelError, match="refused the API key") as refusal:
        await intake.read(VOICE, 500)
    assert "sesame" not in refusal.value.halt.detail
    with pytest.raises(BadFile, match="no words"):
        await intake.read(VOICE, 500)
    with pytest.raises(ModelError, match="rate limit"):
        await intake.read(VOICE, 500)


async def test_default_transcriber():
    servers = {name: Server(VENDORS[name].base_url, "key") for name in ("openai", "groq", "ollama")}
    async with aclosing(Models(servers)) as models:
        found = [default_transcriber(models, name) for name in ("gpt", "groq:openai/x", "ollama:qwen3:8b")]
    assert found == ["gpt-transcribe", "groq:whisper-large-v3-turbo", None]


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
async def test_an_image_goes_as_data(kind):
    [image] = (await BARE.read(Upload("a.txt", data := samples.image(kind)), 0)).images
    assert (image.media_type, base64.b64decode(image.data)) == (f"image/{kind}", data)


def turned():
    (exif := Image.Exif())[images.ORIENTATION] = 6
    return samples.image("JPEG", exif=exif)


def heic():
    pillow_heif.from_pillow(Image.new("RGB", (64, 48), "red")).save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    ("data", "size"),
    [
        (lambda: samples.png() + bytes(4 << 20), (64, 48)),
        (lambda: samples.image("PNG", (20, 16_000)), (10, 8_000)),
        (lambda: samples.image("JPEG", (16_000, 20), progressive=True), (8_000, 10)),
        (lambda: samples.image("BMP"), (64, 48)),
        (lambda: samples.image("TIFF"), (64, 48)),
        (turned, (48, 64)),
        (heic, (64, 48)),
    ],
)
async def test_an_image_is_made_to_fit(data, size):
    [image] = (await BARE.read(Upload("a", data()), 0)).images
    shown = Image.open(io.BytesIO(base64.b64decode(image.data)))
    assert (image.media_type, shown.format, shown.size) == ("image/jpeg", "JPEG", size)
    assert shown.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=5)


def test_a_noisy_image_is_scaled_until_it_is_light_enough(monkeypatch):
    monkeypatch.setattr(images, "MAX_BYTES", 10_000)
    _, data = images.encoded(Image.frombytes("RGB", (300, 300), random.Random(1).randbytes(270_000)))
    assert len(base64.b64decode(data)) <= 10_000


async def test_a_tiff_shows_its_first_pages_and_says_so():
    fax = samples.image("TIFF", save_all=True, append_images=[Image.new("1", (9, 9))] * 6)
    material = await BARE.read(Upload("fax", fax), 0)
    assert len(material.images) == 5 and "has 7 pages. Only the first 5" in material.text


def test_heic_without_its_extra_names_it(monkeypatch):
    data = heic()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(BadFile, match=r"thinkaloud\[heic\]"):
        images.fitted(data)


async def test_a_video_is_heard_and_not_seen(intake, ears):
    ears.script("Hello")
    material = await intake.read(Upload("a.mov", b"\0\0\0\x14ftypqt  hdlr\0\0\0\0mhlrvide"), 500)
    assert material.heard == "Hello" and "picture is not shown" in material.text
    assert ears.requests[0].filename == "audio.mp4"


@pytest.mark.parametrize("repeats", [1, 500])
async def test_a_guessed_encoding_is_named(repeats):
    material = await BARE.read(Upload("a.txt", "Привет, мир. ".encode("cp1251") * repeats), 300)
    assert material.encoding == "Windows-1251" and "assumed to be Windows-1251" in material.text


async def test_scanned_pages_are_named():
    material = await BARE.read(Upload("a.pdf", samples.pdf("", "Two", "")), 500)
    assert (
        material.document.scanned == (1, 3)
        and "Scanned pages, which are not in its text: 1, 3." in material.text
    )


async def test_the_vision_model_describes(intake, server):
    images = (await intake.read(Upload("a", samples.png()), 500)).images
    server.script(Say("A red square."))
    material = await intake.describe(images, "What colour?")
    assert "A red square." in material.text
    assert server.requests[0].last == "What colour?" and server.requests[0].messages[-1].images
    with pytest.raises(ModelError, match="cannot see"):
        await BARE.describe(images, "")


@pytest.mark.parametrize(
    ("reason", "data"),
    [
        ("too_big", lambda: bytes(21 << 20)),
        ("empty", bytes),
        ("no_transcriber", lambda: VOICE.data),
        ("damaged", lambda: samples.jpeg()[:30]),
    ],
)
async def test_refusals(reason, data):
    with pytest.raises(BadFile) as refusal:
        await BARE.read(Upload("a", data()), 500)
    assert refusal.value.reason == reason


async def test_a_short_file_goes_in_unchanged():
    code = "print('hello')\n" * 400
    material = await BARE.read(Upload("a\n.py", code.encode()), 3000)
    assert material.text == f"[File 'a.py'.]\n{code}[End of file]"
    assert ("".join(material.document.pages), material.brief) == (code, "")
    assert material.whole_file


async def test_a_long_file_takes_what_a_short_one_leaves_of_the_room():
    share = share_of(40_000, "Compare", 2)
    files = [Upload("long.txt", b"word " * 15_000), Upload("short.txt", b"Hi")]
    materials = [await BARE.read(file, share) for file in files]
    assert "read_document" in materials[0].text
    question = with_materials(Question("Compare"), evened_out(materials, share))
    assert question.text.count("word") == 15_000
    assert tokens(question.brief) < 300 and question.brief.endswith("Hi\n[End of file]\n\nCompare")


async def test_a_short_table_is_also_kept():
    material = await BARE.read(Upload("a.csv", b"k;v\nx;1,5"), 500)
    assert 'k,v\nx,"1,5"' in material.text and "rows('a.csv')" in material.text and material.document.tables


@pytest.mark.slow
async def test_long_files_are_outlined():
    book = await BARE.read(Upload("a.pdf", samples.long_pdf()), 200)
    assert (
        "200 pages" in book.text and "read_document" in book.text and "heron200." in book.document.pages[199]
    )
    sheet = await BARE.read(Upload("a.xlsx", samples.long_xlsx(500)), 300)
    assert "500 rows" in sheet.text and "'price' (number)" in sheet.text and "1,customer-1," in sheet.text
    wide = await BARE.read(Upload("a.csv", samples.csv([[f"c{n}" for n in range(900)]] * 9)), 200)
    assert tokens(book.text) <= 200 and tokens(sheet.text) <= 300 and tokens(wide.text) <= 200


@pytest.mark.live
@pytest.mark.skipif("WHISPER_URL" not in os.environ, reason="needs tests/fakes/whisper_server.py")
async def test_a_real_whisper_model_hears_a_voice_note():
    note = Upload("voice.oga", samples.voice_note("What is the weather like in London today?"), speech=True)
    async with aclosing(Models({}, default=Server(os.environ["WHISPER_URL"]))) as models:
        material = await UploadReader(models, "whisper", None).read(note, 500)
    assert "weather like in london" in material.heard.lower()


def zip_of(name, data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(name, data)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("sales.parquet", b"PAR1" + bytes(range(256)), "no text"),
        ("photos.zip", zip_of("a.jpg", samples.jpeg("red")), "no text"),
        ("log.txt", b"word " * 2_100_000, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_no_reader_takes_is_left_to_code(name, data, why):
    material = await BARE.read(Upload(name, data), 1000, for_code=True)
    assert material.text.startswith(f"[File {name!r}, {len(data)} bytes. It is in run_python's folder.")
    assert why in material.text and (material.file_name, material.document) == (name, None)


@pytest.mark.parametrize("data", [b"", samples.pdf("Cover")[:60]], ids=["empty", "cut short"])
async def test_a_broken_file_is_refused_even_for_code(data):
    with pytest.raises(BadFile):
        await BARE.read(Upload("a.pdf", data), 1000, for_code=True)


@pytest.mark.parametrize("for_code", [False, True])
async def test_a_label_speaks_of_the_folder_only_if_code_has_one(for_code):
    outlined = await BARE.read(Upload("a.txt", b"Some words here. " * 300), 200, for_code=for_code)
    (whole,) = evened_out([outlined], 5000)
    assert whole.whole_file and not outlined.whole_file
    assert ["run_python's folder" in each.text for each in (outlined, whole)] == [for_code] * 2


async def test_a_recording_with_a_name_is_a_file_for_code_and_a_voice_note_is_not(intake):
    named = await intake.read(VOICE, 1000, for_code=True)
    assert named.file_name == "file_1.oga" and named.text.endswith("]\nWhat time is it?")
    note = await intake.read(Upload("voice", VOICE.data, speech=True), 1000, for_code=True)
    assert (note.file_name, note.text) == ("", "What time is it?")
