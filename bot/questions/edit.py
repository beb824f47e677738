"""An edit of a person's latest question has it answered again. `bot.questions.revision` is the run's side."""

import hashlib
import time
import zlib
from dataclasses import dataclass, replace

from telegram import Message, Update

from agent.transcript import Question
from bot.chat import MessageRef, Place
from bot.feature import Erasure, Feature
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming
from bot.jobs import Ask
from bot.policy.access import Role, meet_at
from bot.questions import asks
from bot.run import state
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.database import Database
from bot.store.ops import Op, Write, dump, records
from bot.store.queue import DAY, Lease
from bot.view import waiting

MAX_KEPT = 500
KEPT_SECONDS = 2 * DAY  # Telegram lets nobody edit later


@dataclass(frozen=True, slots=True)
class Said:
    """Telegram also reports edits that change nothing, and never tells what stood there before."""

    message: MessageRef
    author: int
    run: str
    digest: int


def _key(place: Place) -> str:
    return f"said:{place.key}"


def _all_said(place: Place) -> Op[list[Said]]:
    return records(Said, ("LRANGE", _key(place), 0, -1))


def _said(incoming: Incoming) -> Said:
    message = incoming.message
    file = message.photo[-1] if message.photo else message.effective_attachment
    words = f"{incoming.command not in (None, 'ask')} {getattr(file, 'file_unique_id', '')} {incoming.text}"
    here, run = MessageRef(message.chat_id, message.message_id), str(incoming.update.update_id)
    return Said(here, incoming.person.id, run, zlib.crc32(words.encode(errors="replace")))


def _keep(incoming: Incoming) -> list[Write]:
    key = _key(incoming.place)
    return [
        ("RPUSH", key, dump(_said(incoming))),
        ("LTRIM", key, -MAX_KEPT, -1),
        ("EXPIRE", key, KEPT_SECONDS),
    ]


async def note(incoming: Incoming) -> bool:
    asked = incoming.command in (None, "ask") and (incoming.text or asks.files_of(incoming.message))
    if asked and incoming.for_me and incoming.caller.role >= Role.MEMBER:
        incoming.write(*_keep(incoming))
    return False


async def on_edit(runtime: Runtime, lease: Lease, update: Update) -> list[Write]:
    message, me = update.edited_message, runtime.bot.bot
    if not message or not message.edit_date or message.location or not reading.from_a_person(message):
        return []
    name, text = reading.command(message, me) or (None, reading.words(message, me))
    for_me = reading.addressed(message, me) if name is None else name in runtime.commands
    if not for_me or not (text or asks.files_of(message)) or not (author := reading.author(message)):
        return []
    caller = await meet_at(runtime, message.chat_id, reading.topic(message), author)
    caller = replace(caller, place=replace(caller.place, thread=reading.thread(message)))
    incoming = Incoming(caller, lease, update, message, name, text)
    try:
        if caller.role >= Role.MEMBER:
            await _edited(incoming, message)
    except Declined as refusal:
        incoming.reply(str(refusal), personal=True)
    return incoming.writes


async def _edited(incoming: Incoming, message: Message) -> None:
    place, now = incoming.place, _said(incoming)
    got = await incoming.gather(
        said := _all_said(place), runs := state.runs(place), pending := questions.pending(place)
    )
    own = [old for old in got[said] if (old.author, old.message.address) == (now.author, message.chat_id)]
    versions = [old for old in own if old.message == now.message]
    edited_at = (message.edit_date or message.date).timestamp()
    job = replace(asks.whole(incoming, incoming.text), asked_at=edited_at, edits=message.message_id)
    if versions and versions[-1].digest == now.digest:
        return
    if not versions and await _perhaps_asked(incoming, job, got[said]):
        return
    incoming.write(*_keep(incoming))
    names = {old.run for old in versions} & {other.run for other in got[pending]}
    names |= {run.ask.run for run in got[runs].values() if job.amends(run.ask)}
    newest = all(old.message.id <= message.message_id for old in own)
    fresh = time.time() - message.date.timestamp() < incoming.runtime.settings.stale_seconds
    if incoming.command not in (None, "ask") or not (names or (newest and (versions or fresh))):
        raise Declined(waiting.too_old_to_edit())
    # With no earlier version, it is the edit that made it a question.
    asks.enqueue(incoming, job if names or versions else replace(job, edits=0), got[pending])
    incoming.write(*map(questions.tell, names))


async def _perhaps_asked(incoming: Incoming, edit: Ask, kept: list[Said]) -> bool:
    """Whether a message with no checksum may have been a question as it stands, so that nothing changed."""
    place, message = incoming.place, incoming.message
    if len(kept) >= MAX_KEPT and message.message_id < kept[0].message.id:
        return True
    keys = [_erased_key(place.chat), _erased_key(edit.author.id)]
    marks = Op([("GET", key) for key in keys], lambda *found: found)
    got = await incoming.gather(marks, recent := conversations.recent(place))
    if any(at and message.date.timestamp() <= float(at) for at in got[marks]):
        return True
    # Format 1 kept no checksums, and its questions have no id.
    asked = (entry for entry in got[recent].transcript if isinstance(entry, Question) and not entry.id)
    return any(question.text.endswith(edit.text) for question in asked)


def _erased_key(subject: int) -> str:
    """It outlasts an erasure, so it names neither the chat nor the person."""
    return "erased:" + hashlib.sha256(str(subject).encode()).hexdigest()[:16]


def _mark_erased(subject: int) -> Write:
    return ("SET", _erased_key(subject), int(time.time()), "EX", KEPT_SECONDS)


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    place = erasure.place
    if erasure.reach in ("topic", "chat"):
        return [_mark_erased(place.chat)]
    kept = await database.read(_all_said(place)) if erasure.reach == "person" else []
    removals = [("LREM", _key(place), 0, dump(said)) for said in kept if said.author == erasure.person]
    return [*removals, _mark_erased(erasure.person)] if removals else []


FEATURE = Feature(
    intercept=note,
    on_update={"edited_message": on_edit},
    keys={
        "said:CONV": f"a checksum of each question, to tell an edit by; {MAX_KEPT}, 2 days after the last",
        "erased:HASH": "the time of an erasure, so that no edit of an older message undoes it; 2 days",
    },
    erase=erase,
)
