import base64
import io
import logging
import struct
import zipfile

import pytest

from agent import Agent, File, tool
from agent.guards.outputs import plain_name
from agent.hooks import hook_tool, logged
from agent.results import REPEATED
from agent.secrets.scrubber import Scrubber
from agent.testing import ScriptedModel, calling
from agent.tool import Output
from agent.transcript import Call, Image, Question, Reply, Result, dumps, loads


def png(side=10, padding=0):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, side) + bytes(padding)


def image(data):
    return Image("image/png", base64.b64encode(data).decode())


def giving(*values):
    left = iter(values)

    @tool(repeatable=True, trust="model")
    def make(n: int = 0) -> object:
        """Make something."""
        return next(left)

    return Scrubber(["a-secret"]).tool(hook_tool(make, after=lambda name, text: text))


async def results(*values, script=None):
    transcript, script = [], script or [calling("make", n=n) for n in range(len(values))]
    await Agent(ScriptedModel(*script, "Done."), [giving(*values)]).ask("Make", transcript)
    return [entry for entry in transcript if isinstance(entry, Result)]


@pytest.mark.parametrize(
    ("value", "files", "images"),
    [
        (File("a.png", png()), 1, 1),
        (File("a.png", png(), for_model=False), 1, 0),
        (Output("Page 1", images=(image(png()),)), 0, 1),
        (["Page 1", image(png())], 0, 1),
        (File("a.png", b"not a picture"), 1, 0),
    ],
)
async def test_who_gets_an_image(value, files, images):
    (result,) = await results(value)
    assert (len(result.files), result.images) == (files, (image(png()),) * images)
    assert result.trust == ("outside" if images else "model")


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (File("a.png", png(9_000)), "8000 pixels"),
        (File("a.png", png(padding=4 << 20)), "3.75 MB"),
        (File("a.png", b"\x89PNG"), "damaged"),
        (Image("image/svg+xml", "PHN2Zy8+"), "not a PNG"),
        (Image("image/png", "A"), "not shown"),
    ],
)
async def test_an_image_that_providers_refuse_is_not_sent_to_them(value, why):
    (result,) = await results(value)
    assert why in result.note and not result.images and not result.failed
    assert len(result.files) == isinstance(value, File)


async def test_a_result_has_a_bounded_number_of_images():
    (result,) = await results([image(png(n)) for n in range(30)])
    assert len(result.images) == 8 and "first 8 of 30" in result.note


async def test_the_model_is_told_which_files_were_not_sent():
    many = [File(f"{n}.txt", b"x") for n in range(500)]
    (result,) = await results([File("empty", b""), File("huge", bytes((20 << 20) + 1)), *many])
    assert list(result.files) == many[:10]
    assert result.note.splitlines()[10:] == [
        "[Not sent to the user, since a file cannot be empty: 'empty'.]",
        "[Not sent to the user, since a file may have 20 MB at most: 'huge'.]",
        "[Not sent to the user, since a call may give 10 files at most: "
        "'10.txt', '11.txt', '12.txt', '13.txt', '14.txt' and 485 more.]",
    ]


@pytest.mark.parametrize(("each", "size", "sent"), [(8, 1, 20), (1, 18 << 20, 2)])
@pytest.mark.slow
async def test_a_turns_limits_count_calls_that_run_side_by_side(each, size, sent):
    values = [[File(f"{call}-{n}", bytes(size)) for n in range(each)] for call in range(3)]
    found = await results(
        *values, script=[Reply(calls=tuple(Call(f"{n}", "make", {"n": n}) for n in range(3)))]
    )
    assert sum(len(result.files) for result in found) == sent
    assert "an answer may have 20 files and 50 MB" in found[-1].note


def workbook(cell, made):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("xl/sheet1.xml", (made, 1, 1, 0, 0, 0)), cell)
        archive.writestr("docProps/core.xml", str(made))
    return File("a.xlsx", data.getvalue())


@pytest.mark.parametrize(
    ("first", "second", "new"),
    [
        (File("a", b"1"), File("a", b"1"), False),
        (File("a", b"1"), File("a", b"2"), True),
        (workbook("1", 2026), workbook("1", 2027), False),
        (workbook("1", 2026), workbook("2", 2026), True),
        (image(png(1)), image(png(1)), False),
        (image(png(1)), image(png(2)), True),
    ],
)
async def test_a_repeated_call_gives_only_what_has_changed(first, second, new):
    _, result = await results(first, second, script=[calling("make")] * 2)
    assert (bool(result.files or result.images), result.text == REPEATED) == (new, not new)


async def test_a_file_is_not_given_again_after_a_restart():
    (first,) = await results(["At noon", File("a", b"1")])
    transcript = loads(dumps([Question("Make"), calling("make"), first, calling("make")]))
    agent = Agent(ScriptedModel("Done."), [giving(["At one", File("a", b"1")])])
    (second,) = [event async for event in agent.run(transcript) if isinstance(event, Result)]
    assert second.text.startswith("At one") and not second.files


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("Отчёт 2026.xlsx", "Отчёт 2026.xlsx"),
        ("../../notes/a.txt", "a.txt"),
        ("C:\\Users\\a.txt", "a.txt"),
        ("..", "file"),
        ("", "file"),
        (".profile", "file.profile"),
        ("-rf", "rf"),
        ("a\r\n\0b\u202e\ud83d.txt", "a b.txt"),
        ('a:"b"?.csv. ', "a__b__.csv"),
        ("NUL.txt", "_NUL.txt"),
        ("数" * 300 + ".docx", "数" * 38 + ".docx"),
    ],
)
async def test_a_name_is_made_plain(name, plain):
    (result,) = await results(File(name, b"x"))
    assert result.files[0].name == plain_name(plain) == plain


def test_a_file_of_text_is_refused_at_once():
    with pytest.raises(TypeError, match="data as bytes"):
        File("a.txt", "text")


async def test_the_prompt_log_holds_no_bytes(caplog):
    caplog.set_level(logging.DEBUG, "agent.prompts")
    model = logged(ScriptedModel(calling("make"), "Done."))
    assert await Agent(model, [giving(File("a.png", png()))]).ask("Make") == "Done."
    assert "a.png" in caplog.text and image(png()).data not in caplog.text
