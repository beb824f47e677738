"""Posts in a group that one person alone sees. Where Telegram refuses that, they go as ordinary posts.

So they spare the group some noise, but must hold no secret. An older server even shows them to all without
saying so.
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
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push
from bot.view.post import Post
from bot.worker import NotNow

MAX_EDIT_UNITS = 1024  # the reference says 4096, but the server refuses more (tdlib/telegram-bot-api#881)
PAUSES = (0.25, 1)  # seconds between tries in an outage, after which the outbox waits it out


@dataclass(frozen=True, slots=True)
class Reader:
    """The person who is to see a post.

    Unless the bot is an admin, it may write to them only within 15 seconds of their press or their message.
    """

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
    """Queues a post for one reader. In a private chat, or for one who writes as a chat, it is ordinary."""
    if place.private or reader.id < 0:
        return outbox.post(place, post, once=once)
    job = dump_job(EphemeralPost(place, post, reader))
    return outbox.Posting(push("chores", f"whispers:{place.address}", job, cap=outbox.MAX_WAITING, once=once))


async def deliver(bot: Bot, lease: Lease, job: EphemeralPost) -> None:
    if not await finish_with(bot, lease, job):
        await lease.finish(outbox.post(job.place, job.post, droppable=False))


async def finish_with(bot: Bot, lease: Lease, job: EphemeralPost, *writes: Write) -> bool:
    """Tries to show the post, and returns whether it did. If so, the job has ended with `writes`."""
    try:
        with translated():
            await _try_a_few_times(bot, lease, job, writes)
    except Flooded as flood:
        await lease.commit(pacing.block(job.place.address, flood.seconds))
        raise
    return lease.ended


async def _try_a_few_times(bot: Bot, lease: Lease, job: EphemeralPost, writes: Sequence[Write]) -> None:
    """Raises only for a flood limit. After any other refusal, the post is left to the outbox."""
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
    reader = job.reader
    if not (reader.press or reader.message):
        me = await bot.get_chat_member(job.place.address, bot.id)
        if me.status != ChatMember.ADMINISTRATOR:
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
    return {
        "chat_id": job.place.address,
        "receiver_user_id": job.reader.id,
        "ephemeral_message_id": job.reader.message,
    }


def _content(post: Post) -> dict[str, Any]:
    return text_fields(post.text) | keyboard_fields(post.buttons)


async def _edit(bot: Bot, job: EphemeralPost) -> bool:
    """Returns False if the text is too long for an edit, or the message is no longer there."""
    if job.post.text.units > MAX_EDIT_UNITS:
        return False
    try:
        await bot.do_api_request("editEphemeralMessageText", _target(job) | _content(job.post))
    except BadRequest as error:
        return "not modified" in error.message.lower()
    return True


async def _send(bot: Bot, job: EphemeralPost) -> None:
    place = job.place
    reader = job.reader
    receiver: dict[str, Any] = {"receiver_user_id": reader.id}
    if reader.press:
        receiver["callback_query_id"] = reader.press
    fields = {"chat_id": place.address, "message_thread_id": place.topic or None, **_content(job.post)}
    fields["ephemeral_message_parameters"] = receiver
    # Telegram ignores allow_sending_without_reply here, and a refusal would have the post shown to all.
    for target in _reply_targets(job):
        try:
            await call_with_json(bot, "sendMessage", fields | {"reply_parameters": target})
            return
        except BadRequest as error:
            if "replied not found" not in error.message.lower():
                raise
    await call_with_json(bot, "sendMessage", fields)


def _reply_targets(job: EphemeralPost) -> list[dict[str, int]]:
    """Returns what to reply to, the best first. Under a channel's post, only replies are shown."""
    reader = job.reader
    messages = dict.fromkeys([job.post.reply_to, job.place.thread])
    targets = [{"message_id": message} for message in messages if message]
    if reader.message and not reader.press:
        targets.insert(0, {"ephemeral_message_id": reader.message})
    return targets
