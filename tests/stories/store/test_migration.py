"""Data of formats 1 and 2 is migrated once, whatever happens meanwhile."""

import asyncio
import itertools
import json
import time

import pytest

from bot import app
from bot.cli.forget import forget
from bot.errors import SetupError
from bot.settings import Settings
from bot.store import migrations, queue, snapshot
from bot.store.database import FORMAT, open_database
from bot.store.migrations import rewriter
from bot.store.ops import reply
from tests.stories.faults import shorten_leases
from tests.stories.make_sample import SAMPLES
from tests.stories.recall_kit import erase_person
from tests.stories.store.test_stored_data import command, restore_sample
from tests.stories.world import calls, eventually, untimed

OLD_FORMATS = pytest.mark.parametrize("number", [1, 2])
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Killed(BaseException):
    pass


def opened(world):
    return open_database(world.environment["REDIS_URL"], world.telegram.bot_id)


def sample_keys(number):
    keys = json.loads((SAMPLES / f"format-{number}.json").read_bytes())["keys"]
    return [snapshot.Key(**key) for key in keys if not key["name"].startswith("pace:")]


async def start(world, **settings):
    world.model.respond = lambda request: f"I read: {untimed(request.last)}"
    await world.start(**settings)
    await world.idle()


async def stored_format(world):
    return int(await world.redis.get(world.prefix + "format"))


async def change_entry(world, conversation, index, **fields):
    key = f"{world.prefix}history:{conversation}"
    await world.redis.lset(key, index, json.dumps(json.loads(await world.redis.lindex(key, index)) | fields))


async def add_entries(world, conversation, *entries):
    await world.redis.rpush(f"{world.prefix}history:{conversation}", *map(json.dumps, entries))


async def change_run(world, number, conversation, ask=None, **fields):
    """The sample's one run in that conversation."""
    key = f"{world.prefix}{'conversation' if number == 1 else 'runs'}:{conversation}"
    name = "run" if number == 1 else (await world.redis.hkeys(key))[0]
    run = json.loads(await world.redis.hget(key, name)) | fields
    run["ask"] |= ask or {}
    await world.redis.hset(key, name, json.dumps(run))


def old_question(text, author="", **fields):
    return {"text": text, "author": author, "images": [], "retry": False, "kind": "question"} | fields


@OLD_FORMATS
async def test_a_migration_that_is_killed_after_any_write_ends_as_one_that_was_not(
    world, monkeypatch, number
):
    monkeypatch.setattr(rewriter, "BATCH_COMMANDS", 1)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    shorten_leases(monkeypatch, 0.02)
    monkeypatch.setattr(migrations, "RETRY_SECONDS", 0.005)
    commit = queue.Lease.commit

    async def outcome(database, last_commit):
        await snapshot.restore(database, sample_keys(number), replace=True, format=number)
        numbers = itertools.count(1)

        async def dying(lease, *writes):
            replies = await commit(lease, *writes)
            if next(numbers) == last_commit:
                raise Killed
            return replies

        monkeypatch.setattr(queue.Lease, "commit", dying)
        was_killed = False
        try:
            await migrations.migrate(database)
        except Killed:
            was_killed = True
            assert await stored_format(world) == FORMAT  # so no older release opens it
            await migrations.migrate(database)
        stored = await world.stored()
        del stored["signals"]
        return stored, was_killed

    async with opened(world) as database:
        expected, _ = await outcome(database, None)
        for last_commit in itertools.count(1):
            stored, was_killed = await outcome(database, last_commit)
            assert stored == expected, last_commit
            if not was_killed:
                break
    assert last_commit > 8


@OLD_FORMATS
async def test_of_two_processes_that_start_at_once_one_migrates(world, caplog, number):
    caplog.set_level("INFO")
    guest, _ = await restore_sample(world, number)
    world.model.respond = lambda request: f"I read: {untimed(request.last)}"
    await asyncio.gather(world.start(), world.start())
    await world.idle()
    assert caplog.text.count("Migrating the data") == 1
    read = [text.splitlines()[0] for text in guest.chat.texts if text.startswith("I read")]
    assert read == ["I read: 1024", "I read: And a question that had to wait"]


@OLD_FORMATS
async def test_a_running_bot_reads_nothing_of_an_older_backup_before_it_has_migrated_it(
    world, monkeypatch, caplog, number
):
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    await start(world, STALE_SECONDS=10**9, ALLOWED_USER_IDS=world.member.id + 1)
    guest, _ = await restore_sample(world, number)
    await world.telegram.until(lambda: any(text.startswith("I read: And a") for text in guest.chat.texts), 20)
    assert await stored_format(world) == FORMAT and "failed" not in caplog.text


async def test_no_job_is_claimed_until_the_migration_has_finished(world):
    async with opened(world) as database:
        await snapshot.restore(database, sample_keys(2), replace=True, format=2)
        assert not (await queue.claim(database, "turns", 1))[0]
        await database.run(reply("raise_format", 0, 1000))
        assert await stored_format(world) == FORMAT and not (await queue.claim(database, "turns", 1))[0]
        await migrations.migrate(database)
        assert (await queue.claim(database, "turns", 1))[0]


async def test_a_backup_from_the_middle_of_a_migration_is_migrated_when_restored(world):
    guest, _ = await restore_sample(world, 2)
    async with opened(world) as database:
        await database.run(reply("raise_format", 0, 1000))
    await command(world, "backup", "halfway")
    await command(world, "restore", "halfway", replace=True)
    await start(world)
    assert guest.chat.last.text.startswith("I read: And a question")


async def test_the_format_is_raised_only_once_no_older_process_is_running(world, caplog):
    await world.redis.set(world.prefix + "format", 1)
    await world.redis.zadd(world.prefix + "poll:due", {"telegram": (time.time() + 600) * 1000})
    starting = asyncio.create_task(world.start())
    await eventually(lambda: "Stop the older one" in caplog.text, 20)
    assert await stored_format(world) == 1 and not world.telegram.calls_to("getMe")
    await world.redis.delete(world.prefix + "poll:due")
    await starting
    assert await stored_format(world) == FORMAT


async def test_an_idle_poller_of_format_2_is_asked_before_it_is_taken_for_dead(world):
    await world.redis.set(world.prefix + "format", 2)
    await world.redis.hset(world.prefix + "poll:lease:telegram", "token", "theirs")
    await world.redis.zadd(world.prefix + "poll:due", {"telegram": (time.time() - 3600) * 1000})
    async with opened(world) as database:
        assert await database.read(reply("raise_format", 0, 60_000)) == 2
        assert [fields for _, fields in (await world.stored())["signals"]] == [{"name": "poll"}]
        await database.run(("renew", "poll", "telegram", "theirs", 60_000))
        assert await database.read(reply("raise_format", 0, 60_000)) == 2
        await world.redis.zadd(world.prefix + "poll:due", {"telegram": (time.time() - 3600) * 1000})

        async def raised():
            return await database.read(reply("raise_format", 0, 50)) == FORMAT

        await eventually(raised)


async def test_an_older_worker_that_wakes_up_late_can_write_no_more(world):
    await restore_sample(world, 2)
    await world.redis.hset(f"{world.prefix}turns:lease:1003:0", "token", "theirs")
    async with opened(world) as database:
        await migrations.migrate(database)
        assert not await database.read(reply("renew", "turns", "1003:0", "theirs", 1000))


async def test_damaged_records_and_the_search_for_stray_cards_hold_up_nothing(world, caplog):
    guest, _ = await restore_sample(world, 2)
    await world.redis.hset(f"{world.prefix}held:1003:0", "1", "{")
    place = {"chat": guest.id, "address": guest.id}
    job = {"place": place, "post": {}, "strays": {"button": "stop:1", "oldest": 1, "newest": 2}}
    await world.redis.rpush(f"{world.prefix}outbox:lane:strays:{guest.id}", json.dumps(job))
    await world.redis.zadd(f"{world.prefix}outbox:due", {f"strays:{guest.id}": 1})
    async with opened(world) as database:
        await migrations.migrate(database)
    assert "A damaged record in held:1003:0" in caplog.text
    assert not [key for key in await world.stored() if key.startswith("outbox")]


async def test_the_tries_of_a_question_get_one_id(world):
    await world.redis.set(world.prefix + "format", 2)
    asked = [
        old_question("first"),
        old_question("first", retry=True),
        old_question("second"),
        old_question("second", retry=True),
        old_question("second", retry=True, id="7"),
        old_question("third", id="8"),
    ]
    await add_entries(world, "5:0", *asked)
    async with opened(world) as database:
        await migrations.migrate(database)
    entries = [json.loads(stored) for stored in (await world.stored())["history:5:0"]]
    assert [entry["id"] for entry in entries] == ["old-5:0-0", "old-5:0-0", "7", "7", "7", "8"]
    assert not any(entry["retry"] for entry in entries)


async def test_an_edit_that_changes_nothing_does_not_ask_a_question_of_format_1_again(world):
    await restore_sample(world, 1)
    await start(world)
    requests = len(world.model.requests)
    old = next(each for each in world.member.chat.messages.values() if each.text == "What is 6 times 7?")
    world.member.edit(old, old.text)
    await world.idle()
    assert len(world.model.requests) == requests
    assert 0 < await world.redis.ttl(world.prefix + "upgraded") <= 2 * 86_400


@OLD_FORMATS
async def test_a_retry_replaces_a_reminder_of_an_older_format(world, number):
    await restore_sample(world, number)
    await world.redis.ltrim(f"{world.prefix}history:1002:0", 0, 14)  # up to the turn that set it
    await world.redis.hset(f"{world.prefix}conversation:1002:0", "turn", 10)
    ask = {"text": "Remind me of the fern each July.", "attachments": [], "earlier": ["700000008"]}
    await change_run(world, number, "1002:0", ask, question="700000008")
    await world.redis.hset(f"{world.prefix}reminders:1002", mapping=await set_by_run(world, "700000009"))
    await start(world)
    world.model.script(calls("set_reminder", text="Mist the fern", when="0 9 1 7 *"), "Set anew.")
    await world.ask(world.member, "/retry")
    listed = (await world.ask(world.member, "/reminders")).text
    assert "Mist the fern" in listed and "Water the fern" not in listed


async def set_by_run(world, run):
    reminders = await world.redis.hgetall(f"{world.prefix}reminders:1002")
    return {name: json.dumps(json.loads(stored) | {"run": run}) for name, stored in reminders.items()}


async def test_what_was_allowed_for_the_rest_of_a_run_stays_allowed(world):
    await restore_sample(world, 2)
    paused = world.admin.chat.last
    await add_entries(
        world,
        "1001:0",
        {"kind": "verdict", "call_id": "call_0", "approved": True},
        {"kind": "result", "call_id": "call_0", "text": "The garden door is open.", "failed": False},
        {"kind": "reply", "calls": [{"id": "ask", "tool": "ask_user", "arguments": {}}]},
        {"kind": "answer_needed", "call_id": "ask", "question": "Next?", "options": ["Shed", "None"]},
    )
    wait = {"kind": "waiting", "tool": "ask_user", "held": False, "seconds": 1, "until": 2e9, "options": 2}
    await change_run(world, 2, "1001:0", phase=wait, allowed={"unlock": True})
    await start(world)
    world.model.script(calls("unlock", door="shed"))
    await world.press(world.admin, paused, data="choose:700000010:1:0")
    assert paused.text.startswith("I read: The shed door is open.")


async def test_a_wait_of_format_1_keeps_its_time(world):
    await restore_sample(world, 1)
    await world.redis.zadd(f"{world.prefix}chores:due", {"approval:1001:0": 1})
    paused = world.admin.chat.last
    await start(world)
    await eventually(lambda: not paused.buttons)
    assert not [key for key in await world.stored() if "approval" in key]


async def test_a_run_of_format_1_goes_on_with_its_image(world):
    await restore_sample(world, 1)
    paused = world.admin.chat.last
    await world.redis.set(
        f"{world.prefix}images:1001:0", json.dumps([{"media_type": "image/png", "data": PNG}])
    )
    await change_entry(world, "1001:0", 0, images=[{"media_type": "image/png", "data": ""}])
    await change_run(world, 1, "1001:0", {"attachments": [{"file_id": "photo", "name": "photo.png"}]})
    await start(world)
    await world.press(world.admin, paused, "Approve")
    assert sum(message.images for message in world.model.requests[-1].messages) == 1
    assert "images:1001:0" not in await world.stored()


async def test_photos_that_format_2_read_for_a_run_of_format_1_stay_with_it(world):
    await restore_sample(world, 2)
    paused = world.admin.chat.last
    key = "file:1001:0:nameless"
    kept = {"kind": "photos", "name": "", "digest": "d", "owner": 1001, "whole": True}
    await world.redis.hset(
        world.prefix + key, "images", json.dumps([{"media_type": "image/png", "data": PNG}])
    )
    await world.redis.hset(f"{world.prefix}files:1001:0", key, json.dumps(kept))
    await change_entry(world, "1001:0", 0, id="", images=[{"media_type": "image/png", "data": ""}])
    await change_run(
        world, 2, "1001:0", {"attachments": [{"file_id": "photo", "name": "a.png"}]}, question=""
    )
    await start(world)
    await world.press(world.admin, paused, "Approve")
    assert sum(message.images for message in world.model.requests[-1].messages) == 1
    assert key not in await world.stored()


async def test_a_groups_file_of_format_1_is_erased_with_the_person_who_sent_it(world):
    _, team = await restore_sample(world, 1)
    for name, sender, word in [("mel's.txt", "Mel", "quince"), ("ada.txt", "Ada", "medlar")]:
        await add_entries(world, f"{team.id}:0", old_question(f"[File {name!r}.]", sender))
        document = {"name": name, "pages": [word], "tables": []}
        await world.redis.set(f"{world.prefix}document:{team.id}:0:{name}", json.dumps(document))
        await world.redis.zadd(f"{world.prefix}documents:{team.id}:0", {name: 9e12})
    await start(world)
    await erase_person(world, world.member)
    stored = str(await world.stored())
    assert "medlar" in stored and "quince" not in stored


async def forget_in_the_terminal(world, person):
    variables = world.variables()
    settings = Settings(
        telegram_bot_token=variables["TELEGRAM_BOT_TOKEN"],
        redis_url=variables["REDIS_URL"],
        admin_user_ids={world.admin.id},
    )
    await forget(settings, person.id)


@OLD_FORMATS
async def test_forget_in_the_terminal_migrates_nothing_and_erases_at_the_next_start(world, number):
    await restore_sample(world, number)
    await forget_in_the_terminal(world, world.member)
    assert await stored_format(world) == number
    await start(world)
    stored = await world.stored()
    assert not [word for word in ("榅桲", "fern", "vegetarian", "Café") if word in str(stored)]
    assert not [name for name in stored["space"] if "1002" in name]


async def test_forget_in_the_terminal_is_refused_while_the_first_release_runs(world):
    await restore_sample(world, 1)
    await world.redis.zadd(world.prefix + "poll:due", {"telegram": (time.time() + 7) * 1000})
    with pytest.raises(SetupError, match="Stop it first"):
        await forget_in_the_terminal(world, world.member)
