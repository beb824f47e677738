"""Settling a turn's open calls: whatever happens to one becomes a result that the model reads."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from agent import meter, outputs, repeats, sources, steering
from agent.repeats import MAX_CALLS, NO_OUTPUT, NOT_RUN, REPEATED
from agent.tool import Context, Tool, ToolError, in_thread, output_of
from agent.tools import scrubber
from agent.transcript import (
    AnswerNeeded,
    ApprovalNeeded,
    Call,
    Event,
    File,
    Image,
    Progress,
    Result,
    Started,
    Turn,
    well_formed,
)
from agent.trust import mixed

log = logging.getLogger(__name__)

MAX_RESULT_CHARS = 50_000  # or as many as the turn has room for
UNKNOWN_OUTCOME = "This call was interrupted and its outcome is unknown. Do not repeat it; tell the user."
ONLY_IMAGES = "(no text, only images)"
DENIED = "The user did not approve this call, so it was not run. Do not try it again."

_Report: TypeAlias = Progress | Result | AnswerNeeded


async def settle(turn: Turn, tools: Mapping[str, Tool], context: Context) -> AsyncGenerator[Event, None]:
    """Run the open calls side by side, but for those that wait for a person."""
    step = turn.steps[-1]
    ready: list[Call] = []
    for call in turn.open_calls:
        if call.id in step.questions:
            continue
        if refusal := _refusal(call, turn, tools):
            yield _not_run(call, refusal)
        elif call.id in step.asked and call.id not in step.verdicts:
            continue
        elif call.id not in step.asked and (wait := _wait(call, tools, turn, context)):
            yield _not_run(call, DENIED) if wait.held and steering.refused(turn) else wait
        else:
            ready.append(call)
    for call in ready:
        if not tools[call.tool].repeatable:
            yield Started(call.id)

    events: asyncio.Queue[_Report] = asyncio.Queue()
    tasks = [asyncio.create_task(_run(call, tools[call.tool], context, events)) for call in ready]
    try:
        running = {call.id: call for call in ready}
        given = [file for each in turn.steps for result in each.results.values() for file in result.files]
        while running:
            event = await events.get()
            if isinstance(event, Progress):
                if event.call_id in running:
                    yield event
                continue
            call = running.pop(event.call_id)
            if isinstance(event, Result):
                event = _finished(call, tools[call.tool], outputs.rationed(event, given), turn)
                given += event.files
            yield event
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


def _not_run(call: Call, why: str) -> Result:
    return Result(call.id, why, failed=True, trust="model")


def _finished(call: Call, tool: Tool, result: Result, turn: Turn) -> Result:
    if not result.text.strip():
        result = replace(result, text=ONLY_IMAGES if result.images else NO_OUTPUT)
    stale = tool.repeatable and not result.writes and repeats.nothing_new(call, result, turn)
    return _not_run(call, REPEATED) if stale else result


def _wait(call: Call, tools: Mapping[str, Tool], turn: Turn, context: Context) -> ApprovalNeeded | None:
    if call.tool in turn.allowed:
        return None
    try:
        if tools[call.tool].needs_approval(call.arguments, context):
            return ApprovalNeeded(call.id)
        return ApprovalNeeded(call.id, held=True) if steering.holds(call, tools, turn, context) else None
    except Exception:  # a rule sees the arguments before anything has checked them
        log.warning("The approval rule of %s failed, so a person decides", call.tool, exc_info=True)
        return ApprovalNeeded(call.id)


def _refusal(call: Call, turn: Turn, tools: Mapping[str, Tool]) -> str | None:
    step = turn.steps[-1]
    if call.id in step.started:
        return UNKNOWN_OUTCOME
    if call in step.reply.calls[MAX_CALLS:]:
        return NOT_RUN
    if call.tool not in tools:
        return f"There is no tool called {call.tool}. The tools are: {', '.join(tools) or 'none'}."
    if step.verdicts.get(call.id) is False:
        return DENIED
    return REPEATED if repeats.barred(call, tools[call.tool], turn) else None


async def _run(call: Call, tool: Tool, context: Context, events: asyncio.Queue[_Report]) -> None:
    loop = asyncio.get_running_loop()
    meter.current.set(None)  # a model that a tool asks is the tool's own affair
    sources.cited.set([])

    def progress(text: str) -> None:  # blocking tools call this from their thread
        with suppress(RuntimeError):  # which can outlive the loop
            loop.call_soon_threadsafe(events.put_nowait, Progress(call.id, text))

    failed, deadline, kinds = True, asyncio.timeout(tool.timeout), [tool.trust]
    files: tuple[File, ...] = ()
    images: tuple[Image, ...] = ()
    notes: list[str] = []
    context = replace(context, progress=progress, quotes=kinds.append)
    try:
        async with deadline:
            output = output_of(await scrubber.current.get().run(tool, call.arguments, context))
        text = well_formed(output.text)
        if output.options:
            asked = AnswerNeeded(call.id, text, tuple(map(well_formed, output.options)))
            loop.call_soon(events.put_nowait, asked)
            return
        if output.files or output.images:
            files, images, notes = await in_thread(outputs.examined, output)
        failed = False
    except (Exception, SystemExit, BaseExceptionGroup, asyncio.CancelledError) as error:
        # The cancellation may be the tool's own. If it is the run's, nobody reads this result.
        if isinstance(error, asyncio.CancelledError):
            text = UNKNOWN_OUTCOME
        elif deadline.expired():
            text = (
                f"No result within {tool.timeout:g} s. {'' if tool.repeatable else UNKNOWN_OUTCOME}".strip()
            )
        else:
            text = well_formed(failure(tool, error))
    if len(text) > (limit := max(MAX_RESULT_CHARS, 3 * context.room)):
        text = f"{text[:limit]}\n[clipped: {len(text) - limit} more characters]"
    trust = "outside" if images else mixed(*kinds)  # nobody has read what an image says
    result = Result(
        call.id, "\n".join(filter(None, [text, *notes])), failed, trust, tool.writes, files, images
    )
    result = replace(result, sources=tuple(dict.fromkeys(sources.cited.get())))
    loop.call_soon(events.put_nowait, result)  # through the loop, as progress is, so as not to overtake it
