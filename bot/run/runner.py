"""Carries a run through its phases, from wherever it stands, until it is done or waits for a person."""

import logging
import time
from contextlib import aclosing
from dataclasses import replace

from agent import Agent
from agent.transcript import Delta, Entry, Event, Halt, Reply, Restart, Result, Turn
from bot import confidence, metrics
from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.run import billing
from bot.run.journal import Journal
from bot.run.state import Delivering, Reading, Working
from bot.run.surface import Publisher, Surface, look_of
from bot.run.tab import Overspent
from bot.store.pacing import Urgency
from bot.worker import NotNow

log = logging.getLogger(__name__)


async def carry_on(journal: Journal, agent: Agent, surface: Surface) -> None:
    agent, stop = replace(agent, budget=journal.tab.budget), journal.stop
    if not journal.run.outcome and not stop.pulled:
        try:
            async with Publisher(journal, agent, surface) as card, stop.cutting(), journal.tab.metering():
                try:
                    await _read(journal, agent, card)
                    await _work(journal, agent, card)
                except Overspent as refusal:
                    await journal.halt(refusal.halt)
        except BaseException:  # a fault or a hand-over
            if not journal.run.outcome:
                await journal.tab.rest()
            raise
    if not journal.run.outcome:
        if stop.restart:
            await journal.tab.rest()
            raise NotNow(0)
        if not journal.lease.fresh:  # the publisher also stops a run whose lease is lost
            await journal.lease.commit()
        await journal.halt(Halt("stopped"))
    await _deliver(journal, agent, surface)


async def _read(journal: Journal, agent: Agent, card: Publisher) -> None:
    for feature in journal.caller.runtime.features:
        if feature.on_reading and isinstance(journal.run.phase, Reading):
            await feature.on_reading(journal, agent)
            card.touch(step=bool(journal.run.heading))


async def _work(journal: Journal, agent: Agent, card: Publisher) -> None:
    if not isinstance(journal.run.phase, Working):
        return
    since = time.monotonic()
    async with aclosing(agent.run(journal.transcript)) as events:
        async for event in events:
            card.live.apply(event)
            if isinstance(event, Delta):
                if journal.caller.place.private:
                    card.touch(step=False)
                    if event.channel == "text" and not journal.answer_began:
                        journal.answer_began = time.time()
                continue
            _measure(journal.turn, agent, event, time.monotonic() - since)
            await _record(journal, event)
            if journal.turn.ended or journal.stop.pulled:
                return
            since, journal.answer_began = time.monotonic() if isinstance(event, Entry) else since, None
            card.touch(step=isinstance(event, Entry))


async def _record(journal: Journal, event: Event) -> None:
    runtime = journal.caller.runtime
    if isinstance(event, Halt):
        journal.transcript.pop()
        for feature in runtime.features:
            if feature.on_halt and await feature.on_halt(journal, event):
                return
        await journal.halt(event)
    elif isinstance(event, Entry):
        if isinstance(event, Reply):
            journal.transcript[-1] = confidence.discreet(journal.caller, journal.turn, event)
        await journal.save(journal.transcript[-1:])
    elif isinstance(event, Restart) and event.cause:
        await billing.warn_of(runtime, event.cause)


async def _deliver(journal: Journal, agent: Agent, surface: Surface) -> None:
    """Each page is recorded as it goes out, the last with the job's end, so a crash repeats none."""
    phase, features = journal.run.phase, journal.caller.runtime.features
    assert isinstance(phase, Delivering)
    posts = surface.ending(journal.turn, look_of(journal, agent), journal.run, phase)
    closing = [write for f in features if f.on_end for write in await f.on_end(journal, agent)]
    surface.slot_taken_at = journal.slot_taken_at
    # The last page at least: a change of language or options since a crash may have made them fewer.
    left = posts[min(phase.sent, len(posts) - 1) :]

    async def record(sent: MessageRef | None) -> None:
        del left[0]
        if left:
            await journal.lease.commit(*journal.advance(replace(phase, sent=len(posts) - len(left))))
        else:  # after a wait, the run goes on where the buttons are
            await journal.lease.finish(*journal.advance(phase.then, card=sent), *closing)

    try:
        while left:
            await surface.send(lambda: left[0], Urgency.ANSWER, record)
    except Gone as refusal:
        log.info("The ending cannot be delivered: %s", refusal)
    if not journal.lease.ended:
        await journal.lease.finish(*journal.advance(phase.then), *closing)


def _measure(turn: Turn, agent: Agent, event: Event, seconds: float) -> None:
    if isinstance(event, Reply):
        metrics.record("model_seconds", seconds, event.model)
        metrics.record("tokens", event.usage.input_tokens, event.model, "input")
        metrics.record("tokens", event.usage.output_tokens, event.model, "output")
    elif isinstance(event, Result):
        called = {call.tool for call in turn.open_calls if call.id == event.call_id}
        name = next((tool.name for tool in agent.tools if tool.name in called), "unknown")
        metrics.record("tool_calls", 1, name, "failed" if event.failed else "ok")
