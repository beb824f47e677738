"""Telling whether an edit changed a question.

Telegram also reports edits that change nothing, and never tells what stood there before.
"""

import hashlib
import time
import zlib
from dataclasses import dataclass

from bot.chat import MessageRef, Place
from bot.erasures import Erasure
from bot.intake.handlers import is_question
from bot.intake.incoming import Incoming
from bot.policy.access import Role
from bot.questions import asks
from bot.records import dump
from bot.store.database import Database
from bot.store.ops import Op, Write, records
from bot.store.queue import DAY

MAX_KEPT = 500
KEPT_SECONDS = 2 * DAY  # Telegram lets nobody edit later
UPGRADED = "upgraded"  # the key with the time before which no checksum was kept


@dataclass(frozen=True, slots=True)
class Said:
    """One version of a message that asked something."""

    message: MessageRef
    author: int
    run: str
    digest: int


@dataclass(frozen=True)
class Past:
    """What is known of an edited message."""

    unchanged: bool  # also true if that cannot be told, so that nothing is asked twice
    runs: set[str]  # that its earlier versions asked for
    is_latest: bool  # its author has asked nothing since


async def note(incoming: Incoming) -> bool:
    """Sees every message, and takes none."""
    has_content = incoming.text or asks.files_of(incoming.message)
    asks_me = incoming.for_me and is_question(incoming.runtime, incoming.command)
    if has_content and asks_me and incoming.caller.role >= Role.MEMBER:
        incoming.write(*keep(incoming))
    return False


def keep(incoming: Incoming) -> list[Write]:
    key = _key(incoming.place)
    return [
        ("RPUSH", key, dump(_said(incoming))),
        ("LTRIM", key, -MAX_KEPT, -1),
        ("EXPIRE", key, KEPT_SECONDS),
    ]


async def past_of(incoming: Incoming) -> Past:
    now = _said(incoming)
    marks = [_erased_key(incoming.place.chat), _erased_key(now.author), UPGRADED]
    times = Op([("GET", mark) for mark in marks], lambda *found: [float(at) for at in found if at])
    kept, gaps = await incoming.read_both(_all_said(incoming.place), times)
    own = [old for old in kept if old.author == now.author and old.message.address == now.message.address]
    versions = [old for old in own if old.message == now.message]
    if versions:
        unchanged = versions[-1].digest == now.digest
    else:  # it was no question, unless its checksum is gone
        trimmed = len(kept) >= MAX_KEPT and now.message.id < kept[0].message.id
        unchanged = trimmed or any(incoming.message.date.timestamp() <= at for at in gaps)
    is_latest = all(old.message.id <= now.message.id for old in own)
    return Past(unchanged, {old.run for old in versions}, is_latest)


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    place = erasure.place
    if erasure.reach in ("topic", "chat"):
        return [_mark_erased(place.chat)]
    if erasure.reach != "person":
        return []
    theirs = [said for said in await database.read(_all_said(place)) if said.author == erasure.person]
    if not theirs:
        return []
    return [*(("LREM", _key(place), 0, dump(said)) for said in theirs), _mark_erased(erasure.person)]


def _said(incoming: Incoming) -> Said:
    message = incoming.message
    file = message.photo[-1] if message.photo else message.effective_attachment
    is_command = not is_question(incoming.runtime, incoming.command)
    words = f"{is_command} {getattr(file, 'file_unique_id', '')} {incoming.text}"
    digest = zlib.crc32(words.encode(errors="replace"))
    here = MessageRef(message.chat_id, message.message_id)
    return Said(here, incoming.person.id, str(incoming.update.update_id), digest)


def _key(place: Place) -> str:
    return f"said:{place.key}"


def _all_said(place: Place) -> Op[list[Said]]:
    return records(Said, ("LRANGE", _key(place), 0, -1))


def _erased_key(subject: int) -> str:
    """It outlasts an erasure, so it names neither the chat nor the person."""
    return "erased:" + hashlib.sha256(str(subject).encode()).hexdigest()[:16]


def _mark_erased(subject: int) -> Write:
    return ("SET", _erased_key(subject), int(time.time()), "EX", KEPT_SECONDS)
