"""The jobs that start or resume a run: a question, and a decision that ends its wait."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from agent.transcript import Entry, Halt, last_opening, last_turn
from bot.chat import MessageRef
from bot.jobs import Ask, Decide, dump_job
from bot.language import language
from bot.policy import billing, private_results, quota
from bot.policy.access import Caller, Role
from bot.policy.quota import Account
from bot.policy.spend_meter import Tab
from bot.questions import waits
from bot.questions.admit import Found, Refused, begin, refuse
from bot.run import state
from bot.run.journal import Journal
from bot.run.prepare import Prepare, Scope, agent_for, loading
from bot.run.runner import carry_on
from bot.run.state import Done, Reading, Waiting
from bot.run.surface import surface_for
from bot.runtime import Runtime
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
    runs: dict[str, state.Run]
    stopped: bool
    notice: MessageRef | None
    behind: questions.Behind
    stored_bytes: dict[str, int]
    counters: dict[str, int]
    loaded: list[tuple[Prepare[Any], Any]]  # for the features that shape its agent


def _stored(runtime: Runtime, ask: Ask, day: str) -> Op[_Stored]:
    place, prepares = ask.place, [feature.prepare for feature in runtime.serving(ask) if feature.prepare]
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
        loading(prepares, place),
    )


def first_reads(runtime: Runtime, job: str) -> list[Op[Any]]:
    ask = runtime.job_of(job)
    return [_stored(runtime, ask, quota.day(runtime.settings))] if isinstance(ask, Ask) else []


async def answer(runtime: Runtime, lease: Lease, ask: Ask, decision: Decide | None = None) -> None:
    """Safe to run again from any point: what is stored says how far it got."""
    day, surface = quota.day(runtime.settings), surface_for(runtime, lease, ask)
    with runtime.switch(ask.run) as stop:
        got = await lease.first_read(_stored(runtime, ask, day))
        caller = Caller(runtime, ask.place, ask.author, got.record)
        language.set(caller.language)
        found = Found(caller, got.conversation, got.runs, got.notice, got.stored_bytes)
        transcript, parts = found.conversation.transcript, got.behind.parts(ask)
        likely, copy = billing.likely_usage(runtime, transcript, ask.text), list[Entry]()
        if run := found.runs.get(ask.run):
            used = billing.without_hold(got.counters, run.hold) if run.hold.day == day else got.counters
        elif ask.answers and not got.stopped and (typed := waits.answer_in(ask, found.runs.values())):
            await lease.finish(*questions.put_next(lease, dump_job(typed)), *questions.settled(ask))
            return
        else:
            edits = {} if ask.retry or ask.continues else got.behind.amendments(ask.joined(parts.values()))
            more = {job: other for job, other in got.behind.sequels.items() if job in parts | edits}
            ask, taking = _joined(ask, more.values()), _taking(more)
            try:
                if got.stopped:
                    raise Refused("⏹ " + card.explanation(Halt("stopped")))
                run, used = await begin(found, lease, surface, ask, likely, taking)
            except Refused as refusal:
                await refuse(found, lease, surface, ask, refusal, taking)
                return
        if isinstance(run.phase, Waiting) and decision and decision.pause == run.pauses:
            copy = await waits.bring_back(runtime.database, run, transcript)
        elif isinstance(run.phase, Waiting | Done):
            await lease.finish()
            return
        elif parts and ask.run in found.runs and not run.outcome and not last_turn(transcript).steps:
            run, writes = state.advance(run, Reading(), ask=_joined(run.ask, parts.values()))
            await lease.commit(*writes, *_taking(parts))
        # The model cannot be asked to repeat a result that it is not given.
        earlier = last_opening(transcript)
        transcript = private_results.for_the_person(caller, transcript[:earlier]) + transcript[earlier:]
        agent = await agent_for(Scope(caller, lease, run.ask, transcript), got.loaded)
        journal = Journal(
            caller, lease, run, transcript, stop, Tab(Account(caller), lease, run.hold, likely, used)
        )
        if ask.run in found.runs:
            await journal.tab.recover()
        if isinstance(run.phase, Waiting) and decision:
            await waits.resume(journal, run.phase, decision, copy)
        if got.stopped:
            stop.pull()
        elif ask.run in found.runs and got.behind.sequels:
            stop.news.set()
        if not journal.run.outcome and caller.role < Role.MEMBER:
            await journal.halt(Halt("denied"))
        await carry_on(journal, agent, surface)


async def decide(runtime: Runtime, lease: Lease, decision: Decide) -> None:
    if lease.queue == "chores":  # the timer; the decision takes its place in the order
        await lease.finish(questions.push_turn(decision.place, decision))
    elif run := (await runtime.database.read(state.runs(decision.place))).get(decision.run):
        await answer(runtime, lease, run.ask, decision)
    else:
        await lease.finish()


def _joined(ask: Ask, others: Iterable[Ask]) -> Ask:
    """The whole question, once no more of it is expected."""
    whole = [ask, *others]
    if 0 < (wait := whole[-1].more_until - time.time()) < MAX_WAIT_SECONDS:
        raise NotNow(wait)
    edited_at = (other.asked_at for other in whole if other.edits)
    return replace(ask.joined(whole[1:]), asked_at=max([ask.asked_at, *edited_at]))


def _taking(jobs: dict[str, Ask]) -> list[Write]:
    return [write for job, ask in jobs.items() for write in questions.take(job, ask)]
