"""What falls due comes at the right time, and is told or kept."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.stories.features.reminders.test_watchers import YEARLY, fall_due
from tests.stories.recall_kit import erase_person, use
from tests.stories.world import calls

KINDS = [{}, {"ask": True}, {"watch": True}]


async def timers(world):
    found = await world.redis.zrange(world.prefix + "chores:due", 0, -1, withscores=True)
    return [score / 1000 for _, score in found]


async def fire(world):
    await fall_due(world)
    await world.idle()


@pytest.mark.parametrize("when", ["9am", "2030-05-17 09:00"])
async def test_one_set_by_the_clock_keeps_its_time_in_a_new_zone_and_the_reply_says_so(world, when):
    await world.start()
    await use(world, world.member, "set_reminder", text="Dentist", when=when)
    for zone in map(ZoneInfo, ("Pacific/Auckland", "America/Lima")):
        reply = await world.ask(world.member, f"/timezone {zone}")
        (timer,) = await timers(world)
        due = datetime.fromtimestamp(timer, zone)
        assert f"{due:%H:%M}" == "09:00" and f"{due:%Y-%m-%d} 09:00 · Dentist" in reply.text
        assert 0 < timer - time.time() <= 86_400 if when == "9am" else f"{due:%F}" == "2030-05-17"
    assert "Dentist" not in (await world.ask(world.member, f"/timezone {zone}")).text
    await world.restart()
    await world.idle()
    assert await timers(world) == [timer]


async def test_a_span_stays_and_so_does_a_time_that_has_passed_in_the_new_zone(world):
    await world.start()
    await use(world, world.member, "set_reminder", text="Oven", when="in 90 minutes")
    soon = datetime.now(UTC) + timedelta(hours=2)
    await use(world, world.member, "set_reminder", text="Call", when=f"{soon:%Y-%m-%d %H:%M}")
    before = await timers(world)
    reply = await world.ask(world.member, "/settings timezone Asia/Tokyo")
    assert await timers(world) == before and "Oven" not in reply.text
    assert "has passed" in reply.text and f"{soon + timedelta(hours=9):%Y-%m-%d %H:%M} · Call" in reply.text


async def test_one_set_by_the_clock_follows_the_default_zone(world):
    await world.start()
    await use(world, world.member, "set_reminder", text="Dentist", when="2030-05-17 09:00")
    reply = await world.ask(world.admin, "/settings default timezone Asia/Tokyo")
    assert await timers(world) == [datetime(2030, 5, 17, 9, tzinfo=ZoneInfo("Asia/Tokyo")).timestamp()]
    assert "keep their time" in reply.text and "Dentist" not in reply.text


@pytest.mark.parametrize("status", ["left", "kicked"])
@pytest.mark.parametrize("kind", KINDS, ids=str)
async def test_nothing_fires_while_its_author_is_out_of_the_group(world, kind, status):
    group = world.group()
    await world.start()
    await use(world, world.member, "set_reminder", group, text="Weather?", when=YEARLY, **kind)
    world.model.respond = lambda request: "It is sunny."
    group.set_status(world.member, status)
    before = (len(group.sent), len(world.model.requests))
    await fire(world)
    assert (len(group.sent), len(world.model.requests)) == before
    group.set_status(world.member, "member")
    await fire(world)
    assert "Weather?" in group.last.text


async def test_it_fires_for_a_commenter_who_never_joined_and_when_telegram_will_not_tell(world):
    group = world.group(bot="administrator")
    post = world.telegram.channel(comments=group).post("News")
    await world.start()
    world.model.script(calls("set_reminder", text="Vote", when=YEARLY), "Set.")
    await world.ask(world.member, "Remind me", group, reply_to=post)
    group.set_status(world.member, "left")
    await fire(world)
    group.set_status(world.member, "kicked")
    await fire(world)
    assert group.texts.count("⏰ Vote") == 1
    world.telegram.fail("getChatMember", code=400, description="Bad Request: USER_ID_INVALID")
    await fire(world)
    assert group.texts.count("⏰ Vote") == 2


@pytest.mark.parametrize("ending", ["close_topic", "delete_topic"])
@pytest.mark.parametrize("ask", [False, True])
async def test_one_whose_topic_takes_no_message_comes_to_general(world, ask, ending):
    forum = world.group(forum=True)
    topic = forum.create_topic("Health")
    await world.start()
    await use(world, world.member, "set_reminder", forum, topic, text="Pills", when="in 1 hour", ask=ask)
    world.model.respond = lambda request: "Take them."
    getattr(forum, ending)(topic)
    before = len(forum.sent)
    await fire(world)
    (told,) = forum.sent[before:]
    assert told.topic is None and told.text.startswith("⏰ Pills") and "could not write" in told.text
    assert ("not answered" in told.text) == ask
    assert "no reminders" in (await world.ask(world.member, "/reminders", forum)).text


async def test_one_that_the_group_refuses_goes_to_its_author_or_is_kept(world):
    group, bo = world.group(), world.telegram.person("Bo")
    await world.start()
    await use(world, world.admin, "set_reminder", group, text="Tea", when="in 1 hour")
    await use(world, bo, "set_reminder", group, text="Pills", when="in 1 hour")
    await use(world, world.member, "set_reminder", group, text="Quince", when="in 1 hour")
    group.muted = True
    await fire(world)
    assert world.admin.chat.last.text.startswith("⏰ Tea")
    await erase_person(world, world.member)
    group.muted = False
    before = len(group.sent)
    await fire(world)
    assert [message.text for message in group.sent[before:]] == ["⏰ Pills"]
    assert await timers(world) == []


async def test_each_single_question_over_the_quota_is_told_and_those_that_repeat_once_a_day(world):
    await world.start(USER_DAILY_QUESTIONS=3)
    for text, when in (("First?", "in 1 hour"), ("Second?", "in 2 hours"), ("Yearly?", YEARLY)):
        await use(world, world.member, "set_reminder", text=text, when=when, ask=True)
    before = len(world.member.chat.sent)
    for _ in range(2):
        await fire(world)
    told = sorted(message.text.partition("\n")[0] for message in world.member.chat.sent[before:])
    assert told == ["⏰ First?", "⏰ Second?", "⏰ Yearly?"]
