"""A run's stored state. Each entry is saved with its cost, and the last one with the run's outcome."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from agent.transcript import Entry, Halt, Turn, last_turn
from bot import metrics, quota
from bot.access import Visitor
from bot.jobs import Decide, dump_job
from bot.runtime import StopSwitch
from bot.store import attachments as stored_attachments
from bot.store import conversations, pacing, questions, usage
from bot.store.conversations import Run
from bot.store.database import Command
from bot.store.queue import Lease, push
from bot.turn import billing
from bot.turn.tab import Tab
from bot.view import card

log = logging.getLogger(__name__)

NOTIFY_AFTER_SECONDS = 30
NOT_ERRORS = ("stopped", "expired", "quota", "denied", "file")


@dataclass
class Ledger:
    visitor: Visitor
    lease: Lease
    run: Run
    transcript: list[Entry]
    stop: StopSwitch
    tab: Tab
    turn: Turn = field(init=False)
    live: card.Live = field(default_factory=card.Live)
    answer_began: float | None = None  # when the asker first saw some of it
    slot_taken_at: float | None = None  # for the ending's first page

    def __post_init__(self) -> None:
        self.turn = last_turn(self.transcript)
        self.stop.may_restart = not self.turn.steps

    @property
    def concluded(self) -> bool:
        """It has ended or paused, and only the delivery may be left."""
        return self.run.seconds is not None

    async def halt(self, halt: Halt) -> None:
        if not self.turn.ended:
            self.transcript.append(halt)
            await self.save(halt)

    async def save(self, entry: Entry, more: Sequence[Command] = ()) -> None:
        """One commit for the entry and all that follows from it."""
        self.turn.add(entry)
        ask, day = self.run.ask, quota.day(self.visitor.runtime.settings)
        self.stop.may_restart = not self.turn.steps
        writes, paid = [*conversations.append(ask.place, [entry], ask.owner), *more], self.tab.owes
        if last := self.turn.ended or self.turn.paused:
            writes += [*self._conclude(day), pacing.take_slot(ask.place.address, pacing.Urgency.ANSWER)]
        check = questions.stopped(ask.place, ask.run)  # in case its signal was lost
        commit = self.tab.release if last else self.tab.rest if self.turn.open_calls else self.tab.carry
        *_, wait, stopped = await commit(*writes, *check.commands)
        self.slot_taken_at = time.monotonic() if last and not wait else None
        if stopped and not self.turn.ended:
            self.stop.pull()
        if isinstance(entry, Halt):
            await billing.warn_of(self.visitor.runtime, entry)
        if paid and (halt := self.tab.overspent):
            await self.halt(halt)

    def _conclude(self, day: str) -> list[Command]:
        run, halt, now = self.run, self.turn.halt, time.time()
        began = (self.turn.answer and self.answer_began) or now
        run.seconds, run.asked_model = now - run.started_at, self.visitor.options.model
        stopped = halt is not None and halt.reason in ("stopped", "expired")
        run.apart = not stopped and began - run.ask.asked_at > NOTIFY_AFTER_SECONDS
        if self.turn.paused:
            call = self.turn.awaiting_verdict[0]
            run.pauses, run.waiting_for = run.pauses + 1, call.tool
            run.held = call.id in self.turn.steps[-1].held
            expiry = dump_job(Decide(run.ask.run, run.ask.place, run.pauses, "expired"))
            due = now + self.visitor.runtime.settings.approval_seconds
            timer = push("chores", conversations.approval_lane(run.ask.place), expiry, due=due)
            return [timer]
        log.info("The run ended after %.1f s: %s", run.seconds, halt.reason if halt else "answered")
        metrics.record("turn_seconds", run.seconds, halt.reason if halt else "answered")
        run.may_continue = self.turn.may_continue
        failed = halt is not None and halt.reason not in NOT_ERRORS
        writes = [usage.add(day, quota.outcome_counters(run.seconds, failed))]
        writes += (
            [stored_attachments.drop_images(run.ask.place)]
            if run.ask.attachments and not run.may_continue
            else []
        )
        return writes
