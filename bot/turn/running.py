"""Carries a run from wherever it stands to its ending, or to a wait for approval."""

import time
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import replace

from agent import Agent, summary
from agent.documents import BadFile
from agent.model import ModelError
from agent.transcript import Delta, Entry, Event, Halt, Reply, Restart, Result, Turn
from bot import confidence, metrics
from bot.delivery.publisher import Publisher
from bot.jobs import Summarise
from bot.store import attachments as stored_attachments
from bot.store import conversations, questions
from bot.store.queue import push_chore
from bot.turn import attachments, billing, room
from bot.turn.attachments import Reworded
from bot.turn.ledger import Ledger
from bot.turn.showing import Showing
from bot.turn.tab import Overspent
from bot.view import card
from bot.worker import NotNow


async def carry_on(ledger: Ledger, agent: Agent) -> None:
    showing, run, agent = Showing(ledger, agent), ledger.run, replace(agent, budget=ledger.tab.budget)

    async def finish() -> None:
        run.done, place = True, run.ask.place
        writes = [conversations.save_run(run), *questions.settled(run.ask)]
        if ledger.turn.answer and summary.due(ledger.transcript, await agent.room()):
            writes.append(push_chore(conversations.summary_lane(place), Summarise(place, run.ask.author)))
        await ledger.lease.finish(*writes)

    if not ledger.concluded and not ledger.stop.pulled:
        try:
            async with showing.publisher() as publisher, ledger.stop.cutting(), ledger.tab.metering():
                await _work(ledger, agent, publisher)
        except BaseException:  # a fault or a hand-over
            if not ledger.concluded:
                await ledger.tab.rest()
            raise
    if not ledger.concluded:
        if ledger.stop.restart:
            await ledger.tab.rest()
            raise NotNow(0)
        if not ledger.lease.fresh:  # the publisher also stops a run whose lease is lost
            await ledger.lease.commit()
        await ledger.halt(Halt("stopped"))
    await showing.deliver(finish)


async def _work(ledger: Ledger, agent: Agent, publisher: Publisher) -> None:
    try:
        await _complete_question(ledger, agent)
        publisher.touch(step=bool(ledger.run.ask.heard))
        await _follow(ledger, agent, publisher)
    except Overspent as refusal:
        await ledger.halt(refusal.halt)


async def _complete_question(ledger: Ledger, agent: Agent) -> None:
    runtime, ask, question = ledger.visitor.runtime, ledger.run.ask, ledger.turn.question
    if ask.unread:
        await _reword(ledger, attachments.read(runtime, ask, question, await agent.capacity()))
    elif question.images and not question.images[0].data:  # resumed, from a history that holds no data
        images = await runtime.database.read(stored_attachments.images(ask.place))
        ledger.turn.question = replace(question, images=images)
        ledger.transcript[:] = (ledger.turn.question if e is question else e for e in ledger.transcript)


async def _reword(ledger: Ledger, rewording: Awaitable[Reworded]) -> None:
    """Put a fuller question in the place of the turn's own, or halt with the reason why not."""
    run = ledger.run
    try:
        reworded = await rewording
        writes = await room.book(ledger.visitor, ledger.lease, reworded.writes)
    except room.NoRoom as refusal:
        await ledger.halt(Halt("file", detail=str(refusal)))
        return
    except (BadFile, ModelError) as error:
        await ledger.halt(error.halt if isinstance(error, ModelError) else card.unreadable(error))
        return
    run.ask = replace(run.ask, unread=False, heard=reworded.heard or run.ask.heard)
    ledger.transcript.append(question := reworded.question)
    ledger.turn = Turn(question)
    stored = replace(question, images=tuple(replace(image, data="") for image in question.images))
    await ledger.save(stored, writes)


async def _follow(ledger: Ledger, agent: Agent, publisher: Publisher) -> None:
    runtime, since = ledger.visitor.runtime, time.monotonic()
    async with aclosing(agent.run(ledger.transcript)) as events:
        async for event in events:
            ledger.live.apply(event)
            if isinstance(event, Delta):
                if ledger.visitor.place.private:
                    publisher.touch(step=False)
                    if event.channel == "text" and not ledger.answer_began:
                        ledger.answer_began = time.time()
                continue
            if _needs_describing(ledger, event):
                ledger.transcript.pop()
                await _reword(ledger, attachments.describe(runtime, ledger.turn.question))
            elif isinstance(event, Entry):
                _measure(ledger.turn, agent, event, time.monotonic() - since)
                if isinstance(event, Reply):
                    ledger.transcript[-1] = confidence.discreet(ledger.visitor, ledger.turn, event)
                await ledger.save(ledger.transcript[-1])
                since = time.monotonic()
            elif isinstance(event, Restart) and event.cause:
                await billing.warn_of(runtime, event.cause)
            if ledger.turn.ended or ledger.stop.pulled:
                return
            ledger.answer_began = None
            publisher.touch(step=isinstance(event, Entry))


def _needs_describing(ledger: Ledger, event: Event) -> bool:
    refused = isinstance(event, Halt) and event.reason == "no_vision"
    return bool(refused and ledger.turn.question.images and ledger.visitor.runtime.settings.vision_model)


def _measure(turn: Turn, agent: Agent, entry: Entry, seconds: float) -> None:
    if isinstance(entry, Reply):
        metrics.record("model_seconds", seconds, entry.model)
        metrics.record("tokens", entry.usage.input_tokens, entry.model, "input")
        metrics.record("tokens", entry.usage.output_tokens, entry.model, "output")
    elif isinstance(entry, Result):
        called = {call.tool for call in turn.open_calls if call.id == entry.call_id}
        name = next((tool.name for tool in agent.tools if tool.name in called), "unknown")
        metrics.record("tool_calls", 1, name, "failed" if entry.failed else "ok")
