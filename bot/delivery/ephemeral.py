"""Posts in a group that one person alone sees. Where Telegram will not have that, they go as any other.

So they spare the group, and keep no secret: an older server even ignores the wish without a word.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from telegram import Bot, ChatMember
from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError

from bot.chat import Place
from bot.delivery import outbox
from bot.delivery.calls import Flooded, call_with_json, keyboard_fields, text_fields, translated
from bot.delivery.sender import Sender
from bot.jobs import Job, dump_job
from bot.store import pacing
from bot.store.ops import Words, Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push
from bot.view.post import Post
from bot.worker import NotNow

MAX_EDIT_UNITS = 1024
PAUSES = (0.25, 1)  # seconds between tries in an outage, after which the outbox waits it out


@dataclass(frozen=True, slots=True)
class Reader:
    """Unless the bot is an admin, it may write to them only within 15 s of one of these two causes."""

    id: int
    press: str = ""  # the id of their press
    message: int = 0  # the ephemeral id of what they wrote; with a press, of the message to replace


@dataclass(frozen=True, slots=True)
class EphemeralPost(Job):
    kind: ClassVar[str] = "whisper"

    place: Place
    post: Post
    reader: Reader

    def apology(self) -> str:
        return self.post.text.text


def post(place: Place, post: Post, reader: Reader, once: str = "") -> Write:
    """Nobody can be singled out in private, or among those who write as a chat."""
    if place.private or reader.id < 0:
        return outbox.post(place, post, once=once)
    job = dump_job(EphemeralPost(place, post, reader))
    return push("chores", f"whispers:{place.address}", job, cap=outbox.MAX_WAITING, once=once)


def only_posts(command: Words) -> bool:
    """Whether a write does no more than queue a post, or allow one again."""
    match command:
        case ("push", "outbox", *_):
            return True
        case ("push", "chores", str(name), *_) | ("DEL", str(name)):
            return name.startswith(("whispers:", "once:"))
    return False


async def deliver(bot: Bot, lease: Lease, job: EphemeralPost) -> None:
    if not await finish_with(bot, lease, job):
        await lease.finish(outbox.post(job.place, job.post, droppable=False))


async def finish_with(bot: Bot, lease: Lease, job: EphemeralPost, *writes: Write) -> bool:
    """Whether the post was shown. Only then has the lease's job ended, with these writes."""
    try:
        with translated():
            await _persist(bot, lease, job, writes)
    except Flooded as flood:
        await lease.commit(pacing.block(job.place.address, flood.seconds))
        raise
    return lease.ended


async def _persist(bot: Bot, lease: Lease, job: EphemeralPost, writes: Sequence[Write]) -> None:
    """Any refusal but a flood limit is for the outbox to make sense of."""
    for pause in (*PAUSES, 0):
        try:
            await _attempt(bot, lease, job, writes)
            return
        except RetryAfter:
            raise
        except TelegramError as error:
            if isinstance(error, BadRequest) or not isinstance(error, NetworkError):
                return
        await asyncio.sleep(pause)


async def _attempt(bot: Bot, lease: Lease, job: EphemeralPost, writes: Sequence[Write]) -> None:
    """Ends the job if the post is shown."""
    reader, address = job.reader, job.place.address
    has_cause = reader.press or reader.message
    if not has_cause and (await bot.get_chat_member(address, bot.id)).status != ChatMember.ADMINISTRATOR:
        return
    await Sender(bot, lease, job.place).take_slot(Urgency.NOTICE)
    async with lease.sending:
        if not lease.fresh:
            raise NotNow(0)
        replaces = bool(reader.press and reader.message)
        edited = replaces and await _edit(bot, job)
        if not edited:
            await _send(bot, job)
        await lease.finish(*writes)
    if replaces and not edited:
        with suppress(TelegramError):
            await bot.do_api_request("deleteEphemeralMessage", _target(job))


def _target(job: EphemeralPost) -> dict[str, Any]:
    address, reader = job.place.address, job.reader
    return {"chat_id": address, "receiver_user_id": reader.id, "ephemeral_message_id": reader.message}


def _content(post: Post) -> dict[str, Any]:
    return text_fields(post.text) | keyboard_fields(post.buttons)


async def _edit(bot: Bot, job: EphemeralPost) -> bool:
    """False if the text is too long for an edit, or the message is no longer there."""
    if job.post.text.units > MAX_EDIT_UNITS:
        return False
    try:
        await bot.do_api_request("editEphemeralMessageText", _target(job) | _content(job.post))
    except BadRequest as error:
        return "not modified" in error.message.lower()
    return True


async def _send(bot: Bot, job: EphemeralPost) -> None:
    place, reader, more = job.place, job.reader, _content(job.post)
    cause = {"callback_query_id": reader.press} if reader.press else {}
    more["ephemeral_message_parameters"] = {"receiver_user_id": reader.id, **cause}
    if reader.message and not reader.press:
        more["reply_parameters"] = {"ephemeral_message_id": reader.message}
    elif target := job.post.reply_to or place.thread:
        more["reply_parameters"] = {"message_id": target, "allow_sending_without_reply": True}
    where = {"chat_id": place.address, "message_thread_id": place.topic or None}
    await call_with_json(bot, "sendMessage", where | more)
