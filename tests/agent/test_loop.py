import asyncio
import json
from collections import Counter
from contextlib import aclosing
from datetime import datetime, timedelta, timezone
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent import Agent, NoAnswer, Tool, tool
from agent.context import clock, window
from agent.context.openings import Opening, parts_of
from agent.model import SENTENCES, ModelError
from agent.results import REPEATED
from agent.testing import ScriptedModel, calling
from agent.transcript import (
    CONTINUE,
    Call,
    Delta,
    Entry,
    Halt,
    Question,
    Reply,
    Restart,
    Result,
    Verdict,
    dumps,
    last_turn,
    loads,
)


@tool(repeatable=True)
async def double(n: int):
    """Double a number."""
    return 2 * n


def texts(request):
    return [parts_of(m).without_time() if isinstance(m, Question) else m.text for m in request.messages]


async def test_a_step_then_an_answer_then_a_follow_up():
    model, transcript = ScriptedModel(calling("double", "Doubling.", n=21), "42.", "Yes."), []
    agent = Agent(model, [double])
    assert await agent.ask("Twice 21?", transcript) == "42."
    assert await agent.ask("Sure?", transcript) == "Yes."
    assert texts(model.requests[-1]) == ["Twice 21?", "Doubling.", "42", "42.", "Sure?"]
    assert len({request.system for request in model.requests}) == 1
    assert [event async for event in agent.run(transcript)] == []


@pytest.mark.parametrize("hours", [-12, 14])
async def test_the_model_knows_the_time_in_the_given_zone(hours):
    model, zone = ScriptedModel("Hi."), timezone(timedelta(hours=hours))
    before = datetime.now(zone)
    await Agent(model, timezone=zone).ask("Hi")
    assert model.requests[0].messages[0].text in [
        f"Hi\n[Local time: {now:%A %Y-%m-%d %H:%M} UTC{hours:+}:00]" for now in (before, datetime.now(zone))
    ]


async def test_each_request_starts_with_the_one_before_it_across_midnight(monkeypatch):
    times = iter(["Monday 23:59", "Tuesday 00:01"])
    monkeypatch.setattr(clock, "now", lambda zone: next(times))
    model, transcript = ScriptedModel(calling("double", n=21), "42.", "Yes."), []
    await Agent(model, [double]).ask("Twice 21?", transcript)
    await Agent(model, [double]).ask("Sure?", loads(dumps(transcript)))
    for earlier, later in pairwise(model.requests):
        assert (later.system, later.messages[: len(earlier.messages)]) == (earlier.system, earlier.messages)
    assert model.requests[-1].messages[-1] == Opening(
        "Sure?\n[Local time: Tuesday 00:01]", time="Tuesday 00:01"
    )


def test_two_tools_cannot_share_a_name():
    with pytest.raises(ValueError, match="twice: double"):
        Agent(ScriptedModel(), [double, double])


async def test_at_the_step_limit_the_model_is_asked_to_answer_without_tools():
    model = ScriptedModel(calling("double", n=1), calling("double", n=2), "4.")
    assert await Agent(model, [double], max_steps=2).ask("Go") == "4."
    assert [request.may_call for request in model.requests] == [True, True, False]
    assert window.ANSWER_NOW in texts(model.requests[-1])[-1]


@pytest.mark.parametrize("last", [calling("double", n=3), "", ModelError("unavailable", "m")])
async def test_if_that_fails_too_the_findings_are_given(last):
    agent = Agent(ScriptedModel(calling("double", n=1), calling("double", n=2), last), [double], max_steps=2)
    with pytest.raises(NoAnswer) as ending:
        await agent.ask("Go")
    assert str(ending.value) == f"{SENTENCES['step_limit']}\n\nFound so far:\ndouble(1): 2\ndouble(2): 4"


async def test_a_model_that_only_repeats_is_guided_then_stopped_and_the_next_question_works():
    agent, transcript = Agent(ScriptedModel(*[calling("double", n=2)] * 4, "Hello."), [double]), []
    with pytest.raises(NoAnswer, match="kept repeating"):
        await agent.ask("Go", transcript)
    assert [entry.text for entry in transcript if isinstance(entry, Result)] == ["4", REPEATED, REPEATED]
    assert not last_turn(transcript).open_calls
    assert await agent.ask("Hi", transcript) == "Hello."


UNUSABLE = {
    "empty": Reply(),
    "only reasoning": Reply(" \n", reasoning="Hm."),
    "malformed": Reply("Action: ???", problem="Name a tool."),
    "cut off": Reply("", (Call("1", "double", {"n": 12}),), cut_off=True),
    "not a number": calling("double", n=float("nan")),
    "half an emoji": calling("double", n="\ud83d"),
    "too deep": calling("double", n=json.loads("[" * 220 + "]" * 220)),
}


@pytest.mark.parametrize("reply", UNUSABLE.values(), ids=UNUSABLE)
async def test_an_unusable_reply_is_sent_back_a_few_times_and_breaks_nothing(reply):
    model, transcript = ScriptedModel(reply, reply, reply, reply, "Mended."), []
    with pytest.raises(NoAnswer, match="cannot be used"):
        await Agent(model, [double]).ask("One", transcript)
    assert texts(model.requests[1])[-1] == transcript[1].problem
    assert not any(isinstance(entry, Result) for entry in transcript)
    assert await Agent(model, [double]).ask("Two", loads(dumps(transcript))) == "Mended."
    assert texts(model.requests[3]) == ["One", "(This was not answered.)", "Two"]


async def test_an_answer_that_is_cut_off_within_an_emoji_is_kept():
    assert await Agent(ScriptedModel(Reply("Well \ud83d", cut_off=True))).ask("Go") == "Well \ufffd"


async def test_a_stream_without_a_reply_is_not_asked_for_ever():
    class Silent(ScriptedModel):
        async def stream(self, request):
            self.requests.append(request)
            assert len(self.requests) < 10
            yield Delta("text", "")

    with pytest.raises(NoAnswer, match="cannot be used"):
        await Agent(Silent()).ask("Go")


async def test_calls_that_share_an_id_each_get_their_result():
    model = ScriptedModel(Reply("", (Call("x", "double", {"n": 1}), Call("x", "double", {"n": 2}))), "Done.")
    await Agent(model, [double]).ask("Go")
    assert texts(model.requests[1])[2:] == ["2", "4"]


@pytest.mark.parametrize(("reason", "kept"), [("rejected", False), ("overflow", False), ("timeout", True)])
async def test_a_question_that_the_server_refused_is_left_out_afterwards(reason, kept):
    model, transcript = ScriptedModel(ModelError(reason, "m"), "Fine."), []
    with pytest.raises(NoAnswer):
        await Agent(model).ask("One", transcript)
    assert transcript[-1].reason == reason
    assert await Agent(model).ask("Two", transcript) == "Fine."
    assert ("One" in texts(model.requests[-1])) == kept


@pytest.mark.parametrize("question", ["Short", "Most of the request " * 300], ids=["short", "long"])
async def test_an_overflow_shrinks_the_window_and_tries_again(question):
    model = ScriptedModel(ModelError("overflow", "m"), "Fine.")
    transcript = [*[Question("word " * 50), Reply("Yes.")] * 10, Question(question)]
    events = [event async for event in Agent(model).run(transcript)]
    assert (events[0], events[-1].text) == (Restart(), "Fine.")
    assert window.size(model.requests[1].messages) < window.size(model.requests[0].messages)
    assert texts(model.requests[1])[-1] == question.strip()


async def test_the_last_try_after_overflows_is_the_question_alone():
    model = ScriptedModel(*[ModelError("overflow", "m")] * 3, "Fine.")
    assert await Agent(model).ask("Hi", [Question("word " * 50), Reply("Yes.")] * 150) == "Fine."
    assert texts(model.requests[-1]) == ["Hi"]


async def test_a_question_that_cannot_fit_costs_no_request():
    events = Agent(ScriptedModel(context=4096)).run([Question("word " * 5000)])
    assert [event async for event in events] == [Halt("overflow", "scripted")]


async def test_closing_the_run_closes_the_models_stream_at_once():
    closed = []

    class Endless(ScriptedModel):
        async def stream(self, request):
            try:
                while True:
                    yield Delta("text", "la")
            finally:
                closed.append(True)

    async with aclosing(Agent(Endless()).run([Question("Sing")])) as events:
        await anext(events)
    assert closed


CALLS = st.lists(
    st.tuples(st.sampled_from(["read", "write", "pay", "unknown"]), st.integers(0, 2)), max_size=3
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(CALLS, max_size=5), st.sets(st.integers(1, 30)), st.booleans(), st.booleans())
def test_resuming_from_any_prefix_never_repeats_a_side_effect(steps, crashes, saved_last, approve):
    """A process dies at each of `crashes`, just before or just after it saves that entry."""
    ran = Counter()

    def counting(name, **options):
        async def run(arguments, context):
            ran[name, arguments["n"]] += 1
            await asyncio.sleep(0)
            return "ok"

        return Tool(name, name, {}, run, **options)

    tools = [
        counting("read", repeatable=True),
        counting("write", writes=True),
        counting("pay", approval=True, writes=True),
    ]
    script = [Reply("", tuple(Call(str(i), name, {"n": n}) for i, (name, n) in enumerate(s))) for s in steps]

    async def live():
        saved, pending = dumps([Question("Go")]), set(crashes)
        while not (turn := last_turn(transcript := loads(saved))).ended:
            transcript += [Verdict(call.id, approve) for call in turn.awaiting_verdict]
            model = ScriptedModel(*script[len(turn.steps) :], "Done.")
            async with aclosing(Agent(model, tools, max_steps=4).run(transcript)) as events:
                async for event in events:
                    if isinstance(event, Entry):
                        await asyncio.sleep(0)  # a tool that had been let go too early would run here
                        crashed = len(transcript) in pending
                        pending.discard(len(transcript))
                        if saved_last or not crashed:
                            saved = dumps(transcript)
                        if crashed:
                            break
        return turn

    turn = asyncio.run(live())
    assert all(count == 1 for (name, _), count in ran.items() if name != "read")
    assert approve or all(name != "pay" for name, _ in ran)
    for step in turn.steps:
        assert step.results.keys() == {call.id for call in step.reply.calls}
        assert all(ran[c.tool, c.arguments["n"]] for c in step.reply.calls if not step.results[c.id].failed)


@pytest.mark.parametrize("ending", ["So far 4.", calling("double", n=9)], ids=["answered", "halted"])
async def test_a_turn_goes_on_from_the_step_limit_with_a_fresh_allowance(ending):
    first, second = ([calling("double", n=n) for n in numbers] for numbers in ((1, 2), (3, 4)))
    model, transcript = ScriptedModel(*first, ending, *second, "8."), [Question("Go")]
    agent = Agent(model, [double], max_steps=2)
    [_ async for _ in agent.run(transcript)]
    assert last_turn(transcript).may_continue
    transcript = loads(dumps([*transcript, CONTINUE]))
    [_ async for _ in agent.run(transcript)]
    assert [request.may_call for request in model.requests] == [True, True, False] * 2
    assert texts(model.requests[3]) == ["Go", "", "2", "", "4"]
    assert last_turn(transcript).answer.text == "8."


def test_only_a_turn_at_the_step_limit_can_be_continued():
    assert last_turn([Question("Hi"), Reply("Hello."), CONTINUE]).ended
