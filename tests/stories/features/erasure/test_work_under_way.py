"""An erasure reaches the work that is under way, and says so only once that holds no copy."""

import asyncio

import pytest

from bot import app
from tests.fakes import samples
from tests.fakes.model import Say
from tests.stories.admin_kit import handled, hold, reply_to
from tests.stories.features.reminders.test_watchers import fall_due, shop, watch  # noqa: F401
from tests.stories.features.sending.test_pictures_and_speech import studio  # noqa: F401
from tests.stories.recall_kit import say, where
from tests.stories.world import calls, eventually


async def start_forgetting(world, person, command="/forget"):
    await person.press(await reply_to(world, person, command), "Delete")


async def told(world, person):
    await world.telegram.until(lambda: "I have deleted" in person.chat.last.text)


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("waits_for", ["the model", "Telegram"])
async def test_a_watchers_check_ends_and_leaves_nothing(world, waits_for, by_id):
    await world.start()
    await watch(world, f"Has the quince price at {world.url} changed?")
    gate, count = asyncio.Event(), len(world.model.requests)
    stall = world.telegram.stall("sendMessage", when=lambda call: "👁" in call.params["text"])
    held = gate if waits_for == "the model" else None
    world.model.script(Say("", calls=[("tell_user", {"news": "quince news"})], hold=held))
    await fall_due(world)
    await eventually(lambda: len(world.model.requests) > count if held else stall.hits)
    person = world.admin if by_id else world.member
    await start_forgetting(world, person, f"/forget {world.member.id}" if by_id else "/forget")
    await told(world, person)
    assert await where(world, "quince") == []
    gate.set()
    stall.end()
    await world.idle()
    assert await where(world, "quince") == [] and len(world.model.requests) == count + 1


async def test_news_that_waits_behind_the_erasure_is_not_put_into_the_history(world):
    await world.start()
    await watch(world, f"Has the quince price at {world.url} changed?")
    _, gate = await hold(world, world.member)
    await start_forgetting(world, world.member)
    await handled(world)
    world.model.script(calls("tell_user", news="quince news"))
    await fall_due(world)

    async def queued():
        return await world.redis.llen(f"{world.prefix}turns:lane:{world.member.id}:0") == 3

    await eventually(queued)
    gate.set()
    await world.idle()
    assert await where(world, "quince") == []


async def test_a_guests_question_leaves_the_disk(world, monkeypatch):
    def on_disk():
        try:
            return any(b"quince" in file.read_bytes() for file in (world.folder / "data").rglob("*.aof"))
        except FileNotFoundError:  # in the middle of a rewrite
            return True

    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    world.telegram.guest_mode = True
    world.model.script("Fine.")
    await world.start(REDIS_URL="")
    elsewhere = world.member.chat_with(world.telegram.person("Bob"))
    question = world.member.say(f"@{world.telegram.username} quince?", elsewhere)
    await world.telegram.until(lambda: question.reply and question.reply.text == "Fine.")
    await eventually(lambda: not on_disk())


@pytest.mark.parametrize("then", ["/forget ID", "an edit"])
async def test_an_answer_that_has_gone_is_not_spoken(world, studio, then):  # noqa: F811
    group = world.group(admins=[world.admin], members=[world.member], bot="administrator")
    await world.start()
    await world.ask(world.admin, "/settings default voice on")
    gate = asyncio.Event()

    async def slowly():
        await gate.wait()

    studio.script(slowly)
    world.model.script("Old quince.", "New.")
    note = world.member.send("voice", samples.ogg("Hello"), group, caption=world.addressed("Listen", group))
    await eventually(lambda: studio.requests)
    if then == "an edit":
        world.member.edit(note, world.addressed("In French", group))
        await world.telegram.until(lambda: "New." in note.replies[0].text)
    else:
        await start_forgetting(world, world.admin, f"/forget {world.member.id}")
        await told(world, world.admin)
    gate.set()
    await world.idle()
    spoken = [message.file.data for message in group.shown if message.kind == "voice"]
    assert [b"New." in sound for sound in spoken] == ([True] if then == "an edit" else [])


async def test_the_report_waits_for_an_export_in_another_chats_outbox(world):
    group = world.group(admins=[boss := world.telegram.person("Bea")], members=[world.member])
    await world.start()
    await say(world, world.member, "quince", chat=group)
    stall = world.telegram.stall("sendDocument")
    boss.say(world.addressed("/export", group), group)
    await eventually(lambda: stall.hits)
    await start_forgetting(world, world.admin, f"/forget {world.member.id}")

    async def put_off():
        lease = await world.redis.hgetall(f"{world.prefix}chores:lease:purge:{world.admin.id}:0")
        return lease and "token" not in lease

    await eventually(put_off)
    assert "I have deleted" not in world.admin.chat.last.text
    stall.end()
    await told(world, world.admin)
    assert await where(world, "quince") == []


@pytest.mark.parametrize("presses", [("Delete", "Cancel"), ("Cancel", "Delete")])
async def test_of_two_quick_presses_the_first_counts(world, presses):
    await world.start()
    await say(world, world.member, "quince")
    asking = await world.ask(world.member, "/forget")
    for label in presses:
        world.member.press(asking, label)
    await world.idle()
    cancelled = presses[0] == "Cancel"
    assert ("Nothing was deleted." in world.member.chat.texts) == cancelled
    assert bool(await where(world, "quince")) == cancelled


async def test_the_report_waits_for_a_run_in_another_topic_that_was_given_the_erased_fact(world):
    forum = world.group(admins=[world.admin], members=[world.member], forum=True)
    one, other = forum.create_topic("One"), forum.create_topic("Other")
    await world.start()
    slow = Say(calls=[("calculator", {"expression": "1+1"})], hold=asyncio.Event())
    world.model.script(calls("remember", fact="quince77"), "Noted.", slow, "It is 2.")
    await world.ask(world.admin, "Remember quince77", forum, topic=one)
    offer = await world.ask(world.admin, "/forget", forum, topic=one)
    world.member.say(world.addressed("1+1?", forum), forum, topic=other)
    await world.model.arrived(3)
    await world.admin.press(offer, "Delete")

    async def waits_or_has_reported():
        waiting = await world.redis.llen(f"{world.prefix}turns:lane:{forum.id}:{other}") > 1
        return waiting or any("I have deleted" in text for text in forum.texts)

    await eventually(waits_or_has_reported)
    assert not any("I have deleted" in text for text in forum.texts)
    slow.hold.set()
    await world.idle()
    assert "I have deleted" in forum.last.text
