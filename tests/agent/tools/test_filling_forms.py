from zoneinfo import ZoneInfo

import pytest

from agent.form import Choice, Draft, Form, FormField
from agent.tools.forms import Option, advanced, options
from agent.transcript import Call, FormFilled, FormNeeded, Question, Reply, dumps, last_turn, loads

PETS = (Choice("p1", "Cats"), Choice("p2", "Dogs, big"), Choice("p3", "1"))


def field(kind, **more):
    return FormField("x", kind, "X", **more)


def typed(asked, text):
    return advanced(Form("s", "m", (asked,)), Draft(), text, ZoneInfo("Asia/Tokyo"))


@pytest.mark.parametrize(
    ("asked", "text", "value"),
    [
        (field("text"), " 12 ", "12"),
        (field("text", pattern="(?<=unreadable)"), "a", "a"),
        (field("text", format="email"), "a@b.co", "a@b.co"),
        (field("text", format="uri"), "https://b.co", "https://b.co"),
        (field("text", format="date"), "20301231", "2030-12-31"),
        (field("text", format="date-time"), "2030-12-31 18:30", "2030-12-31T18:30:00+09:00"),
        (field("text", format="date-time"), "2030-12-31T18:30Z", "2030-12-31T18:30:00+00:00"),
        (field("integer", minimum=0, maximum=0), "0", 0),
        (field("number"), "-2.5", -2.5),
        (field("choice", choices=PETS), "cats", "p1"),
        (field("choice", choices=PETS), "2", "p2"),
        (field("choice", choices=PETS), "1", "p3"),
        (field("choices", choices=PETS), "Dogs, big", ["p2"]),
        (field("choices", choices=PETS), "p2, Cats, cats", ["p2", "p1"]),
    ],
)
def test_a_typed_value_is_read_and_then_shown_for_review(asked, text, value):
    assert typed(asked, text) == Draft({"x": value}, at=1, reviewed=True)


@pytest.mark.parametrize(
    ("asked", "text", "problem"),
    [
        (field("text", minimum=3), "ab", "too_little"),
        (field("text", maximum=1), "ab", "too_much"),
        (field("text", pattern="^(a+)+$"), "a" * 4000 + "!", "pattern"),
        (field("text", format="email"), "a@b", "kind"),
        (field("text", format="uri"), "b.co", "kind"),
        (field("text", format="date"), "2030-02-30", "kind"),
        (field("integer"), "2.5", "kind"),
        (field("number"), "nan", "kind"),
        (field("number"), "1,500", "kind"),
        (field("number", minimum=0), "-0.1", "too_little"),
        (field("boolean"), "yes", "not_offered"),
        (field("choice", choices=PETS), "Fish", "not_offered"),
        (field("choices", choices=PETS, maximum=1), "p1, p2", "too_much"),
    ],
)
def test_a_value_that_does_not_fit_changes_only_the_problem(asked, text, problem):
    assert typed(asked, text) == Draft(problem=problem)


def test_the_rest_can_be_skipped_once_nothing_more_is_needed():
    fields = (
        FormField("a", "text", "A", required=True),
        field("text"),
        FormField("c", "integer", "C", default=0),
    )
    form = Form("s", "m", fields)
    assert options(form, Draft()) == [Option("decline")]
    draft = advanced(form, Draft(), "hello")
    assert Option("skip_rest") in options(form, draft)
    assert advanced(form, draft, Option("skip_rest")) == Draft({"a": "hello", "c": 0}, 3, reviewed=True)
    assert advanced(form, draft, Option("decline")).values == {}


def test_values_keep_their_types_in_a_saved_transcript():
    values = {"a": "1", "b": 1, "c": True, "d": 1.5, "e": ["x"]}
    form = Form("s", "m", (field("integer", default=1, maximum=9),), state="kept", suspended="key")
    need, filled = loads(dumps([FormNeeded("1", form), FormFilled("1", Draft(values))]))
    assert repr(need.form) == repr(form)
    assert repr(filled.draft.values) == repr(values)


def test_calls_with_forms_go_on_together_since_one_may_block_another():
    needs = [FormNeeded(name, Form("s", "m")) for name in "ab"]
    transcript = [Question("Go"), Reply(calls=(Call("a", "book", {}), Call("b", "book", {}))), *needs]
    assert last_turn([*transcript, needs[0].accepted()]).paused
    assert not last_turn([*transcript, needs[0].accepted(), needs[1].declined()]).paused
