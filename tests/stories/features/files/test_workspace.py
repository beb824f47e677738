"""What code finds in its folder. A small tool stands where run_python does, so no story starts a sandbox."""

import json
import random

import pytest

from bot import worker
from bot.features.files import cache, file_store
from bot.policy.storage_quota import FILES_SHARE, MEGABYTE
from bot.store.database import Database
from tests.fakes import samples
from tests.stories.faults import Fuse
from tests.stories.features.files.test_pins import forget, pin
from tests.stories.files_kit import file_keys, images, result_of, start, upload
from tests.stories.store.test_round_trips import spy_on
from tests.stories.store.test_stored_data import command
from tests.stories.world import calls, eventually

TOOL = """
from dataclasses import replace
from agent import Context, File, tool
from agent.tool import Output
from agent.tools.document import table

async def yes():
    return True

@tool(repeatable=True, trust="model")
async def folder(
    context: Context, read: str = "", write: str = "", text: str = "", remove: str = "", times: int = 1
) -> Output:
    '''With no argument, list the files. What is read and `text` are written.'''
    workspace = context.env.workspace
    listed = await workspace.listing()
    if read.endswith(".tsv"):
        await table(context, read, "")
    data = await workspace.read(read) if read in listed else b""
    if not (write or remove):
        return Output(data.hex() if read else " ".join(listed) or "nothing")
    written = dict.fromkeys(write.split(), (data + text.encode()) * times)
    if remove or write.startswith("work/"):
        await workspace.save_work(written, remove.split())
        return Output("saved")
    becomes = listed[write].becomes if write in listed else ""
    return Output(becomes, tuple(File(name, data) for name, data in written.items()))

folder = replace(folder, opens_files=yes)
"""
PRICES = samples.csv([["item", "cost"], ["Tea", 4], ["Jam", 6]])
DATABASE = b"SQLite format 3\0" + bytes(range(256)) * 4


@pytest.fixture(autouse=True)
def folder_tool(world, monkeypatch):
    (folder := world.folder / "tools").mkdir()
    (folder / "folder.py").write_text(TOOL)
    world.environment |= {"TOOLS_DIR": folder, "PYTHON_SANDBOX": "subset"}
    monkeypatch.setattr("bot.policy.private_results.public_tools", lambda _: frozenset({"folder"}))


async def begin(world, **settings):
    await start(world, **settings)
    await world.ask(world.admin, "/settings default tools on folder")


async def use(world, person=None, chat=None, topic=None, **arguments):
    return (await result_of(world, "folder", person, chat, topic, **arguments)).partition("\n[")[0]


async def read(world, path, *where):
    return bytes.fromhex((await use(world, *where, read=path)).replace("(no output)", ""))


def downloads(world):
    return len(world.telegram.calls_to("getFile"))


async def stored_bytes(world):
    return int((await world.stored()).get("space", {}).get("bot:0:files", 0))


async def test_a_file_is_fetched_when_it_is_used_and_only_once(world):
    await begin(world)
    for number in range(3):
        await upload(world, f"{number}.bin", DATABASE * (number + 1))
    assert await stored_bytes(world) < 100
    assert await read(world, "2.bin") == DATABASE * 3 and downloads(world) == 3
    await world.restart()
    assert await use(world) == "0.bin 1.bin 2.bin" and downloads(world) == 3
    assert [await read(world, "1.bin") for _ in range(2)] == [DATABASE * 2] * 2
    assert downloads(world) == 4


async def test_a_local_bot_api_server_gives_the_file_again(world):
    (served := world.folder / "served").mkdir()
    world.telegram.self_host(served)
    await begin(world)
    await upload(world, "prices.csv", PRICES)
    await world.restart()
    assert await read(world, "prices.csv") == PRICES


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"code": 400, "description": "Bad Request: invalid file_id"}, "'a.csv' could not be fetched"),
        ({"code": 429}, "cannot give the file 'a.csv' at the moment"),
    ],
)
async def test_a_failed_download_names_its_file_and_stops_nothing_else(world, fault, told):
    await begin(world)
    await upload(world, "a.csv", PRICES)
    await upload(world, "b.bin", DATABASE)
    await world.restart()
    world.telegram.fail("getFile", **fault)
    assert told in await use(world, read="a.csv")
    assert await read(world, "b.bin") == DATABASE and await read(world, "a.csv") == PRICES


async def test_the_model_is_told_each_name_as_the_folder_has_it(world):
    await begin(world)
    photo = (await upload(world, None, samples.jpeg("red"), kind="photo")).reply_to
    name = f"photo-{photo.id}.jpg"
    assert f"[File {name!r} is an attached image. It is in run_python's" in world.model.requests[-1].last
    await upload(world, "../Q1: costs?.csv", PRICES)
    assert "[File 'Q1_ costs_.csv'. It is in run_python's folder." in world.model.requests[-1].last
    assert await use(world) == f"{name} Q1_ costs_.csv"
    assert await read(world, name) == samples.jpeg("red")

    await world.press(world.member, await world.ask(world.member, "/files"), "🗑 1")
    assert await use(world) == "Q1_ costs_.csv" and images(world.model.requests[-1]) == 0


async def test_a_deleted_photo_does_not_come_back_with_retry(world):
    await begin(world)
    await upload(world, None, samples.jpeg("red"), kind="photo")
    await world.press(world.member, await world.ask(world.member, "/files"), "🗑 1")
    await world.ask(world.member, "/retry")
    assert images(world.model.requests[-1]) == 0 and not await file_keys(world)


async def test_what_only_code_can_open_is_accepted_while_code_can(world):
    await begin(world)
    assert (await upload(world, "shop.db", DATABASE)).text == "Fine."
    assert "[File 'shop.db', 1040 bytes. It is in run_python's folder." in world.model.requests[-1].last
    assert "I will keep stock.db" in await pin(world, world.member, name="stock.db", data=DATABASE * 2)
    await upload(world, "prices.csv", PRICES)
    assert 'only code can open: ["stock.db"]' in world.model.requests[-1].messages[0].text
    assert "Only code that opens it" in await result_of(world, "read_document", name="shop.db")
    assert "Not searched" not in await result_of(world, "read_document", search="tea")
    await world.restart()
    assert await read(world, "stock.db") == DATABASE * 2

    await world.restart(TOOLS_DIR="")
    assert "I cannot read this type of file" in (await upload(world, "more.db", DATABASE)).text
    await upload(world, "more.csv", PRICES)
    assert "folder" not in world.model.requests[-1].last


async def test_photos_and_charts_push_out_no_document(world, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_DOCUMENTS", 1)
    await begin(world)
    await upload(world, "prices.csv", PRICES)
    for name in ("a.jpg", "b.jpg"):
        await upload(world, name, samples.jpeg("red"))
    assert await use(world) == "prices.csv b.jpg"


async def test_edits_build_on_each_other_and_the_original_stays(world):
    await begin(world)
    await upload(world, "notes.txt", b"sent")
    assert await use(world, read="notes.txt", write="notes.txt", text=" one") == "older-notes.txt"
    assert "sent one" in await result_of(world, "read_document", name="notes.txt")
    await world.restart()
    await use(world, read="notes.txt", write="notes.txt", text=" two")
    await use(world, write="model.bin", text="\0" * 9)
    await world.restart()
    assert await use(world) == "older-notes.txt notes.txt model.bin"
    found = [await read(world, name) for name in ("older-notes.txt", "notes.txt", "model.bin")]
    assert found == [b"sent", b"sent one two", bytes(9)]


async def test_files_tells_an_edit_from_its_original_which_outlasts_it(world):
    await begin(world)
    world.model.script(calls("folder", read="notes.txt", write="notes.txt", text=" changed"))
    await upload(world, "notes.txt", b"A heron")
    listing = await world.ask(world.member, "/files")
    assert listing.text.splitlines()[:2] == ["1. older-notes.txt", "2. notes.txt"]
    await world.press(world.member, listing, "🗑 2")
    assert listing.text.splitlines()[0] == "1. notes.txt"
    await world.ask(world.member, "/retry")
    assert "A heron" in world.model.requests[-1].last


async def test_one_call_takes_the_rows_of_a_tools_file_and_then_opens_it(world):
    await begin(world)
    await use(world, write="made.tsv", text="item\tcost\nTea\t4\n")
    await world.restart()
    assert await read(world, "made.tsv") == b"item\tcost\nTea\t4\n"


async def test_an_edit_that_found_no_room_is_not_taken_for_the_original(world):
    await begin(world, USER_STORED_MB=20_000 / FILES_SHARE / MEGABYTE)
    await upload(world, "notes.txt", b"sent")
    await use(world, read="notes.txt", write="notes.txt", times=5_000)
    assert "'notes.txt' was sent, but there was no room" in await use(world, read="notes.txt")
    assert await read(world, "older-notes.txt") == b"sent"


@pytest.mark.parametrize("path", ["notes.txt", "work/notes"])
@pytest.mark.parametrize("again", ["retry", "edit"])
async def test_a_question_that_is_asked_again_starts_from_the_same_files(world, path, again):
    await begin(world)
    await use(world, write=path, text="start")
    for text in (" first", " second"):
        world.model.script(calls("folder", read=path, write=path, text=text))
    question = world.member.say("Add to it")
    await world.idle()
    await world.restart()
    world.model.script(calls("folder", read=path, write=path, text=" again"))
    if again == "retry":
        world.member.say("/retry")
    else:
        world.member.edit(question, "Add something else")
    await world.idle()
    assert await read(world, path) == b"start again"
    await use(world, write=path, text="anew")
    assert len(await file_keys(world)) == 2  # with the one version that could be asked for again


async def test_a_file_of_an_earlier_format_is_read_as_before_and_has_no_original(world):
    await world.redis.set(f"{world.prefix}format", 1)
    table = {"name": "", "about": "", "sample": "", "json": '[["cost"], [4], [6]]'}
    document = {"name": "a:b.csv", "pages": ["cost\n4\n6"], "tables": [table]}
    key = f"{world.member.id}:0"
    await world.redis.set(f"{world.prefix}document:{key}:a:b.csv", json.dumps(document))
    await world.redis.zadd(f"{world.prefix}documents:{key}", {"a:b.csv": 9e12})
    await begin(world)
    assert "The original of 'a_b.csv' is not kept" in await use(world, read="a_b.csv")
    assert await result_of(world, "run_python", code="sum(row['cost'] for row in rows('a:b.csv'))") == "10"


async def test_work_lasts_in_its_own_conversation_and_through_a_backup(world):
    forum = world.group(forum=True)
    ideas = forum.create_topic("Ideas")
    await begin(world)
    await use(world, world.member, forum, ideas, write="work/a work/in/b work/c", text="kept")
    await use(world, world.member, forum, ideas, write="work/empty", remove="work/c")
    for key in await file_keys(world):
        assert 0 < await world.redis.ttl(world.prefix + key) <= file_store.KEPT_SECONDS
    await world.stop()
    await command(world, "backup", "all.json")
    await command(world, "restore", "all.json", replace=True)
    await start(world)
    assert await use(world, world.admin, forum, ideas) == "work/a work/in/b work/empty"
    assert await read(world, "work/in/b", world.admin, forum, ideas) == b"kept"
    assert await read(world, "work/empty", world.admin, forum, ideas) == b""
    assert [await use(world, world.member, chat) for chat in (forum, None)] == ["nothing"] * 2


async def test_a_supergroup_keeps_its_files_and_its_work(world):
    group = world.group(type="group")
    await begin(world)
    await upload(world, "prices.csv", PRICES, chat=group)
    await use(world, world.member, group, write="work/a", text="kept")
    upgraded = group.migrate()
    await world.idle()
    await world.restart()
    assert await read(world, "prices.csv", world.member, upgraded) == PRICES
    assert await read(world, "work/a", world.member, upgraded) == b"kept"


async def test_work_that_does_not_fit_changes_nothing(world):
    await begin(world, USER_STORED_MB=20_000 / FILES_SHARE / MEGABYTE)
    await use(world, write="work/a", text="kept")
    before = await stored_bytes(world)
    refusal = await use(world, write="work/a work/b", text="x", times=9_000)
    assert "changes to work/ were not kept, since the storage is full" in refusal
    assert await use(world) == "work/a" and await read(world, "work/a") == b"kept"
    assert await stored_bytes(world) == before


async def test_a_replaced_version_gives_up_its_room(world):
    await begin(world, USER_STORED_MB=20_000 / FILES_SHARE / MEGABYTE)
    await use(world, write="work/a", text="x", times=9_000)
    world.model.script(calls("folder", remove="work/a"))
    assert await use(world, write="work/b", text="y", times=9_000) == "saved"
    assert await use(world) == "work/b"


async def test_large_work_travels_in_small_pieces_and_costs_other_questions_nothing(world, monkeypatch):
    await begin(world)
    data = random.Random(1).randbytes(1 << 20)
    await upload(world, "noise.bin", data)
    batches = spy_on(monkeypatch, Database, "attempt")
    await use(world, read="noise.bin", write="work/noise")
    assert max(len(str(batch)) for batch in batches) < 1.2 * file_store.PIECE_CHARS
    await world.restart()
    batches.clear()
    await result_of(world, "calculator", expression="6*7")
    assert "'file:" not in str(batches)
    await use(world, read="work/noise", write="copy.bin")
    assert [message.file.data for message in world.member.chat.shown if message.file] == [data]


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("commit", ["work/b", '"text":"saved"'], ids=["a file", "the result"])
async def test_a_call_changes_work_once_through_a_crash(world, monkeypatch, side, commit):
    monkeypatch.setattr(worker, "HANDOVER_SECONDS", 0.01)
    fuse = Fuse(monkeypatch)
    attempt = Database.attempt

    def lighting(database, *commands, **options):
        if fuse.left < 0 and commit in str(commands) and "arguments" not in str(commands):
            fuse.left = 1 if side == "before" else 2
        return attempt(database, *commands, **options)

    await begin(world)
    await use(world, write="work/a", text="x")
    world.model.script(calls("calculator", expression="6*7"))
    world.model.script(calls("folder", read="work/a", write="work/a work/b", text="y"))
    with monkeypatch.context() as patch:
        patch.setattr(Database, "attempt", lighting)
        world.member.say("Go")
        assert await fuse.blows(world)
    await fuse.bury(world)
    await world.start()
    await world.idle()
    assert [await read(world, path) for path in ("work/a", "work/b")] == [b"xy"] * 2
    assert len(await file_keys(world)) == 3  # with the version that was replaced


async def test_files_shows_work_and_only_its_owner_or_an_admin_deletes_it(world):
    bob = world.telegram.person("Bob")
    group = world.group()
    await begin(world)
    await use(world, world.member, group, write="work/a work/b", text="x", times=1024)
    listing = await world.ask(bob, "/files", group)
    assert listing.text.startswith("1. work/, which the bot's code saved for later (2 kB)")
    await world.press(bob, listing, "🗑 1")
    assert len(await file_keys(world)) == 2
    await world.press(world.member, await world.ask(world.member, "/files", group), "🗑 1")
    assert not await file_keys(world) and not await stored_bytes(world)


@pytest.mark.parametrize("how", ["delete", "new", "forget the sender", "unpin", "forget the topic"])
async def test_an_erasure_reaches_work_and_what_was_read_from_it(world, how, monkeypatch):
    databases = []
    real = cache.of
    monkeypatch.setattr(cache, "of", lambda database: databases.append(database) or real(database))
    bob = world.telegram.person("Bob")
    forum = world.group(forum=True, admins=[world.admin])
    ideas = forum.create_topic("Ideas")
    await begin(world)
    if how == "unpin":
        await pin(world, world.admin, forum, "plan.txt", b"quince")
    else:
        await upload(world, "plan.txt", b"quince", bob, forum, topic=ideas)
    await use(world, world.member, forum, ideas, read="plan.txt", write="work/copy")
    await use(world, world.member, forum, ideas, read="work/copy", write="work/second", remove="work/copy")
    assert await read(world, "work/second", world.member, forum, ideas) == b"quince"
    assert real(databases[0]).size

    if how == "delete":
        await world.press(bob, await world.ask(bob, "/files", forum, topic=ideas), "🗑 1")
    elif how == "unpin":
        await world.press(world.admin, await world.ask(world.admin, "/files", forum), "🗑 1")
    elif how == "new":
        await world.ask(bob, "/new", forum, topic=ideas)
    elif how == "forget the sender":
        await forget(world, world.admin, whom=bob.id)
    else:
        forum.delete_topic(ideas)
        await forget(world, world.admin, forum)
    assert not await file_keys(world) and not await stored_bytes(world)
    assert b"quince".hex() not in str(await world.stored())
    await eventually(lambda: not real(databases[0]).size)


async def test_a_later_call_of_a_run_replaces_what_an_earlier_one_saved(world):
    await begin(world)
    world.model.script(calls("folder", write="work/a", text="one"))
    world.model.script(calls("folder", read="work/a", write="work/a", text=" two"))
    await world.ask(world.member, "Go")
    assert await read(world, "work/a") == b"one two" and len(await file_keys(world)) == 1
