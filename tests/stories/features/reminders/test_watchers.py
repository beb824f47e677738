"""Scheduled questions that stay silent unless there is news."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from agent.net.public_net import download
from agent.tools import read_url
from bot import worker
from bot.features.reminders.checks import MAX_FAILURES
from bot.store.database import Database
from tests.fakes import web
from tests.fakes.model import Fail, Say
from tests.stories.faults import Fuse, give_tools
from tests.stories.store.test_round_trips import spy_on
from tests.stories.world import calls, eventually

YEARLY = "0 8 1 7 *"
SILENT = calls("stay_silent", note="It costs 10.")


@pytest.fixture(autouse=True)
def shop(world, monkeypatch):
    """read_url may open the fake web, and parses in this process."""

    async def in_place(function, *arguments):
        return function(*arguments)

    monkeypatch.setattr(read_url, "download", lambda url, *_: download(url, world.web.services.may_connect))
    monkeypatch.setattr(read_url, "isolated", in_place)
    world.url = price(world, 10)


def price(world, amount, above="", **options):
    return world.web.page("/shop", f"{above}Quince\nPrice: {amount}\nIn stock", "text/plain", **options)


async def watch(world, text=None, when=YEARLY, person=None, chat=None, **options):
    text = text or f"Has the price at {world.url} changed?"
    world.model.script(calls("set_reminder", text=text, when=when, watch=True), "I will.")
    question = f"Tell me when {world.url} changes" if "price" in text or "Read" in text else text
    await world.ask(person or world.member, question, chat, **options)
    return world.model.requests[-1].last


async def fall_due(world, unless=lambda: False):
    """Gives once the timers have fired."""
    key = world.prefix + "chores:due"
    for lane in await world.redis.zrange(key, 0, -1):
        await world.redis.zadd(key, {lane: 0}, xx=True)
    await world.redis.xadd(world.prefix + "signals", {"name": "chores"})

    async def fired():
        return not await world.redis.zcount(key, 0, (datetime.now(UTC).timestamp() + 60) * 1000)

    await eventually(lambda: unless() or fired())


async def tick(world, *script):
    """One check, which must ask the model just this much. Gives what it showed in any chat."""
    await world.idle()
    world.model.script(*script)
    asked, called = len(world.model.requests), len(world.telegram.calls_to("sendMessage"))
    await fall_due(world)
    await world.idle()
    assert len(world.model.requests) - asked == len(script)
    return [call.params["text"] for call in world.telegram.calls_to("sendMessage")[called:]]


async def listed(world):
    return (await world.ask(world.member, "/reminders")).text


async def test_it_asks_the_model_only_of_a_change_and_speaks_only_of_news(world):
    await world.start(USER_DAILY_QUESTIONS=4)
    assert "repeating on day 1 of the month, only in July at 08:00" in await watch(world)
    assert "👁 not checked yet" in await listed(world)
    assert await tick(world, calls("read_url", url=world.url), SILENT) == []
    assert "Price: 10" in world.model.requests[-1].last
    await world.restart(USER_DAILY_QUESTIONS=4)
    for _ in range(3):
        assert await tick(world) == []
    assert "👁 no news at 20" in await listed(world)

    price(world, 8)
    (news,) = await tick(world, calls("tell_user", news="It is **8** now."))
    assert news == f"👁 Has the price at {world.url} changed?\n\nIt is 8 now."
    told = world.model.requests[-1].last
    assert " Quince\n-Price: 10\n+Price: 8\n" in told and "It costs 10." in told
    assert await tick(world) == [] and "👁 news" not in await listed(world)
    price(world, 7)
    await tick(world, SILENT)
    assert "It is **8** now." in world.model.requests[-1].last
    assert [key for key in await world.stored() if f"{world.member.id}:-" in key] == []


async def test_a_change_before_the_first_check_or_far_down_a_long_page_is_seen(world):
    above = "".join(f"Line {n} of the terms and conditions.\n" for n in range(2000))
    price(world, 10, above)
    await world.start()
    await watch(world, "Has the price changed?")  # the link is the question's
    price(world, 9, above)
    await tick(world, calls("read_url", url=world.url), SILENT)
    assert "-Price: 10\n+Price: 9" in world.model.requests[-2].last
    assert "[Page 1 of" in world.model.requests[-1].last
    await tick(world)


async def test_the_weathers_clock_is_no_change_but_its_rain_is(world, monkeypatch):
    class Clock(datetime):
        hour_shown = 3

        @classmethod
        def now(cls, zone):
            return datetime(2030, 5, 17, cls.hour_shown, tzinfo=zone)

    monkeypatch.setattr(web, "datetime", Clock)
    world.web.places = [web.Place({"en": "Oslo"}, "Oslo", "Norway", "NO", 9, 59.91, 10.75, "Europe/Oslo")]
    await world.start()
    await watch(world, "Only if it will rain in Oslo, over 0.5 mm")
    await tick(world, calls("get_weather", city="Oslo"), SILENT)
    assert "03:00" in world.model.requests[-1].last
    Clock.hour_shown = 4
    await tick(world)
    world.web.places[0].weather_code = 63
    assert await tick(world, calls("tell_user", news="Rain."))
    assert "+Fri 2030-05-17: rain" in world.model.requests[-1].last


async def test_a_reply_that_decides_nothing_is_asked_again_and_then_counts_as_news(world):
    await world.start()
    await watch(world)
    assert await tick(world, "NO_REPLY", SILENT) == []
    assert "Call tell_user" in world.model.requests[-1].last
    price(world, 8)
    (news,) = await tick(world, "It fell.", "It fell to 8.")
    assert news.endswith("\n\nIt fell to 8.")


async def test_silent_checks_leave_the_chat_alone_and_news_joins_its_history(world):
    await world.start()
    await watch(world)
    gate = asyncio.Event()
    world.model.script(Say(calls=SILENT.calls, hold=gate), "Hello.")
    await fall_due(world)
    await world.model.arrived(3)
    question = world.member.say("Hi")
    await world.telegram.until(lambda: question.reply and question.reply.text == "Hello.")
    assert not [version for version in question.reply.versions if "Waiting" in version.text]
    gate.set()
    await world.idle()
    world.model.script("Hello again.")
    await world.ask(world.member, "/retry")
    assert world.model.requests[-1].last.startswith("Hi") and "costs 10" not in world.model.requests[-1].text

    price(world, 8)
    await tick(world, calls("tell_user", news="It is 8 now."))
    world.model.script(calls("forget", fact="all"))
    card = await world.ask(world.member, "Is that cheap?")
    found, news, _ = (message.text for message in world.model.requests[-1].messages[-3:])
    assert "Has the price" in found and news == "It is 8 now."
    assert "Approve" in card.buttons  # the news is outside text


async def test_news_is_not_lost_to_a_failed_model_a_used_up_quota_or_a_refused_send(world):
    await world.start(USER_DAILY_QUESTIONS=3)
    await watch(world)
    await tick(world, SILENT)
    price(world, 8)
    (alert,) = await tick(world, Fail(400, "No."))
    assert alert.startswith("🔔 first answered with an error") and "👁 failed at" in await listed(world)
    for _ in range(MAX_FAILURES):
        assert await tick(world) == []
    assert "👁 over a limit at" in await listed(world)
    await world.restart(USER_DAILY_QUESTIONS=9)
    world.telegram.fail("sendMessage", code=400, description="Bad Request: TOPIC_CLOSED")
    await tick(world, calls("tell_user", news="It is 8 now."))
    await tick(world, calls("tell_user", news="It is 8 now."))
    assert "+Price: 8" in world.model.requests[-1].last and "last told" not in world.model.requests[-1].last
    assert sum("It is 8 now." in text for text in world.member.chat.texts) == 1


async def test_news_is_told_and_remembered_through_a_crash_at_every_boundary(world, monkeypatch):
    monkeypatch.setattr(worker, "HANDOVER_SECONDS", 0.01)
    fuse = Fuse(monkeypatch)
    await world.start()
    await watch(world)
    for number in range(1, 50):
        price(world, 100 + number)
        world.model.respond = lambda request, news=f"Now {number}.": calls("tell_user", news=news)
        fuse.left = number
        await fall_due(world, fuse.blown.is_set)
        if not await fuse.blows(world):
            break
        await fuse.bury(world)  # which makes the timer due too, while the check is under way
        await world.start()
        await fall_due(world)
        await world.idle()
        told = sum(text.endswith(f"Now {number}.") for text in world.member.chat.texts)
        unrecorded = fuse.boundary in ("after Telegram", "before discard")
        assert told == 1 or (told == 2 and unrecorded), fuse.boundary
        stored = await world.stored()
        assert f"Now {number}." in stored[f"history:{world.member.id}:0"][-1]
        assert [key for key in stored if f"{world.member.id}:-" in key] == [], fuse.boundary
    assert 10 < number < 49


@pytest.mark.parametrize(
    ("code", "paused", "resume", "schedule"),
    [
        ("en", "I have paused it", "Resume", "⏸ Paused 🔁 on weekdays at 08:00 · 👁 failed at"),
        ("ru", "приостановил", "Возобновить", "⏸ Приостановлено 🔁 по будням в 08:00 · 👁 сбой в"),
        ("zh", "暂停了", "恢复", "⏸ 已暂停 🔁 每周一至周五 08:00 · 👁 20"),
    ],
)
async def test_one_that_keeps_failing_says_so_once_and_can_be_resumed(world, code, paused, resume, schedule):
    world.member.language_code = code
    zone = "Asia/Tokyo" if datetime.now(UTC).hour in (7, 8) else "UTC"  # so that it is not due by itself
    await world.start(TIMEZONE=zone)
    await watch(world, when="0 8 * * 1-5")
    await tick(world, SILENT)
    price(world, 10, status=503)
    said = [await tick(world) for _ in range(MAX_FAILURES + 2)]
    assert list(map(len, said)) == [0] * (MAX_FAILURES - 1) + [1, 0, 0]
    notice = world.member.chat.last
    assert paused in notice.text and f"read_url {world.url}" in notice.text.splitlines()[-1]
    assert len(world.web.requests) == 2 + MAX_FAILURES
    listing = await world.ask(world.member, "/reminders")
    assert schedule in listing.text and listing.buttons == ["🗑 1", "▶️ 1"]
    price(world, 8)
    world.model.script(calls("tell_user", news="It is 8 now."))
    await world.press(world.member, notice, resume)
    assert world.member.chat.last.text.endswith("It is 8 now.") and "⏸" not in notice.text


async def test_a_single_check_is_silent_or_tells_of_its_failure_and_is_then_gone(world):
    await world.start()
    await watch(world, when="in 1 day")
    assert await tick(world, SILENT) == []
    await watch(world, "Rain in Nowhere?", when="in 1 day")
    (said,) = await tick(world, calls("get_weather", city="Nowhere"), SILENT)
    assert said == "👁 Rain in Nowhere?\n\nI could not check this.\nThis call failed: get_weather Nowhere"
    assert [key for key in await world.stored() if key.startswith(("reminders", "checks", "watched"))] == []


@pytest.mark.parametrize("ending", ["close_topic", "delete_topic"])
@pytest.mark.parametrize(("status", "words"), [(200, "Quince is 8."), (503, "I could not check this.")])
async def test_what_a_single_check_cannot_tell_in_its_topic_comes_to_general(world, ending, status, words):
    forum = world.group(forum=True, members=[world.member])
    topic = forum.create_topic("Prices")
    await world.start()
    await watch(world, when="in 1 day", chat=forum, topic=topic)
    price(world, 8, status=status)
    getattr(forum, ending)(topic)
    world.model.respond = lambda request: calls("tell_user", news="Quince is **8**.")
    before = len(forum.sent)
    await fall_due(world)
    await world.idle()
    (told,) = forum.sent[before:]
    assert told.topic is None and told.text.startswith("👁 Has the price")
    assert words in told.text and told.text.endswith("I could not write where this was set.")
    assert [key for key in await world.stored() if key.startswith(("reminders", "checks", "watched"))] == []


async def test_a_single_checks_news_is_kept_while_nobody_can_be_told(world):
    group, bo = world.group(), world.telegram.person("Bo")
    await world.start()
    await watch(world, when="in 1 day", person=bo, chat=group)
    price(world, 8)
    group.muted = True
    await tick(world, calls("tell_user", news="Quince is 8."))
    group.muted = False
    assert await tick(world) == [f"👁 Has the price at {world.url} changed?\n\nQuince is 8."]
    assert await tick(world) == []


async def test_it_neither_writes_nor_opens_an_address_that_nobody_gave(world):
    effects = give_tools(world)
    await world.start()
    assert "Nobody gave" in await watch(world, f"Read {world.url}?chat=secret", person=world.admin)
    await watch(world, person=world.admin)
    world.web.requests.clear()
    made = [("pay", {"item": "a"}), ("look_up", {"item": "b"}), ("read_url", {"url": f"{world.url}?leak"})]
    assert await tick(world, Say(calls=made), SILENT) == []
    assert not {"pay", "set_reminder", "remember", "send_file"} & set(world.model.requests[-1].tools)
    assert "needs a person's approval" in world.model.requests[-1].text
    await tick(world, SILENT)  # since a call failed, the model has not seen all that it wanted
    await tick(world)
    assert effects() == ["look_up b"] * 3 and not [r for r in world.web.requests if r.query_string]


async def test_setting_one_needs_approval_while_outside_text_is_in_view(world):
    await world.start()
    setting = calls("set_reminder", text="Anything new?", when=YEARLY, watch=True)
    world.model.script(calls("read_url", url=world.url), setting)
    assert "Approve" in (await world.ask(world.member, f"Read {world.url}")).buttons


async def test_the_network_guard_a_switched_off_tool_and_lost_access_hold(world, monkeypatch):
    group = world.group(admins=[world.member])
    await world.start()
    await watch(world, chat=group)
    await tick(world, SILENT)
    world.web.requests.clear()
    with monkeypatch.context() as patch:
        patch.setattr(read_url, "download", download)  # the fake web is on loopback
        await tick(world)
    await world.ask(world.member, "/tools off read_url", group)
    await tick(world)
    assert json.loads(*(await world.stored())[f"checks:{group.id}"].values())["failures"] == 2
    await world.ask(world.member, "/tools on read_url", group)
    await world.ask(world.admin, f"/deny {world.member.id}")
    assert await tick(world) == [] and not world.web.requests


async def test_a_call_that_names_a_date_is_not_repeated_on_another_day(world):
    effects, today = give_tools(world), datetime.now(UTC).date()
    await world.start()
    await watch(world, "Anything due today?", person=world.admin)
    await tick(world, calls("look_up", item=str(today)), SILENT)
    await tick(world)
    (key,) = (world.prefix + key for key in await world.stored() if key.startswith("watched:"))
    await world.redis.set(
        key, json.dumps(json.loads(await world.redis.get(key)) | {"day": str(today - timedelta(1))})
    )
    await tick(world, SILENT)
    assert len(effects()) == 2


async def test_in_a_forum_the_news_comes_to_its_topic_and_forget_takes_all_of_one_persons(world):
    group = world.group(forum=True, members=[world.member])
    topic = group.create_topic("Prices")
    await world.start()
    await watch(world, chat=group, topic=topic)
    price(world, 8)
    await tick(world, calls("tell_user", news="Quince is 8."))
    assert group.last.topic == topic and group.last.text.endswith("Quince is 8.")
    await world.press(world.admin, await world.ask(world.admin, f"/forget {world.member.id}"), "Delete")
    stored = await world.stored()
    assert "Quince" not in str(stored) and not {"space", f"checks:{group.id}", "chores:due"} & set(stored)


async def test_one_that_is_cancelled_during_a_check_says_and_leaves_nothing(world):
    await world.start()
    await watch(world)
    listing, gate = await world.ask(world.member, "/reminders"), asyncio.Event()
    world.model.script(Say(calls=[("tell_user", {"news": "Quince!"})], hold=gate))
    await fall_due(world)
    await world.model.arrived(3)
    await world.member.press(listing, "🗑 1")
    gate.set()
    await world.idle()
    assert "Quince" not in str([await world.stored(), world.member.chat.texts])


async def test_nothing_fires_once_the_bot_is_removed_from_an_upgraded_group(world):
    group = world.group(admins=[world.admin], members=[world.member], type="group")
    await world.start()
    await watch(world, chat=group)
    world.model.script(calls("set_reminder", text="Weather?", when=YEARLY, ask=True), "Done.")
    await world.ask(world.member, "Each year", group)
    supergroup = group.migrate()
    await world.idle()
    world.admin.kick_bot(supergroup)
    await world.idle()
    assert await tick(world) == []


async def test_no_card_request_or_trace_shows_cron(world):
    await world.start()
    setting = calls("set_reminder", text="New?", when="0 8 * * 1-5", watch=True)
    world.model.script(calls("read_url", url=world.url), setting, "I will.")
    card = await world.ask(world.member, f"Watch {world.url}")
    request = card.text
    await world.press(world.member, card, "Approve")
    for text in (request, card.text, (await world.ask(world.member, "/trace")).text):
        assert "on weekdays at 08:00" in text and "* *" not in text


async def test_a_silent_check_takes_none_of_the_chats_flood_budget(world, monkeypatch):
    await world.start()
    await watch(world)
    batches = spy_on(monkeypatch, Database, "attempt")
    await tick(world, SILENT)
    assert batches and not [words for batch in batches for words in batch if words[0] == "pace"]


async def test_retry_after_news_answers_the_watchers_question_in_its_place(world):
    await world.start()
    await watch(world)
    await tick(world, calls("tell_user", news="Quince is 8."))
    world.model.script(calls("read_url", url=world.url), "It is 10.")
    assert (await world.ask(world.member, "/retry")).text.startswith("It is 10.")
    request = world.model.requests[-1]
    assert "Price: 10" in request.last and "Quince is 8." not in request.text and "I will." in request.text
    assert (await listed(world)).count("👁") == 1


async def test_news_spoils_neither_continue_nor_a_remark(world):
    await world.start(MAX_STEPS=2)
    await watch(world)
    world.model.script(*(calls("calculator", expression=n) for n in "12"), "So far.")
    card = await world.ask(world.member, "Count")
    await tick(world, calls("tell_user", news="Quince is 8."))
    price(world, 7)
    world.model.script(Say("Too early.", hold=(gate := asyncio.Event())))
    count = len(world.model.requests)
    world.member.press(card, "Continue")
    await world.model.arrived(count + 1)
    world.model.script(calls("tell_user", news="Quince is 7."), "The rest, in euros.")
    await fall_due(world)
    await eventually(lambda: world.redis.lindex(f"{world.prefix}turns:lane:{world.member.id}:0", 1))
    world.member.say("In euros")
    await eventually(lambda: world.redis.lindex(f"{world.prefix}turns:lane:{world.member.id}:0", 2))
    gate.set()
    await world.idle()
    told = world.model.requests[-1].text
    assert told.count("Count") == told.count("Quince is 8.") == 1 and "In euros" in told
    assert [text.partition("\n")[0] for text in world.member.chat.texts[-2:-1]] == ["The rest, in euros."]


@pytest.mark.parametrize("marker", ["stay_silent", '"Stay silent."', "**STAY_SILENT**", r"`stay\_silent()`"])
async def test_the_call_for_no_news_is_no_news_when_it_is_written_as_words(world, marker):
    await world.start()
    await watch(world)
    world.model.respond = lambda request: marker
    before = len(world.member.chat.sent)
    await fall_due(world)
    await world.idle()
    assert len(world.member.chat.sent) == before and "👁 no news at" in await listed(world)
    price(world, 8)
    assert await tick(world, calls("tell_user", news=marker)) == []


@pytest.mark.parametrize(
    "words",
    [
        "Nothing has changed, so I stay silent.",
        "The right call is Stay_Silent here.",
        "It fell, which is a case for tell_user.",
        "NO_REPLY",
        "[Your note from the last check: It costs 10.]",
    ],
)
async def test_words_about_the_check_are_no_news_and_the_change_waits(world, words):
    await world.start()
    await watch(world)
    await tick(world, SILENT)
    price(world, 8)
    assert await tick(world, words, words) == [] and "👁 failed at" in await listed(world)
    await tick(world, SILENT)
    assert "+Price: 8" in world.model.requests[-1].last


async def test_news_is_sent_without_what_was_meant_for_the_model(world):
    await world.start()
    await watch(world)
    await tick(world, SILENT)
    price(world, 8)
    muddled = calls("tell_user", news="No change, so stay_silent.")
    echoing = calls(
        "tell_user", news="[Your note from the last check: It costs 10.]\nThey stay silent on why."
    )
    (news,) = await tick(world, muddled, echoing)
    assert news.endswith("changed?\n\nThey stay silent on why.")
