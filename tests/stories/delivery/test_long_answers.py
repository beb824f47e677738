"""Answers that one plain message cannot hold or cannot show well."""

import re
import time

import pytest

from bot.run import journal
from bot.view import answer, card
from tests.fakes.model import Say
from tests.stories.admin_kit import handled
from tests.stories.features.sending.test_pictures_and_speech import switch_on
from tests.stories.world import calls

TABLE = "# Teas\n\n| Tea | °C |\n|---|---|\n| Sencha | 70 |"
ROOMY = {"WINDOW_TOKENS": 1_000_000, "CONTEXT_TOKENS": 2_000_000}


def essay(words):
    return " ".join(f"w{number:06}" + "\n" * (number % 10 == 9) for number in range(words)).strip()


def words(messages):
    return re.findall(r"w\d{6}", " ".join(message.text for message in messages))


def ask_for(world, text, person=None, late=False):
    world.model.script(calls("calculator", expression="1+1"), Say(text, chunk=5000))
    ago = journal.NOTIFY_AFTER_SECONDS + 1 if late else 0
    return (person or world.admin).say("Write", date=int(time.time()) - ago)


@pytest.mark.parametrize(("count", "messages"), [(2400, 5), (2700, 2), (30_000, 2)])
async def test_over_five_messages_it_is_a_beginning_and_a_file(world, monkeypatch, count, messages):
    rendered, render = [], card.render
    for module in (card, answer):
        monkeypatch.setattr(module, "render", lambda source: rendered.append(len(source)) or render(source))
    await world.start(**ROOMY)
    ask_for(world, text := essay(count))
    await world.idle()
    first, *_, last = shown = world.admin.chat.shown
    assert len(shown) == messages and max(rendered) <= answer.MAX_SOURCE_CHARS
    if messages == 5:
        assert words(shown) == text.split()
    else:
        assert first.text.startswith(text[:200]) and "in the file" in first.text
        assert first.styled("expandable_blockquote") and last.file.data.decode() == text


@pytest.mark.parametrize("late", [False, True])
async def test_where_no_file_may_go_all_pages_come_after_all(world, late):
    await world.start(**ROOMY)
    world.admin.chat.forbidden = {"documents"}
    ask_for(world, text := essay(3000), late=late)
    await world.idle()
    assert words(world.admin.chat.shown) == text.split()
    assert sum(bool(m.styled("expandable_blockquote")) for m in world.admin.chat.shown) == 1


async def test_a_restart_among_those_pages_repeats_none(world):
    await world.start(**ROOMY)
    chat = world.admin.chat
    chat.forbidden = {"documents"}
    down = world.telegram.fail("sendMessage", code=429, when=lambda _: len(chat.sent) == 3)
    ask_for(world, text := essay(3000))
    await world.telegram.until(lambda: down.hits)
    await world.stop()
    down.end()
    await world.start(**ROOMY)
    await world.idle()
    assert words(chat.shown) == text.split()


@pytest.mark.parametrize(
    ("language", "said"),
    [("en", "the rest was not sent"), ("ru", "остальное не отправлено"), ("zh", "其余内容未发送")],
)
async def test_stop_ends_a_delivery_within_a_page(world, language, said):
    person = world.telegram.person(language_code=language)
    await world.start(ALLOWED_USER_IDS="*", **ROOMY)
    slow = world.telegram.stall("sendMessage", 1, when=lambda _: len(person.chat.sent) == 1)
    ask_for(world, essay(2400), person)
    await world.telegram.until(lambda: slow.hits)
    person.say("/stop")
    await handled(world)
    slow.end()
    await world.idle()
    assert len(person.chat.shown) == 3 and said in person.chat.last.text


async def rich_world(world, **settings):
    await world.start(**ROOMY, **settings)
    await switch_on(world, world.admin, "Rich messages")


async def test_a_rich_answer_takes_the_cards_place_with_its_steps_notes_and_buttons(world):
    await rich_world(world, MAX_STEPS=1)
    question = ask_for(world, TABLE)
    await world.idle()
    (message,) = question.replies
    assert message.styled("cell") == ["Tea", "°C", "Sencha", "70"] and message.styled("heading") == ["Teas"]
    assert "calculator" in message.text and "step limit" in message.text and message.buttons == ["Continue"]
    assert not any(version.rich for version in message.versions[:-1]) and not world.telegram.refusals


async def test_a_late_rich_answer_is_one_new_message_though_it_has_three_pages(world):
    await rich_world(world)
    question = ask_for(world, text := essay(1400), late=True)
    await world.idle()
    assert world.admin.chat.last is question.reply and question.reply.rich
    assert words([question.reply]) == text.split()


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("cause", ["older", "refused"])
async def test_a_rich_answer_falls_back_to_pages(world, cause, late):
    await rich_world(world, MAX_STEPS=1)
    if cause == "older":
        world.telegram.version = (10, 0)
    else:
        refusal = "Bad Request: RICH_MESSAGE_DEPTH_INVALID"
        world.telegram.fail("*", code=400, description=refusal, when=lambda c: "rich_message" in c.params)
    ask_for(world, text := essay(1400), late=late)
    await world.idle()
    _, *shown = world.admin.chat.shown
    assert words(shown) == text.split() and not any(message.rich for message in shown)
    assert [message.buttons for message in shown if message.buttons] == [shown[-1].buttons] == [["Continue"]]
    assert len(world.telegram.refusals) == 1
