"""The data's format, backups, retention, and what is left behind."""

import argparse
import itertools
import json
import stat
import time

import pytest

from bot import app
from bot.cli.backup import transfer
from bot.errors import SetupError
from bot.settings import Settings
from bot.store import snapshot
from bot.store.database import FORMAT, open_database
from tests.fakes.telegram import Message, Version
from tests.stories.faults import answers, shopper
from tests.stories.make_sample import SAMPLES, cast
from tests.stories.servers import VALKEY, Server
from tests.stories.world import calls, eventually, untimed

DAY = 86_400


async def command(world, name, file, replace=False, **settings):
    variables = world.variables(**settings)
    settings = Settings(telegram_bot_token=variables["TELEGRAM_BOT_TOKEN"], redis_url=variables["REDIS_URL"])
    await transfer(settings, argparse.Namespace(command=name, file=str(file), replace=replace))


async def restore_sample(world, number):
    """With the chats as they stood. Gives the sample's guest and its group."""
    guest, team = cast(world)
    telegram = world.telegram
    sample = json.loads((SAMPLES / f"format-{number}.json").read_bytes())
    for chat_id, messages in json.loads((SAMPLES / f"format-{number}-chats.json").read_bytes()).items():
        chat = telegram.chats[int(chat_id)]
        for sender, text, keyboard in messages:
            chat.statuses.setdefault(telegram.bot_id, "member")
            author = telegram.bot if sender == sample["bot"] else telegram.people[sender]
            message = Message(chat, author, Version(text, keyboard=keyboard))
            if author.is_bot:
                chat.sent.append(message)
    telegram.updates._ids = itertools.count(800_000_001)
    (world.folder / "sample.json").write_text(json.dumps(sample | {"bot": telegram.bot_id}))
    await command(world, "restore", "sample.json", replace=True)
    return guest, team


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_the_sample_of_each_format_opens_whole(world, number):
    guest, team = await restore_sample(world, number)
    admin, member = world.admin, world.member
    paused = admin.chat.last
    world.model.respond = lambda request: f"I read: {untimed(request.last)}"
    await world.start()
    await world.idle()

    read = [text.splitlines()[0] for text in guest.chat.texts if text.startswith("I read")]
    assert read == ["I read: 1024", "I read: And a question that had to wait"]
    assert not any(message.buttons for message in guest.chat.shown)

    await world.press(admin, paused, "Approve")
    assert paused.text.startswith("I read: The garden door is open.")
    assert "Asia/Tokyo" in (await world.ask(admin, "/timezone")).text

    assert "Water the fern" in (await world.ask(member, "/reminders")).text
    assert "Mel is vegetarian" in (await world.ask(member, "/memory")).text
    await world.ask(member, "Go on")
    sent = world.model.requests[-1].text
    assert "It is 42." in sent and "Mel is vegetarian" in sent and "榅桲" not in sent
    exported = (await world.ask(member, "/export")).file.data.decode()
    assert all(text in exported for text in ("榅桲", "I will multiply.", "6*7", "each July"))
    total = calls("run_python", code="sum(row['price'] for row in rows('prices.csv'))")
    world.model.script(calls("read_document", name="prices.csv"), total)
    assert (await world.ask(member, "Add up the prices.")).text.startswith("I read: 3.75")
    row = "Café,2.25" if number < 3 else 'Café,"2,25"'  # since format 3, a page has the cells as written
    assert row in world.model.requests[-2].last
    await world.ask(member, "Hello", team)
    assert world.model.requests[-1].model == "second"


async def test_newer_data_is_refused(world):
    await world.redis.set(world.prefix + "format", FORMAT + 1)
    with pytest.raises(SetupError, match="upgrade thinkaloud"):
        await world.start()


async def test_a_backup_moves_from_a_running_bot_through_valkey_and_back(world):
    world.model.respond = shopper
    await world.start(REDIS_URL="")
    question = world.member.say("榅桲 🍐")
    await world.telegram.until(lambda: answers(question))
    assert await (await world.spawn("backup", "first", REDIS_URL="")).process.wait() == 0
    await world.stop()
    assert stat.S_IMODE((world.folder / "first").stat().st_mode) == 0o600
    await command(world, "backup", "stopped", REDIS_URL="")
    async with Server(world.folder, binary=VALKEY) as valkey:
        await command(world, "restore", "stopped", REDIS_URL=valkey.url)
        await command(world, "backup", "moved", REDIS_URL=valkey.url)
    await command(world, "restore", "moved")
    assert "榅桲 🍐" in (world.folder / "first").read_text("utf-8")
    await world.start()
    await world.ask(world.member, "again")
    assert "榅桲 🍐" in world.model.requests[-1].text


async def test_every_type_of_key_comes_back_the_same(redis_url):
    words = [str(number) for number in range(12_000)]
    keys = [
        snapshot.Key("a", "list", -1, words),
        snapshot.Key("b", "zset", -1, [word for number in words for word in (f"17{number:0>11}", number)]),
        snapshot.Key("c", "hash", -1, ["\0\r\n", ""]),
        snapshot.Key("d", "set", -1, ["one"]),
        snapshot.Key("e", "string", 100_000, [""]),
    ]
    async with open_database(redis_url, 5_000_001) as database:
        assert await snapshot.restore(database, keys, replace=False)
        *lasting, expiring = await snapshot.take(database)
    assert lasting == keys[:-1] and expiring.words == [""] and 0 < expiring.ms_left <= 100_000


async def test_neither_command_destroys_anything_unasked(world):
    with pytest.raises(SetupError, match="no data there"):
        await command(world, "backup", "saved")
    await world.redis.set(world.prefix + "old", "1")
    await command(world, "backup", "saved")
    with pytest.raises(SetupError, match="File exists"):
        await command(world, "backup", "saved")
    await world.redis.set(world.prefix + "new", "2")
    whole = (world.folder / "saved").read_text()
    faults = {
        "not a whole backup": whole[:-20],
        "wrong number of words": whole.replace('"string"', '"hash"'),
        "upgrade thinkaloud": json.dumps({"format": FORMAT + 1, "bot": 1, "keys": "unknown"}),
        "of another": whole.replace(str(world.telegram.bot_id), "1"),
    }
    for message, text in faults.items():
        (world.folder / "bad").write_text(text)
        with pytest.raises(SetupError, match=message):
            await command(world, "restore", "bad", replace=True)
    with pytest.raises(SetupError, match="--replace"):
        await command(world, "restore", "saved")
    assert (await world.stored()).keys() == {"old", "new"}
    await command(world, "restore", "saved", replace=True)
    assert (await world.stored()).keys() == {"format", "old"}


@pytest.mark.parametrize("number", [1, FORMAT, FORMAT + 1])
async def test_a_backup_has_the_format_of_its_data_and_changes_nothing(world, number):
    await world.redis.mset({world.prefix + "format": number, world.prefix + "old": "1"})
    before = await world.stored()
    await command(world, "backup", "saved")
    assert json.loads((world.folder / "saved").read_text())["format"] == number
    assert await world.stored() == before


async def test_a_backup_of_nothing_leaves_nothing(world):
    for url in (world.environment["REDIS_URL"], ""):
        with pytest.raises(SetupError, match="no data there"):
            await command(world, "backup", "saved", REDIS_URL=url)
    assert not await world.stored() and not (world.folder / "data").exists()


async def test_a_restore_replaces_newer_data_and_keeps_the_backups_format(world):
    await world.redis.mset({world.prefix + "format": 1, world.prefix + "old": "1"})
    await command(world, "backup", "saved")
    await world.redis.mset({world.prefix + "format": FORMAT + 1, world.prefix + "new": "2"})
    with pytest.raises(SetupError, match="--replace"):
        await command(world, "restore", "saved")
    assert (await world.stored())["format"] == str(FORMAT + 1)
    await command(world, "restore", "saved", replace=True)
    assert await world.stored() == {"format": "1", "old": "1"}


async def test_retention_reaches_idle_conversations_and_stops_when_unset(world):
    world.model.script(calls("remember", fact="Mel likes pears"))
    world.model.respond = shopper
    await world.start()
    world.member.send("document", b"quince jam", caption="quince", name="jam.txt")
    await world.idle()
    await world.ask(world.admin, "medlar")

    async def age(person, days):
        await world.redis.hset(
            f"{world.prefix}conversation:{person.id}:0", "active", int(time.time() - days * DAY)
        )

    async def gone():
        return "quince" not in str(await world.stored())

    await age(world.member, 3), await age(world.admin, 1)
    assert not await gone()
    await world.restart(RETENTION_DAYS=2)
    await eventually(gone)
    await world.stop()
    await age(world.admin, 100)
    await world.start()
    await world.ask(world.admin, "again")
    assert "medlar" in world.model.requests[-1].text
    assert await world.redis.ttl(f"{world.prefix}history:{world.admin.id}:0") == -1
    assert "Mel likes pears" in str(await world.stored())


async def test_forget_gets_the_text_off_the_embedded_servers_disk(world, monkeypatch):
    def on_disk():
        try:
            return any(b"quince" in file.read_bytes() for file in (world.folder / "data").rglob("*.aof"))
        except FileNotFoundError:  # in the middle of the rewrite
            return True

    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    world.model.respond = shopper
    await world.start(REDIS_URL="")
    question = world.member.say("quince")
    await world.telegram.until(lambda: answers(question))
    assert on_disk()
    asking = world.member.say("/forget")
    await world.member.press(await world.telegram.until(lambda: asking.reply), "Delete")
    await eventually(lambda: not on_disk())
