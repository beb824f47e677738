"""The model reads a group's log whole, or is told what it lacks."""

import re
import time

import pytest

from bot.features import chat_log
from bot.features.chat_log.log_pages import LogLine
from bot.records import dump
from tests.fakes.model import Rules
from tests.stories.recall_kit import erase_person, use
from tests.stories.world import calls


async def listening(world, **settings):
    forum = world.group(bot="administrator", forum=True)
    await world.start(**settings)
    await world.ask(world.admin, "/listen on", forum)
    return forum


async def busy_day(world, group, count):
    now = int(time.time())
    lines = [
        LogLine(now - count + n, 0, "Bob", f"note {n} on the plan for our spring fair") for n in range(count)
    ]
    await world.redis.zadd(f"{world.prefix}heard:{group.id}", {dump(x): x.at * 10**6 for x in lines})


async def test_it_reads_one_topic_or_the_forum_and_never_calls_a_full_log_empty(world):
    forum = await listening(world)
    fruit, tools, quiet = map(forum.create_topic, ("Fruit", "Tools", "Quiet"))

    async def read(topic, **arguments):
        return await use(world, world.member, "read_chat_log", forum, topic, **arguments)

    assert "no messages" in await read(fruit)
    world.member.say("Old pears", forum, topic=fruit, date=int(time.time()) - 90_000)
    assert "nothing from today, and 1 earlier" in await read(fruit, today=True)
    world.member.say("The quinces are ripe", forum, topic=fruit)
    world.admin.say("Кто взял лопаты?", forum, topic=tools)
    own = await read(fruit)
    assert "pears" in own and "quinces" in own and "лопаты" not in own and "all_topics=true adds 1" in own
    for whole in (await read(fruit, all_topics=True, today=True), await read(quiet, today=True)):
        assert "#Fruit] Mel: The quinces" in whole and "#Tools] Ada: Кто" in whole and "pears" not in whole
    found = await read(fruit, all_topics=True, search="лопата")
    assert "1 of 3 messages match" in found and "лопаты" in found and "quinces" not in found
    assert "pages 1 to 1" in await read(fruit, page=2)


@pytest.mark.parametrize(
    ("context", "steps", "whole"), [(128_000, 10, True), (128_000, 1, False), (8000, 10, False)]
)
async def test_a_busy_day_is_read_whole_or_the_model_is_told_what_is_left_out(world, context, steps, whole):
    def read_on(request):
        page, pages = map(int, re.search(r"Page (\d+) of (\d+)", request.last).groups())
        last = re.search(r"past page (\d+)", request.last)
        return calls("read_chat_log", page=page + 1) if page < (int(last[1]) if last else pages) else "Gist."

    world.model.models = {"first": Rules(), "second": Rules()}
    group = await listening(world, CONTEXT_TOKENS=context, MAX_STEPS=steps)
    await busy_day(world, group, 2000)
    world.model.script(calls("read_chat_log"))
    world.model.respond = read_on
    assert (await world.ask(world.member, "Summarise today", group)).text.startswith("Gist.")
    sent = next(r for r in reversed(world.model.requests) if "Page 1 of" in r.text).text
    left_out = re.findall(r"leaves out the (\d+) messages before \w+ \d\d:\d\d", sent)
    assert bool(left_out) != whole
    assert sorted(map(int, re.findall(r"note (\d+) on", sent))) == list(range(int([0, *left_out][-1]), 2000))


async def test_a_full_log_says_where_it_starts(world, monkeypatch):
    monkeypatch.setattr(chat_log, "MAX_LINES", 5)
    group = await listening(world)
    await busy_day(world, group, 5)
    assert "the log is full, and has nothing before" in await use(world, world.member, "read_chat_log", group)


async def logged(world, group):
    """The log's lines, without their times."""
    text = await use(world, world.admin, "read_chat_log", group)
    return re.sub(r"\w{3} \d\d:\d\d", "T", text).splitlines()[1:-1]


async def test_an_edit_takes_the_place_of_the_old_words_also_where_they_were_answered(world):
    group = await listening(world)
    budget = world.member.say("budget is 5k", group)
    lunch = world.admin.say("lunch?", group)
    world.admin.say("agreed", reply_to=budget)
    world.member.edit(budget, "budget is 70k")
    world.admin.edit(lunch, "lunch?")
    assert await logged(world, group) == [
        "[T] Mel (edited T): budget is 70k",
        "[T] Ada: lunch?",
        '[T] Ada (replying to Mel T "budget is 70k", which was edited after this reply): agreed',
    ]
    assert "5k" not in str(await world.stored())


async def test_a_reply_shows_what_it_answers(world):
    group = world.group(bot="administrator")
    await world.start()
    before = world.member.say("quince", group)
    await world.ask(world.admin, "/listen on", group)
    both = world.member.say("Hire Sam? Move to Oslo?", group)
    world.admin.say("no way", reply_to=both, quote="Move to Oslo?")
    world.admin.say("yes", reply_to=both)
    world.admin.say("fine", reply_to=before)
    assert (await logged(world, group))[1:] == [
        '[T] Ada (replying to Mel T "Move to Oslo?"): no way',
        '[T] Ada (replying to Mel T "Hire Sam? Move to Oslo?"): yes',
        "[T] Ada (replying to a message that is not in the log): fine",
    ]


async def test_forwards_files_and_cuts_are_named(world):
    group, mel = await listening(world), world.member
    mel.say("Price is up", group, forward_from="Supplier")
    mel.send("voice", b"ogg", group)
    mel.send("photo", b"jpg", group)
    mel.send("document", b"Plan", group, name="plan.txt", caption="read this")
    mel.send_location(59.9, 10.7, group)
    mel.say("a" * 1500, group)
    assert await logged(world, group) == [
        "[T] Mel: [Forwarded from Supplier] Price is up",
        "[T] Mel: [voice note]",
        "[T] Mel: [photo]",
        "[T] Mel: [document: plan.txt] read this",
        "[T] Mel: [Shared location (latitude, longitude): 59.9000, 10.7000]",
        f"[T] Mel: {'a' * 1000} [500 more characters were not kept]",
    ]


async def test_neither_a_reply_nor_an_edit_brings_back_what_was_erased(world):
    group = await listening(world)
    said = world.member.say("quince", group)
    world.admin.say("agreed", reply_to=said)
    await world.idle()
    await erase_person(world, world.member)
    world.member.edit(said, "quince jam")
    world.admin.say("still agreed", reply_to=said)
    assert len(await logged(world, group)) == 2
    assert "quince" not in str(await world.stored())


async def test_someone_who_is_denied_cannot_write_into_the_log_by_an_edit(world):
    group = await listening(world)
    said = world.member.say("quince", group)
    world.admin.say("hello", group)
    await world.idle()
    await world.ask(world.admin, f"/deny {world.member.id}")
    world.member.edit(said, "medlar")
    assert await logged(world, group) == ["[T] Ada: hello"]


@pytest.mark.parametrize("status", ["administrator", "member"])
async def test_the_heading_says_what_the_log_lacks(world, status):
    group = world.group(bot=status)
    await world.start()
    await world.ask(world.admin, "/listen on", group)
    empty = await use(world, world.member, "read_chat_log", group)
    await busy_day(world, group, 2)
    full = await use(world, world.member, "read_chat_log", group)
    assert "The log begins at" in full and "It lacks messages to and from bots" in full
    assert ("Privacy mode" in empty) == ("Privacy mode" in full) == (status == "member")
