import asyncio
from contextlib import aclosing

import pytest

from agent import Agent, Context, File, Tool, ToolError, tool
from agent.hooks import hook_tool
from agent.model import explain
from agent.results import ALREADY_DONE, DENIED, REPEATED, UNKNOWN_OUTCOME
from agent.testing import ScriptedModel, calling
from agent.transcript import (
    ApprovalNeeded,
    Call,
    Halt,
    Progress,
    Question,
    Reply,
    Result,
    Started,
    Verdict,
    WrapUp,
    dumps,
    last_turn,
    loads,
)


async def run(tools, *script, transcript=None):
    transcript = transcript or [Question("Go")]
    events = [
        event async for event in Agent(ScriptedModel(*script, "Done.", context=16_000), tools).run(transcript)
    ]
    assert loads(dumps(transcript)) == transcript
    return events


async def results(tools, *script, **options):
    return [event for event in await run(tools, *script, **options) if isinstance(event, Result)]


def together(*calls):
    return Reply("", tuple(Call(str(n), name, arguments) for n, (name, arguments) in enumerate(calls)))


def recorder(name="send", **options):
    sent = []

    async def record(arguments, context):
        sent.append(arguments)
        return f"{len(sent)}"

    return Tool(name, "Record.", {"type": "object"}, record, **options), sent


async def test_calls_of_one_reply_run_side_by_side():
    barrier = asyncio.Barrier(3)

    @tool(timeout=5)
    async def meet(n: int):
        """Meet."""
        await barrier.wait()
        return n

    found = await results([meet], together(*(("meet", {"n": n}) for n in range(3))))
    assert {result.call_id: result.text for result in found} == {"0": "0", "1": "1", "2": "2"}


async def test_progress_from_a_thread_comes_before_the_result():
    @tool(repeatable=True)
    def work(context: Context):
        """Work."""
        context.progress("half")
        return "all"

    assert (await run([work], calling("work")))[1:3] == [Progress("call_1", "half"), Result("call_1", "all")]


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (ToolError("No such city."), "No such city."),
        (OSError("401 for https://api.example/?key=secret"), "The tool failed. OSError: 401 for [address]"),
        (TimeoutError("its own"), "The tool failed. TimeoutError: its own"),
        (SystemExit(2), "The tool failed. SystemExit: 2"),
        (StopIteration(), "The tool failed. RuntimeError: coroutine raised StopIteration"),
        (ValueError("\ud83d"), "The tool failed. ValueError: \ufffd"),
        (asyncio.CancelledError(), UNKNOWN_OUTCOME),
    ],
)
async def test_whatever_a_tool_raises_becomes_a_result(error, text):
    @tool
    def fail():
        """Fail."""
        raise error

    status = "unknown" if isinstance(error, asyncio.CancelledError) else "failed"
    assert await results([fail], calling("fail")) == [Result("call_1", text, status)]


@pytest.mark.parametrize(
    ("value", "text", "failed"),
    [
        (" \n", "(no output)", False),
        ("a\ud83d", "a\ufffd", False),
        (None, "null", False),
    ],
    ids=["blank", "surrogate", "not text"],
)
async def test_whatever_a_tool_returns_can_be_stored_and_sent(value, text, failed):
    odd = Tool("odd", "Odd.", {}, lambda *_: asyncio.sleep(0, value))
    [result] = await results([odd], calling("odd"))
    assert result.text.endswith(text)
    assert result.failed == failed


@pytest.mark.parametrize("repeatable", [True, False])
async def test_a_timeout_says_whether_the_call_may_have_had_an_effect(repeatable):
    slow = Tool("slow", "Slow.", {}, lambda *_: asyncio.Future(), repeatable=repeatable, timeout=0.01)
    [result] = await results([slow], calling("slow"))
    assert result.text.startswith("No result within 0.01 s.")
    assert (UNKNOWN_OUTCOME in result.text) != repeatable


async def test_an_unknown_tool_gets_the_list_of_tools():
    [result] = await results([recorder()[0]], calling("sned"))
    assert result == Result("call_1", "There is no tool called sned. The tools are: send.", "not_run")


async def test_closing_the_run_cancels_its_tools():
    cancelled = asyncio.Event()

    @tool
    async def wait(context: Context):
        """Wait."""
        context.progress("waiting")
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    async with aclosing(Agent(ScriptedModel(calling("wait")), [wait]).run([Question("Go")])) as events:
        async for event in events:
            if isinstance(event, Progress):
                break
    assert await asyncio.wait_for(cancelled.wait(), 5)


@pytest.mark.parametrize("approved", [True, False])
async def test_only_the_call_that_needs_approval_waits(approved):
    send, sent = recorder(approval=lambda arguments, _: arguments["sum"] > 10)
    transcript = [Question("Go")]
    await run([send], together(("send", {"sum": 99}), ("send", {"sum": 1})), transcript=transcript)
    assert last_turn(transcript).paused
    assert await run([send], transcript=transcript) == []
    assert sent == [{"sum": 1}]
    [result] = await results([send], transcript=[*transcript, Verdict("0", approved)])
    assert (result.text, len(sent)) == (("2", 2) if approved else (DENIED, 1))


async def test_an_approval_rule_that_fails_asks_a_person():
    send, sent = recorder(approval=lambda arguments, _: arguments["sum"] > 10)
    transcript = [Question("Go")]
    await run([send], calling("send", amount=99), transcript=transcript)
    assert (last_turn(transcript).paused, sent) == (True, [])


async def test_a_call_that_had_started_is_not_run_again():
    send, sent = recorder()
    found = await results(
        [send], calling("send"), transcript=[Question("Go"), calling("send"), Started("call_1")]
    )
    assert ([result.text for result in found], sent) == ([UNKNOWN_OUTCOME, ALREADY_DONE], [])


async def test_the_same_call_twice_in_one_reply_runs_once():
    send, sent = recorder()
    found = await results([send], together(("send", {"to": "Ann"}), ("send", {"to": "Ann"})))
    assert ({result.call_id: result.text for result in found}, len(sent)) == ({"0": "1", "1": REPEATED}, 1)


async def test_a_read_may_be_repeated_after_a_write_but_a_write_never():
    tools = [
        recorder("read", repeatable=True, trust="model")[0],
        recorder("write", writes=True, trust="model")[0],
    ]
    script = [
        calling("read"),
        calling("write", n=1),
        calling("read"),
        calling("write", n=2),
        calling("write", n=1),
    ]
    assert [result.text for result in await results(tools, *script)] == ["1", "1", "2", "2", ALREADY_DONE]


@pytest.mark.parametrize(("repeatable", "second"), [(True, "Busy."), (False, ALREADY_DONE)])
async def test_a_failed_call_gets_a_second_try_only_if_that_is_safe(repeatable, second):
    @tool(repeatable=repeatable)
    def flaky():
        """Fail."""
        raise ToolError("Busy.")

    found = await results([flaky], calling("flaky"), calling("flaky"))
    assert [result.text for result in found] == ["Busy.", second]


def giving(name, *values, **options):
    """A tool that gives these in turn, and the list of those that it has not given."""
    left = list(values)

    def give():
        """Give."""
        return left.pop(0)

    give.__name__ = name
    return tool(**options)(give), left


@pytest.mark.parametrize("repeatable", [True, False])
async def test_a_call_whose_result_changes_may_be_repeated(repeatable):
    states = ["10%", "40%", "40%", "80%", "90%", "done"]
    status, left = giving("status", *states, repeatable=repeatable, writes=False)
    events = await run([status], *[calling("status")] * 6)
    assert ([e.text for e in events if isinstance(e, Result)][-1], left) == ("done", [])
    assert not any(isinstance(event, WrapUp) for event in events)


async def test_a_wait_between_polls_is_no_loop():
    status, _ = giving("status", "10%", "40%", "80%", "done", writes=False)
    wait, left = giving("wait", None, None, None, writes=False)
    found = await results([status, wait], *[calling("status"), calling("wait")] * 3, calling("status"))
    assert (found[-1].text, left) == ("done", [])


@pytest.mark.parametrize(
    ("value", "options", "runs"),
    [("Same", {"repeatable": True}, 3), ("Same", {"writes": False}, 2)],
)
async def test_a_call_that_brings_nothing_new_is_stopped(value, options, runs):
    same, left = giving("same", *[value] * 3, **options)
    events = await run([same], *[calling("same")] * 3)
    assert 3 - len(left) == runs
    assert WrapUp("repeating") in events


async def test_two_calls_that_take_turns_and_bring_nothing_new_are_stopped():
    tools = [giving(name, *"xxx", repeatable=True)[0] for name in "ab"]
    assert WrapUp("repeating") in await run(tools, *map(calling, "ababa"))


@pytest.mark.parametrize(("approved", "repeatable"), [(True, False), (False, False), (False, True)])
async def test_a_person_is_not_asked_twice_about_one_call(approved, repeatable):
    pay, left = giving("pay", "Receipt 1", "Receipt 2", approval=True, repeatable=repeatable)
    transcript = [Question("Go"), calling("pay"), ApprovalNeeded("call_1"), Verdict("call_1", approved)]
    found = await results([pay], calling("pay"), transcript=transcript)
    assert (found[-1].text, len(left)) == (ALREADY_DONE if approved else REPEATED, 2 - approved)


async def test_a_large_context_takes_a_long_result_whole():
    long, _ = giving("long", text := "word " * 50_000)
    model = ScriptedModel(calling("long"), "Done.", context=200_000)
    await Agent(model, [long]).ask("Go")
    assert model.requests[-1].messages[-1].text == text


async def test_a_reply_with_a_thousand_calls_runs_ten_and_may_ask_for_the_others_again():
    ran = []

    @tool
    async def send(n: int) -> str:
        """Send."""
        ran.append(n)
        return "Sent."

    flood = together(*(("send", {"n": n}) for n in range(1000)))
    found = await results([send], flood, calling("send", n=10))
    assert ran == list(range(11)) and len(found) < 30
    assert any(result.failed and "Not run" in result.text for result in found)


async def test_a_tool_returns_text_and_files():
    @tool
    def report() -> list[str | File]:
        """Make a report."""
        return ["Two pages.", File("report.pdf", b"%PDF\xff")]

    transcript = []
    model = ScriptedModel(calling("report"), "Here.")
    await Agent(model, [hook_tool(report, after=lambda _, text: text.upper())]).ask("Report?", transcript)
    (result,) = (entry for entry in transcript if isinstance(entry, Result))
    assert result.text == "TWO PAGES."
    assert model.requests[-1].messages[-1].text == "TWO PAGES.\n[The user gets the file 'report.pdf'.]"
    assert result.files == (File("report.pdf", b"%PDF\xff"),)
    assert loads(dumps([result]))[0].files == (File("report.pdf"),)


def test_a_halt_of_the_applications_own_is_explained():
    assert explain(Halt("quota")) == "The turn ended without an answer (quota)."
