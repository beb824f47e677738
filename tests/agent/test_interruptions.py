"""What a person may do to a turn: add to it, answer it, allow a tool in it, or edit its question."""

import json

import httpx
import pytest

from agent import Agent, NoAnswer, answers, tool
from agent.context import window
from agent.edits import carried_over
from agent.guards import exposure
from agent.guards.provenance import may_open
from agent.model import Aside
from agent.react import with_protocol
from agent.results import ALREADY_DONE, DENIED, REPEATED
from agent.summary import fold
from agent.testing import ScriptedModel, calling
from agent.tools.ask_user import ask_user
from agent.transcript import (
    AnswerNeeded,
    ApprovalNeeded,
    Call,
    File,
    Halt,
    Question,
    Remark,
    Reply,
    Result,
    Revocation,
    Started,
    Usage,
    Verdict,
    WrapUp,
    dumps,
    entries_of,
    last_turn,
    loads,
)

ASKING = calling("ask_user", question=" Which? ", options=["Tea", " Black\ncoffee", "Tea", ""])
LINK = "https://example.com/a"


@tool(repeatable=True, trust="model")
def look(n: int = 0) -> str:
    """Look."""
    return f"Seen {n}"


@tool(approval=True, trust="model")
def send(n: int = 0) -> str:
    """Send."""
    return f"Sent {n}"


@tool(approval=True, trust="model")
def pay() -> str:
    """Pay."""
    return "Paid"


async def go(transcript, *script, tools=(look, send, pay, ask_user), **options):
    """From what was stored, as another process would."""
    transcript[:] = loads(dumps(transcript))
    model = ScriptedModel(*script)
    async for _ in Agent(model, tools, **options).run(transcript):
        pass
    return last_turn(transcript), model.requests


def together(*calls):
    return Reply(calls=tuple(Call(str(n), name, given) for n, (name, given) in enumerate(calls)))


def results(turn):
    return [result.text for step in turn.steps for result in step.results.values()]


async def test_a_remark_after_the_answer_leads_to_one_new_answer():
    transcript = [Question("Price?", "Ann"), Reply("$5"), Remark("In euros")]
    turn, (request,) = await go(transcript, "€4")
    assert answers.whole(turn) == "€4" and window.present_start(request.messages) == 0
    assert [m.text for m in request.messages[1:]] == ["$5", "Ann: In euros" + window.UNSEEN_ANSWER]


@pytest.mark.parametrize("ending", [[], [Reply("No idea")], [Halt("step_limit")]])
async def test_a_remark_gives_a_fresh_look_after_a_wrap_up(ending):
    spent = [Question("Q"), calling("look"), Result("call_1", "Seen"), WrapUp("step_limit"), *ending]
    turn, _ = await go([*spent, Remark("Try 2")], calling("look", n=2), "Found", max_steps=1)
    assert (results(turn), turn.answer.text) == (["Seen", "Seen 2"], "Found")


def test_a_remark_does_not_undo_a_stop():
    assert last_turn([Question("Q"), calling("send"), Halt("stopped"), Remark("Also")]).ended


def test_a_remark_outlasts_the_steps_around_it_when_room_is_short():
    steps = [entry for n in range(30) for entry in (calling("look", n=n), Result("call_1", "word " * 300))]
    turn = [Question("Price?"), *steps[:2], Remark("In euros"), *steps[2:]]
    for entries in (turn, [*turn, Reply("€4"), Question("Thanks")]):
        for messages in (window.fit(entries, 400), window.refit(window.fit(entries, 99_999), 3_000)):
            assert sum("In euros" in message.text for message in messages) == 1


def test_a_remark_stays_one_when_a_request_is_cut_again():
    entries = [Question("word " * 900), Reply("A"), Question("B"), Reply("$5"), Remark("Euros"), Reply("€4")]
    whole = window.fit([*entries, Question("C"), Remark("D")], 9_999)
    assert window.refit(whole, 500) == whole[2:] and type(whole[-1]) is Aside


async def test_a_summary_is_told_of_remarks_and_waits_but_not_of_replaced_turns():
    entries = [Question("Old wording", id="1"), Reply("Old answer")]
    entries += [Question("Send", "Ann"), calling("send"), ApprovalNeeded("call_1")]
    entries += [Question("word " * 2_000, "Bo"), Reply("$5"), Remark("In euros"), Reply("€4")]
    entries += [Question("New wording", id="1"), Reply("Answer")]
    await fold(model := ScriptedModel("Summary"), entries, 3_000)
    told = model.requests[0].messages[0].text
    assert "Bo: In euros" in told and window.WAITING in told and "Old" not in told


@pytest.mark.parametrize(
    ("entries", "typed"),
    [
        ([Remark(LINK)], True),
        ([calling("look"), Result("call_1", "Seen"), Remark(LINK)], True),
        ([calling("look", n=LINK), Result("call_1", "Seen"), Remark(LINK)], False),
        ([ASKING, wait := AnswerNeeded("call_1", "Which?", ("A", "B")), wait.answered(LINK)], True),
        ([calling("ask_user", options=[LINK, "B"]), wait, wait.answered(LINK)], False),
        ([calling("look"), wait.answered(LINK)], False),
    ],
)
def test_a_link_in_a_remark_or_an_answer_is_the_askers_unless_the_model_wrote_it_first(entries, typed):
    assert may_open(httpx.URL(LINK), [Question("Open it"), *entries]) == typed


async def test_a_question_to_the_user_pauses_the_turn_until_it_is_answered():
    transcript = [Question("Order")]
    turn, _ = await go(transcript, ASKING)
    assert turn.paused and not turn.awaiting_verdict
    assert turn.waits == [AnswerNeeded("call_1", "Which?", ("Tea", "Black coffee"))]
    assert last_turn(entries_of(turn)).waits == (await go(transcript))[0].waits == turn.waits
    transcript.append(turn.waits[0].answered("Neither: water"))
    turn, requests = await go(transcript, ASKING, "Water it is.")
    assert requests[0].messages[-1].text == "Neither: water"
    assert results(turn)[1] == REPEATED and exposure.in_view(transcript, 999) == "model"


@pytest.mark.parametrize("protocol", ["text", "json", "choose"])
async def test_a_model_without_native_calls_asks_and_reads_the_answer_as_typed(protocol):
    given = {"question": "Postcode?", "options": ["Home", "Work"]}
    call, *closing = {
        "text": [f"Action: ask_user\nAction Input: {json.dumps(given)}", "Final Answer: Done"],
        "json": [json.dumps({"action": "ask_user", "action_input": given}), "Done"],
        "choose": [json.dumps([{"name": "ask_user", "arguments": given}]), '[{"name":"answer"}]', "Done"],
    }[protocol]
    model, transcript = ScriptedModel(call, *closing), []
    agent = Agent(with_protocol(model, protocol), [ask_user])
    with pytest.raises(NoAnswer, match="Postcode"):
        await agent.ask("Send it", transcript)
    transcript.append(last_turn(transcript).waits[0].answered("75011"))
    assert [event async for event in agent.run(transcript)][-1].text == "Done"
    assert ": 75011" in model.requests[-1].messages[-1].text


async def test_both_kinds_of_wait_in_one_step_are_settled_one_by_one():
    transcript = [Question("Order")]
    step = together(("ask_user", ASKING.calls[0].arguments), ("send", {}), ("look", {}))
    turn, _ = await go(transcript, step)
    assert [type(wait) for wait in turn.waits] == [AnswerNeeded, ApprovalNeeded]
    transcript.append(Verdict("1", True))
    turn, _ = await go(transcript)
    assert turn.paused and sum(isinstance(entry, AnswerNeeded) for entry in transcript) == 1
    turn, _ = await go([*transcript, turn.waits[0].answered("Tea")], "Done")
    assert results(turn) == ["Seen 0", "Sent 0", "Tea"]


@pytest.mark.parametrize(
    ("question", "options"),
    [
        (" ", ["A", "B"]),
        ("?" * 1_001, ["A", "B"]),
        ("Q", ["A", "A "]),
        ("Q", list("ABCDEFGHI")),
        ("Q", ["A", "B" * 201]),
        ("Q", "A or B"),
    ],
)
async def test_a_bad_question_goes_back_to_the_model(question, options):
    turn, _ = await go([Question("Order")], calling("ask_user", question=question, options=options), "Tea?")
    assert turn.steps[0].results["call_1"].failed and turn.answer


async def test_ask_says_what_the_model_wants_to_know():
    with pytest.raises(NoAnswer, match=r"The model asks: Which\? \(Tea / Black coffee\) To answer"):
        await Agent(ScriptedModel(ASKING), [ask_user]).ask("Order")


def test_ask_user_costs_a_request_little():
    assert len(json.dumps([ask_user.name, ask_user.description, ask_user.parameters])) < 280


async def test_a_verdict_can_allow_its_tool_for_the_rest_of_the_turn():
    transcript = [Question("Send all")]
    await go(transcript, together(("send", {"n": 1}), ("send", {"n": 2}), ("pay", {})))
    transcript.append(Verdict("0", True, rest_of_turn=True))
    turn, _ = await go(transcript)
    assert sorted(results(turn)) == ["Sent 1", "Sent 2"] and turn.waits == [ApprovalNeeded("2")]
    transcript.append(Verdict("2", False, rest_of_turn=True))
    turn, _ = await go(transcript, calling("send", n=3), "Done")
    assert results(turn)[2:] == [DENIED, "Sent 3"] and turn.allowed == {"send"}
    turn, _ = await go([*transcript, Question("Again")], calling("send", n=4))
    assert turn.paused


async def test_a_verdict_can_lift_only_the_wait_that_outside_text_causes():
    @tool(writes=True, approval=lambda arguments, context: arguments["n"] > 9)
    def post(n: int) -> str:
        """Post."""
        return f"Posted {n}"

    transcript = [Question("A page. Post it", typed="Post it", trust="outside")]
    await go(transcript, together(("post", {"n": 1}), ("post", {"n": 2}), ("post", {"n": 10})), tools=[post])
    transcript.append(Verdict("0", True, rest_of_turn=True, only_held=True))
    turn, _ = await go(transcript, tools=[post])
    assert sorted(results(turn)) == ["Posted 1", "Posted 2"] and turn.waits == [ApprovalNeeded("2")]
    transcript.append(Verdict("2", False))
    turn, _ = await go(transcript, calling("post", n=3), calling("post", n=11), tools=[post])
    assert results(turn)[-1] == "Posted 3" and turn.waits == [ApprovalNeeded("call_1")]
    transcript += [Verdict("call_1", False), Revocation()]
    turn, _ = await go(transcript, calling("post", n=4), tools=[post])
    assert turn.waits == [ApprovalNeeded("call_1", held=True)]


async def test_a_revocation_ends_what_a_verdict_allowed():
    transcript = [Question("Send all")]
    await go(transcript, calling("send", n=1))
    transcript += [Verdict("call_1", True, rest_of_turn=True), Revocation()]
    turn, _ = await go(loads(dumps(transcript)), calling("send", n=2))
    assert results(turn) == ["Sent 1"] and turn.waits == [ApprovalNeeded("call_1")]


@pytest.mark.parametrize("declared", [{"writes": True}, {}, {"writes": True, "repeatable": True}])
@pytest.mark.parametrize("edits", [1, 2])
async def test_an_edit_keeps_what_was_done_and_drops_what_was_read(declared, edits):
    ran = []

    @tool(**declared, trust="model")
    def book() -> list[str | File]:
        """Book."""
        ran.append(1)
        return ["Booked", File("ticket.txt", b"1")]

    transcript = [Question("Book Rmoe", id="1")]
    turn, _ = await go(transcript, together(("look", {}), ("book", {})), "Old answer", tools=[look, book])
    for _ in range(edits):
        transcript += [Question("Book Rome", id="1"), *(kept := carried_over(turn))]
        turn, requests = await go(transcript, calling("book"), "Done", tools=[look, book], max_steps=1)
    told = " ".join(message.text for message in requests[0].messages)
    assert told.count("an earlier try") == told.count("Booked") == 1
    assert not any(gone in told for gone in ("Rmoe", "Seen", "Old answer"))
    assert ran == [1] and results(turn)[-1] == ALREADY_DONE and not kept[-1].files


async def test_an_edit_keeps_a_call_that_may_have_run_and_frees_one_that_did_not():
    step = Reply("Sending", together(("send", {}), ("pay", {})).calls, opaque={"a": 1}, usage=Usage(9, 9))
    old = [Question("Q"), Remark("In euros"), step, Started("0"), ApprovalNeeded("1"), Halt("stopped")]
    kept = carried_over(last_turn(old))
    assert (kept[0], kept[-1]) == (Reply(calls=step.calls[:1], carried=True), Remark("In euros"))
    turn, _ = await go([Question("Q2"), *kept], together(("send", {}), ("pay", {})))
    assert "outcome is unknown" in results(turn)[0]
    assert turn.waits == [ApprovalNeeded("0", again=True), ApprovalNeeded("1")]


def test_an_edit_does_not_make_what_a_page_dictated_the_models_own():
    read = [Question("Q"), calling("look"), Result("call_1", "A page", trust="reader")]
    assert carried_over(last_turn([*read, Reply("Answer")])) == []
    wrote = [*read, calling("send"), Result("call_1", "Sent", trust="model", writes=True)]
    assert exposure.in_view([Question("Q2"), *carried_over(last_turn(wrote))], 999) == "unknown"
