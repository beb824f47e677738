"""A run's stored state. Each entry is saved with its cost, and the last one with the run's outcome."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from agent.transcript import Entry, Halt, Reply, Turn, Usage, last_turn
from bot import metrics, quota
from bot.access import Visitor
from bot.jobs import Decide, dump_job
from bot.quota import Account
from bot.runtime import StopSwitch
from bot.store import attachments as stored_attachments
from bot.store import conversations, pacing, questions, usage
from bot.store.conversations import Run
from bot.store.database import Command
from bot.store.queue import Lease, push
from bot.turn import billing
from bot.view import card

log = logging.getLogger(__name__)

NOTIFY_AFTER_SECONDS = 30
HOLD_SLACK_TOKENS = 4_000  # less is not worth a round trip
NOT_ERRORS = ("stopped", "expired", "quota", "denied", "file")


@dataclass
class Ledger:
    visitor: Visitor
    lease: Lease
    run: Run
    transcript: list[Entry]
    likely: Usage
    stop: StopSwitch
    used: dict[str, int]  # the account's counters, without this run's hold
    turn: Turn = field(init=False)
    live: card.Live = field(default_factory=card.Live)
    answer_began: float | None = None  # when the asker first saw some of it
    slot_taken_at: float | None = None  # for the ending's first page

    def __post_init__(self) -> None:
        self.turn = last_turn(self.transcript)
        self.stop.may_restart = not self.turn.steps
        self._account = Account(self.visitor)

    def budget(self) -> int:
        """The tokens that the asker's caps leave for the messages of one request."""
        return self._account.affordable(self.used) - billing.PROMPT_TOKENS - billing.REPLY_TOKENS

    async def expect(self, tokens: int) -> None:
        """The next request has messages of this size. If that is much more than was held for, hold more."""
        if (
            likely := billing.likely_usage(tokens)
        ).input_tokens > self.likely.input_tokens + HOLD_SLACK_TOKENS:
            self.likely = likely
            more = billing.hold_more(self._account, self.run.hold, likely)
            await self.lease.commit(more, conversations.save_run(self.run))

    @property
    def concluded(self) -> bool:
        """It has ended or paused, and only the delivery may be left."""
        return self.run.seconds is not None

    async def halt(self, halt: Halt, paid: Sequence[Reply] = ()) -> None:
        if not self.turn.ended:
            self.transcript.append(halt)
            await self.save(halt, paid)

    async def charge(self, paid: Sequence[Reply]) -> None:
        """For use that led to no entry."""
        day = quota.day(self.visitor.runtime.settings)
        if costs := [usage.add(day, billing.cost(self._account, reply, self.likely)) for reply in paid]:
            await self.lease.commit(*costs)

    async def save(self, entry: Entry, paid: Sequence[Reply] = (), more: Sequence[Command] = ()) -> None:
        """One commit for the entry and all that follows from it."""
        self.turn.add(entry)
        ask, day = self.run.ask, quota.day(self.visitor.runtime.settings)
        self.stop.may_restart = not self.turn.steps
        spent: Counter[str] = Counter()
        for reply in [entry] if isinstance(entry, Reply) else paid:
            spent.update(billing.cost(self._account, reply, self.likely))
        writes = [*conversations.append(ask.place, [entry]), *more]
        if last := self.turn.ended or self.turn.paused:
            writes += [*self._conclude(day), pacing.take_slot(ask.place.address, pacing.Urgency.ANSWER)]
        check = questions.stopped(ask.place, ask.run)  # in case its signal was lost
        *_, wait, totals, stopped = await self.lease.commit(*writes, usage.add(day, spent), *check.commands)
        self.slot_taken_at = time.monotonic() if last and not wait else None
        if stopped and not self.turn.ended:
            self.stop.pull()
        if isinstance(entry, Halt):
            await billing.warn_of(self.visitor.runtime, entry)
        held = {} if self.turn.ended else self.run.hold.amounts
        totals = {name: total - held.get(name, 0) for name, total in zip(spent, totals, strict=True)}
        self.used |= totals
        await billing.warn_near_cap(self._account, totals)
        if over := self._account.reached(totals):
            await self.halt(Halt("quota", detail=over[0].partition(":")[0]))

    def _conclude(self, day: str) -> list[Command]:
        run, halt, now = self.run, self.turn.halt, time.time()
        began = (self.turn.answer and self.answer_began) or now
        run.seconds, run.asked_model = now - run.started_at, self.visitor.options.model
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
        run.may_continue = self.turn.may_continue
        failed = halt is not None and halt.reason not in NOT_ERRORS
        writes = [conversations.save_run(run), usage.add(day, quota.outcome_counters(run.seconds, failed))]
        writes += (
            [stored_attachments.drop_images(run.ask.place)]
            if run.ask.attachments and not run.may_continue
            else []
        )
        # A stream that was cut reports no usage, so its likely cost stands.
        return writes if self.live.streams else [*writes, billing.release(run.hold)]
