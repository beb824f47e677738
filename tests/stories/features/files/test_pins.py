"""Files that a whole chat keeps."""

import pytest

from bot import app
from bot.features.files import pins
from bot.policy.storage_quota import FILES_SHARE, MEGABYTE
from tests.fakes import samples
from tests.stories.files_kit import file_keys, result_of, start, upload
from tests.stories.world import eventually

HANDBOOK = samples.pdf("Welcome to the firm.", "Parental leave lasts 19 weeks.", "Parking is free.")


@pytest.fixture
def forum(world):
    world.boss = world.telegram.person("Bea")
    return world.group(admins=[world.boss], members=[world.member], forum=True)


async def pin(world, person, chat=None, name="handbook.pdf", data=HANDBOOK, kind="document", **options):
    file = person.send(kind, data, chat, name=name, **options)
    await world.idle()
    return (await world.ask(person, "/pin", chat, reply_to=file, **options)).text


async def forget(world, person, chat=None, whom="", **options):
    await world.press(person, await world.ask(person, f"/forget {whom}", chat, **options), "Delete")


async def test_a_pinned_handbook_answers_in_every_topic_across_new_and_in_no_other_chat(world, forum):
    ideas, staff = forum.create_topic("Ideas"), forum.create_topic("Staff")
    await start(world)
    assert "handbook.pdf" in await pin(world, world.boss, forum, topic=staff)
    await pin(world, world.boss, forum, "prices.csv", samples.csv([["item", "cost"], ["Tea", 4], ["Jam", 6]]))
    assert not world.model.requests
    await world.ask(world.boss, "/new", forum, topic=staff)
    await forget(world, world.boss, forum, topic=staff)
    await world.restart()
    found = await result_of(world, "read_document", chat=forum, topic=ideas, search="How long is the leave?")
    assert found.startswith("[handbook.pdf, page 2]\nParental leave lasts 19 weeks.")
    assert '["handbook.pdf", "prices.csv"]' in world.model.requests[0].messages[0].text
    code = "sum(row['cost'] for row in rows(''))"
    assert await result_of(world, "run_python", chat=forum, topic=ideas, code=code) == "10"
    assert [await world.redis.ttl(world.prefix + key) for key in await file_keys(world)] == [-1, -1]
    assert "expiring" not in await world.stored()
    await world.ask(world.member, "And in private?")
    assert "handbook" not in world.model.requests[-1].text
    assert "read_document" not in world.model.requests[-1].tools


async def test_in_a_group_only_admins_pin_and_unpin_and_a_member_deletes_their_own(world, forum):
    await start(world)
    assert "Only an admin" in await pin(world, world.member, forum)
    await pin(world, world.boss, forum)
    await upload(world, "boss.txt", b"Hello", world.boss, forum)
    await upload(world, "mel.txt", b"Hello", world.member, forum)
    listing = await world.ask(world.member, "/files", forum)
    assert listing.text.startswith("1. 📌 handbook.pdf\n2. boss.txt\n3. mel.txt")
    for label in ("🗑 1", "🗑 2", "🗑 3"):
        await world.press(world.member, listing, label)
    assert "mel.txt" not in listing.text and len(await file_keys(world)) == 2
    await world.press(world.boss, await world.ask(world.boss, "/files", forum), "🗑 1")
    assert "19 weeks" not in str(await world.stored())


async def test_a_members_upload_does_not_take_a_pins_place(world, forum):
    await start(world)
    await pin(world, world.boss, forum)
    await upload(world, "handbook.pdf", samples.pdf("Parental leave lasts 99 weeks."), chat=forum)
    assert "19 weeks" in await result_of(
        world, "read_document", chat=forum, name="pinned-handbook.pdf", page=2
    )
    assert '["pinned-handbook.pdf"]' in world.model.requests[-1].messages[0].text


@pytest.mark.parametrize("whom", ["the chat", "the group's id", "the person"])
async def test_forget_erases_pins(world, whom):
    boss = world.telegram.person("Bea")
    group = world.group(admins=[boss, world.admin])
    await start(world)
    await pin(world, boss, group)
    await pin(world, world.admin, group, "other.txt", b"Hello")
    if whom == "the chat":
        await forget(world, boss, group)
    else:
        await forget(world, world.admin, whom=boss.id if whom == "the person" else group.id)
    stored = await world.stored()
    assert "19 weeks" not in str(stored) and "handbook" not in str(stored)
    assert len(await file_keys(world)) == ("bot:0:files" in stored.get("space", {})) == (whom == "the person")


async def test_retention_leaves_pins(world, monkeypatch):
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    await start(world)
    await pin(world, world.member)
    assert (await result_of(world, "read_document", search="leave")).count("19 weeks") == 1
    await world.redis.hset(f"{world.prefix}conversation:{world.member.id}:0", "active", 1)
    await world.restart(RETENTION_DAYS=1)

    async def only_the_pin_is_left():
        return [key.split(":")[0] for key in await file_keys(world)] == ["pin"]

    await eventually(only_the_pin_is_left)
    assert "19 weeks" in await result_of(world, "read_document", search="leave")


async def test_pins_are_bounded_and_a_newer_version_takes_the_olders_place(world, forum, monkeypatch):
    monkeypatch.setattr(pins, "MAX_PINS", 1)
    await start(world, GROUP_STORED_MB=20_000 / FILES_SHARE / MEGABYTE)
    assert "no room" in await pin(world, world.boss, forum, "big.txt", b"lorem ipsum\n" * 2000)
    await pin(world, world.boss, forum)
    assert "Delete one in /files" in await pin(world, world.boss, forum, "other.txt", b"Hello")
    assert "takes the place" in await pin(world, world.boss, forum, data=samples.pdf("Leave is 20 weeks."))
    assert "19 weeks" not in str(await world.stored()) and len(await file_keys(world)) == 1


async def test_what_cannot_be_pinned_gets_its_reason(world, forum):
    await start(world)
    assert "as a reply to a file" in (await world.ask(world.boss, "/pin", forum)).text
    assert "not pictures" in await pin(world, world.boss, forum, None, samples.jpeg(), "photo")
    assert "not pictures" in await pin(world, world.boss, forum, None, samples.ogg("Hi"), "voice")
    assert "damaged" in await pin(world, world.boss, forum, data=HANDBOOK[:99])
    assert "no files" in (await world.ask(world.boss, "/files", forum)).text


@pytest.mark.parametrize(("language", "told"), [("ru", "для всего чата"), ("zh", "整个聊天")])
async def test_a_pin_as_a_caption_waits_for_its_file_without_holding_up_commands(world, language, told):
    await start(world)
    await world.ask(world.member, f"/settings language {language}")
    world.telegram.stall("getFile", 1)
    file = world.member.send("document", HANDBOOK, name="handbook.pdf", caption="/pin")
    await world.telegram.until(lambda: world.telegram.calls_to("getFile"))
    listing = world.member.say("/files")
    await world.telegram.until(lambda: listing.reply)
    assert not file.reply
    await world.restart()
    await world.idle()
    assert [told in reply.text for reply in file.replies] == [True] and len(await file_keys(world)) == 1
