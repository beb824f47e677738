"""A run's commits. Each entry is saved with its cost, and the last one with the run's outcome."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent.transcript import Entry, Halt, Question, entries_of, last_turn
from bot import metrics, quota
from bot.access import Caller
from bot.run import billing, state
from bot.run.state import Delivering, Done, Phase, Run, Waiting
from bot.run.tab import Tab
from bot.runtime import StopSwitch
from bot.store import conversations, pacing, questions, usage
from bot.store.ops import Write
from bot.store.queue import Lease

log = logging.getLogger(__name__)

NOTIFY_AFTER_SECONDS = 30
NOT_ERRORS = ("stopped", "expired", "quota", "denied", "file")


class Journal:
    def __init__(
        self, caller: Caller, lease: Lease, run: Run, transcript: list[Entry], stop: StopSwitch, tab: Tab
    ) -> None:
        self.caller, self.lease, self.run, self.stop, self.tab = caller, lease, run, stop, tab
        self.transcript, self.turn = transcript, last_turn(transcript)
        self.features = caller.runtime.serving(run.ask)
        self.answer_began: float | None = None  # when the asker first saw some of it
        self.slot_taken_at: float | None = None  # for the ending's first page
        stop.may_restart = not self.turn.steps
        tab.keep = lambda hold: self.advance(hold=hold)

    def advance(self, phase: Phase | None = None, **changes: Any) -> list[Write]:
        """Commit what it gives with no wait in between, since the card's task commits too."""
        self.run, writes = state.advance(self.run, phase, **changes)
        return writes

    async def halt(self, halt: Halt) -> None:
        if not self.turn.ended:
            self.transcript.append(halt)
            await self.save([halt])

    async def reword(self, question: Question, *writes: Write) -> None:
        """Put a fuller question in the place of the turn's own. The steps that it has taken stay."""
        entries = [replace(question, retry=not question.id), *entries_of(self.turn)[1:]]
        self.transcript += entries
        await self.save(entries, *writes)

    async def save(self, entries: Sequence[Entry], *more: Write) -> None:
        """One commit for the transcript's last entries and all that follows from them."""
        self.turn, ask, paid = last_turn(self.transcript), self.run.ask, self.tab.owes
        self.stop.may_restart = not self.turn.steps
        writes = [*conversations.append(ask.place, entries, ask.owner), *more]
        slot = pacing.take_slot(ask.place.address, pacing.Urgency.ANSWER)
        if last := self.turn.ended or self.turn.paused:
            writes += [*self._conclude(), slot]
        commit = self.tab.release if last else self.tab.rest if self.turn.open_calls else self.tab.carry
        got = await commit(*writes, stopped := questions.stopped(ask.place, ask.run))
        self.slot_taken_at = time.monotonic() if last and not got[slot] else None
        if got[stopped] and not self.turn.ended:  # its signal was lost
            self.stop.pull()
        if self.turn.halt:
            await billing.warn_of(self.caller.runtime, self.turn.halt)
        if paid and (halt := self.tab.overspent):
            await self.halt(halt)

    def _conclude(self) -> list[Write]:
        run, turn, now, settings = self.run, self.turn, time.time(), self.caller.runtime.settings
        seconds, ending = now - run.started_at, turn.halt.reason if turn.halt else "answered"
        waited = ((turn.answer and self.answer_began) or now) - run.ask.asked_at
        notify = ending not in ("stopped", "expired") and waited > NOTIFY_AFTER_SECONDS
        phase = Delivering(Done(turn.may_continue), seconds, notify, self.caller.options.model)
        if turn.paused:
            call, until = turn.awaiting_verdict[0], now + settings.approval_seconds
            wait = Waiting(call.tool, call.id in turn.steps[-1].held, seconds, until)
            return self.advance(replace(phase, then=wait), pauses=run.pauses + 1)
        log.info("The run ended after %.1f s: %s", seconds, ending)
        metrics.record("turn_seconds", seconds, ending)
        counters = quota.outcome_counters(seconds, failed=ending not in ("answered", *NOT_ERRORS))
        return [*self.advance(phase), usage.add(quota.day(settings), counters)]
