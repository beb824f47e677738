"""A question in several messages: an album, a split paste, a comment with forwards, or a photo and its words.

Every message is queued as a job at once, so none can be lost. It names its series, whose run takes it in.
"""

import time
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from telegram import Message

from bot import intents
from bot.ask import Attachment
from bot.chat import Place
from bot.erasures import Erasure
from bot.intake import reading
from bot.intake.incoming import Incoming
from bot.markdown.text import MAX_UNITS, Text
from bot.questions import asks
from bot.records import dump, load
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Op, Write, records, reply
from bot.store.questions import Pending

MAX_PARTS = 101  # a comment, and as many forwards as a client sends at once
QUIET_SECONDS = 0.8
JOIN_SECONDS = 2
# Clients cut a paste at a break in a message's second half; only a nearly full one is worth waiting after.
MAYBE_CUT = MAX_UNITS // 2
SURELY_CUT = 4000

Lack: TypeAlias = Literal["", "words", "file"]


@dataclass(frozen=True, slots=True)
class Series:
    """A person's latest question, as far as is needed to tell whether their next message goes on with it."""

    run: str
    parts: int = 0
    at: float = 0
    album: str = ""
    open_ended: bool = False
    joint: str = ""  # what stands between its text and the next part's
    lacks: Lack = ""
    message_id: int = 0  # its first
    loose: Attachment | None = None  # with no run: a file that was not addressed to the bot


def latest(place: Place, person: int) -> Op[Series | None]:
    return Op([("HGET", _key(place), person)], lambda found: load(Series, found) if found else None)


def begin(incoming: Incoming, run: str) -> None:
    _remember(incoming, Series(run, lacks=_lacks(incoming), message_id=incoming.message.message_id))


def wait_for_more(incoming: Incoming) -> float:
    """The seconds for which a question that begins with this message should wait for its next part."""
    message = incoming.message
    if _lacks(incoming) == "words":
        return 2 * QUIET_SECONDS
    return QUIET_SECONDS if message.media_group_id or message.forward_origin or _is_cut(message) else 0


def join(incoming: Incoming, series: Series, pending: list[Pending]) -> bool:
    """Queues the message as a further part of that series, if it is one."""
    message = incoming.message
    if not series.run:
        return False
    if _completes(series, incoming, pending):
        expects_more = message.media_group_id or _is_cut(message)
        more_until = time.time() + QUIET_SECONDS if expects_more else 0
        intent = intents.Part(series.run, more_until, completes=series.message_id)
    elif _goes_on(series, incoming):
        intent = intents.Part(series.run, time.time() + QUIET_SECONDS)
    else:
        return False
    part = asks.plain(incoming, series.joint + asks.with_notes(message, incoming.text))
    incoming.write(*questions.add_part(replace(part, intent=intent), series.run))
    still_lacks = series.lacks if series.lacks == _lacks(incoming) else ""
    _remember(incoming, replace(series, lacks=still_lacks))
    return True


def keep_loose(incoming: Incoming, file: Attachment) -> None:
    """The words that say whether it is meant for the bot may be on a later item, or in the next message."""
    album = incoming.message.media_group_id
    if album:
        key = f"albums:{incoming.place.key}"
        incoming.write(("RPUSH", key, dump((album, file))), ("LTRIM", key, -100, -1), ("EXPIRE", key, 600))
    if _lacks(incoming) == "words":
        _remember(incoming, Series("", loose=file))


async def loose_files(incoming: Incoming, series: Series | None) -> list[Attachment]:
    """The files that came ahead of a question in a group."""
    album = incoming.message.media_group_id
    if series and series.loose and _lacks(incoming) == "file" and _is_soon(series, incoming.message):
        if not series.album:
            return [series.loose]
        album = series.album
    if not album:
        return []
    kept = records(tuple[str, Attachment], ("LRANGE", f"albums:{incoming.place.key}", 0, -1))
    return [file for name, file in await incoming.read(kept) if name == album]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    key = _key(erasure.place)
    if erasure.reach == "person" and await database.read(reply("HEXISTS", key, erasure.person)):
        return [("HDEL", key, erasure.person)]
    return []


def _lacks(incoming: Incoming) -> Lack:
    message = incoming.message
    files = asks.files_of(message)
    if message.forward_origin or message.sticker or bool(files) == bool(incoming.text):
        return ""
    if not files:
        return "file"
    return "" if files[0].speech else "words"


def _is_cut(message: Message) -> bool:
    return Text(message.text or "").units >= SURELY_CUT


def _is_soon(series: Series, message: Message) -> bool:
    return message.date.timestamp() - series.at <= JOIN_SECONDS


def _completes(series: Series, incoming: Incoming, pending: list[Pending]) -> bool:
    """A file with no caption and a question are one, unless the file has had its answer."""
    if {series.lacks, _lacks(incoming)} != {"words", "file"} or not _is_soon(series, incoming.message):
        return False
    target = reading.replied(incoming.message)
    elsewhere = target and target.message_id != series.message_id and not target.is_automatic_forward
    if elsewhere and not reading.written_by(target, incoming.runtime.bot.bot):
        return False
    return series.lacks == "file" or any(other.run == series.run for other in pending)


def _goes_on(series: Series, incoming: Incoming) -> bool:
    """/ask begins a question, unless it is the caption of an album that has begun one."""
    message = incoming.message
    if series.parts >= MAX_PARTS:
        return False
    if series.album == message.media_group_id:
        return True
    follows = series.open_ended or message.forward_origin is not None
    return follows and _is_soon(series, message) and not incoming.command


def _remember(incoming: Incoming, series: Series) -> None:
    message = incoming.message
    units = Text(message.text or "").units
    may_end_mid_word = units >= MAX_UNITS and not message.forward_origin
    series = replace(
        series,
        parts=series.parts + 1,
        at=message.date.timestamp(),
        album=message.media_group_id or "",
        open_ended=units >= MAYBE_CUT or message.forward_origin is not None,
        joint="" if may_end_mid_word else "\n",
    )
    key = _key(incoming.place)
    incoming.write(("HSET", key, incoming.person.id, dump(series)), ("EXPIRE", key, 3600))


def _key(place: Place) -> str:
    return f"series:{place.key}"
