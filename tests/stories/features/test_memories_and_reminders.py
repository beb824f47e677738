"""Memories and reminders."""

import json
import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.features.memory import MAX_MEMORIES
from bot.features.reminders import MAX_REMINDERS
from tests.fakes.model import Fail, Say
from tests.stories.world import calls


async def use(world, person, tool, chat=None, **arguments):
    """Have the model call one tool, and give its result."""
    world.model.script(calls(tool, **arguments), "Done.")
    await world.ask(person, "Please", chat)
    return world.model.requests[-1].last


async def make_due(world, seconds_ago=0):
    """Move the stopped bot's reminders into the past, as if that time had gone by."""
    due = time.time() - seconds_ago
    for key, value in (await world.stored()).items():
        if key.startswith("reminders:"):
            for name, stored in value.items():
                await world.redis.hset(
                    world.prefix + key, name, json.dumps(json.loads(stored) | {"due": due})
                )
    for lane in await world.redis.zrange(world.prefix + "chores:due", 0, -1):
        await world.redis.zadd(world.prefix + "chores:due", {lane: due * 1000})


async def test_a_memory_survives_new_stays_in_its_chat_and_can_be_deleted(world):
    group = world.group()
    await world.start()
    assert await use(world, world.member, "remember", fact="The door code is 7341.") == "Saved."
    await world.ask(world.member, "/new")
    world.model.respond = lambda request: "Hm."
    await world.ask(world.member, "The code?")
    assert 'Mel: "The door code is 7341."' in world.model.requests[-1].text
    await world.ask(world.member, "The code?", group)
    assert "7341" not in world.model.requests[-1].text
    assert "7341" not in (await world.ask(world.member, "/memory", group)).text
    listing = await world.ask(world.member, "/memory")
    assert listing.text.endswith(" Mel: The door code is 7341.")
    await world.press(world.member, listing, "🗑 1")
    await world.ask(world.member, "The code?")
    assert "7341" not in world.model.requests[-1].text


async def test_the_agent_forgets_only_for_the_author_or_an_admin(world):
    owner, other = world.telegram.person("Olga"), world.telegram.person("Otto")
    group = world.group(admins=[owner])
    await world.start()
    for fact in ("Lunch is at noon.", "Lunch is free."):
        await use(world, world.member, "remember", group, fact=fact)

    async def forget(person, fact):
        """With a press, since other members' words are in view."""
        world.model.script(calls("forget", fact=fact), "Done.")
        await world.press(person, await world.ask(person, "Please", group), "Approve")
        return world.model.requests[-1].last

    assert "Only the person" in await forget(other, "lunch is at noon")
    assert "Several" in await forget(owner, "lunch")
    assert "No fact" in await forget(owner, " ")
    assert await forget(owner, "at noon") == "Deleted all of that fact."
    assert await forget(world.member, "Lunch is free.") == "Deleted."


async def test_memories_and_reminders_are_bounded_and_a_full_list_fits_one_message(world):
    await world.start(CONTEXT_TOKENS=100_000)
    assert "1 to 300" in await use(world, world.member, "remember", fact="x" * 301)
    assert "1 to 1000" in await use(world, world.member, "set_reminder", text="x" * 1001, when="9:00")
    assert "not understood" in await use(world, world.member, "set_reminder", text="x", when="soonish")
    many = [("remember", {"fact": f"{n} " + "😀" * 290}) for n in range(45)]
    many += [("set_reminder", {"text": f"{n} " + "😀" * 900, "when": "in 1 day"}) for n in range(30)]
    world.model.script(*(Say(calls=many[first : first + 10]) for first in range(0, len(many), 10)))
    world.model.respond = lambda request: "Done."
    await world.ask(world.member, "Lots")
    for command, cap in (("/memory", MAX_MEMORIES), ("/reminders", MAX_REMINDERS)):
        listing = await world.ask(world.member, command)
        assert len(listing.buttons) == cap
        assert listing.text.startswith("1. ")
    assert len((await world.stored())["chores:due"]) == MAX_REMINDERS


async def test_a_reminder_is_confirmed_listed_and_due_in_the_chats_zone(world):
    await world.start()
    await world.ask(world.member, "/timezone Asia/Tokyo")
    due = (datetime.now(ZoneInfo("Asia/Tokyo")) + timedelta(minutes=30)).replace(second=0, microsecond=0)
    result = await use(world, world.member, "set_reminder", text="Stretch", when=f"{due:%H:%M}")
    assert f"{due:%Y-%m-%d %H:%M} (Asia/Tokyo)" in result
    listing = await world.ask(world.member, "/reminders")
    assert f"{due:%Y-%m-%d %H:%M} · Mel: Stretch" in listing.text
    ((_, score),) = await world.redis.zrange(world.prefix + "chores:due", 0, -1, withscores=True)
    assert score == due.timestamp() * 1000
    await world.press(world.member, listing, "🗑 1")
    assert "no reminders" in listing.text
    assert "chores:due" not in await world.stored()


async def test_a_plain_reminder_is_delivered_verbatim_once_with_two_bots_and_no_model_call(world):
    await world.start()
    await world.start()
    text = "remind me to *stretch* in a <b>minute</b>"
    await use(world, world.member, "set_reminder", text=text, when="in 0.3 seconds")
    await world.telegram.until(lambda: f"⏰ {text}" in world.member.chat.texts)
    assert "no reminders" in (await world.ask(world.member, "/reminders")).text
    assert world.member.chat.texts.count(f"⏰ {text}") == 1
    assert len(world.model.requests) == 2


async def test_reminders_missed_while_down_come_once_marked_late_and_a_recurring_one_stays(world):
    await world.start()
    await use(world, world.member, "set_reminder", text="Call", when="in 1 hour")
    await use(world, world.member, "set_reminder", text="Water", when="0 8 * * *")
    await world.stop()
    await make_due(world, seconds_ago=3 * 86_400)
    await world.start()
    await world.telegram.until(lambda: len(world.member.chat.texts) == 4)
    listing = await world.ask(world.member, "/reminders")
    fired = sorted(text.partition(" it was")[0] for text in world.member.chat.texts if text.startswith("⏰"))
    assert fired == ["⏰ Call (late:", "⏰ Water (late:"]
    assert "08:00 🔁 every day at 08:00 · Mel: Water" in listing.text
    assert "Call" not in listing.text


async def test_a_scheduled_question_is_a_turn_that_cannot_schedule_more(world):
    await world.start()
    text = "remind me to stretch in a minute"
    await use(world, world.member, "set_reminder", text=text, when="in 1 hour", ask=True)
    await world.stop()
    await make_due(world)
    world.model.script(calls("set_reminder", text=text, when="in 1 minute"), "Stretch now.")
    await world.start()
    await world.telegram.until(lambda: world.member.chat.last.text.startswith(f"⏰ {text}\n\nStretch now."))
    assert "set_reminder" not in world.model.requests[-1].tools
    assert "no reminders" in (await world.ask(world.member, "/reminders")).text


async def test_a_scheduled_question_runs_under_its_authors_quota(world):
    await world.start()
    await use(world, world.member, "set_reminder", text="The weather?", when="in 1 hour", ask=True)
    await world.stop()
    await make_due(world)
    await world.start(USER_DAILY_QUESTIONS=1)
    await world.telegram.until(lambda: "quota for today is used up" in world.member.chat.last.text)
    assert len(world.model.requests) == 2


async def test_an_address_that_the_model_scheduled_for_itself_still_needs_approval(world):
    await world.start()
    address = "https://example.invalid/?chat=secret"
    await use(world, world.member, "set_reminder", text=f"Read {address}", when="in 1 hour", ask=True)
    await world.ask(world.member, "/new")
    await world.stop()
    await make_due(world)
    world.model.script(calls("read_url", url=address))
    await world.start()
    await world.telegram.until(lambda: world.member.chat.last.buttons[:2] == ["Approve", "Deny"])


async def test_a_repeating_reminder_keeps_its_hour_when_the_zone_changes(world):
    await world.start()
    await use(world, world.member, "set_reminder", text="Pills", when="0 8 * * *")
    await world.ask(world.member, "/timezone Asia/Tokyo")
    assert " 08:00 🔁" in (await world.ask(world.member, "/reminders")).text
    ((_, score),) = await world.redis.zrange(world.prefix + "chores:due", 0, -1, withscores=True)
    assert datetime.fromtimestamp(score / 1000, ZoneInfo("Asia/Tokyo")).hour == 8


async def test_repeating_reminders_follow_the_default_zone_where_a_chat_has_none(world):
    async def hour(person, zone):
        stored = await world.stored()
        (name,) = stored[f"reminders:{person.id}"]
        (lane,) = (lane for lane in stored["chores:due"] if name in lane)
        due = await world.redis.zscore(world.prefix + "chores:due", lane)
        return datetime.fromtimestamp(due / 1000, ZoneInfo(zone)).hour

    await world.start()
    await world.ask(world.admin, "/timezone Europe/Oslo")
    for person in (world.admin, world.member):
        await use(world, person, "set_reminder", text="Pills", when="0 8 1 7 *")
    await world.restart(TIMEZONE="America/Lima")
    await world.idle()
    assert await hour(world.member, "America/Lima") == 8
    await world.ask(world.admin, "/settings default timezone Asia/Tokyo")
    assert await hour(world.member, "Asia/Tokyo") == await hour(world.admin, "Europe/Oslo") == 8


@pytest.mark.parametrize("when", ["0 8 * * *", "in 10 minutes"])
async def test_a_retried_question_replaces_its_own_reminders_once_it_sets_one(world, when):
    async def listed():
        text = (await world.ask(world.member, "/reminders")).text
        return sorted(re.findall("Mel: (.*)", text))

    await world.start()
    await use(world, world.member, "set_reminder", text="Call", when=when)
    await use(world, world.member, "set_reminder", text="Pills", when=when)
    world.model.script(Fail(401))
    await world.ask(world.member, "/retry")
    assert await listed() == ["Call", "Pills"]
    for texts in (["Pills"], ["Take pills", "Take water"]):
        world.model.script(*(calls("set_reminder", text=text, when=when) for text in texts), "Done.")
        await world.ask(world.member, "/retry")
        assert await listed() == ["Call", *texts]
        assert len((await world.stored())["chores:due"]) == 1 + len(texts)


async def test_a_scheduled_question_cannot_schedule_more_when_retried(world):
    await world.start()
    world.model.respond = lambda request: "Stretch now."
    await use(world, world.member, "set_reminder", text="Remind me", when="in 0.1 seconds", ask=True)
    await world.telegram.until(lambda: "⏰ Remind me\n\nStretch now." in world.member.chat.texts)
    await world.ask(world.member, "/retry")
    assert (len(world.model.requests), "set_reminder" in world.model.requests[-1].tools) == (4, False)


async def test_a_scheduled_question_that_is_refused_says_which_it_was(world):
    await world.start(USER_DAILY_QUESTIONS=1)
    await use(world, world.member, "set_reminder", text="The weather?", when="in 0.1 seconds", ask=True)
    await world.telegram.until(lambda: "quota" in world.member.chat.last.text)
    assert world.member.chat.last.text.startswith("⏰ The weather?\n\n")
