"""Whether a question starts a run, and what it does to the history and to the runs before it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent.context import clock
from agent.edits import carried_over
from agent.transcript import CONTINUE, Entry, Halt, Question, Usage, last_opening, last_turn
from agent.trust import mixed
from bot.chat import MessageRef
from bot.delivery import ephemeral, outbox
from bot.delivery.calls import Gone
from bot.jobs import Ask
from bot.language import t
from bot.markdown.text import Text
from bot.policy import billing, private_results, quota, storage_quota
from bot.policy.access import Caller, Right, Role
from bot.policy.quota import Account
from bot.questions import revision, waits
from bot.run import followups, state
from bot.run.state import Done, Reading, Run, Waiting, Working
from bot.run.surface import Surface
from bot.store import conversations, pacing, questions, usage
from bot.store.conversations import Conversation
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view import card, notices, waiting
from bot.view.post import Button, Keyboard, Post

MAX_KEPT = 10  # ended runs beside the latest, one a person, so that each can still edit their question


class Refused(Exception):
    """The question starts no run. The asker is told why."""

    def __init__(self, text: str, buttons: Keyboard = (), writes: Sequence[Write] = ()) -> None:
        self.text, self.buttons, self.writes = text, buttons, writes


class OverQuota(Refused):
    """Of scheduled questions that repeat, a chat is told this once a day."""


class TooOld(Refused):
    """An edit of a question that is not the asker's latest. There is nothing in it to retry."""


@dataclass(frozen=True)
class Found:
    """How things stand as a job begins."""

    caller: Caller
    conversation: Conversation
    runs: dict[str, Run]
    notice: MessageRef | None  # that the question has had while it waited
    stored_bytes: dict[str, int]


async def begin(
    found: Found, lease: Lease, surface: Surface, ask: Ask, likely: Usage, writes: Sequence[Write]
) -> tuple[Run, dict[str, int]]:
    """Check the asker's rights and quota as they stand now, and put the question in the history.

    That commit also takes the card's flood slot. Gives the run, and the counters without its hold.
    """
    caller, place, transcript, notice = found.caller, ask.place, found.conversation.transcript, found.notice
    old = revision.of(ask, found.runs.values(), found.conversation.refused)
    if ask.edits == ask.message_id != 0 and not old:
        raise TooOld(waiting.too_old_to_edit())
    await _admit(found, ask)
    before = waits.last_question(transcript)
    last = next((run for run in reversed(found.runs.values()) if before and run.question == before.id), None)
    if ask.series:  # a part that came too late for its question's run has one of its own
        writes = [*writes, questions.add_pending(ask)]
    if old:
        entries, notice = await old.entries(lease.database, ask, transcript), old.card(ask)
        writes, ask = [*writes, *old.clearing(ask)], old.revised(ask)
    elif not ask.continues:
        ask, entries = await _retried(found, lease, ask, last) if ask.retry else _new(ask)
    elif (last := found.runs.get(ask.continues)) and last.phase == Done(may_continue=True):
        entries = [*await waits.bring_back(lease.database, last, [*transcript]), CONTINUE]
        if last.card:
            writes = [*writes, outbox.post(place, Post(replaces=last.card, only_buttons=True))]
    else:
        raise Refused(notices.stale_button())
    if isinstance(question := entries[0], Question) and not ask.continues:
        time_told, confided = clock.now(caller.options.timezone), private_results.confided(caller, transcript)
        entries[0] = replace(question, time=time_told, confided=confided)
    name = question.id if isinstance(question, Question) else last.question if last else ""
    replaced = old.run if old else None
    writes = [*writes, *await _retire(found, ask, name, last if ask.retry else None, replaced)]
    if notice and not old and any(run.card and run.card.id > notice.id for run in found.runs.values()):
        # The previous answer went on below the notice, and this one must not land in its middle.
        writes, notice = [*writes, outbox.post(place, Post(replaces=notice), droppable=False)], None
    hold, reservation = billing.reserve(account := Account(caller), likely)
    more_of_one = replaced and ask.edits != ask.message_id  # which has been counted
    refund = [usage.add(hold.day, followups.as_questions(caller, -1))] if more_of_one else []
    phase = Reading() if ask.attachments and not ask.continues else Working()
    pages = last.pages if last and ask.continues else ()
    files = earlier.files if (earlier := last if ask.continues else replaced) else ()
    run, saving = state.advance(Run(ask, name, time.time(), phase, hold, notice, pages=pages, files=files))
    transcript += entries
    slot = pacing.take_slot(place.address, Urgency.CARD)
    got = await lease.commit(
        *refund,
        reservation,
        *writes,
        conversations.mark_turn(place, found.conversation.offset + last_opening(transcript)),
        *conversations.append(place, entries, ask.owner),
        *saving,
        questions.drop_notice(ask.run),
        *([] if ask.scratch else [slot]),
    )
    if isinstance(used := got[reservation], str):
        raise OverQuota(card.quota_used_up(used.partition(":")[0]))
    surface.slot_taken_at = None if ask.scratch or got[slot] else time.monotonic()
    await billing.warn_near_cap(account, used)
    return run, billing.without_hold(used, hold)


async def _admit(found: Found, ask: Ask) -> None:
    caller = found.caller
    if caller.role < Role.MEMBER:
        raise Refused(card.explanation(Halt("denied")))
    if not ask.scheduled and time.time() - ask.asked_at > caller.runtime.settings.stale_seconds:
        text = t("This came while I was away. Do you still want an answer?")
        raise Refused(text, ((Button(t("Answer it"), f"revive:{ask.run}"),),), questions.keep_stale(ask))
    try:
        await storage_quota.require(caller, found.stored_bytes)
    except storage_quota.NoRoom as refusal:
        raise OverQuota(str(refusal)) from None


def _new(ask: Ask) -> tuple[Ask, list[Entry]]:
    """The question as it stands before its attachments are read."""
    return replace(ask, first_asker=ask.author.id), [revision.question_of(ask, ask.run)]


async def _retried(found: Found, lease: Lease, ask: Ask, latest: Run | None) -> tuple[Ask, list[Entry]]:
    """The last question again, with the remarks on it and what was done for it."""
    transcript, refused = found.conversation.transcript, found.conversation.refused
    last = refused or (latest and latest.ask)
    if not last:
        raise Refused(t("There is nothing to retry yet."))
    if not await found.caller.may(Right.MANAGE, last.owner):
        raise Refused(notices.only_own())
    if not refused:
        turn = last_turn(transcript)
        entries = [_again(turn.question, last, ask.run), *carried_over(turn, edited=False)]
    elif edited := revision.of(refused, found.runs.values(), None):
        entries = await edited.entries(lease.database, refused, transcript)
    else:
        entries = [revision.question_of(refused, ask.run)]
    question = last_turn(entries).question
    ask = replace(ask, text=last.text, attachments=last.attachments, pieces=last.parts, remarks=last.remarks)
    ask = replace(ask, quoted=last.quoted)
    return replace(ask, first_asker=question.author_id, typed=question.typed, trust=question.trust), entries


def _again(before: Question, asked: Ask, run: str) -> Question:
    """As it stood before its attachments were read."""
    typed = before.typed if asked.typed is None and not asked.attachments else asked.typed
    question = replace(before, text=asked.text, brief="", images=(), typed=typed)
    return replace(question, trust=mixed(before.trust, asked.trust), id=before.id or run, retry=not before.id)


async def _retire(found: Found, ask: Ask, name: str, retried: Run | None, edited: Run | None) -> list[Write]:
    """Of the other runs, those stay that wait, or whose question is its asker's latest."""
    writes, kept, transcript = list[Write](), 0, found.conversation.transcript
    last = (question := waits.last_question(transcript)) and question.id
    for run in sorted(found.runs.values(), key=lambda run: (run.question != last, -run.started_at)):
        moved_on = run.ask.author.id == ask.author.id and not (ask.scheduled or ask.continues)
        if run is edited:
            writes += state.forget(run)
        elif isinstance(run.phase, Waiting):
            if moved_on or run is retried:
                writes += await waits.supersede(found.caller, run, transcript)
        elif moved_on or run.ask.scheduled or run.question in ("", name) or (kept := kept + 1) > MAX_KEPT:
            writes += state.forget(run)
        elif run.phase != Done():  # no turn can be continued once another is asked
            writes += state.advance(run, Done())[1]
    return writes


async def refuse(
    found: Found, lease: Lease, surface: Surface, ask: Ask, refusal: Refused, taking: Sequence[Write]
) -> None:
    text, notice = Text(f"⏰ {ask.text}\n\n{refusal.text}" if ask.scheduled else refusal.text), found.notice
    writes = [*refusal.writes, *taking, *questions.settled(ask), questions.drop_notice(ask.run)]
    if old := revision.of(ask, found.runs.values(), found.conversation.refused):
        ask, notice = old.revised(ask), old.notice  # an answer that it has had stays

    place, runtime = ask.place, found.caller.runtime
    marked = not (ask.retry or ask.continues or isinstance(refusal, TooOld))
    no_notice = [outbox.post(place, Post(replaces=notice), droppable=False)] if notice else []

    def closing(sent: MessageRef | None) -> list[Write]:
        return [*writes, *[conversations.mark_refused(replace(ask, refusal=sent))] * marked]

    if ask.repeats and isinstance(refusal, OverQuota):
        once = f"quota:{place.chat}:{quota.day(runtime.settings)}"
        await lease.finish(
            *closing(None), *no_notice, outbox.post(place, Post(text), droppable=False, once=once)
        )
        return
    post = Post(text, refusal.buttons, reply_to=ask.message_id)
    # An offer to answer is for the group's admins too.
    if not (place.private or ask.scheduled or refusal.buttons) and ask.author.id > 0:
        whisper = ephemeral.Whisper(place, post, ephemeral.Reader(ask.author.id))
        if await ephemeral.finish_with(runtime.bot, lease, whisper, *closing(None), *no_notice):
            return
    post = replace(post, replaces=notice)
    try:
        await surface.send(lambda: post, Urgency.ANSWER, lambda sent: lease.finish(*closing(sent)))
    except Gone:
        await lease.finish(*closing(None))
