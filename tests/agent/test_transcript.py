from dataclasses import replace

import pytest

from agent.transcript import (
    CONTINUE,
    AnswerNeeded,
    ApprovalNeeded,
    Call,
    File,
    Halt,
    Image,
    Question,
    Remark,
    Reply,
    Result,
    Started,
    Summary,
    Usage,
    Verdict,
    WrapUp,
    dumps,
    entries_of,
    findings,
    last_turn,
    loads,
    turns,
    unreplaced,
)

A, B = Call("a", "look", {"for": "tea"}), Call("b", "send", {"to": ["Ann"], "n": 10**40})
ENTRIES = [
    Summary("Before."),
    Question("茶?", "Ann", (Image("image/png", "AAAA"),), retry=True),
    Reply("Both.", (A, B), "Hm.", model="m", opaque={"signature": [1, None]}, usage=Usage(3, 2, 1)),
    ApprovalNeeded("b"),
    Result("a", "Green,\n  or black"),
    Verdict("b", True),
    Started("b"),
    Result("b", "Refused", "failed"),
    WrapUp("step_limit"),
    Halt("step_limit"),
]


def test_every_kind_of_entry_survives_json():
    entries = [
        *ENTRIES,
        Remark("In €\ud83d"),
        AnswerNeeded("a", "Which?", ("A", "B")),
        Verdict("b", True, True),
    ]
    assert loads(dumps(entries)) == entries


@pytest.mark.parametrize(
    ("stored", "status"),
    [
        ('"failed": false', "ok"),
        ('"failed": true', "failed"),
        ('"failed": false, "status": "ran"', "ok"),
        ('"failed": true, "status": "ran"', "failed"),
        ('"failed": true, "status": "denied"', "denied"),
    ],
)
def test_a_result_that_was_saved_with_a_flag_gets_its_status(stored, status):
    [result] = loads(f'[{{"kind": "result", "call_id": "1", "text": "Tea", {stored}}}]')
    assert (result.status, result.failed) == (status, status != "ok")
    assert loads(dumps([result])) == [result]


def test_a_file_in_an_older_result_was_delivered():
    stored = '[{"kind": "result", "call_id": "1", "text": "", "files": [{"name": "a.txt"}]}]'
    assert loads(stored)[0].delivered


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="poem"):
        loads('[{"kind": "poem"}]')


def test_half_an_emoji_does_not_keep_a_question_from_being_saved():
    assert loads(dumps([Question("\ufeffa\ud83d", "\ude00")])) == [Question("\ufeffa\ufffd", "\ufffd")]


def test_any_tail_can_be_read():
    for start in range(2, len(ENTRIES)):
        assert [turn.question.text for turn in turns([*ENTRIES[start:], Question("Next")])] == ["Next"]
    with pytest.raises(ValueError, match="no question"):
        last_turn(ENTRIES[2:])


@pytest.mark.parametrize(
    ("length", "open_calls", "paused", "ended"),
    [
        (2, [], False, False),
        (4, [A, B], False, False),
        (5, [B], True, False),
        (6, [B], False, False),
        (10, [], False, True),
    ],
)
def test_the_state_of_a_turn(length, open_calls, paused, ended):
    turn = last_turn(ENTRIES[:length])
    assert (turn.open_calls, turn.paused, turn.ended) == (open_calls, paused, ended)


def test_only_the_first_verdict_after_the_request_counts():
    early = [*ENTRIES[:3], Verdict("b", True), ApprovalNeeded("b")]
    assert last_turn(early).awaiting_verdict == [B]
    assert last_turn([*early, Verdict("b", False), Verdict("b", True)]).steps[0].verdicts == {"b": False}


def test_a_verdict_that_comes_after_the_next_question_is_ignored():
    assert last_turn([*ENTRIES[:5], Question("Next"), Verdict("b", True)]).steps == []


def test_findings_are_the_calls_that_worked():
    assert findings(last_turn(ENTRIES)) == "look(tea): Green, or black"
    assert findings(last_turn(ENTRIES), limit=5) == "look(tea): Green…"
    assert findings(last_turn(ENTRIES[:3])) == ""


def test_a_stored_result_holds_no_bytes():
    result = Result("a", "Here.", files=(File("a.bin", b"\xff" * 9),), images=(Image("image/png", "AAAA"),))
    assert loads(dumps([result])) == [
        Result("a", "Here.", files=(File("a.bin"),), images=(Image("image/png", ""),))
    ]


@pytest.mark.parametrize("length", range(2, len(ENTRIES) + 2))
def test_a_copy_of_a_turn_is_in_the_same_state_and_cost_nothing(length):
    entries = [*ENTRIES, CONTINUE][:length]
    expected = last_turn([replace(e, usage=Usage()) if isinstance(e, Reply) else e for e in entries])
    expected.question = replace(expected.question, retry=False)
    assert turns(entries_of(last_turn(entries))) == [expected]


def test_a_copy_takes_the_place_of_its_turn_and_of_nothing_else():
    parked = [Question("Send", id="1", retry=True), *ENTRIES[2:5]]
    transcript = [*parked, Summary("So far."), Question("Hi", "Bo"), Reply("Hello")]
    copy = entries_of(turns(transcript)[0])
    assert [turn.question.text for turn in unreplaced(turns(transcript + copy))] == ["Hi", "Send"]
    assert last_turn(copy).paused and len(copy) == len(parked)
