"""The jobs that start or resume a run: an ask, and a decision that ends its wait."""

import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from agent.transcript import Halt, Usage, last_opening, last_turn
from bot import intents
from bot.ask import Ask, Decide
from bot.chat import MessageRef
from bot.jobs import dump_job, load_job
from bot.language import language
from bot.policy import private_results, quota, spending
from bot.policy.access import Caller, Role
from bot.policy.quota import Account
from bot.policy.spending import SpendMeter
from bot.questions import admit, waits
from bot.questions.start import Found, Refused
from bot.run import state
from bot.run.hooks import prepares_for, surface_for
from bot.run.journal import Journal
from bot.run.prepare import Prepare, Scope, agent_for, loading
from bot.run.runner import carry_on
from bot.run.state import Done, Reading, Run, Waiting
from bot.runtime import Runtime, StopSwitch
from bot.store import choices, conversations, questions, space, usage
from bot.store.ops import Op, Write, combined
from bot.store.queue import Lease
from bot.view import card
from bot.worker import NotNow

MAX_WAIT_SECONDS = 5  # a longer one can only come from a machine whose clock is wrong


@dataclass(frozen=True)
class _Stored:
    """All that a run reads before it starts or resumes."""

    record: choices.CallerRecord
    conversation: conversations.Conversation
    runs: dict[str, Run]
    stopped: bool
    notice: MessageRef | None
    behind: questions.Behind
    stored_bytes: dict[str, int]
    counters: dict[str, int]
    loaded: list[tuple[Prepare[Any], Any]]  # for the features that shape its agent


def _stored(runtime: Runtime, ask: Ask, day: str) -> Op[_Stored]:
    place = ask.place
    return combined(
        _Stored,
        choices.caller_record(place, ask.author.id),
        conversations.recent(place),
        state.runs(place),
        questions.stopped(place, ask.run),
        questions.take_notice(ask.run),
        questions.behind(place),
        space.used(place, ask.author.id),
        usage.counters(day, quota.counters(place, ask.author)),
        loading(prepares_for(runtime, ask), place),
    )


def first_reads(runtime: Runtime, job: str) -> list[Op[Any]]:
    ask = load_job(job)
    return [_stored(runtime, ask, quota.day(runtime.settings))] if isinstance(ask, Ask) else []


async def answer(runtime: Runtime, lease: Lease, ask: Ask, decision: Decide | None = None) -> None:
    """Starts or resumes the ask's run. This is safe to repeat, since what is stored says how far it got."""
    day = quota.day(runtime.settings)
    surface = surface_for(runtime, lease, ask)
    with runtime.switch(ask.run) as stop:
        stored = await lease.first_read(_stored(runtime, ask, day))
        caller = Caller(runtime, ask.place, ask.author, stored.record, surface.audience)
        language.set(caller.language)
        found = Found(
            caller, lease, surface, stored.conversation, stored.runs, stored.notice, stored.stored_bytes
        )
        likely = spending.likely_usage(runtime, stored.conversation.transcript, ask.content.text)
        job = _Job(found, stored, stop, likely)
        if ask.run in stored.runs:
            await job.resume(ask, day, decision)
        else:
            await job.start(ask)


async def decide(runtime: Runtime, lease: Lease, decision: Decide) -> None:
    if lease.queue == "chores":  # the timer; the decision takes its place in the order
        await lease.finish(questions.push_turn(decision.place, decision))
        return
    runs = await runtime.database.read(state.runs(decision.place))
    if decision.run in runs:
        await answer(runtime, lease, runs[decision.run].ask, decision)
    else:
        await lease.finish()


@dataclass(frozen=True)
class _Job:
    found: Found
    stored: _Stored
    stop: StopSwitch
    likely: Usage  # of one request

    async def start(self, ask: Ask) -> None:
        found = self.found
        typed_answer = waits.answer_in(ask, found.runs.values())
        if typed_answer and not self.stored.stopped:
            next_job = questions.put_next(found.lease, dump_job(typed_answer))
            await found.lease.finish(*next_job, *questions.settled(ask))
            return
        more = self._more_of(ask)
        ask = _joined(ask, more.values())
        try:
            if self.stored.stopped:
                raise Refused("⏹ " + card.explanation(Halt("stopped")))
            start = await admit.admit(found, ask)
            run, used = await admit.begin(found, start, self.likely, _taking(more))
        except Refused as refusal:
            await admit.refuse(found, ask, refusal, _taking(more))
            return
        await self._carry_on(await self._journal(run, used))

    async def resume(self, ask: Ask, day: str, decision: Decide | None) -> None:
        lease = self.found.lease
        run = self.found.runs[ask.run]
        transcript = self.found.conversation.transcript
        ends_the_wait = isinstance(run.phase, Waiting) and decision and decision.pause == run.pauses
        if isinstance(run.phase, Waiting | Done) and not ends_the_wait:
            await lease.finish()
            return
        copy = await waits.copy_if_not_last(lease.database, run, transcript) if ends_the_wait else []
        transcript += copy
        parts = self.stored.behind.parts(ask)
        if parts and not run.outcome and not last_turn(transcript).steps:
            run, writes = state.advance(run, Reading(), ask=_joined(run.ask, parts.values()))
            await lease.commit(*writes, *_taking(parts))
        used = self.stored.counters
        if run.reservation.day == day:
            used = spending.without_reservation(run.reservation, used)
        journal = await self._journal(run, used)
        if decision and ends_the_wait and await waits.left_to_another_process(journal, decision):
            return
        await journal.meter.recover()
        if decision and ends_the_wait:
            await waits.resume(journal, decision, copy)
        if self.stored.behind.asks:
            self.stop.news.set()
        await self._carry_on(journal)

    def _more_of(self, ask: Ask) -> dict[str, Ask]:
        """The further parts and the edits of the question that wait behind it, in their order."""
        behind = self.stored.behind
        more = behind.parts(ask)
        if not isinstance(ask.intent, intents.Retry | intents.Continue):
            more |= behind.amendments(ask.joined(more.values()))
        return {job: other for job, other in behind.asks.items() if job in more}

    async def _journal(self, run: Run, used: Mapping[str, int]) -> Journal:
        found = self.found
        caller = found.caller
        stored = found.conversation.transcript
        opening = last_opening(stored)
        # The model cannot be asked to repeat a result that it is not given.
        transcript = private_results.for_the_person(caller, stored[:opening]) + stored[opening:]
        attended = found.surface.attended and not run.ask.scheduled_by
        agent = await agent_for(Scope(caller, found.lease, run.ask, transcript, attended), self.stored.loaded)
        meter = SpendMeter(Account(caller), found.lease, run.reservation, self.likely, used)
        return Journal(caller, found.lease, found.surface, agent, run, transcript, self.stop, meter)

    async def _carry_on(self, journal: Journal) -> None:
        if self.stored.stopped:
            self.stop.pull()
        if not journal.run.outcome and journal.caller.role < Role.MEMBER:
            await journal.halt(Halt("denied"))
        with closing(journal):
            await carry_on(journal)


def _joined(ask: Ask, more: Iterable[Ask]) -> Ask:
    """The whole question. It raises NotNow while further parts are likely."""
    others = list(more)
    last = others[-1].intent if others else ask.intent
    if isinstance(last, intents.New | intents.Part):
        wait = last.more_until - time.time()
        if 0 < wait < MAX_WAIT_SECONDS:
            raise NotNow(wait)
    edited_at = [other.asked_at for other in others if other.amended_message]
    return replace(ask.joined(others), asked_at=max([ask.asked_at, *edited_at]))


def _taking(jobs: dict[str, Ask]) -> list[Write]:
    """The writes that take these jobs out of the lane, as they have joined the question."""
    return [write for job, ask in jobs.items() for write in questions.take(job, ask)]
