"""Carries a run through its phases, from wherever it stands, until it is done or waits for a person."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

from agent.toolsearch import FIND_TOOLS
from agent.transcript import Delta, Entry, Event, Halt, Reply, Restart, Result
from bot import metrics
from bot.chat import Audience
from bot.language import t
from bot.policy import alerts, private_results
from bot.policy.spending import Overspent
from bot.run.ending import deliver
from bot.run.hooks import Reworded
from bot.run.journal import Journal
from bot.run.publisher import Publisher
from bot.run.state import Reading, Working
from bot.store import questions
from bot.store.ops import Write
from bot.worker import NotNow


async def carry_on(journal: Journal) -> None:
    if not journal.run.outcome and not journal.stop.pulled:
        try:
            await _read_and_work(journal)
        except BaseException:  # a fault or a hand-over
            if not journal.run.outcome:
                await journal.meter.commit_while_idle()
            raise
    if not journal.run.outcome:
        await _after_a_stop(journal)
    journal.report()
    await deliver(journal)


async def _read_and_work(journal: Journal) -> None:
    async with Publisher(journal) as card, journal.stop.cutting(), journal.meter.metering():
        try:
            with _listening(journal, card):
                if isinstance(journal.run.phase, Reading):
                    await _read(journal, card)
                if isinstance(journal.run.phase, Working):
                    await _work(journal, card)
        except Overspent as refusal:
            await journal.halt(refusal.halt)


async def _after_a_stop(journal: Journal) -> None:
    if journal.stop.restart:  # more of the question has come, and the job's next try takes that in
        await journal.meter.commit_while_idle()
        raise NotNow(0)
    if not journal.lease.fresh:  # the publisher also stops a run whose lease is lost, and then this raises
        await journal.lease.commit()
    if not journal.turn.ended:
        await journal.halt_stopped()


@contextmanager
def _listening(journal: Journal, card: Publisher) -> Iterator[None]:
    """Each commit looks behind the run. This is for what comes while a long step is under way."""

    async def listen() -> None:
        while await journal.stop.news.wait():
            journal.stop.news.clear()
            behind = await journal.lease.database.read(questions.behind(journal.caller.place))
            journal.give_way_to_edit(behind)
            if journal.note_remarks(behind):
                card.touch(step=True)

    task = asyncio.create_task(listen())
    try:
        yield
    finally:
        task.cancel()


async def _read(journal: Journal, card: Publisher) -> None:
    read = next((hooks.on_reading for hooks in journal.hooks if hooks.on_reading), None)
    outcome = await read(journal.view()) if read else Halt("file", detail=t("I cannot read files here."))
    await _apply(journal, outcome)
    card.touch(step=bool(journal.run.heading))


async def _work(journal: Journal, card: Publisher) -> None:
    step_began = time.monotonic()
    async with aclosing(journal.agent.run(journal.transcript)) as events:
        async for event in events:
            card.live.apply(event)
            if isinstance(event, Delta):
                _stream(journal, card, event)
                continue
            _measure(journal, event, time.monotonic() - step_began)
            await _record(journal, event)
            if journal.turn.ended or journal.stop.pulled:
                return
            if isinstance(event, Entry):
                step_began = time.monotonic()
            journal.answer_began = None
            card.touch(step=isinstance(event, Entry))


def _stream(journal: Journal, card: Publisher, delta: Delta) -> None:
    """Only the asker's own chat sees a reply as it is written."""
    if journal.caller.audience is Audience.ASKER:
        card.touch(step=False)
        if delta.channel == "text" and not journal.answer_began:
            journal.answer_began = time.time()


async def _record(journal: Journal, event: Event) -> None:
    """The loop has appended an entry to the transcript already."""
    if isinstance(event, Halt):
        journal.transcript.pop()  # a feature may know a way on
        await _apply(journal, await _instead_of(journal, event))
    elif isinstance(event, Reply):
        journal.transcript[-1] = private_results.hide_draft(journal.caller, journal.turn, event)
        await journal.save(journal.transcript[-1:])
    elif isinstance(event, Result):
        await journal.save([event], *await _kept_of(journal, event))
    elif isinstance(event, Entry):
        await journal.save([event])
    elif isinstance(event, Restart) and event.cause:
        await alerts.warn_of(journal.caller.runtime, event.cause)


async def _instead_of(journal: Journal, halt: Halt) -> Reworded | Halt:
    for hooks in journal.hooks:
        outcome = await hooks.on_halt(journal.view(), halt) if hooks.on_halt else None
        if outcome:
            return outcome
    return halt


async def _kept_of(journal: Journal, result: Result) -> list[Write]:
    writes: list[Write] = []
    for hooks in journal.hooks:
        if hooks.on_result:
            writes += await hooks.on_result(journal.view(), result)
    return writes


async def _apply(journal: Journal, outcome: Reworded | Halt) -> None:
    if isinstance(outcome, Halt):
        await journal.halt(outcome)
    else:
        await journal.reword(outcome)


def _measure(journal: Journal, event: Event, seconds: float) -> None:
    if isinstance(event, Reply):
        metrics.record("model_seconds", seconds, event.model)
        metrics.record("tokens", event.usage.input_tokens, event.model, "input")
        metrics.record("tokens", event.usage.output_tokens, event.model, "output")
    elif isinstance(event, Result):
        called = next((call.tool for call in journal.turn.open_calls if call.id == event.call_id), "")
        # A name that the model made up must not become a label.
        known = called == FIND_TOOLS or any(tool.name == called for tool in journal.agent.tools)
        metrics.record("tool_calls", 1, called if known else "unknown", "failed" if event.failed else "ok")
