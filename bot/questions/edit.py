"""Asking a question anew, because a message of it was edited or more of it came too late for its run."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from telegram import Message, Update

from agent.edits import carried_over
from agent.transcript import Entry, Remark, Turn, last_turn, turns
from bot import intents
from bot.ask import Ask, RefusedAsk
from bot.chat import MessageRef
from bot.delivery import outbox
from bot.intake import reading
from bot.intake.handlers import command_named, is_question
from bot.intake.incoming import Declined, Incoming
from bot.policy.access import Role, identify_at
from bot.questions import asks, checksums
from bot.questions.start import Found, Start, TooOld, new, question_of, stamped
from bot.run import state
from bot.run.state import Done, Run
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.view import notices


async def on_update(runtime: Runtime, lease: Lease, update: Update) -> list[Write]:
    """Queues an ask for an edited message, if it is meant for the bot."""
    message = update.edited_message
    if not message or not message.edit_date or message.location or not reading.from_a_person(message):
        return []
    me = runtime.bot.bot
    name, text = reading.command(message, me) or (None, reading.words(message, me))
    for_me = reading.addressed(message, me) if name is None else command_named(runtime, name)
    author = reading.author(message)
    if not for_me or not author or not (text or asks.files_of(message)):
        return []
    caller = await identify_at(runtime, message.chat_id, reading.topic(message), author)
    if caller.role < Role.MEMBER:
        return []
    caller = replace(caller, place=replace(caller.place, thread=reading.thread(message)))
    incoming = Incoming(caller, lease, update, message, name, text)
    try:
        await _queue(incoming, message)
    except Declined as refusal:
        incoming.reply(str(refusal), personal=True)
    return incoming.writes


async def _queue(incoming: Incoming, message: Message) -> None:
    past = await checksums.past_of(incoming)
    if past.unchanged:
        return
    incoming.write(*checksums.keep(incoming))
    runs, pending = await incoming.read_both(state.runs(incoming.place), questions.pending(incoming.place))
    edited_at = (message.edit_date or message.date).timestamp()
    ask = replace(asks.whole(incoming, incoming.text), asked_at=edited_at, intent=intents.Edit())
    affected = past.runs & {other.run for other in pending}
    affected |= {run.ask.run for run in runs.values() if ask.amends(run.ask)}
    recent = time.time() - message.date.timestamp() < incoming.runtime.settings.stale_seconds
    may_be_asked = affected or (past.is_latest and (past.runs or recent))
    if not may_be_asked or not is_question(incoming.runtime, incoming.command):
        raise Declined(notices.too_old_to_edit())
    if not affected and not past.runs:  # it is the edit that made it a question
        ask = replace(ask, intent=intents.New())
    asks.enqueue(incoming, ask, pending)
    incoming.write(*map(questions.tell, affected))


@dataclass(frozen=True)
class Before:
    """The question as it last stood."""

    ask: Ask
    run: Run | None  # none if it was only ever refused
    notice: MessageRef | None  # holds no answer: its refusal, or the card of a run that gave way

    def revised(self, edit: Ask) -> Ask:
        """The whole question after the edit. An edit of a remark leaves the question's own words."""
        pieces = tuple(piece for piece in edit.parts if piece.message_id not in self.ask.remarks)
        whole = self.ask.joined([edit.saying(pieces=pieces)] if pieces else [])
        content = replace(whole.content, pieces=whole.parts)
        return replace(edit, content=content, remarks=self.ask.remarks, edited=True)

    async def entries(self, found: Found, edit: Ask) -> list[Entry]:
        """The new turn, which takes the old one's place and knows what that did."""
        if not self.run:
            return [question_of(self.revised(edit), edit.run)]
        turn = await _turn_of(found, self.run)
        done = [entry for entry in carried_over(turn) if not isinstance(entry, Remark)]
        new_words = {piece.message_id: piece.own_words.strip() for piece in edit.parts}
        remarks = [
            Remark(new_words.get(message, remark.text))
            for message, remark in zip(self.ask.remarks, turn.remarks, strict=False)
        ]
        return [question_of(self.revised(edit), self.run.question), *done, *remarks]

    @property
    def shown(self) -> list[MessageRef]:
        """The bot's messages about it, starting with the one on which its answer begins."""
        pages = (self.run.pages or [self.run.card]) if self.run else []
        return list(dict.fromkeys(message for message in [*pages, self.notice] if message))


def amended(edit: Ask, runs: Iterable[Run], refused: RefusedAsk | None) -> Before | None:
    """The question that this ask amends, if that is still known."""
    run = next((run for run in runs if edit.amends(run.ask)), None)
    if refused and edit.amends(refused.ask):
        return Before(refused.ask, run, refused.notice)
    if not run:
        return None
    return Before(run.ask, run, run.card if run.phase == Done(gave_way=True) else None)


async def start(found: Found, ask: Ask) -> Start:
    """For an edit, and for a part that came too late for its question's run."""
    before = amended(ask, found.runs.values(), found.conversation.refused)
    is_part = isinstance(ask.intent, intents.Part)
    writes: list[Write] = []
    if isinstance(ask.intent, intents.Part) and ask.intent.series:  # it was queued with no place of its own
        writes.append(questions.add_pending(ask))
    if not before and is_part:
        return replace(new(found, ask), writes=writes)
    if not before:
        raise TooOld(notices.too_old_to_edit())
    entries = await before.entries(found, ask)
    question = stamped(found, last_turn(entries).question)
    # A further message stands below the old answer, so the new one goes below that.
    card = before.notice if is_part else next(iter(before.shown), None)
    writes += [outbox.delete(ask.place, message) for message in before.shown if message != card]
    writes.append(questions.drop_stale(ask.place, before.ask.run))
    return Start(
        before.revised(ask),
        question.id,
        [question, *entries[1:]],
        card,
        writes,
        replaces=before.run,
        files=before.run.files if before.run else (),
        counted=is_part and before.run is not None,
    )


async def _turn_of(found: Found, run: Run) -> Turn:
    for turn in reversed(turns(found.conversation.transcript)):
        if turn.question.id == run.question:
            return turn
    return await conversations.find_turn(found.lease.database, run.ask.place, run.question)
