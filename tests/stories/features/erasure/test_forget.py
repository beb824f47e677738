"""/forget says no more than is so, and reaches those who can no longer ask."""

import json
import resource
import sys

import pytest
from redis.asyncio import Redis

from bot import app
from bot.store import conversations
from bot.store.embedded.server import running_server
from tests.stories.admin_kit import hold, reply_to, request_for
from tests.stories.world import calls, eventually


async def leave(world, person, word, chat=None, **options):
    """Something of every kind that is stored, each with that word in it."""
    for call in (
        calls("remember", fact=f"{word} fact"),
        calls("set_reminder", text=f"{word} reminder", when="0 8 * * *"),
    ):
        world.model.script(call, f"{word} answer")
        await world.ask(person, f"{word} question", chat, **options)
    world.model.script("Read.")
    caption = world.addressed("Read it", chat)
    person.send("document", f"{word} file".encode(), chat, caption=caption, name=f"{word}.txt", **options)
    await world.idle()
    await world.ask(person, f"{word} stale", chat, date=1_000_000, **options)
    if chat:
        person.say(f"{word} overheard", chat, **options)
        await world.idle()


async def erase(world, subject):
    await world.press(world.admin, await world.ask(world.admin, f"/forget {subject}"), "Delete")
    assert f"reminders of {subject}." in world.admin.chat.last.text


async def timers(world):
    return await world.redis.zcard(f"{world.prefix}chores:due")


async def test_with_a_server_of_ones_own_neither_the_reply_nor_the_log_says_done(world, caplog):
    await world.start()
    await request_for(world, world.member)
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    told = world.member.chat.last.text
    assert "A copy may stay" in told and "Done" not in told and "BGREWRITEAOF" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process")
async def test_a_failed_rewrite_is_told_logged_and_tried_again(world, monkeypatch, caplog):
    def on_disk():
        try:
            return any(b"quince" in file.read_bytes() for file in (world.folder / "data").rglob("*.aof"))
        except FileNotFoundError:  # in the middle of a rewrite
            return True

    async def forget():
        asking, count = await reply_to(world, world.member, "/forget"), len(world.member.chat.sent)
        await world.member.press(asking, "Delete")
        return (await world.telegram.until(lambda: world.member.chat.sent[count:]))[0].text

    async def mention():
        world.model.script("Noted.")
        card = await reply_to(world, world.member, "quince")
        await world.telegram.until(lambda: card.text == "Noted.")

    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    await world.start(REDIS_URL="")
    await mention()
    assert (await forget()).startswith("Done.") and not on_disk()

    async with Redis.from_url(await running_server(world.folder / "data")) as redis:

        async def rewritten():
            return not (await redis.info())["aof_rewrite_in_progress"]

        # The ballast moves to the base file, so that appending still works and only a rewrite is too large.
        await redis.set("ballast", "x" * 3_000_000)
        await redis.bgrewriteaof()
        await eventually(rewritten)
        server = (await redis.info())["process_id"]
    resource.prlimit(server, resource.RLIMIT_CORE, (0, 0))
    before = resource.prlimit(server, resource.RLIMIT_FSIZE)
    resource.prlimit(server, resource.RLIMIT_FSIZE, (2_000_000, before[1]))
    await mention()
    told = await forget()
    assert "a copy is still there" in told and "Done" not in told and on_disk()
    assert "could not rewrite" in caplog.text
    resource.prlimit(server, resource.RLIMIT_FSIZE, before)
    await eventually(lambda: not on_disk())


@pytest.mark.parametrize("command", ["/forget", "/forget 555"])
async def test_an_erasure_that_fails_says_so(world, monkeypatch, command):
    await world.start()
    monkeypatch.setattr(conversations, "erase", None)
    await world.press(world.admin, await world.ask(world.admin, command), "Delete")
    assert "not all was deleted" in world.admin.chat.last.text


async def test_a_group_that_removed_the_bot_is_erased_with_all_its_topics(world):
    forum = world.group(bot="administrator", forum=True)
    await world.start()
    await leave(world, world.admin, "medlar")
    for command in ("/listen on", "/settings prompt quince"):
        await world.ask(world.admin, command, forum)
    for options in ({}, {"topic": forum.create_topic("One")}, {"topic": forum.create_topic("Two")}):
        await leave(world, world.member, "quince", forum, **options)
    world.admin.kick_bot(forum)
    await erase(world, forum.id)
    stored = await world.stored()
    assert "quince" not in str(stored) and str(forum.id) not in str(stored["space"])
    assert all(f"medlar {kind}" in str(stored) for kind in ("question", "fact", "reminder", "file", "stale"))
    assert await timers(world) == 1


async def test_a_supergroup_is_erased_by_its_new_id_even_while_it_is_being_answered(world):
    group = world.group(type="group")
    await world.start()
    await request_for(world, world.member, group, "quince")
    upgraded = group.migrate()
    card, _ = await hold(world, world.member, "quince again", upgraded)
    asking = await reply_to(world, world.admin, f"/forget {upgraded.id}")
    await world.press(world.admin, asking, "Delete")
    assert "Stopped" in card.text and "quince" not in str(await world.stored())


@pytest.mark.parametrize("by", ["an admin", "themselves"])
async def test_a_denied_person_is_erased_everywhere_and_a_namesake_is_not(world, by):
    mel, namesake, group = world.member, world.telegram.person("Mel"), world.group(bot="administrator")
    await world.start()
    await world.ask(world.admin, "/listen on", group)
    await leave(world, mel, "quince")
    await leave(world, mel, "quince", group)
    await world.ask(mel, "/new", group)
    await request_for(world, mel, group, "quince after new")
    await leave(world, namesake, "medlar", group)
    world.model.script(calls("read_url", url=f"{world.web.url}/quince"))
    paused = await world.ask(mel, "Open it", group)
    assert paused.buttons
    await world.ask(world.admin, f"/deny {mel.id}")
    if by == "an admin":
        await erase(world, mel.id)
    else:
        assert await world.ask(mel, "/forget", group) is None or not group.last.buttons
        await world.press(mel, await world.ask(mel, "/forget"), "Cancel")
        asking = await world.ask(mel, "/forget")
        assert await world.press(mel, asking, data=f"forget:{namesake.id}")
        await world.press(mel, asking, "Delete")
        assert "I have deleted" in mel.chat.last.text
    stored = await world.stored()
    assert "quince" not in str(stored) and str(mel.id) not in str(stored["space"]) and not paused.buttons
    kinds = ("question", "fact", "reminder", "file", "stale", "overheard")
    assert all(f"medlar {kind}" in str(stored) for kind in kinds) and await timers(world) == 1
    assert (await request_for(world, namesake, group)).text.count("medlar question") == 2
    assert stored["access"] == {str(mel.id): "denied"}


async def test_records_without_ids_go_by_name_and_take_the_summary_with_them(world):
    group = world.group()
    await world.start()
    for person, word in ((world.member, "quince"), (world.admin, "medlar"), (world.admin, "sloe")):
        await request_for(world, person, group, word)
    history = f"{world.prefix}history:{group.id}:0"
    for index, entry in enumerate(map(json.loads, await world.redis.lrange(history, 0, -1))):
        entry.pop("author_id", None)
        await world.redis.lset(history, index, json.dumps(entry))
    await world.redis.hset(
        f"{world.prefix}conversation:{group.id}:0", mapping={"summary": "quince", "from": 4}
    )
    line = {"at": 1.0, "topic": 0, "author": "Mel", "text": "quince"}
    await world.redis.zadd(f"{world.prefix}heard:{group.id}", {json.dumps(line): 1})
    await erase(world, world.member.id)
    stored = str(await world.stored())
    assert "quince" not in stored and "medlar" in stored
    sent = (await request_for(world, world.admin, group)).text
    assert "sloe" in sent and "medlar" not in sent


async def test_someone_who_is_no_longer_listed_can_erase_their_own_and_a_stranger_gets_no_offer(world):
    await world.start()
    await request_for(world, world.member, text="quince")
    await world.restart(ALLOWED_USER_IDS="")
    assert "private" in (await world.ask(world.telegram.person(), "/forget")).text
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    assert "quince" not in str(await world.stored())


@pytest.mark.parametrize("erased", ["asker", "retrier"])
async def test_a_question_that_an_admin_retried_is_counted_and_erased_as_its_askers(world, erased):
    group = world.group(admins=[owner := world.telegram.person("Gil")])
    await world.start()
    world.model.script("Hi.", "Hm.", calls("read_url", url="https://made-up.example/"))
    await world.ask(owner, "Hello", group)
    await world.ask(world.member, "quince", group)
    card = await world.ask(owner, "/retry", group)
    await erase(world, (world.member if erased == "asker" else owner).id)
    stored = await world.stored()
    assert not card.buttons and ("quince" in str(stored)) == (erased == "retrier")
    (history,) = (value for key, value in stored.items() if key.startswith("history:"))
    assert int(stored["space"]["bot:0:all"]) == len("".join(history).encode())
