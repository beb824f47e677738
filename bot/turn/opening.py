"""The jobs that start or resume a run: a question, and a decision on an approval."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from agent import clock, window
from agent.transcript import (
    CONTINUE,
    Entry,
    Halt,
    Question,
    Reply,
    Result,
    Usage,
    Verdict,
    last_opening,
    last_turn,
)
from agent.trust import mixed
from bot import confidence, quota
from bot.access import Right, Role, Visitor
from bot.chat import MessageRef
from bot.delivery import outbox
from bot.delivery.sender import Sender
from bot.jobs import Ask, Decide
from bot.language import in_language, language, t
from bot.logs import run_id
from bot.quota import Account
from bot.runtime import Runtime, StopSwitch
from bot.store import attachments, chats, conversations, notes, questions, space, usage
from bot.store.conversations import Conversation, Run
from bot.store.database import Command
from bot.store.pacing import Urgency
from bot.store.queue import Lease, drop
from bot.tools.scope import Scope
from bot.turn import billing, room
from bot.turn.ledger import Ledger
from bot.turn.running import carry_on
from bot.turn.setup import agent_for
from bot.turn.tab import Tab
from bot.view import card, notices
from bot.view.post import Button, Keyboard, Post
from bot.view.text import Text
from bot.worker import NotNow

MAX_WAIT_SECONDS = 5  # a longer one can only come from a machine whose clock is wrong


class Refused(Exception):
    """The question starts no run. The asker is told why."""

    def __init__(self, text: str, buttons: Keyboard = (), writes: list[Command] | None = None) -> None:
        self.text, self.buttons, self.writes = text, buttons, writes or []


class OverQuota(Refused):
    """Of scheduled questions, a chat is told this once a day."""


async def answer(runtime: Runtime, lease: Lease, ask: Ask, decision: Decide | None = None) -> None:
    """Safe to run again from any point: what is stored says how far it got."""
    place = ask.place
    with _switch(runtime, ask.run) as stop:
        (
            (((((((standing, conversation), memories), stopped), notice), parts), files), taken),
            used,
        ) = await runtime.database.read(
            chats.standing(place, ask.author.id)
            & conversations.recent(place)
            & notes.memories(place)
            & questions.stopped(place, ask.run)
            & questions.take_notice(ask.run)
            & questions.further_parts(ask)
            & attachments.names(place)
            & space.used(place, ask.author.id)
            & usage.counters(quota.day(runtime.settings), quota.counters(place, ask.author))
        )
        visitor = Visitor(runtime, place, ask.author, standing)
        language.set(visitor.language)
        likely = _likely_usage(visitor, conversation, ask)
        run, taking = conversation.run, [questions.take_part(place, stored) for stored in parts]
        resumed = run is not None and run.ask.run == ask.run
        if run and resumed and run.hold.day == quota.day(runtime.settings):
            used = billing.without_hold(used, run.hold)
        if not run or not resumed:
            ask = _joined(ask, parts.values())
            try:
                if stopped:
                    raise Refused("⏹ " + card.explanation(Halt("stopped")))
                run, used = await _begin(visitor, lease, ask, conversation, notice, likely, taken, taking)
            except Refused as refusal:
                is_new = not (ask.retry or ask.continues)
                refusal.writes += [*taking, conversations.mark_refused(ask)] if is_new else taking
                await _refuse(runtime, lease, ask, notice, refusal)
                return
        elif decision and run.waiting_for and run.pauses == decision.pause:
            await _resume(lease, run, conversation.transcript, decision)
        elif parts and run.seconds is None and not last_turn(conversation.transcript).steps:
            run.ask = replace(_joined(run.ask, parts.values()), unread=True)
            await lease.commit(conversations.save_run(run), *taking)
        if run.done:
            await lease.finish()
            return
        scheduled = last_turn(conversation.transcript).question.dictated  # which /retry keeps
        scope = Scope(visitor, lease, run.ask.first_run, run.ask.earlier)
        agent = await agent_for(scope, memories, scheduled, bool(files or run.ask.attachments))
        tab = Tab(Account(visitor), lease, run, likely, used)
        if resumed:
            await tab.recover()
        ledger = Ledger(visitor, lease, run, _in_view(visitor, conversation.transcript), stop, tab)
        if stopped:
            stop.pull()
        if not ledger.concluded and run.ending:
            await ledger.halt(Halt(run.ending))
        elif not ledger.concluded and visitor.role < Role.MEMBER:
            await ledger.halt(Halt("denied"))
        await carry_on(ledger, agent)


async def decide(runtime: Runtime, lease: Lease, decision: Decide) -> None:
    run = await runtime.database.read(conversations.latest_run(decision.place))
    if run and run.ask.run == decision.run:
        await answer(runtime, lease, run.ask, decision)
    else:
        await lease.finish()


def close_pause(visitor: Visitor, conversation: Conversation, erasing: bool = False) -> list[Command]:
    """Ends a wait for approval that the conversation is about to leave behind, and takes its buttons away."""
    run = conversation.run
    if not run or not run.waiting_for:
        return []
    place, halt = run.ask.place, Halt("superseded")
    conversation.transcript.append(halt)
    why = in_language(replace(visitor, person=run.ask.author).language, lambda: card.explanation(halt))
    notice = f"⏹ {run.waiting_for}: {why}"
    # What waits in the outbox is stored, so it must not quote what is being erased.
    first, *rest = [Text(notice)] if erasing else card.left_behind(last_turn(conversation.transcript), notice)
    posts = [Post(first, replaces=run.card, only_replace=True), *map(Post, rest)] if run.card else []
    return [
        *conversations.append(place, [halt], run.ask.owner),
        conversations.save_run(replace(run, waiting_for="")),
        drop("chores", conversations.approval_lane(place)),
        billing.release(run.hold),
        *(outbox.post(place, post, droppable=False) for post in posts),
    ]


@contextmanager
def _switch(runtime: Runtime, run: str) -> Iterator[StopSwitch]:
    """In place before the stored flag is read, so that no Stop falls between the two."""
    run_id.set(run)
    switch = runtime.running[run] = StopSwitch()
    try:
        yield switch
    finally:
        if runtime.running.get(run) is switch:
            del runtime.running[run]


def _in_view(visitor: Visitor, transcript: list[Entry]) -> list[Entry]:
    """The model cannot be asked to repeat a result that it is not given."""
    opening = last_opening(transcript)
    return confidence.for_the_person(visitor, transcript[:opening]) + transcript[opening:]


def _joined(ask: Ask, parts: Iterable[Ask]) -> Ask:
    """The whole question, once no more of it is expected."""
    whole = [ask, *parts]
    if 0 < (wait := whole[-1].more_until - time.time()) < MAX_WAIT_SECONDS:
        raise NotNow(wait)
    files = tuple(item for part in whole for item in part.attachments)
    text, trust = "".join(part.text for part in whole).strip(), mixed(*(part.trust for part in whole))
    typed = None if trust == "model" else "".join(part.own_words for part in whole)
    return replace(ask, text=text, attachments=files, typed=typed, trust=trust)


def _likely_usage(visitor: Visitor, conversation: Conversation, ask: Ask) -> Usage:
    """Of a request within the window. The tab holds more for a larger one."""
    said = [
        window.in_brief(entry) if isinstance(entry, Question) else entry
        for entry in conversation.transcript
        if isinstance(entry, Question | Reply | Result)
    ]
    size = window.size(said) + window.tokens(ask.text)
    return billing.likely_usage(min(size, visitor.runtime.settings.window_tokens))


async def _begin(
    visitor: Visitor,
    lease: Lease,
    ask: Ask,
    conversation: Conversation,
    notice: MessageRef | None,
    likely: Usage,
    taken: dict[str, int],
    writes: list[Command],
) -> tuple[Run, dict[str, int]]:
    """Check the asker's rights and quota as they stand now, and put the question in the history.

    Gives the run, and the counters without its hold.
    """
    place, transcript = ask.place, conversation.transcript
    if visitor.role < Role.MEMBER:
        raise Refused(card.explanation(Halt("denied")))
    if not ask.scheduled and time.time() - ask.asked_at > visitor.runtime.settings.stale_seconds:
        button = Button(t("Answer it"), f"revive:{ask.run}")
        text = t("This came while I was away. Do you still want an answer?")
        raise Refused(text, ((button,),), questions.hold_back(ask))
    try:
        await room.require(visitor, taken)
    except room.NoRoom as refusal:
        raise OverQuota(str(refusal)) from None
    entry: Entry = CONTINUE
    if ask.continues:
        writes = [*writes, *_take_continue_button(ask, conversation.run)]
    else:
        ask, entry = await _question(visitor, ask, conversation)
    account = Account(visitor)
    hold, reservation = billing.reserve(account, likely)
    writes = [*writes, *close_pause(visitor, conversation)]
    if ask.series:  # a part that came too late for its question is a question of its own
        writes.append(questions.add_pending(ask))
    if notice and conversation.run and (last := conversation.run.card) and last.id > notice.id:
        # The previous answer went on below the notice, and this one must not land in its middle.
        writes.append(outbox.post(place, Post(replaces=notice), droppable=False))
        notice = None
    run = Run(replace(ask, unread=bool(ask.attachments) and not ask.continues), time.time(), hold, notice)
    writes += [
        conversations.mark_turn(place, conversation.offset + last_opening([*transcript, entry])),
        *conversations.append(place, [entry], ask.owner),
        conversations.save_run(run),
        questions.drop_notice(ask.run),
    ]
    totals, *_ = await lease.commit(reservation, *writes)
    if isinstance(totals, str):
        raise OverQuota(card.quota_used_up(totals.partition(":")[0]))
    used = dict(zip(account.caps, totals, strict=True))
    await billing.warn_near_cap(account, used)
    transcript.append(entry)
    return run, billing.without_hold(used, hold)


def _take_continue_button(ask: Ask, last: Run | None) -> list[Command]:
    if not last or last.ask.run != ask.continues:
        raise Refused(notices.stale_button())
    return [outbox.post(ask.place, Post(replaces=last.card, only_buttons=True))] if last.card else []


async def _question(visitor: Visitor, ask: Ask, conversation: Conversation) -> tuple[Ask, Question]:
    """The question as it stands before its attachments are read."""
    last = (conversation.refused or (conversation.run and conversation.run.ask)) if ask.retry else ask
    if not last:
        raise Refused(t("There is nothing to retry yet."))
    if ask.retry and not await visitor.may(Right.MANAGE, last.author.id):
        raise Refused(notices.only_own())
    question = Question(last.text, "" if ask.place.private else last.author.name, dictated=last.scheduled)
    question = replace(question, typed=last.typed, trust=last.trust, author_id=last.author.id)
    if ask.retry and not conversation.refused:
        before = last_turn(conversation.transcript).question
        typed = before.typed if last.typed is None and not last.attachments else last.typed
        question = replace(before, text=last.text, brief="", images=(), retry=True)
        question = replace(question, typed=typed, trust=mixed(before.trust, last.trust))
        ask = replace(ask, earlier=(*last.earlier, last.first_run))
    confided = confidence.confided(visitor, conversation.transcript)
    question = replace(question, time=clock.now(visitor.options.timezone), confided=confided)
    ask = replace(ask, text=last.text, attachments=last.attachments, first_asker=question.author_id)
    return replace(ask, typed=question.typed, trust=question.trust), question


async def _refuse(
    runtime: Runtime, lease: Lease, ask: Ask, notice: MessageRef | None, refusal: Refused
) -> None:
    text = f"⏰ {ask.text}\n\n{refusal.text}" if ask.scheduled else refusal.text
    post = Post(Text(text), refusal.buttons, replaces=notice, reply_to=ask.message_id)
    writes = [*refusal.writes, *questions.settled(ask), questions.drop_notice(ask.run)]
    if ask.scheduled and isinstance(refusal, OverQuota):
        once = f"quota:{ask.place.chat}:{quota.day(runtime.settings)}"
        writes += [outbox.post(ask.place, Post(replaces=notice), droppable=False)] if notice else []
        await lease.finish(*writes, outbox.post(ask.place, Post(Text(text)), droppable=False, once=once))
        return
    await Sender(runtime.bot, lease, ask.place).finish_with(post, Urgency.ANSWER, *writes)


async def _resume(lease: Lease, run: Run, transcript: list[Entry], decision: Decide) -> None:
    entries: list[Entry] = []
    if decision.decision in ("approved", "denied"):
        entries.append(Verdict(last_turn(transcript).awaiting_verdict[0].id, decision.decision == "approved"))
    else:
        run.ending = decision.decision
    # The wait was a person's, so it counts neither as the run's time nor toward a notification.
    now = time.time()
    run.started_at, run.ask = now - (run.seconds or 0), replace(run.ask, asked_at=now)
    run.waiting_for, run.seconds, run.delivered, run.done = "", None, 0, False
    transcript += entries
    await lease.commit(
        *conversations.append(decision.place, entries, run.ask.owner),
        conversations.save_run(run),
        questions.add_pending(run.ask),
        drop("chores", conversations.approval_lane(decision.place)),
    )
