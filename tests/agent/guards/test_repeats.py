import pytest

from agent import Agent, NoAnswer, ToolError, tool
from agent.edits import carried_over
from agent.results import ALREADY_DONE, OVERTAKEN, overtaken
from agent.testing import ScriptedModel, calling
from agent.transcript import (
    ApprovalNeeded,
    Halt,
    Question,
    Remark,
    Revocation,
    Started,
    Verdict,
    last_turn,
    loads,
)

AGAIN = ApprovalNeeded("call_1", held=True, again=True)


def paying(failures=0, **declared):
    paid = []

    @tool(**declared)
    def pay(item: str, count: int = 1, memo: str = "") -> str:
        """Pay."""
        paid.append(item)
        if len(paid) <= failures:
            raise ToolError("The bank is down.")
        return f"Receipt {len(paid)}"

    return pay, paid


async def go(transcript, tools, *script):
    async for _ in Agent(ScriptedModel(*script), tools).run(transcript):
        pass
    return last_turn(transcript)


def retried(turn):
    return [Question(turn.question.text), *carried_over(turn, edited=False)]


async def test_a_tool_that_declares_nothing_runs_again_only_on_a_persons_word():
    pay, paid = paying()
    transcript = [Question("Tea")]
    turn = await go(transcript, [pay], *[calling("pay", item="tea")] * 2)
    assert (turn.waits, paid) == ([AGAIN], ["tea"])
    transcript.append(Verdict("call_1", True))
    turn = await go(transcript, [pay], calling("pay", item="tea"))
    assert (turn.waits, len(paid)) == ([AGAIN], 2)
    transcript.append(Verdict("call_1", True, rest_of_turn=True))
    turn = await go(transcript, [pay], calling("pay", item="tea"), "Done.")
    assert turn.answer and len(paid) == 4


async def test_a_repeat_that_a_person_has_approved_is_no_loop():
    paid = []

    @tool(writes=True, trust="model")
    def pay(item: str) -> str:
        """Pay."""
        paid.append(item)
        return "Paid."

    transcript = [Question("Two teas and milk")]
    await go(transcript, [pay], *[calling("pay", item="tea")] * 3)
    transcript.append(Verdict("call_1", True))
    turn = await go(transcript, [pay], calling("pay", item="milk"), "Paid.")
    assert turn.succeeded and paid == ["tea", "tea", "milk"]


async def test_a_refusal_that_the_model_copies_is_not_its_answer():
    pay, _ = paying(writes=True, trust="model")
    turn = await go([Question("Tea")], [pay], *[calling("pay", item="tea")] * 2, ALREADY_DONE, "Paid.")
    assert turn.answer.text == "Paid."


async def test_a_revocation_ends_an_allowance_of_repeats():
    pay, paid = paying()
    transcript = [Question("Tea")]
    await go(transcript, [pay], *[calling("pay", item="tea")] * 2)
    transcript += [Verdict("call_1", True, rest_of_turn=True), Revocation()]
    turn = await go(transcript, [pay], calling("pay", item="tea"))
    assert (turn.waits, len(paid)) == ([AGAIN], 2)


async def test_a_write_is_refused_first_and_put_to_a_person_if_the_model_insists():
    pay, paid = paying(writes=True, trust="model")
    turn = await go([Question("Tea")], [pay], *[calling("pay", item="tea")] * 3)
    assert turn.steps[1].results["call_1"].text == ALREADY_DONE
    assert (turn.waits, paid) == ([AGAIN], ["tea"])


async def test_allowing_a_tool_for_the_turn_allows_no_repeat():
    pay, paid = paying(approval=True)
    transcript = [Question("Tea")]
    await go(transcript, [pay], calling("pay", item="tea"))
    transcript.append(Verdict("call_1", True, rest_of_turn=True))
    turn = await go(transcript, [pay], *[calling("pay", item="tea")] * 2)
    assert (turn.waits, paid) == ([ApprovalNeeded("call_1", again=True)], ["tea"])


@pytest.mark.parametrize("more", [{"count": 1}, {"count": "1"}, {"count": 1.0}, {"count": None, "memo": ""}])
async def test_a_call_that_only_spells_out_a_default_is_the_same(more):
    pay, paid = paying(writes=True, trust="model")
    await go(
        [Question("Tea")], [pay], calling("pay", item="tea"), calling("pay", item="tea", **more), "Done."
    )
    assert paid == ["tea"]


async def test_a_retry_of_an_answered_question_asks_before_the_same_write_in_other_words():
    pay, paid = paying(writes=True, trust="model")
    turn = await go([Question("Tea")], [pay], calling("pay", item="tea"), "Paid.")
    turn = await go(retried(turn), [pay], calling("pay", item="a tea"))
    assert (turn.waits, paid) == ([AGAIN], ["tea"])


async def test_a_retry_of_an_unfinished_question_does_the_rest():
    pay, paid = paying(writes=True, trust="model")
    transcript = [Question("Tea and milk")]
    turn = await go(transcript, [pay], calling("pay", item="tea"), "unused")
    turn = last_turn([*transcript[:-1], Halt("timeout")])
    turn = await go(retried(turn), [pay], calling("pay", item="tea"), calling("pay", item="milk"), "Paid.")
    assert turn.answer and paid == ["tea", "milk"]


async def test_a_retry_may_repeat_a_call_that_failed_on_a_persons_word():
    pay, paid = paying(failures=1, writes=True, trust="model")
    turn = await go([Question("Tea")], [pay], calling("pay", item="tea"), "The bank is down.")
    transcript = retried(turn)
    assert (await go(transcript, [pay], calling("pay", item="tea"))).waits == [AGAIN]
    turn = await go([*transcript, Verdict("call_1", True)], [pay], "Paid.")
    assert turn.answer and len(paid) == 2


@pytest.mark.parametrize("declared", [{}, {"writes": True}, {"writes": True, "repeatable": True}])
async def test_a_call_that_is_closed_as_it_starts_is_not_run(declared):
    pay, paid = paying(**declared)
    transcript = [Question("Tea")]
    model = ScriptedModel(calling("pay", item="tea"), "Nothing bought.")
    async for event in Agent(model, [pay]).run(transcript):
        if isinstance(event, Started):
            transcript += [*map(overtaken, last_turn(transcript).open_calls), Remark("Wait!")]
    assert [message.text for message in model.requests[-1].messages[-2:]] == [OVERTAKEN, "Wait!"]
    assert paid == [] and carried_over(last_turn(transcript)) == [Remark("Wait!")]


@pytest.mark.parametrize("stock", [3, 2.5, True, None])
async def test_a_bare_value_from_a_reader_makes_no_write_wait(stock):
    def look() -> object:
        """Look."""
        return stock

    pay, paid = paying(writes=True)
    model = ScriptedModel(calling("look"), calling("pay", item="tea"), "Done.")
    assert await Agent(model, [tool(writes=False)(look), pay]).ask("Tea, if it is low") == "Done."
    assert paid == ["tea"]


async def test_words_from_a_reader_make_a_write_wait_and_the_error_names_the_cure():
    def look() -> str:
        """Look."""
        return "Three left."

    script = [calling("look"), calling("pay", item="tea"), "Done."]
    pay, _ = paying(writes=True)
    with pytest.raises(NoAnswer, match='trust="model"'):
        await Agent(ScriptedModel(*script), [tool(writes=False)(look), pay]).ask("Tea")
    cured = tool(writes=False, trust="model")(look)
    assert await Agent(ScriptedModel(*script), [cured, pay]).ask("Tea") == "Done."


def test_results_of_earlier_releases_get_their_status_and_notes():
    denied, sent = loads(
        '[{"kind": "result", "call_id": "1", "failed": true,'
        ' "text": "The user did not approve this call, so it was not run. Do not try it again."},'
        ' {"kind": "result", "call_id": "2", "text": "Two pages.\\n[The user gets the file \'a.pdf\'.]"}]'
    )
    assert denied.status == "denied"
    assert (sent.status, sent.text, sent.note) == ("ok", "Two pages.", "[The user gets the file 'a.pdf'.]")
