"""The jobs that start or resume a run: a question, and a decision that ends its wait."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from agent import clock
from agent.transcript import CONTINUE, Entry, Halt, Question, Usage, last_opening, last_turn
from agent.trust import mixed
from bot import confidence, quota
from bot.access import Caller, Right, Role
from bot.chat import MessageRef
from bot.delivery import outbox
from bot.delivery.sender import finish_with
from bot.jobs import Ask, Decide
from bot.language import language, t
from bot.quota import Account
from bot.run import billing, room, state, waits
from bot.run.journal import Journal
from bot.run.prepare import Scope, agent_for
from bot.run.runner import carry_on
from bot.run.state import Done, Reading, Run, Waiting, Working
from bot.run.surface import Surface, surface_for
from bot.run.tab import Tab
from bot.runtime import Runtime
from bot.store import chats, conversations, questions, space, usage
from bot.store.conversations import Conversation
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view import card, notices
from bot.view.post import Button, Keyboard, Post
from bot.view.text import Text
from bot.worker import NotNow

MAX_WAIT_SECONDS = 5  # a longer one can only come from a machine whose clock is wrong


class Refused(Exception):
    """The question starts no run. The asker is told why."""

    def __init__(self, text: str, buttons: Keyboard = (), writes: Sequence[Write] = ()) -> None:
        self.text, self.buttons, self.writes = text, buttons, writes


class OverQuota(Refused):
    """Of scheduled questions, a chat is told this once a day."""


@dataclass(frozen=True)
class Found:
    """How things stand as a job begins."""

    caller: Caller
    conversation: Conversation
    runs: dict[str, Run]
    notice: MessageRef | None  # that the question has had while it waited
    stored_bytes: dict[str, int]


async def answer(runtime: Runtime, lease: Lease, ask: Ask, decision: Decide | None = None) -> None:
    """Safe to run again from any point: what is stored says how far it got."""
    place, day, surface = ask.place, quota.day(runtime.settings), surface_for(runtime, lease, ask)
    loads = [(f.prepare, f.prepare.load(place)) for f in runtime.serving(ask) if f.prepare]
    with runtime.switch(ask.run) as stop:
        got = await runtime.database.gather(
            record := chats.caller_record(place, ask.author.id),
            recent := conversations.recent(place),
            runs := state.runs(place),
            stopped := questions.stopped(place, ask.run),
            notice := questions.take_notice(ask.run),
            further := questions.further_parts(ask),
            stored_bytes := space.used(place, ask.author.id),
            counters := usage.counters(day, quota.counters(place, ask.author)),
            *(load for _, load in loads),
        )
        caller = Caller(runtime, place, ask.author, got[record])
        language.set(caller.language)
        found, parts = Found(caller, got[recent], got[runs], got[notice], got[stored_bytes]), got[further]
        transcript, taking = found.conversation.transcript, [questions.take_part(place, p) for p in parts]
        likely, copy = billing.likely_usage(runtime, transcript, ask.text), list[Entry]()
        if run := found.runs.get(ask.run):
            used = billing.without_hold(got[counters], run.hold) if run.hold.day == day else got[counters]
        else:
            ask = _joined(ask, parts.values())
            try:
                if got[stopped]:
                    raise Refused("⏹ " + card.explanation(Halt("stopped")))
                run, used = await _begin(found, lease, ask, likely, taking)
            except Refused as refusal:
                await _refuse(found, lease, surface, ask, refusal, taking)
                return
        if isinstance(run.phase, Waiting) and decision and decision.pause == run.pauses:
            copy = await waits.bring_back(runtime.database, run, transcript)
        elif isinstance(run.phase, Waiting | Done):
            await lease.finish()
            return
        elif parts and ask.run in found.runs and not run.outcome and not last_turn(transcript).steps:
            run, writes = state.advance(run, Reading(), ask=_joined(run.ask, parts.values()))
            await lease.commit(*writes, *taking)
        # The model cannot be asked to repeat a result that it is not given.
        earlier = last_opening(transcript)
        transcript = confidence.for_the_person(caller, transcript[:earlier]) + transcript[earlier:]
        agent = await agent_for(Scope(caller, lease, run.ask, transcript), [(p, got[op]) for p, op in loads])
        journal = Journal(
            caller, lease, run, transcript, stop, Tab(Account(caller), lease, run.hold, likely, used)
        )
        if ask.run in found.runs:
            await journal.tab.recover()
        if isinstance(run.phase, Waiting) and decision:
            await waits.resume(journal, run.phase, decision, copy)
        if got[stopped]:
            stop.pull()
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


def _joined(ask: Ask, parts: Iterable[Ask]) -> Ask:
    """The whole question, once no more of it is expected."""
    whole = [ask, *parts]
    if 0 < (wait := whole[-1].more_until - time.time()) < MAX_WAIT_SECONDS:
        raise NotNow(wait)
    files = tuple(item for part in whole for item in part.attachments)
    text, trust = "".join(part.text for part in whole).strip(), mixed(*(part.trust for part in whole))
    typed = None if trust == "model" else "".join(part.own_words for part in whole)
    return replace(ask, text=text, attachments=files, typed=typed, trust=trust)


async def _begin(
    found: Found, lease: Lease, ask: Ask, likely: Usage, writes: Sequence[Write]
) -> tuple[Run, dict[str, int]]:
    """Check the asker's rights and quota as they stand now, and put the question in the history.

    Gives the run, and the counters without its hold.
    """
    caller, place, transcript, notice = found.caller, ask.place, found.conversation.transcript, found.notice
    if caller.role < Role.MEMBER:
        raise Refused(card.explanation(Halt("denied")))
    if not ask.scheduled and time.time() - ask.asked_at > caller.runtime.settings.stale_seconds:
        text = t("This came while I was away. Do you still want an answer?")
        raise Refused(text, ((Button(t("Answer it"), f"revive:{ask.run}"),),), questions.keep_stale(ask))
    try:
        await room.require(caller, found.stored_bytes)
    except room.NoRoom as refusal:
        raise OverQuota(str(refusal)) from None
    before = waits.last_question(transcript)
    last = next((run for run in reversed(found.runs.values()) if before and run.question == before.id), None)
    entry: Entry = CONTINUE
    if not ask.continues:
        ask, entry = await _question(found, ask, last)
    elif not last or last.ask.run != ask.continues:
        raise Refused(notices.stale_button())
    elif last.card:
        writes = [*writes, outbox.post(place, Post(replaces=last.card, only_buttons=True))]
    name = entry.id if isinstance(entry, Question) else last.question if last else ""
    for other in sorted(found.runs.values(), key=lambda other: other is not last):
        moved_on = other.ask.author.id == ask.author.id and not (ask.scheduled or ask.continues)
        if not isinstance(other.phase, Waiting) or moved_on or (ask.retry and other is last):
            writes = [*writes, *await waits.supersede(caller, other, transcript)]
    if ask.series:  # a part that came too late for its question is a question of its own
        writes = [*writes, questions.add_pending(ask)]
    if notice and any(run.card and run.card.id > notice.id for run in found.runs.values()):
        # The previous answer went on below the notice, and this one must not land in its middle.
        writes, notice = [*writes, outbox.post(place, Post(replaces=notice), droppable=False)], None
    hold, reservation = billing.reserve(account := Account(caller), likely)
    phase = Reading() if ask.attachments and not ask.continues else Working()
    run, saving = state.advance(Run(ask, name, time.time(), phase, hold, notice))
    transcript.append(entry)
    got = await lease.commit(
        reservation,
        *writes,
        conversations.mark_turn(place, found.conversation.offset + last_opening(transcript)),
        *conversations.append(place, [entry], ask.owner),
        *saving,
        questions.drop_notice(ask.run),
    )
    if isinstance(used := got[reservation], str):
        raise OverQuota(card.quota_used_up(used.partition(":")[0]))
    await billing.warn_near_cap(account, used)
    return run, billing.without_hold(used, hold)


async def _question(found: Found, ask: Ask, latest: Run | None) -> tuple[Ask, Question]:
    """The question as it stands before its attachments are read."""
    caller, transcript, refused = found.caller, found.conversation.transcript, found.conversation.refused
    last = (refused or (latest and latest.ask)) if ask.retry else ask
    if not last:
        raise Refused(t("There is nothing to retry yet."))
    if ask.retry and not await caller.may(Right.MANAGE, last.author.id):
        raise Refused(notices.only_own())
    question = Question(last.text, "" if ask.place.private else last.author.name, dictated=last.scheduled)
    question = replace(question, typed=last.typed, trust=last.trust, author_id=last.author.id, id=ask.run)
    if ask.retry and not refused:
        before = last_turn(transcript).question
        typed = before.typed if last.typed is None and not last.attachments else last.typed
        question = replace(before, text=last.text, brief="", images=(), retry=not before.id)
        question = replace(
            question, typed=typed, trust=mixed(before.trust, last.trust), id=before.id or ask.run
        )
        ask = replace(ask, earlier=(*last.earlier, last.first_run))
    confided = confidence.confided(caller, transcript)
    question = replace(question, time=clock.now(caller.options.timezone), confided=confided)
    ask = replace(ask, text=last.text, attachments=last.attachments, first_asker=question.author_id)
    return replace(ask, typed=question.typed, trust=question.trust), question


async def _refuse(
    found: Found, lease: Lease, surface: Surface, ask: Ask, refusal: Refused, taking: Sequence[Write]
) -> None:
    text, notice = Text(f"⏰ {ask.text}\n\n{refusal.text}" if ask.scheduled else refusal.text), found.notice
    writes = [*refusal.writes, *taking, *questions.settled(ask), questions.drop_notice(ask.run)]
    writes += [] if ask.retry or ask.continues else [conversations.mark_refused(ask)]
    if ask.scheduled and isinstance(refusal, OverQuota):
        once = f"quota:{ask.place.chat}:{quota.day(found.caller.runtime.settings)}"
        writes += [outbox.post(ask.place, Post(replaces=notice), droppable=False)] if notice else []
        await lease.finish(*writes, outbox.post(ask.place, Post(text), droppable=False, once=once))
    else:
        post = Post(text, refusal.buttons, replaces=notice, reply_to=ask.message_id)
        await finish_with(surface.send, lease, post, Urgency.ANSWER, *writes)
