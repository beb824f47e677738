"""A tool's files reach the person: in order, in the right place, and once."""

import asyncio
import io
import json
import random

import openpyxl
import pytest
from PIL import Image

from bot import worker
from bot.delivery import sender
from bot.features.sending import outgoing_files
from bot.store.database import Database
from tests.fakes.model import Fail, Say
from tests.stories.admin_kit import handled
from tests.stories.faults import Fuse, progress
from tests.stories.store.test_round_trips import spy_on
from tests.stories.world import calls

TOOLS = '''
from pathlib import Path
from agent import File, tool

@tool(repeatable=True, trust="model")
def fetch(names: str) -> list[File]:
    """Give files."""
    return [File(name, Path({folder!r}, name).read_bytes(), for_model=False) for name in names.split()]

@tool(approval=True)
def launch() -> str:
    """Launch it."""
    return "launched"
'''
BIG = random.Random(1).randbytes(3 << 20)


def png(width, height):
    Image.new("RGB", (width, height)).save(out := io.BytesIO(), "PNG")
    return out.getvalue()


@pytest.fixture
def offer(world):
    """Gives a function that makes the call for which an operator's tool returns these files."""
    (folder := world.folder / "tools").mkdir()
    (folder / "store.py").write_text(TOOLS.format(folder=str(world.folder)))
    world.environment["TOOLS_DIR"] = folder

    def call(files):
        for name, data in files.items():
            (world.folder / name).write_bytes(data)
        return calls("fetch", names=" ".join(files))

    return call


def chart():
    return calls("draw_chart", kind="bar", labels=["a", "b"], series={"Sales": [1, 2]})


def arrived(chat):
    """A file's name, or a text's first line."""
    return [m.file.name if m.file else m.text.partition("\n")[0] for m in chat.shown]


async def parcel_keys(world):
    return [key for key in await world.stored() if "parcel" in key]


async def held_after(world, *steps, person=None):
    gate, count = asyncio.Event(), len(world.model.requests)
    world.model.script(*steps, Say("Here.", hold=gate))
    question = (person or world.admin).say("Send it")
    await world.model.arrived(count + len(steps) + 1)
    await world.telegram.until(lambda: question.reply)
    return gate


async def test_files_follow_the_answer_in_order_in_its_topic_and_within_the_budget(paced_world, offer):
    world, chat = paced_world, paced_world.admin.chat
    world.telegram.private_topics = True
    await world.start()
    topic = chat.create_topic("Plans")
    world.model.script(offer(dict.fromkeys("fed", b"1")), offer(dict.fromkeys("abc", b"2")), "Here.")
    world.admin.say("Send them", topic=topic)
    await world.idle(60)
    assert arrived(chat) == ["Here.", *"fedabc"] and {message.topic for message in chat.shown} == {topic}
    assert not world.telegram.refusals and not await parcel_keys(world)


async def test_an_image_is_a_photo_where_telegram_takes_it_as_one(world, offer):
    await world.start()
    cut = png(300, 300)[:60]  # its header is whole, so only Telegram can tell
    files = {"a.png": png(40, 30), "wide.png": png(420, 20), "huge.png": png(9600, 500), "cut.png": cut}
    world.model.script(offer(files | {"no.png": b"text"}), "Here.")
    await world.ask(world.admin, "Show")
    assert [m.kind for m in world.admin.chat.shown] == [None, "photo", *["document"] * 4]
    assert [m.file.data for m in world.admin.chat.shown[1:5]] == list(files.values())
    assert [call.params["photo"].name for call in world.telegram.refusals] == ["cut.png"]


async def test_each_kind_takes_its_own_right(world, offer):
    await world.start()
    chat = world.admin.chat
    for forbidden in ({"photos"}, {"photos", "documents"}):
        chat.forbidden = forbidden
        world.model.script(offer({"a.png": png(9, 9)}), "Here.")
        await world.ask(world.admin, "Show")
    assert chat.shown[1].kind == "document"
    assert arrived(chat)[2:] == ["Here.", "⚠️ I may not send files here, so I could not send a.png."]


@pytest.mark.parametrize(("code", "description"), [(413, "Request Entity Too Large"), (502, None)])
async def test_a_file_that_never_goes_through_holds_up_nothing(world, offer, monkeypatch, code, description):
    monkeypatch.setattr(sender, "UNFIT_TRIES", 2)
    await world.start()
    world.telegram.fail(
        "sendDocument", code=code, description=description, when=lambda c: c.params["document"].name == "a"
    )
    world.model.script(offer({"a": b"1", "b": b"2"}), "Here.")
    await world.ask(world.admin, "Show")
    assert arrived(world.admin.chat) == ["Here.", "⚠️ Telegram did not take the file a.", "b"]


async def test_a_file_outlasts_an_outage_of_all_telegram(world, offer, monkeypatch):
    monkeypatch.setattr(sender, "UNFIT_TRIES", 1)
    await world.start()
    world.telegram.fail("sendDocument", 2, code=502)
    world.telegram.fail("getMe", 2, code=502)
    world.model.script(offer({"a": b"1"}), "Here.")
    await world.ask(world.admin, "Show")
    assert arrived(world.admin.chat) == ["Here.", "a"]


async def test_a_wait_gets_the_files_so_far_and_goes_on_in_its_own_card(world, offer):
    await world.start()
    world.model.script(offer({"a": b"1"}), calls("launch"), offer({"b": b"2"}), "Done.")
    await world.ask(world.admin, "Go")
    card, first = world.admin.chat.shown
    assert first.file.name == "a"
    await world.restart()
    await world.press(world.admin, card, "Approve")
    assert arrived(world.admin.chat) == ["Done.", "a", "b"]


async def test_continue_sends_no_file_again(world, offer):
    await world.start(MAX_STEPS=1)
    world.model.script(offer({"a": b"1"}), "So far.", offer({"b": b"2"}), "Done.")
    await world.ask(world.admin, "Go")
    card = world.admin.chat.shown[0]
    await world.press(world.admin, card, "Continue")
    assert arrived(world.admin.chat) == ["So far.", "a", "Done.", "b"] and not card.buttons


async def test_what_was_made_before_a_stop_or_a_halt_still_comes(world, offer):
    await world.start()
    await held_after(world, offer({"a": b"1", "b": b"2"}))
    await world.ask(world.admin, "/stop")
    world.model.script(offer({"c": b"3"}), Fail(400))
    await world.ask(world.admin, "Again")
    assert [name[0] for name in arrived(world.admin.chat)] == ["⏹", "a", "b", "⚠", "c"]


async def test_stop_ends_a_delivery_of_files(world, offer):
    await world.start()
    slow = world.telegram.stall("sendDocument")
    world.model.script(offer(dict.fromkeys("abc", b"1")), "Here.")
    world.admin.say("Go")
    await world.telegram.until(lambda: slow.hits)
    world.admin.say("/stop")
    await handled(world)
    slow.end()
    await world.idle()
    assert arrived(world.admin.chat) == ["Here.", "a", "⏹ Stopped, so the rest was not sent."]
    assert not await parcel_keys(world)


async def test_a_big_file_is_stored_in_pieces_counted_and_gone_once_sent(world, offer, monkeypatch):
    world.environment["PYTHON_SANDBOX"] = "subset"  # or the file would be kept for code
    await world.start()
    batches = spy_on(monkeypatch, Database, "attempt")
    await held_after(world, offer({"big.bin": BIG}))
    assert max(len(str(batch)) for batch in batches) < 2 * outgoing_files.PIECE_BYTES
    counter = world.prefix + "space", f"user:{world.admin.id}:files"
    assert int(await world.redis.hget(*counter)) >= len(BIG) * 4 // 3
    world.model.script("Here.")
    await world.restart()
    await world.idle()
    assert world.admin.chat.last.file.data == BIG
    assert not await parcel_keys(world) and not await world.redis.hget(*counter)


@pytest.mark.parametrize("restart", [False, True])
async def test_with_no_room_only_a_restart_loses_a_file_and_that_is_said(world, offer, restart):
    await world.start(BOT_STORED_MB=4)
    gate = await held_after(world, offer({"big.bin": BIG}))
    assert await parcel_keys(world) == [f"parcels:{world.admin.id}:0"]
    if restart:
        world.model.script("Here.")
        await world.restart(BOT_STORED_MB=4)
    gate.set()
    await world.idle()
    last = world.admin.chat.last
    assert "big.bin was lost" in last.text if restart else last.file.data == BIG


@pytest.mark.parametrize("whose", ["chat", "person"])
async def test_forget_takes_a_file_that_was_never_sent(world, offer, monkeypatch, whose):
    group = world.group(members=[world.member])
    await world.start()
    await world.ask(world.admin, "/tools on fetch", group)
    monkeypatch.setattr("bot.run.runner.deliver", lambda *_: 1 / 0)  # the run is set aside
    world.model.script(offer({"a": b"1"}), "Here.")
    await world.ask(world.member, "Send it", group)
    assert await parcel_keys(world)
    asked = await world.ask(world.admin, f"/forget {group.id if whose == 'chat' else world.member.id}")
    await world.press(world.admin, asked, asked.buttons[0])
    assert not await parcel_keys(world)


async def test_in_a_group_an_operators_file_goes_to_the_asker_alone(world, offer):
    shy, group = world.telegram.person("Shy"), world.group()
    await world.start()
    await world.ask(world.admin, "/tools on fetch", group)
    for person in (world.admin, shy):  # the second has no chat with the bot
        world.model.script(offer({"pay.csv": b"1"}), chart(), "Here.")
        person.say(world.addressed("Pay?", group), group)
        await world.idle(60)
        assert "in private" in group.last.text
    assert [message.kind for message in group.shown if message.file] == ["photo"] * 2
    assert arrived(world.admin.chat) == ["pay.csv"] and not await parcel_keys(world)


async def test_files_arrive_once_through_a_crash_at_every_boundary(world, offer, monkeypatch):
    monkeypatch.setattr(worker, "HANDOVER_SECONDS", 0.01)
    monkeypatch.setattr("bot.intake.command_menus.register", lambda _, lease: lease.finish())
    fuse, step = Fuse(monkeypatch), offer({"a": b"1", "b": b"2"})
    world.model.respond = lambda request: "Here." if progress(request)[1] else step
    people = [world.telegram.person() for _ in range(70)]
    world.environment["ADMIN_USER_IDS"] = ",".join(str(person.id) for person in people)
    await world.start()
    for number, person in enumerate(people, 1):
        fuse.left = number
        question = person.say("Go")
        if not await fuse.blows(world):
            assert number > 20
            return
        await fuse.bury(world)
        # Telegram cannot tell a repeat, so only what it took and the bot could not record comes again.
        again = [person.chat.last] if fuse.boundary in ("after Telegram", "before HSET") else []
        runs = map(json.loads, await world.redis.hvals(f"{world.prefix}runs:{person.id}:0"))
        unrecorded = [] if any(run["card"] for run in runs) else list(question.replies)
        await world.start()
        await world.idle()
        story = f"{fuse.boundary}, boundary {number}\n{world.telegram.dump([person.chat])}"
        files = [m for m in person.chat.shown if m.file]
        once = [[m.file.data for m in files if m not in left_out] for left_out in ([], again)]
        assert [b"1", b"2"] in once, story
        (answer,) = (m for m in person.chat.shown if not m.file and m not in unrecorded)
        assert answer.text.startswith("Here.") and all(answer.id < m.id for m in files), story
        assert len(unrecorded) <= 1 and not answer.buttons and not await parcel_keys(world), story
    pytest.fail("The turn has more boundaries than there are people.")


async def test_a_table_goes_in_and_a_sheet_and_a_chart_come_back(world):
    await world.start()
    code = """found = rows("")
send_file("clean.xlsx", found)
draw_chart("bar", [r["Tea"] for r in found], {"Price": [r["Price"] for r in found]})"""
    world.model.script(calls("run_python", code=code), "Here.")
    world.member.send(
        "document", b"Tea;Price\nSencha;4,50\nAssam;3,25\n", name="teas.csv", caption="Clean it"
    )
    await world.idle(60)
    _, sheet, picture = world.member.chat.shown
    values = list(openpyxl.load_workbook(io.BytesIO(sheet.file.data)).active.values)
    assert values == [("Tea", "Price"), ("Sencha", 4.5), ("Assam", 3.25)] and picture.kind == "photo"
