"""Carries a run through its phases, from wherever it stands, until it is done or waits for a person."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace

from agent import Agent
from agent.toolsearch import FIND_TOOLS
from agent.transcript import Delta, Entry, Event, Halt, Reply, Restart, Result, Turn
from bot import metrics
from bot.policy import billing, private_results
from bot.policy.spend_meter import Overspent
from bot.run.ending import deliver
from bot.run.journal import Journal
from bot.run.state import Reading, Working
from bot.run.surface import Publisher, Surface
from bot.store import questions
from bot.worker import NotNow


async def carry_on(journal: Journal, agent: Agent, surface: Surface) -> None:
    agent, stop = replace(agent, budget=journal.tab.budget), journal.stop
    if not journal.run.outcome and not stop.pulled:
        try:
            async with Publisher(journal, agent, surface) as card, stop.cutting(), journal.tab.metering():
                try:
                    with _listening(journal, card):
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
        if not journal.turn.ended:
            await journal.halt_stopped()
    journal.report()
    await deliver(journal, agent, surface)


@contextmanager
def _listening(journal: Journal, card: Publisher) -> Iterator[None]:
    """Each commit looks behind the run. This is for what comes while a long step is under way."""

    async def listen() -> None:
        while await journal.stop.news.wait():
            journal.stop.news.clear()
            if journal.heed(await journal.lease.database.read(questions.behind(journal.caller.place))):
                card.touch(step=True)

    task = asyncio.create_task(listen())
    try:
        yield
    finally:
        task.cancel()


async def _read(journal: Journal, agent: Agent, card: Publisher) -> None:
    for feature in journal.features:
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
    if isinstance(event, Halt):
        journal.transcript.pop()
        for feature in journal.features:
            if feature.on_halt and await feature.on_halt(journal, event):
                return
        await journal.halt(event)
    elif isinstance(event, Entry):
        if isinstance(event, Reply):
            journal.transcript[-1] = private_results.discreet(journal.caller, journal.turn, event)
        stored = [
            w
            for f in journal.features
            if f.on_result and isinstance(event, Result)
            for w in await f.on_result(journal, event)
        ]
        await journal.save(journal.transcript[-1:], *stored)
    elif isinstance(event, Restart) and event.cause:
        await billing.warn_of(journal.caller.runtime, event.cause)


def _measure(turn: Turn, agent: Agent, event: Event, seconds: float) -> None:
    if isinstance(event, Reply):
        metrics.record("model_seconds", seconds, event.model)
        metrics.record("tokens", event.usage.input_tokens, event.model, "input")
        metrics.record("tokens", event.usage.output_tokens, event.model, "output")
    elif isinstance(event, Result):
        called = {call.tool for call in turn.open_calls if call.id == event.call_id}
        name = next(iter(called & {FIND_TOOLS, *(tool.name for tool in agent.tools)}), "unknown")
        metrics.record("tool_calls", 1, name, "failed" if event.failed else "ok")
