"""Writing a group's messages into its log, and keeping them as they now stand."""

import time
from dataclasses import replace
from datetime import datetime

from telegram import Message, Update

from bot.chat import Place
from bot.erasures import Erasure
from bot.features.chat_log.log_pages import LogLine
from bot.intake import reading
from bot.intake.incoming import Incoming
from bot.policy.access import Role, identify_at
from bot.records import dump, load
from bot.runtime import Runtime
from bot.store.database import Database
from bot.store.ops import Op, Write, reply
from bot.store.queue import DAY, Lease
from bot.view.post import clip

LINES_AT_ONCE = 250
MAX_LINE_CHARS = 1000
KEPT_SECONDS = 2 * DAY
IDS_A_SECOND = 10**6


def _key(place: Place) -> str:
    return f"heard:{place.chat}"


def _id(sent: datetime, message_id: int) -> int:
    """Return a line's id, which puts it in order.

    A message's own id would not, since an upgrade restarts those.
    """
    return int(sent.timestamp()) * IDS_A_SECOND + message_id % IDS_A_SECOND


def _stored(place: Place, line_id: int) -> Op[str | None]:
    return Op([("ZRANGEBYSCORE", _key(place), line_id, line_id)], lambda found: next(iter(found), None))


async def lines(database: Database, place: Place) -> dict[str, LogLine]:
    """Return the lines of all the chat's topics, oldest first, each under its stored form."""
    found: dict[str, LogLine] = {}
    after = "-inf"
    while read := await database.read(
        reply("ZRANGEBYSCORE", _key(place), after, "+inf", "WITHSCORES", "LIMIT", 0, LINES_AT_ONCE)
    ):
        found |= {stored: load(LogLine, stored) for stored in read[::2]}
        after = f"({read[-1]}"
    return found


def _text(message: Message, words: str) -> str:
    """Return what is kept of a message.

    It is one line, so that no part of it can pass for another message.
    """
    text = " ".join(" ".join([*reading.notes(message), *reading.file_notes(message), words]).split())
    if len(text) <= MAX_LINE_CHARS:
        return text
    return f"{text[:MAX_LINE_CHARS]} [{len(text) - MAX_LINE_CHARS} more characters were not kept]"


def _answered(message: Message) -> int | None:
    """Return the id of the line that the message replies to, 0 if that is in another chat, or None."""
    external = message.external_reply
    if external:
        same_chat = external.chat and external.chat.id == message.chat_id
        return _id(external.origin.date, external.message_id) if same_chat and external.message_id else 0
    target = reading.replied(message)
    return _id(target.date, target.message_id) if target else None


async def _quoted(incoming: Incoming, answered: int | None) -> tuple[int, int] | None:
    """Return where the part that the message quotes lies in the text of the line that it replies to."""
    if not (answered and incoming.message.quote):
        return None
    stored = await incoming.read(_stored(incoming.place, answered))
    words = " ".join(incoming.message.quote.text.split())
    start = load(LogLine, stored).text.find(words) if stored and words else -1
    return (start, start + len(words)) if start >= 0 else None


async def add(incoming: Incoming, max_lines: int) -> None:
    message = incoming.message
    place = incoming.place
    person = incoming.person
    text = _text(message, incoming.text)
    if not text:
        return
    opening = message.reply_to_message and message.reply_to_message.forum_topic_created
    answered = _answered(message)
    line = LogLine(
        message.date.timestamp(),
        place.topic,
        person.name,
        text,
        person.id,
        topic_name=clip(opening.name, 30) if opening else "",
        id=_id(message.date, message.message_id),
        answers=answered,
        quoted=await _quoted(incoming, answered),
    )
    key = _key(place)
    incoming.write(
        ("ZADD", key, line.id, dump(line)),
        ("ZREMRANGEBYSCORE", key, 0, int(time.time() - KEPT_SECONDS) * IDS_A_SECOND),
        ("ZREMRANGEBYRANK", key, 0, -max_lines - 1),
        ("EXPIRE", key, KEPT_SECONDS),
    )


async def follow_edit(runtime: Runtime, _: Lease, update: Update) -> list[Write]:
    """Change an edited message's line.

    An edit never adds a line, or it would bring back what was erased or was said before /listen on.
    """
    message = update.edited_message
    if not message or message.chat.type == message.chat.PRIVATE:
        return []
    author = reading.author(message)
    if not author:
        return []
    caller = await identify_at(runtime, message.chat_id, reading.topic(message), author)
    if not caller.options.is_on("listen"):
        return []
    stored = await runtime.database.read(_stored(caller.place, _id(message.date, message.message_id)))
    if not stored:
        return []
    old = load(LogLine, stored)
    text = _text(message, reading.words(message, runtime.bot.bot))
    if text == old.text:  # Telegram also reports edits that change nothing
        return []
    if caller.role < Role.MEMBER:
        return [("ZREM", _key(caller.place), stored)]
    new = replace(old, text=text, edited_at=(message.edit_date or message.date).timestamp())
    return [("replace_line", _key(caller.place), old.id, stored, dump(new))]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    if erasure.reach not in ("person", "topic"):  # with the chat, the key goes whole
        return []
    key = _key(erasure.place)
    # By its id where it has one, since it may be edited before this is committed.
    return [
        ("ZREMRANGEBYSCORE", key, line.id, line.id) if line.id else ("ZREM", key, stored)
        for stored, line in (await lines(database, erasure.place)).items()
        if erasure.takes(line.topic, line.author_id, line.author)
    ]
