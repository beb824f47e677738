"""Files and work/ as run_python itself finds them, in the bot and in the terminal."""

import io
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from tests.fakes import samples
from tests.fakes.model import Say
from tests.stories.cli.test_terminal import thinkaloud
from tests.stories.files_kit import result_of, start, upload
from tests.stories.world import calls

pytestmark = pytest.mark.slow

TOTAL_TO_WORK = """
import sqlite3
(total,) = sqlite3.connect("shop.db").execute("select sum(cost) from sales").fetchone()
open("work/total", "w").write(str(total))
"""


def shop():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("create table sales (cost); insert into sales values (4), (6);")
        return database.serialize()


async def test_a_database_a_photo_and_a_chart_are_there_after_a_restart(world):
    await start(world, PYTHON_SANDBOX="native")
    await upload(world, "unused.txt", b"Nothing")
    await upload(world, None, samples.jpeg("red"), kind="photo")
    await result_of(world, "draw_chart", kind="bar", labels=["a"], series={"Sales": [1]}, title="Sales")
    world.model.script(calls("run_python", code=TOTAL_TO_WORK))
    await upload(world, "shop.db", shop())
    await world.restart(PYTHON_SANDBOX="native")
    before = len(world.telegram.calls_to("getFile"))
    code = """
import glob
from PIL import Image
chart = Image.open(glob.glob("*.png")[0])
chart.paste(Image.open(glob.glob("photo-*.jpg")[0]))
chart.save(f"total-{open('work/total').read()}.png")
"""
    assert "'total-10.png'" in await result_of(world, "run_python", code=code)
    assert len(world.telegram.calls_to("getFile")) == before + 1
    *_, sent = (message.file for message in world.member.chat.shown if message.file)
    corner = Image.open(io.BytesIO(sent.data)).convert("RGB").getpixel((0, 0))
    assert corner == Image.open(io.BytesIO(samples.jpeg("red"))).getpixel((0, 0))


async def test_the_calls_of_one_step_build_on_each_other(world):
    await start(world, PYTHON_SANDBOX="native")
    await upload(world, "мои заметки.txt", b"Notes:")
    edits = [f"import glob; open(glob.glob('мои*')[0], 'a').write(' {word}')" for word in ("one", "two")]
    world.model.script(Say(calls=[("run_python", {"code": code}) for code in edits]))
    await world.ask(world.member, "Add both")
    *_, sent = (message.file for message in world.member.chat.shown if message.file)
    assert sent.data == b"Notes: one two"


async def test_the_terminal_edits_a_copy_of_a_file_and_keeps_work(world):
    (world.folder / "shop.db").write_bytes(shop())
    (world.folder / "notes.txt").write_text("Total: ")
    append = "open('notes.txt', 'a').write(open('work/total').read())"
    world.model.script(calls("run_python", code=TOTAL_TO_WORK), calls("run_python", code=append), "Done.")
    files = ("--file", "shop.db", "--file", "notes.txt")
    status, _, errors = await thinkaloud(world, "ask", *files, "Add the total", PYTHON_SANDBOX="native")
    assert status == 0, errors
    assert [(world.folder / name).read_text() for name in ("notes.txt", "notes-2.txt")] == [
        "Total: ",
        "Total: 10",
    ]
