"""A run's commits. Each entry is saved with its cost, and the last one with the run's outcome."""

import logging
import time
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent.results import overtaken
from agent.transcript import AnswerNeeded, Entry, Halt, Question, Remark, Started, entries_of, last_turn
from bot import metrics
from bot.jobs import Ask
from bot.policy import billing, quota
from bot.policy.access import Caller, Role
from bot.policy.quota import Account
from bot.policy.spend_meter import Tab
from bot.run import followups, state
from bot.run.state import Delivering, Done, Phase, Run, Waiting, Working
from bot.runtime import StopSwitch
from bot.store import conversations, pacing, questions, usage
from bot.store.ops import Write
from bot.store.questions import Behind
from bot.store.queue import Lease

log = logging.getLogger(__name__)

NOTIFY_AFTER_SECONDS = 30
NOT_ERRORS = ("stopped", "expired", "unanswered", "quota", "denied", "file")


class Journal:
    def __init__(
        self, caller: Caller, lease: Lease, run: Run, transcript: list[Entry], stop: StopSwitch, tab: Tab
    ) -> None:
        self.caller, self.lease, self.run, self.stop, self.tab = caller, lease, run, stop, tab
        self.transcript, self.turn = transcript, last_turn(transcript)
        self.features = caller.runtime.serving(run.ask)
        self.answer_began: float | None = None  # when the asker first saw some of it
        self.slot_taken_at: float | None = None  # for the ending's first page
        self._tally: dict[str, int] = {}  # what its ending added to the day's counters
        self._edit = ""  # the job to which it gives way
        stop.may_restart = not self.turn.steps
        journal = weakref.proxy(self)  # a cycle would keep the run's files in memory after its end
        tab.keep = lambda hold: journal.advance(hold=hold)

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
        ask, paid = self.run.ask, self.tab.owes
        self.transcript += (verdicts := followups.verdicts(self.run, last_turn(self.transcript)))
        self.turn = last_turn(self.transcript)
        self.stop.may_restart = not self.turn.steps
        writes = [*conversations.append(ask.place, [*entries, *verdicts], ask.owner), *more]
        slot = pacing.take_slot(ask.place.address, pacing.Urgency.ANSWER)
        if last := self.turn.ended or self.turn.paused:
            writes += [*self._conclude(), *([] if ask.scratch else [slot])]
        commit = self.tab.release if last else self.tab.rest if self.turn.open_calls else self.tab.carry
        stopped, behind = questions.stopped(ask.place, ask.run), questions.behind(ask.place)
        got = await commit(*writes, stopped, behind)
        self.slot_taken_at = time.monotonic() if last and not (ask.scratch or got[slot]) else None
        if isinstance(entries[-1], Started) and (
            got[stopped] or followups.asker_wrote(self.run, got[behind])
        ):
            await self._call_off()
            return
        if got[stopped] and not self.turn.ended:  # its signal was lost
            self.stop.pull()
        if self.turn.halt:
            await billing.warn_of(self.caller.runtime, self.turn.halt)
        if paid and (halt := self.tab.overspent):
            await self.halt(halt)
        if not got[stopped] and (due := self.heed(got[behind])) and followups.may_take(self.run, self.turn):
            await self._take(*next(iter(due.items())))

    async def _call_off(self) -> None:
        """The open calls were about to begin, and the asker has spoken since the model made them."""
        remarks = len(self.turn.remarks)
        closed = [overtaken(call) for call in self.turn.open_calls]
        self.transcript += closed
        await self.save(closed)
        if len(self.turn.remarks) == remarks and not self.stop.pulled:
            # Their message cannot join this turn, as over a cap, so the model would only call again.
            await self.halt(Halt("superseded"))

    async def halt_stopped(self) -> None:
        """The remarks that were stopped with it join its turn, so that /retry has them."""
        ask, database = self.run.ask, self.lease.database
        waiting = (await database.read(questions.behind(ask.place))).remarks(self.run.question)
        entries: list[Entry] = []
        writes: list[Write] = []
        for job, remark in waiting.items():
            if await database.read(questions.stopped(ask.place, remark.run)):
                entries.append(Remark(remark.own_words.strip()))
                ask = replace(ask, remarks=(*ask.remarks, remark.message_id))
                writes += questions.take(job, remark)
        self.run = replace(self.run, ask=ask)
        entries.append(Halt("stopped"))
        self.transcript += entries
        await self.save(entries, *writes)

    def heed(self, behind: Behind) -> dict[str, Ask]:
        """Gives way to an edit of its question. Gives the remarks that wait, and shows them on the card."""
        if self.stop.pulled or self.turn.halt or Account(self.caller).reached(self.tab.used):
            return {}
        if edit := followups.edit_due(self.run, self.turn, behind):
            self._edit = edit
            self.stop.pull()
            return {}
        due = followups.remarks_due(self.run, self.turn, behind)
        if due and not self.run.outcome:
            self.run = replace(self.run, heading=followups.heading(self.run.heading, due.values()))
        return due

    async def _take(self, job: str, remark: Ask) -> None:
        """It counts as a question. An ending that was just committed has not been shown, and is void."""
        ask, caller, entries = self.run.ask, self.caller, followups.entries_for(remark, self.turn)
        self.transcript += entries
        counts = followups.as_questions(caller, 1) | {name: -amount for name, amount in self._tally.items()}
        self._tally, ask = {}, replace(ask, remarks=(*ask.remarks, remark.message_id))
        moved = self.advance(
            Working(),
            ask=ask,
            heading=followups.heading(self.run.heading),
            # A bot admin allowed them for what had been asked by then.
            allowed=self.run.allowed if ask.place.private or caller.role is Role.BOT_ADMIN else {},
        )
        counted = usage.add(quota.day(caller.runtime.settings), counts)
        await self.save(entries, *moved, *questions.take(job, remark), counted)

    def report(self) -> None:
        if self._tally and isinstance(phase := self.run.phase, Delivering):
            log.info("The run ended after %.1f s: %s", phase.seconds, self._ending)
            metrics.record("turn_seconds", phase.seconds, self._ending)

    @property
    def _ending(self) -> str:
        return self.turn.halt.reason if self.turn.halt else "answered"

    def _conclude(self) -> list[Write]:
        run, turn, now, settings = self.run, self.turn, time.time(), self.caller.runtime.settings
        seconds, heading = now - run.started_at, followups.heading(run.heading)
        waited = ((turn.answer and self.answer_began) or now) - run.ask.asked_at
        quiet = self._ending in ("stopped", "expired", "unanswered") or run.ask.edits
        notify = not quiet and waited > NOTIFY_AFTER_SECONDS
        done = Done(turn.may_continue, gave_way=bool(self._edit and turn.halt))
        phase = Delivering(done, seconds, notify, self.caller.options.model)
        if turn.paused:
            need, until = turn.waits[0], now + settings.approval_seconds
            tool = next(call.tool for call in turn.open_calls if call.id == need.call_id)
            if isinstance(need, AnswerNeeded):
                wait = Waiting(tool, False, seconds, until, options=len(need.options))
            else:
                wait = Waiting(tool, need.held, seconds, until, again=need.again)
            return self.advance(replace(phase, then=wait), pauses=run.pauses + 1, heading=heading)
        self._tally = quota.outcome_counters(seconds, failed=self._ending not in ("answered", *NOT_ERRORS))
        writes = [*self.advance(phase, heading=heading), usage.add(quota.day(settings), self._tally)]
        return [*writes, *(questions.put_next(self.lease, self._edit) if self._edit else ())]
