"""Settling a turn's open calls: whatever happens to one becomes a result that the model reads."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from agent import citations, meter, results, steering
from agent.guards import outputs, repeats
from agent.secrets import scrubber
from agent.tool import Context, Output, Tool, ToolError, in_thread, output_of
from agent.tools import suspended
from agent.transcript import (
    AnswerNeeded,
    ApprovalNeeded,
    Call,
    Event,
    FormNeeded,
    Progress,
    Result,
    Started,
    Turn,
    last_turn,
    well_formed,
)
from agent.trust import Trust, mixed

log = logging.getLogger(__name__)

MAX_RESULT_CHARS = 2_000_000  # that are kept; a request carries as many as it has room for
NO_OUTPUT = "(no output)"
ONLY_IMAGES = "(no text, only images)"
WORDLESS = re.compile(r"-?[0-9.]+|true|false|null")  # a result that can carry no instruction

_Report: TypeAlias = Progress | Result | AnswerNeeded | FormNeeded


async def settle(turn: Turn, tools: Mapping[str, Tool], context: Context) -> AsyncGenerator[Event, None]:
    """Run the open calls side by side, but for those that wait for a person.

    Calls that share the folder of files run in turn, each once the caller has taken the last one's result.
    On getting a `Started`, the caller may still cancel a call by appending a `Result` for it.
    """
    waiting = turn.waiting_ids
    ready: list[Call] = []
    for call in turn.open_calls:
        if call.id in waiting:
            continue
        if obstacle := _obstacle(call, turn, tools, context):
            yield obstacle
        else:
            ready.append(call)
    for call in ready:
        tool = tools[call.tool]
        if (tool.writes or not tool.repeatable) and _is_open(call, context):
            yield Started(call.id)

    running = {call.id: call for call in ready if _is_open(call, context)}
    reports: asyncio.Queue[_Report] = asyncio.Queue()
    tasks = []

    def start(call: Call) -> None:
        own_context = replace(context, filled=turn.steps[-1].forms.get(call.id))
        tasks.append(asyncio.create_task(_run(call, tools[call.tool], own_context, reports)))

    in_turn = [call for call in running.values() if tools[call.tool].opens_files]
    for call in running.values():
        if call not in in_turn[1:]:
            start(call)
    try:
        files_given = [
            file for step in turn.steps for result in step.results.values() for file in result.files
        ]
        while running:
            report = await reports.get()
            if isinstance(report, Progress):
                if report.call_id in running:
                    yield report
                continue
            call = running.pop(report.call_id)
            if isinstance(report, Result):
                report = _finished(call, tools[call.tool], outputs.rationed(report, files_given), turn)
                files_given += report.files
            yield report
            if call in in_turn[:-1]:
                start(in_turn[in_turn.index(call) + 1])
    finally:
        for task in tasks:
            task.cancel()


def failure(tool: Tool, error: BaseException) -> str:
    """What the model is told of an exception that a tool raised."""
    if isinstance(error, ToolError):
        return str(error)
    log.warning("The tool %s failed", tool.name, exc_info=error)
    # HTTP clients quote the address in their errors, and it may hold a key.
    return re.sub(r"\b\w{1,16}://\S+", "[address]", f"The tool failed. {type(error).__name__}: {error}")


def _is_open(call: Call, context: Context) -> bool:
    return call in last_turn(context.transcript).open_calls


def _finished(call: Call, tool: Tool, result: Result, turn: Turn) -> Result:
    """The result as it is stored: never blank, and a refusal if it only says the same again."""
    if not result.whole.strip():
        result = replace(result, text=ONLY_IMAGES if result.images else NO_OUTPUT, note="")
    stale = tool.repeatable and not result.writes and repeats.nothing_new(call, result, turn)
    return results.refusal(call, "repeated", results.REPEATED) if stale else result


def _obstacle(
    call: Call, turn: Turn, tools: Mapping[str, Tool], context: Context
) -> Result | ApprovalNeeded | None:
    """Why the call cannot run now, if it cannot."""
    step = turn.steps[-1]
    tool = tools.get(call.tool)
    if tool and step.stands_at_a_form(call):  # it has passed the checks below
        is_lost = suspended.is_lost(step.forms[call.id].form.suspended)
        return results.cut_off_at_form(call) if is_lost and not tool.repeatable else None
    if call.id in step.started and not (tool and tool.repeatable):
        return results.unknown_outcome(call)
    if call in step.reply.calls[results.MAX_CALLS :]:
        return results.refusal(call, "not_run", results.TOO_MANY)
    if not tool:
        why = f"There is no tool called {call.tool}. The tools are: {', '.join(tools) or 'none'}."
        return results.refusal(call, "not_run", why)
    if call.id in step.verdicts:
        return None if step.verdicts[call.id] else results.denied(call)
    match repeats.ruling(call, tool, turn):
        case "refuse":
            return results.refusal(call, "repeated", results.REPEATED)
        case "remind":
            return results.refusal(call, "repeated", results.ALREADY_DONE)
        case "ask":
            wait = _approval_needed(call, tools, turn, context)
            return ApprovalNeeded(call.id, held=not wait or wait.held, again=True)
    wait = None if call.tool in turn.allowed else _approval_needed(call, tools, turn, context)
    if wait and wait.held and steering.refused(turn):
        return results.denied(call)
    return None if wait and turn.allows(call, wait) else wait


def _approval_needed(
    call: Call, tools: Mapping[str, Tool], turn: Turn, context: Context
) -> ApprovalNeeded | None:
    """The wait that the tool's own rule calls for, or else the one that outside text does."""
    try:
        if tools[call.tool].needs_approval(call.arguments, context):
            return ApprovalNeeded(call.id)
        return ApprovalNeeded(call.id, held=True) if steering.holds(call, tools, turn, context) else None
    except Exception:  # a rule sees the arguments before anything has checked them
        log.warning("The approval rule of %s failed, so a person decides", call.tool, exc_info=True)
        return ApprovalNeeded(call.id)


async def _run(call: Call, tool: Tool, context: Context, reports: asyncio.Queue[_Report]) -> None:
    """Run one call, and put its progress and then its result into `reports`. Nothing is raised."""
    loop = asyncio.get_running_loop()
    meter.current.set(None)  # a model that a tool asks is the tool's own affair
    citations.cited.set([])

    def progress(text: str) -> None:  # blocking tools call this from their thread
        with suppress(RuntimeError):  # which can outlive the loop
            loop.call_soon_threadsafe(reports.put_nowait, Progress(call.id, text))

    trusts = [tool.trust]  # and whatever the tool says that it quotes
    context = replace(context, progress=progress, quotes=trusts.append)
    deadline = asyncio.timeout(tool.timeout)
    report: Result | AnswerNeeded | FormNeeded
    try:
        async with deadline:
            output = output_of(await scrubber.current.get().run(tool, call.arguments, context))
        report = await _report(call, output)
    except (Exception, SystemExit, BaseExceptionGroup, asyncio.CancelledError) as error:
        # A cancellation may be the tool's own. If it is the run's, nobody reads this result.
        if isinstance(error, asyncio.CancelledError):
            report = results.unknown_outcome(call)
        elif deadline.expired():
            report = _timed_out(call, tool)
        else:
            report = Result(call.id, well_formed(failure(tool, error)), status="failed")
    if isinstance(report, Result):
        report = replace(
            report,
            text=report.text[:MAX_RESULT_CHARS],
            dropped=max(0, len(report.text) - MAX_RESULT_CHARS),
            trust=_trust(report, mixed(*trusts)),
            writes=tool.writes,
            sources=tuple(dict.fromkeys(citations.cited.get())),
        )
    loop.call_soon(reports.put_nowait, report)  # through the loop, as progress is, so as not to overtake it


async def _report(call: Call, output: Output) -> Result | AnswerNeeded | FormNeeded:
    """The entry for what a tool returned."""
    text = well_formed(output.text)
    if output.form:
        return FormNeeded(call.id, output.form)
    if output.options:
        return AnswerNeeded(call.id, text, tuple(map(well_formed, output.options)))
    gist = output.gist and well_formed(output.gist[:MAX_RESULT_CHARS])
    note = well_formed(output.note)
    result = Result(call.id, text, note=note, replaces=output.replaces, partial=output.partial, gist=gist)
    if not (output.files or output.images):
        return result
    files, images, notes = await in_thread(outputs.examined, output)
    return replace(result, files=files, images=images, note="\n".join(filter(None, [result.note, *notes])))


def _timed_out(call: Call, tool: Tool) -> Result:
    text = f"No result within {tool.timeout:g} s."
    if tool.repeatable:
        return Result(call.id, text, status="failed")
    return Result(call.id, f"{text} {results.UNKNOWN_OUTCOME}", status="unknown")


def _trust(result: Result, declared: Trust) -> Trust:
    if result.images:
        return "outside"  # nobody has read what an image says
    if declared == "unknown" and not result.files and WORDLESS.fullmatch(result.text):
        return "model"  # a bare number can tell the model to do nothing
    return declared
