"""Carries a run from wherever it stands to its ending, or to a wait for approval."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from agent import Agent, summary
from agent.documents import Unreadable
from agent.model import ModelError
from agent.transcript import Delta, Entry, Halt, Reply, Restart, Result, Turn, Usage, last_turn
from bot import metrics, quota
from bot.access import Visitor
from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.delivery.publisher import Publisher
from bot.delivery.sender import Sender
from bot.jobs import Decide, Summarise, dump_job
from bot.quota import Account
from bot.runtime import StopSwitch
from bot.store import attachments as stored_attachments
from bot.store import conversations, questions, usage
from bot.store.conversations import Run
from bot.store.database import Command
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push, push_chore
from bot.turn import attachments, billing
from bot.turn.attachments import Reworded
from bot.view import card, notices
from bot.view.post import Post, clip
from bot.worker import NotNow

log = logging.getLogger(__name__)

NOTIFY_AFTER_SECONDS = 30
NOT_ERRORS = ("stopped", "expired", "quota", "denied", "file")


@dataclass
class Running:
    visitor: Visitor
    lease: Lease
    agent: Agent
    run: Run
    transcript: list[Entry]
    likely: Usage
    stop: StopSwitch
    turn: Turn = field(init=False)
    _live: card.Live = field(default_factory=card.Live)
    _answer_began: float | None = None

    def __post_init__(self) -> None:
        self.turn = last_turn(self.transcript)
        self.stop.may_restart = not self.turn.steps
        self._account = Account(self.visitor)
        self._sender = Sender(self.visitor.runtime.bot, self.lease, self.run.ask.place)

    async def carry_on(self) -> None:
        if self.run.seconds is None:
            await self._think()
        try:
            await self._deliver()
        except Gone as refusal:
            log.info("The ending cannot be delivered: %s", refusal)
            await self._finish()

    async def halt(self, halt: Halt, paid: Sequence[Reply] = ()) -> None:
        if not self.turn.ended:
            self.transcript.append(halt)
            await self._save(halt, paid)

    async def _think(self) -> None:
        running = self.visitor.runtime.running
        publisher = Publisher(self._sender, self.run.card, self._draw, self._keep, self.stop.pull, running)
        if not self.stop.pulled:
            async with publisher:
                try:
                    async with asyncio.timeout(None) as self.stop.scope:
                        await self._follow(publisher)
                except TimeoutError:
                    if not self.stop.pulled:
                        raise
                finally:
                    self.stop.scope = None
        if self.run.seconds is None and self.stop.restart:
            raise NotNow(0)
        if self.run.seconds is None:
            if not self.lease.fresh:  # the publisher also stops a run whose lease is lost
                await self.lease.commit()
            await self.halt(Halt("stopped"))

    async def _reword(self, rewording: Callable[[list[Reply]], Awaitable[Reworded]]) -> None:
        """Put a fuller question in the place of the turn's own, or halt with the reason why not."""
        paid: list[Reply] = []
        try:
            reworded = await rewording(paid)
        except (Unreadable, ModelError) as error:
            halt = error.halt if isinstance(error, ModelError) else card.unreadable(error)
            await self.halt(halt, paid)
            return
        self.run.ask = replace(self.run.ask, unread=False, heard=reworded.heard or self.run.ask.heard)
        self.transcript.append(question := reworded.question)
        self.turn = Turn(question)
        stored = replace(question, images=tuple(replace(image, data="") for image in question.images))
        await self._save(stored, paid, [*reworded.writes, conversations.save_run(self.run)])

    async def _follow(self, publisher: Publisher) -> None:
        runtime, question = self.visitor.runtime, self.turn.question
        if self.run.ask.unread:
            room = await self.agent.room()
            await self._reword(partial(attachments.read, runtime, self.run.ask, question, room))
            publisher.touch(step=True)
        elif question.images and not question.images[0].data:  # resumed, from a history that holds no data
            images = await runtime.database.read(stored_attachments.images(self.run.ask.place))
            self.turn.question = replace(question, images=images)
            self.transcript[:] = (self.turn.question if e is question else e for e in self.transcript)
        since = time.monotonic()
        async with aclosing(self.agent.run(self.transcript)) as events:
            async for event in events:
                self._live.apply(event)
                if isinstance(event, Halt) and event.reason == "no_vision" and self._can_describe():
                    self.transcript.pop()
                    await self._reword(partial(attachments.describe, runtime, self.turn.question))
                    continue
                if isinstance(event, Restart) and event.cause:
                    await billing.warn_of(runtime, event.cause)
                if isinstance(event, Entry):
                    self._measure(event, time.monotonic() - since)
                    await self._save(event)
                    since = time.monotonic()
                    if self.turn.ended or self.stop.pulled:
                        return
                    publisher.touch(step=True)
                elif not isinstance(event, Delta):
                    publisher.touch(step=False)
                elif self.visitor.place.private:
                    publisher.touch(step=False)
                    if event.channel == "text":
                        self._answer_began = self._answer_began or time.time()
                if isinstance(event, Reply | Restart):
                    self._answer_began = None

    def _measure(self, entry: Entry, seconds: float) -> None:
        if isinstance(entry, Reply):
            metrics.record("model_seconds", seconds, entry.model)
            metrics.record("tokens", entry.usage.input_tokens, entry.model, "input")
            metrics.record("tokens", entry.usage.output_tokens, entry.model, "output")
        elif isinstance(entry, Result):
            called = {call.tool for call in self.turn.open_calls if call.id == entry.call_id}
            name = next((tool.name for tool in self.agent.tools if tool.name in called), "unknown")
            metrics.record("tool_calls", 1, name, "failed" if entry.failed else "ok")

    def _can_describe(self) -> bool:
        return bool(self.turn.question.images and attachments.intake(self.visitor.runtime).vision_model)

    async def _save(self, entry: Entry, paid: Sequence[Reply] = (), more: Sequence[Command] = ()) -> None:
        """One commit for the entry and all that follows from it."""
        self.turn.add(entry)
        ask, day = self.run.ask, quota.day(self.visitor.runtime.settings)
        self.stop.may_restart = not self.turn.steps
        spent: Counter[str] = Counter()
        for reply in [entry] if isinstance(entry, Reply) else paid:
            spent.update(billing.cost(self._account, reply, self.likely))
        writes = [*conversations.append(ask.place, [entry]), *more]
        if self.turn.ended or self.turn.paused:
            writes += self._conclude(day)
        check = questions.stopped(ask.place, ask.run)  # in case its signal was lost
        *_, totals, stopped = await self.lease.commit(*writes, usage.add(day, spent), *check.commands)
        if stopped and not self.turn.ended:
            self.stop.pull()
        if isinstance(entry, Halt):
            await billing.warn_of(self.visitor.runtime, entry)
        held = {} if self.turn.ended else self.run.hold.amounts
        totals = {name: total - held.get(name, 0) for name, total in zip(spent, totals, strict=True)}
        await billing.warn_near_cap(self._account, totals)
        if over := self._account.reached(totals):
            await self.halt(Halt("quota", detail=over[0].partition(":")[0]))

    def _conclude(self, day: str) -> list[Command]:
        run, halt, now = self.run, self.turn.halt, time.time()
        began = (self.turn.answer and self._answer_began) or now
        run.seconds, run.asked_model = now - run.started_at, self.agent.model.name
        stopped = halt is not None and halt.reason in ("stopped", "expired")
        run.apart = not stopped and began - run.ask.asked_at > NOTIFY_AFTER_SECONDS
        if self.turn.paused:
            run.pauses, run.waiting_for = run.pauses + 1, self.turn.awaiting_verdict[0].tool
            expiry = dump_job(Decide(run.ask.run, run.ask.place, run.pauses, "expired"))
            due = now + self.visitor.runtime.settings.approval_seconds
            timer = push("chores", conversations.approval_lane(run.ask.place), expiry, due=due)
            return [conversations.save_run(run), timer]
        log.info("The run ended after %.1f s: %s", run.seconds, halt.reason if halt else "answered")
        metrics.record("turn_seconds", run.seconds, halt.reason if halt else "answered")
        failed = halt is not None and halt.reason not in NOT_ERRORS
        writes = [conversations.save_run(run), usage.add(day, quota.outcome_counters(run.seconds, failed))]
        writes += [stored_attachments.drop_images(run.ask.place)] if run.ask.attachments else []
        # A stream that was cut reports no usage, so its likely cost stands.
        return writes if self._live.streams else [*writes, billing.release(run.hold)]

    def _look(self) -> card.Look:
        ask, options = self.run.ask, self.visitor.options
        heading = ask.heard and f"🎙 {clip(ask.heard, 300)}"
        if ask.scheduled:
            due, began = (
                datetime.fromtimestamp(s, options.timezone) for s in (ask.asked_at, self.run.started_at)
            )
            heading = notices.reminder(ask.text, due, began)
        return card.Look(ask.place.private, options.thinking, heading, self.run.asked_model)

    def _draw(self) -> Post:
        text = card.working(self.turn, self._live, self._look())
        return Post(text, card.stop_button(self.run.ask.run), reply_to=self.run.ask.message_id)

    async def _keep(self, sent: MessageRef) -> None:
        self.run.card = sent
        await self.lease.commit(conversations.save_run(self.run))

    async def _deliver(self) -> None:
        posts = self._ending()

        async def record(sent: MessageRef | None) -> None:
            self.run.delivered += 1
            if self.run.delivered < len(posts):
                await self.lease.commit(conversations.save_run(self.run))
            else:
                self.run.card = sent  # after a wait for approval, the run goes on where the buttons are
                await self._finish()

        # The last page at least: a change of language or options since a crash may have made them fewer.
        self.run.delivered = min(self.run.delivered, len(posts) - 1)
        while not self.run.done:
            await self._sender.send(lambda: posts[self.run.delivered], Urgency.ANSWER, record)

    def _ending(self) -> Sequence[Post]:
        run = self.run
        apart = run.apart and run.card is not None
        first, *rest = card.pages(self.turn, self._look(), run.seconds or 0, apart)
        posts = [Post(first, replaces=run.card, only_replace=apart, reply_to=run.ask.message_id)]
        posts += [Post(page, reply_to=run.ask.message_id * (apart and page is rest[0])) for page in rest]
        if self.turn.paused:
            posts[-1] = replace(posts[-1], buttons=card.approval_buttons(run.ask.run, run.pauses))
        return posts

    async def _finish(self) -> None:
        ask = self.run.ask
        self.run.done = True
        writes = [conversations.save_run(self.run), *questions.settled(ask)]
        if self.turn.answer and summary.due(self.transcript, await self.agent.room()):
            writes.append(push_chore(conversations.summary_lane(ask.place), Summarise(ask.place, ask.author)))
        await self.lease.finish(*writes)
