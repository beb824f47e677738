"""A request's question has parts, and they follow its text when a hook rewrites that."""

from dataclasses import replace

import pytest

from agent.context import window
from agent.context.openings import Parts
from agent.files.attachments import Material, with_materials
from agent.react.choose import exchanges
from agent.testing import calling
from agent.transcript import Question, Remark, Reply, Result, Summary, dumps, loads

FILE = Material("A file.", whole_file=True)
PARTS = Parts(summary="Before.", author="Ann", files="A file.", words="\n\nWhy?", time="noon")


def first_message():
    question = with_materials(Question("Why?", "Ann", time="noon"), [FILE])
    return window.fit(loads(dumps([Summary("Before."), question])), 999)[0]


def redacted(messages):
    return [replace(message, text=message.text.replace("quince", "[fruit]")) for message in messages]


def test_the_parts_are_joined_in_their_order():
    message = first_message()
    assert message.parts == PARTS
    assert message.text == (
        "[Summary of the conversation so far]\nBefore.\n[End of summary]\n\n"
        "Ann: A file.\n\nWhy?\n[Local time: noon]"
    )


@pytest.mark.parametrize("old", ["Before", "Ann", "file", "Why", "noon", "]", "\n", "e"])
@pytest.mark.parametrize("new", ["", "X"])
def test_the_parts_of_a_rewritten_text_join_to_it(old, new):
    message = first_message()
    message = replace(message, text=message.text.replace(old, new))
    assert message.parts.joined() == message.text


@pytest.mark.parametrize("word", ["Before", "Ann", "file"])
def test_what_is_asked_is_still_known_when_its_background_is_rewritten(word):
    message = first_message()
    [exchange] = exchanges([replace(message, text=message.text.replace(word, "X"))])
    assert exchange.asked == "Why?"


def test_a_time_that_a_hook_removed_is_not_told_elsewhere():
    message = first_message()
    assert (message.time, replace(message, text="Why?").time) == ("noon", "")


def test_what_a_hook_appends_is_a_note():
    message = first_message()
    assert replace(message, text=f"{message.text} Be brief.").parts == replace(PARTS, note=" Be brief.")


def test_a_reworded_question_has_no_files_that_its_text_lacks():
    question = replace(with_materials(Question("Why?"), [FILE]), text="Something else entirely")
    assert window.fit([question], 999)[0].parts == Parts(words="Something else entirely")


@pytest.mark.parametrize("room", [300, 1_000, 3_000, 7_000])
def test_nothing_that_a_hook_removed_comes_back_in_a_smaller_request(room):
    transcript = [
        Summary("A quince."),
        *[Question("A quince?", time="noon"), Remark("A ripe quince."), Reply("Yes.")],
        Question("quince " * 900, brief="A quince in outline", time="one"),
        calling("look"),
        Result("call_1", "word " * 5_000, note="[About a quince.]"),
        Remark("One more quince."),
    ]
    messages = redacted(window.fit(transcript, 99_999))
    assert "quince" not in repr(exchanges(messages))
    smaller = window.refit(messages, room)
    assert bool(smaller) == (room >= 3_000)
    assert "quince" not in repr(smaller)


def test_a_question_that_looks_like_a_summary_stays_whole():
    typed = "[Summary of the conversation so far]\n" + "word " * 300 + "\n[End of summary]\n\nIs it right?"
    assert window.refit(window.fit([Question(typed)], 9_999), 100) is None
