"""The caps on stored bytes."""

from itertools import count

from bot import app
from bot.features.files import file_store
from bot.policy.storage_quota import FILES_SHARE, MEGABYTE
from tests.fakes import samples
from tests.stories.world import eventually

TEXT = b"lorem ipsum dolor\n" * 2_000  # 36 kB
VERSIONS = count()
TWO_FILES = 90_000 / FILES_SHARE / MEGABYTE


async def start(world, **settings):
    world.model.respond = lambda request: "Fine."
    await world.start(**settings)


async def upload(world, person, chat=None, data=b"", kind="document"):
    data = data or TEXT + str(next(VERSIONS)).encode()  # the same file twice would be kept once
    message = person.send(kind, data, chat, caption=world.addressed("Read", chat), name="notes.txt")
    await world.idle()
    return message.reply.text


async def test_a_members_files_are_capped_across_chats_and_new_makes_room(world):
    group = world.group()
    await start(world, USER_STORED_MB=TWO_FILES)
    assert [await upload(world, world.member, chat) for chat in (None, group)] == ["Fine."] * 2
    refusal = await upload(world, world.member)
    assert "you may store" in refusal and "/new" in refusal
    assert sum(key.startswith("file:") for key in await world.stored()) == 2
    assert (await world.ask(world.member, "Hello")).text == "Fine."
    assert [await upload(world, world.admin) for _ in range(3)] == ["Fine."] * 3
    await world.ask(world.member, "/new")
    assert await upload(world, world.member) == "Fine."


async def test_files_that_arrive_together_cannot_share_the_same_room(world):
    groups = [world.group() for _ in range(5)]
    await start(world, USER_STORED_MB=TWO_FILES)
    for group in groups:
        world.member.send("document", TEXT, group, caption=world.addressed("Read", group), name="notes.txt")
    await world.idle(60)
    assert sum(group.last.text == "Fine." for group in groups) == 2


async def test_images_count_and_earlier_ones_give_way(world):
    await start(world, USER_STORED_MB=TWO_FILES)
    assert "no room" in await upload(world, world.member, data=samples.jpeg() + bytes(90_000), kind="photo")
    for _ in range(3):
        assert await upload(world, world.member, data=samples.jpeg() + bytes(50_000), kind="photo") == "Fine."


async def test_a_full_history_refuses_questions_until_it_is_deleted(world):
    await start(world, USER_STORED_MB=5000 / MEGABYTE)
    for _ in range(2):
        assert (await world.ask(world.member, "я" * 1500)).text == "Fine."
    refusal = (await world.ask(world.member, "More")).text
    assert "/export" in refusal and "/forget" in refusal and len(world.model.requests) == 2
    assert (await world.ask(world.member, "/export")).file
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    assert not [key for key in await world.stored() if key.startswith(("space", "shares", "expiring"))]
    assert (await world.ask(world.member, "More")).text == "Fine."


async def test_a_group_and_the_bot_have_caps_of_their_own(world):
    group = world.group()
    await start(world, GROUP_STORED_MB=2000 / MEGABYTE, BOT_STORED_MB=5000 / MEGABYTE)
    await world.ask(world.member, "x" * 2000, group)
    assert "this group may store" in (await world.ask(world.telegram.person(), "Hi", group)).text
    assert (await world.ask(world.member, "x" * 3000)).text == "Fine."
    assert "bot's storage" in (await world.ask(world.member, "Hi")).text
    assert "BOT_STORED_MB" in world.admin.chat.last.text


async def test_the_counts_are_the_bytes_that_are_stored_and_expire_with_them(world, monkeypatch):
    monkeypatch.setattr(file_store, "MAX_DOCUMENTS", 1)
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    await start(world, CONTEXT_TOKENS=128_000)
    for _ in range(2):
        await upload(world, world.member)
    stored = await world.stored()
    history = len("".join(stored[f"history:{world.member.id}:0"]).encode())
    (name,) = stored["expiring"]
    assert history > 2 * len(TEXT)  # each went into its question whole
    assert int(stored["space"]["bot:0:all"]) == history + sum(
        len(k) + len(v) for k, v in stored[name].items()
    )
    await world.redis.delete(world.prefix + name)
    await world.redis.zadd(world.prefix + "expiring", {name: 1})

    async def only_the_history_counts():
        return set(await world.redis.hvals(world.prefix + "space")) == {str(history)}

    await eventually(only_the_history_counts)


async def test_what_was_stored_without_counts_works_and_frees_nothing_that_it_never_took(world):
    await start(world)
    await upload(world, world.member)
    await world.redis.delete(
        *await world.redis.keys(world.prefix + "shares:*"), world.prefix + "space", world.prefix + "expiring"
    )
    await world.ask(world.admin, "Hello")
    counts = (await world.stored())["space"]
    assert (await world.ask(world.member, "And?")).text == "Fine."
    await world.press(world.member, await world.ask(world.member, "/forget"), "Delete")
    stored = await world.stored()
    assert stored["space"] == counts and "lorem" not in str(stored)
