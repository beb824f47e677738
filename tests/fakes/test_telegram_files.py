"""The fake Bot API's uploads and downloads, driven by the real python-telegram-bot."""

import io
from pathlib import Path

import pytest
from PIL import Image
from telegram.error import BadRequest, InvalidToken, NetworkError

from tests.fakes.telegram import FILE_UNAVAILABLE
from tests.fakes.telegram.client import take

OPUS = b"OggS" + bytes(24) + b"OpusHead\xff\x00"


def picture(width=40, height=30):
    Image.new("1", (width, height)).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


async def download(media):
    return bytes(await (await media.get_file()).download_as_bytearray())


async def test_what_the_bot_sent_can_be_read_replied_to_and_fetched(bot, ann):
    sheet = bytes(range(256))
    await bot.send_document(ann.id, sheet, filename="Отчёт 1.csv", caption="Yours")
    await bot.send_photo(ann.id, picture(3000, 300), filename="chart.png")
    await bot.send_voice(ann.id, OPUS, duration=7)
    assert [(sent.kind, sent.file.data) for sent in ann.chat.sent] == [
        ("document", sheet),
        ("photo", picture(3000, 300)),
        ("voice", OPUS),
    ]
    for sent in ann.chat.sent:
        ann.say("And this?", reply_to=sent)
    document, photo, voice = (update.message.reply_to_message for update in await take(bot))
    assert (document.document.file_name, document.document.mime_type) == ("Отчёт 1.csv", "text/csv")
    assert (document.caption, await download(document.document)) == ("Yours", sheet)
    kept = Image.open(io.BytesIO(await download(photo.photo[-1])))
    assert (kept.format, kept.size, photo.photo[-1].width) == ("JPEG", (2560, 256), 2560)
    assert (voice.voice.mime_type, await download(voice.voice)) == ("audio/ogg", OPUS)


async def test_speech_in_another_format_is_no_voice_note(bot, ann):
    for data in (b"ID3\x04", b"\x00\x00\x00\x20ftypM4A ", b"RIFF....WAVE"):
        await bot.send_voice(ann.id, data)
    assert [sent.kind for sent in ann.chat.sent] == ["voice", "voice", "document"]


@pytest.mark.parametrize(
    ("method", "data", "caption", "error"),
    [
        ("send_document", lambda: b"", None, "must be non-empty"),
        ("send_document", lambda: bytes(50 * 2**20 + 1), None, "Too Large"),
        ("send_document", lambda: b"a", "a" * 1025, "caption is too long"),
        ("send_voice", lambda: OPUS, "a" * 1025, "caption is too long"),
        ("send_photo", lambda: picture() + bytes(10 * 2**20), None, "too big for a photo"),
        ("send_photo", lambda: picture(9000, 1001), None, "invalid_dimensions"),
        ("send_photo", lambda: picture(10, 201), None, "invalid_dimensions"),
        ("send_photo", lambda: b"<svg/>", None, "process_failed"),
    ],
    ids=range(8),
)
async def test_refuses_bad_uploads(bot, ann, method, data, caption, error):
    with pytest.raises(NetworkError, match=error):
        await getattr(bot, method)(ann.id, data(), caption=caption)
    assert not ann.chat.sent


async def test_each_kind_takes_its_own_right(telegram, bot, ann):
    team = telegram.group()
    sends = {
        "documents": lambda: bot.send_document(team.id, b"a"),
        "photos": lambda: bot.send_photo(team.id, picture()),
        "voice notes": lambda: bot.send_voice(team.id, OPUS),
    }
    for right, refused in sends.items():
        team.forbidden = {right}
        with pytest.raises(BadRequest, match=f"rights to send {right} to the chat"):
            await refused()
        for other in sends.keys() - {right}:
            await sends[other]()
        await bot.send_message(team.id, "Text is allowed")
    assert len(team.sent) == 9
    ann.chat.forbidden = {"voice notes"}
    with pytest.raises(BadRequest, match="restricted receiving of voice note"):
        await bot.send_voice(ann.id, OPUS)


async def test_a_file_that_is_unavailable_for_a_while(telegram, bot, ann):
    file = ann.send("document", b"text").file
    telegram.fail("getFile", code=400, description=FILE_UNAVAILABLE)
    with pytest.raises(BadRequest, match="temporarily unavailable"):
        await bot.get_file(file.id)
    assert await (await bot.get_file(file.id)).download_as_bytearray() == b"text"


async def test_an_own_server_gives_files_only_when_it_is_local(telegram, bot, ann, tmp_path):
    small, big = ann.send("document", b"small").file, ann.send("document", b"big", size=21 * 2**20).file
    telegram.self_host()
    found = await bot.get_file(small.id)
    with pytest.raises(InvalidToken, match="Not Found"):
        await found.download_as_bytearray()
    telegram.self_host(tmp_path)
    found = await bot.get_file(big.id)
    assert (Path(found.file_path).parent, await found.download_as_bytearray()) == (tmp_path, b"big")
