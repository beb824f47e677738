"""A message during a run steers it."""

import pytest

from bot.run import followups
from bot.runtime import Runtime
from tests.stories.admin_kit import handled
from tests.stories.talk_kit import body, crashes, echo, said, used, working

SUM = [("calculator", {"expression": "6*7"})]


@pytest.fixture(autouse=True)
def echoing(world):
    world.model.respond = echo


async def finish(world, gate):
    await handled(world)
    gate.set()
    await world.idle()


@pytest.mark.parametrize("step", [SUM, (), [("read_url", {"url": "https://made.up/x"})]])
async def test_the_model_sees_them_at_its_next_step_and_there_is_one_answer(world, step):
    await world.start()
    question, gate = await working(world, world.member, "Price?", calls=step)
    world.member.say("in euros")
    world.member.say("and briefly", reply_to=question.reply)
    await world.telegram.until(lambda: question.reply.text.startswith("↪️ in euros …\n↪️ and briefly …\n"))
    await finish(world, gate)
    assert (world.member.chat.sent, question.reply.buttons) == ([question.reply], [])
    assert body(question.reply) == "Re: Price? | in euros | and briefly"
    assert (len(world.model.requests), await used(world, world.member)) == (2, 3)
    (counters,) = (value for key, value in (await world.stored()).items() if key.startswith("usage:"))
    assert counters["runs"] == "1" and not world.model.refusals


async def test_no_signal_is_needed(world, monkeypatch):
    monkeypatch.setattr(Runtime, "interrupt", lambda *_: None)
    await world.start()
    _, gate = await working(world, world.member, "a")
    world.member.say("b")
    await finish(world, gate)
    assert world.member.chat.texts == ["Re: a | b"]


async def test_in_a_group_only_the_askers_reply_to_the_card_steers(world):
    group = world.group()
    await world.start()
    question, gate = await working(world, world.member, "a", group)
    world.admin.say("b", reply_to=question.reply)
    world.member.say(world.addressed("c", group), group)
    world.member.say("d", reply_to=question.reply)
    await finish(world, gate)
    assert body(question.reply) == "Re: Mel: a | Mel: d" and len(group.shown) == 3


@pytest.mark.parametrize("between", ["/ask b", "/new", "forward", "file"])
async def test_other_messages_queue_and_nothing_overtakes_them(world, between):
    await world.start()
    question, gate = await working(world, world.member, "a")
    if between == "file":
        world.member.send("document", b"Notes.", name="n.txt", caption="b")
    elif between == "forward":  # too late to have the question as its comment
        world.member.say("b", forward_from="Zed", date=question.date + 10)
    else:
        world.member.say(between)
    world.member.say("c")
    await finish(world, gate)
    assert question.reply.text == "Too early." and said(world.model.requests[-1])[-1].endswith("c")


async def test_stop_covers_a_remark_that_waits_and_retry_has_it(world):
    await world.start()
    await working(world, world.member, "a")
    world.member.say("b")
    await world.ask(world.member, "/stop")
    assert (world.member.chat.texts, len(world.model.requests)) == (["⏹ Stopped."], 1)
    assert (await world.ask(world.member, "/retry")).text == "Re: a | b"


async def test_what_is_written_after_stop_is_a_question_of_its_own(world):
    await world.start()
    await working(world, world.member, "a")
    world.member.say("/stop")
    await world.ask(world.member, "b")
    assert world.member.chat.texts == ["⏹ Stopped.", "Re: a | b"]


async def test_what_piled_up_is_answered_one_by_one(world):
    for text in "abcdef":
        world.member.say(text)
    await world.start()
    await world.idle()
    assert [text[-1] for text in world.member.chat.texts] == [*"abcdef"] and len(world.model.requests) == 6


async def test_they_are_no_way_around_the_quota(world):
    await world.start(USER_DAILY_QUESTIONS=2)
    question, gate = await working(world, world.member, "a")
    world.member.say("b")
    last = world.member.say("c")
    await finish(world, gate)
    assert body(question.reply) == "Re: a | b" and "quota" in last.reply.text


async def test_a_turn_takes_only_so_many(world, monkeypatch):
    monkeypatch.setattr(followups, "MAX_REMARKS", 2)
    await world.start()
    _, gate = await working(world, world.member, "a")
    for text in "bcd":
        world.member.say(text)
    await finish(world, gate)
    assert [*map(body, world.member.chat.shown)] == ["Re: a | b | c", "Re: a | b | c | d"]


async def test_retry_and_edits_keep_a_remark_which_can_be_edited_too(world):
    await world.start()
    question, gate = await working(world, world.member, "a")
    remark = world.member.say("b")
    await finish(world, gate)
    card = await world.ask(world.member, "/retry")
    assert body(card) == "Re: a | b"
    for message, text, answer in ((remark, "B", "Re: a | B"), (question, "A", "Re: A | B")):
        world.member.edit(message, text)
        await world.idle()
        assert body(card) == answer


async def test_a_remark_is_taken_once_through_a_crash_at_every_boundary(world, monkeypatch):
    async for person, settle in crashes(world, monkeypatch):
        _, gate = await working(world, person, "a")
        person.say("b")
        person.say("c")
        await handled(world)
        gate.set()
        await settle()
        assert body(person.chat.last) == "Re: a | b | c" and not any(m.buttons for m in person.chat.shown)
