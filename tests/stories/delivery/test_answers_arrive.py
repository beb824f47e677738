"""Answers arrive whole and once, whatever Telegram says on the way."""

import asyncio
import re
import time

import pytest

from bot.run import journal
from tests.fakes.model import Rules, Say
from tests.stories.run.test_answering import running
from tests.stories.world import calls, untimed

CODE = "\n".join(f"    value_{n} = compute({n}) * 2" for n in range(400))
AS_WRITTEN = {
    "stars": "2*3*4 is 24",
    "underscores": "Set max_size to 5 in pkg/__init__.py",
    "angles": "Use List<String> or a<b>c",
    "dollars": "It costs $5 and $10",
    "bad link": "See [the page](javascript:alert(1)) now",
    "emoji": "😀" * 5000,
}


def shown(chat):
    return "\n".join(chat.texts)


async def test_awkward_answers_arrive_as_written(world):
    await world.start(ALLOWED_USER_IDS="*")
    world.model.respond = lambda request: Say(AS_WRITTEN[untimed(request.last)], chunk=500)
    people = {name: world.telegram.person(name) for name in AS_WRITTEN}
    for name, person in people.items():
        person.say(name)
    await world.idle()
    assert {name: "".join(person.chat.texts) for name, person in people.items()} == AS_WRITTEN
    assert not world.telegram.refusals


async def test_a_long_code_block_goes_on_as_code_with_each_line_once(world):
    await world.start()
    world.model.script(Say(f"```python\n{CODE}\n```\nThat is all.", chunk=500))
    await world.ask(world.member, "Write it")
    blocks = [block for message in world.member.chat.shown for block in message.styled("pre")]
    assert len(CODE) > 12_000
    assert "\n".join(blocks) == CODE
    assert shown(world.member.chat).endswith("That is all.")


async def test_five_hundred_bold_spans_all_stay_bold(world):
    await world.start()
    words = [f"w{n}" for n in range(500)]
    world.model.script(Say(" ".join(f"**{word}**" for word in words), chunk=500))
    await world.ask(world.member, "Shout")
    assert [word for message in world.member.chat.shown for word in message.styled("bold")] == words


async def test_a_table_keeps_every_cell(world):
    await world.start()
    rows = ["| Tea | Taste | °C |", "|---|---|---|", "| Sencha | grassy | 70 |", "| 普洱 | earthy | 95 |"]
    world.model.script("Two teas:\n\n" + "\n".join(rows))
    (table,) = (await world.ask(world.member, "Compare")).styled("pre")
    assert re.findall(r"[\w°]+", table) == re.findall(r"[\w°]+", " ".join(rows))


async def test_a_group_sees_thoughts_and_actions_but_no_stream_and_no_results(world):
    group = world.group()
    await world.start()
    gate = asyncio.Event()
    world.model.script(
        calls("calculator", "I multiply.", expression="111*111"), Say("So it is", hold=gate, hold_after=2)
    )
    question = world.member.say(world.addressed("Square it", group), group)
    await world.model.arrived(2)
    await group.until(
        lambda: question.reply and question.reply.text == "💭 I multiply.\n🔧 calculator  111*111"
    )
    gate.set()
    await world.idle()
    *before, last = (version.text for version in question.reply.versions)
    assert not any("So" in text for text in before)
    assert last.startswith("So it is")
    assert "12321" not in last


async def test_no_call_goes_to_a_throttled_chat_and_then_the_answer_arrives_once(world):
    group = world.group()
    await world.start()
    gate = asyncio.Event()
    world.model.script(Say("Adding.", calls=[("calculator", {"expression": "1+1"})], hold=gate), "It is two.")
    question = world.member.say(world.addressed("1+1?", group), group)
    await group.until(lambda: question.reply)
    world.telegram.throttle(group, 0.9)
    gate.set()
    await world.idle()
    assert [call.status for call in world.telegram.refusals] == [429]
    assert [text.partition("\n")[0] for text in group.texts] == ["It is two."]


async def test_three_long_streamed_answers_in_a_group_draw_no_429(paced_world):
    world, group = paced_world, paced_world.group()
    await world.start(WINDOW_TOKENS=100_000, CONTEXT_TOKENS=200_000)
    for number in range(3):
        steps = (calls("calculator", "One more.", expression=f"{number}+{n}") for n in range(4))
        world.model.script(*steps, Say(" ".join(f"a{number}w{n}" for n in range(900)), chunk=100, pace=0.01))
        world.member.say(world.addressed("Go on", group), group)
    await world.idle(timeout=40)
    assert re.findall(r"a\dw\d+", shown(group)) == [f"a{a}w{n}" for a in range(3) for n in range(900)]
    assert not world.telegram.refusals


async def test_if_the_card_was_deleted_the_answer_is_a_new_message(world):
    await world.start()
    card, gate = await running(world, world.member, "Tell a story")
    card.delete()
    gate.set()
    await world.idle()
    assert world.member.chat.texts == ["Once upon a time"]


@pytest.mark.parametrize("steps", [0, 1])
async def test_a_late_answer_is_a_new_message_and_the_card_keeps_just_its_steps(world, steps):
    await world.start()
    gate = asyncio.Event()
    world.model.script(*[calls("calculator", expression="1+1")] * steps, Say("At last.", hold=gate))
    question = world.member.say("Well?", date=int(time.time()) - journal.NOTIFY_AFTER_SECONDS - 1)
    card = await world.telegram.until(lambda: question.reply)
    gate.set()
    await world.idle()
    assert (question.reply.text, len(question.replies)) == ("At last.", 2)
    assert card.deleted if not steps else card.styled("expandable_blockquote") == [card.text]


async def test_an_answer_outlasts_telegram_errors(world):
    await world.start()
    card, gate = await running(world, world.member, "Tell a story")
    fault = world.telegram.fail("editMessageText", times=2, code=502)
    gate.set()
    await world.idle()
    assert (len(fault.hits), world.member.chat.texts, card.buttons) == (2, ["Once upon a time"], [])


async def test_the_log_gives_telegrams_own_word_for_a_revoked_token(world, caplog):
    await world.start()
    world.telegram.fail("sendMessage", code=401)
    world.model.script("Hello.")
    await world.ask(world.member, "Hi")
    assert "Telegram is unavailable: Unauthorized" in caplog.text
    assert world.member.chat.texts == ["Hello."]


async def test_a_slow_edit_neither_holds_up_the_loop_nor_lands_after_the_answer(world):
    await world.start()
    stall = world.telegram.stall("editMessageText", when=lambda call: "reply_markup" in call.params)
    first, second = asyncio.Event(), asyncio.Event()
    step = [("calculator", {"expression": "1+1"})]
    world.model.script(Say("Hm.", calls=step, hold=first), Say("Two.", hold=second))
    question = world.member.say("1+1?")
    card = await world.telegram.until(lambda: question.reply)
    first.set()
    await world.telegram.until(lambda: stall.hits)
    await world.model.arrived(2)
    second.set()
    stall.end()
    await world.idle()
    assert card.text.startswith("Two.")


async def test_the_fallback_model_is_named(world):
    world.model.models = {"second": Rules()}
    await world.start(FALLBACK_MODEL="second")
    world.model.script("Hello.")
    assert (await world.ask(world.member, "Hi")).text == "Hello.\n\nsecond stood in for first."
