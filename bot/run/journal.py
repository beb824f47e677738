"""A run's commits. Each entry is saved with its cost, and the last one with the run's outcome."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent import Agent
from agent.results import cut_off_at_form, overtaken
from agent.tools import forms
from agent.transcript import (
    ApprovalNeeded,
    Entry,
    FormNeeded,
    Halt,
    Remark,
    Revocation,
    Started,
    entries_of,
    last_turn,
)
from bot import metrics
from bot.ask import Ask
from bot.chat import Audience
from bot.policy import alerts, quota
from bot.policy.access import Caller, Role
from bot.policy.quota import Account
from bot.policy.spending import SpendMeter
from bot.run import followups, state
from bot.run.hooks import Reworded, RunView, hooks_for
from bot.run.state import Delivering, Done, Phase, Run, Waiting, Working
from bot.run.surface import Surface
from bot.runtime import StopSwitch
from bot.store import conversations, pacing, questions, usage
from bot.store.ops import Replies, Write
from bot.store.questions import Behind
from bot.store.queue import Lease

log = logging.getLogger(__name__)

NOTIFY_AFTER_SECONDS = 30
QUIET_ENDINGS = ("stopped", "expired", "unanswered")
NOT_ERRORS = ("answered", *QUIET_ENDINGS, "quota", "denied", "file")


class Journal:
    def __init__(
        self,
        caller: Caller,
        lease: Lease,
        surface: Surface,
        agent: Agent,
        run: Run,
        transcript: list[Entry],
        stop: StopSwitch,
        meter: SpendMeter,
    ) -> None:
        self.caller = caller
        self.lease = lease
        self.surface = surface
        self.agent = replace(agent, budget=meter.budget)
        self.run = run
        self.transcript = transcript
        self.stop = stop
        self.meter = meter
        self.turn = last_turn(transcript)
        self.hooks = hooks_for(caller.runtime, run.ask)
        self.answer_began: float | None = None  # when the asker first saw some of it
        self.slot_taken_at: float | None = None  # for the ending's first page
        self.unread_remarks: list[str] = []  # those that wait for the next step
        self._tally: dict[str, int] = {}  # what its ending added to the day's counters
        self._edit = ""  # the job to which it gives way
        stop.may_restart = not self.turn.steps
        meter.save_reservation = lambda reservation: self.advance(reservation=reservation)

    def close(self) -> None:
        """The meter points back here, which would keep the run's files in memory until a collection."""
        self.meter.save_reservation = None

    def view(self) -> RunView:
        transcript = tuple(self.transcript)
        return RunView(self.caller, self.lease, self.agent, self.run, self.turn, transcript, self.stop.pulled)

    def advance(self, phase: Phase | None = None, **changes: Any) -> list[Write]:
        """The caller must commit these writes before any other `await`, since the card's task commits too."""
        self.run, writes = state.advance(self.run, phase, **changes)
        return writes

    async def add(self, entries: Sequence[Entry], *writes: Write) -> None:
        """Appends and commits entries that do not come from the agent's loop, which appends its own."""
        self.transcript += entries
        await self.save(entries, *writes)

    async def halt(self, halt: Halt) -> None:
        if not self.turn.ended:
            await self.add([await alerts.pass_on(self.caller, halt)])

    async def reword(self, reworded: Reworded) -> None:
        """Replaces the turn's question, and keeps the steps that the turn has taken."""
        _, *rest = entries_of(self.turn)
        moved = self.advance(Working(), heading=reworded.heading or self.run.heading)
        await self.add([reworded.question, *rest], *reworded.writes, *moved)

    async def save(self, entries: Sequence[Entry], *writes: Write) -> None:
        """Commits the transcript's last entries, and acts on whatever the asker has sent meanwhile."""
        ask = self.run.ask
        charged = self.meter.owes
        stopped = questions.stopped(ask.place, ask.run)
        behind = questions.behind(ask.place)
        got = await self._commit(entries, [*writes, stopped, behind])

        if isinstance(entries[-1], Started) and (
            got[stopped] or followups.asker_wrote(self.run, got[behind])
        ):
            await self._call_off()
            return
        if got[stopped] and not self.turn.ended:  # its signal was lost
            self.stop.pull()
        if charged and self.meter.overspent:
            await self.halt(self.meter.overspent)
        if got[stopped]:
            return
        self.give_way_to_edit(got[behind])
        remarks = self.note_remarks(got[behind])
        if remarks and followups.may_take(self.run, self.turn):
            first = next(iter(remarks))
            await self._take(first, remarks[first])

    async def _commit(self, entries: Sequence[Entry], more: Sequence[Write]) -> Replies:
        ask = self.run.ask
        self.turn = last_turn(self.transcript)
        self.stop.may_restart = not self.turn.steps
        self.slot_taken_at = None
        writes = [*conversations.append(ask.place, entries, ask.owner), *more]
        if self.turn.open_calls and not self.turn.paused:
            return await self.meter.commit_while_idle(*writes)
        if not (self.turn.ended or self.turn.paused):
            return await self.meter.commit_before_request(*writes)
        writes += self._conclude()
        if not self.surface.attended:
            return await self.meter.commit_final(*writes)
        slot = pacing.take_slot(ask.place.address, pacing.Urgency.ANSWER)
        got = await self.meter.commit_final(*writes, slot)
        wait_for_slot = got[slot]
        if not wait_for_slot:
            self.slot_taken_at = time.monotonic()
        return got

    def give_way_to_edit(self, behind: Behind) -> None:
        """Stops the run if an edit of its question waits behind it."""
        if self._is_ending():
            return
        self._edit = followups.edit_due(self.run, self.turn, behind)
        if self._edit:
            self.stop.pull()

    def note_remarks(self, behind: Behind) -> dict[str, Ask]:
        """Returns the remarks that wait, by their jobs, and keeps their words for the card."""
        if self._is_ending():
            return {}
        remarks = followups.remarks_due(self.run, self.turn, behind)
        self.unread_remarks = [remark.content.own_words for remark in remarks.values()]
        return remarks

    def _is_ending(self) -> bool:
        return bool(self.stop.pulled or self.turn.halt or Account(self.caller).reached(self.meter.used))

    async def _take(self, job: str, remark: Ask) -> None:
        """Adds a remark to the turn, and counts it as a question.

        An ending that was just committed has not been shown yet, so it is undone.
        """
        # Nobody is asked about calls that the model made without knowing of it. It may make them again.
        entries = self._overtaken()
        if self.caller.audience is Audience.GROUP and self.caller.role is not Role.BOT_ADMIN:
            entries.append(Revocation())  # a bot admin allowed tools for what had been asked by then
        entries.append(Remark(remark.content.own_words.strip()))
        counts = Account(self.caller).questions(1) | {name: -count for name, count in self._tally.items()}
        self._tally = {}
        self.unread_remarks = []
        moved = self.advance(Working(), ask=_with_remark(self.run.ask, remark))
        counted = usage.add(quota.day(self.caller.runtime.settings), counts)
        await self.add(entries, *moved, *questions.take(job, remark), counted)

    def _overtaken(self) -> list[Entry]:
        """The results that close the open calls. Only one that stands at a form has begun."""
        return [
            cut_off_at_form(call) if call.id in self.turn.steps[-1].forms else overtaken(call)
            for call in self.turn.open_calls
        ]

    async def _call_off(self) -> None:
        """Closes the calls that were about to begin, since the asker has spoken after the model made them."""
        remarks = len(self.turn.remarks)
        await self.add(self._overtaken())
        if len(self.turn.remarks) == remarks and not self.stop.pulled:
            # Their message cannot join this turn, as over a cap, so the model would only call again.
            await self.halt(Halt("superseded"))

    async def halt_stopped(self) -> None:
        """The remarks that were stopped with it join its turn, so that /retry has them."""
        place = self.run.ask.place
        database = self.lease.database
        behind = await database.read(questions.behind(place))
        entries: list[Entry] = []
        writes: list[Write] = []
        for job, remark in behind.remarks(self.run.question).items():
            if await database.read(questions.stopped(place, remark.run)):
                entries.append(Remark(remark.content.own_words.strip()))
                writes += questions.take(job, remark)
                self.run = replace(self.run, ask=_with_remark(self.run.ask, remark))
        await self.add([*entries, Halt("stopped")], *writes)

    def report(self) -> None:
        """Tells the log and the metrics how the run ended."""
        phase = self.run.phase
        if self._tally and isinstance(phase, Delivering):
            log.info("The run ended after %.1f s: %s", phase.seconds, self._ending)
            metrics.record("turn_seconds", phase.seconds, self._ending)

    @property
    def _ending(self) -> str:
        return self.turn.halt.reason if self.turn.halt else "answered"

    def _conclude(self) -> list[Write]:
        """Moves a run whose turn has ended or paused on to Delivering."""
        seconds = time.time() - self.run.started_at
        gave_way = bool(self._edit and self.turn.halt)
        then = self._wait(seconds) if self.turn.paused else Done(self.turn.may_continue, gave_way)
        phase = Delivering(then, seconds, self._notifies(), self.caller.options.model)
        self.run = replace(self.run, suspended=self.turn.suspended_keys)
        if self.turn.paused:
            return self.advance(phase, pauses=self.run.pauses + 1)
        self._tally = quota.outcome_counters(seconds, failed=self._ending not in NOT_ERRORS)
        writes = [*self.advance(phase), usage.add(quota.day(self.caller.runtime.settings), self._tally)]
        if self._edit:
            writes += questions.put_next(self.lease, self._edit)
        return writes

    def _wait(self, seconds: float) -> Waiting:
        need = self.turn.waits[0]
        tool = next(call.tool for call in self.turn.open_calls if call.id == need.call_id)
        until = time.time() + self.caller.runtime.settings.approval_seconds
        if isinstance(need, ApprovalNeeded):
            return Waiting(tool, need.held, seconds, until)
        if isinstance(need, FormNeeded):
            count = len(forms.options(need.form, need.draft))
            in_private = self.caller.audience is not Audience.ASKER
            return Waiting(tool, False, seconds, until, count, in_private)
        return Waiting(tool, False, seconds, until, len(need.options))

    def _notifies(self) -> bool:
        """Whether the asker has waited so long that the ending should come as a new message."""
        if self._ending in QUIET_ENDINGS or self.run.ask.amended_message:
            return False
        first_seen = self.answer_began if self.turn.answer and self.answer_began else time.time()
        return first_seen - self.run.ask.asked_at > NOTIFY_AFTER_SECONDS


def _with_remark(ask: Ask, remark: Ask) -> Ask:
    return replace(ask, remarks=(*ask.remarks, remark.message_id))
