"""Single calls to Telegram, with its errors translated into what to do next."""

import logging
import re
import warnings
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from telegram import Bot, Message
from telegram.error import (
    BadRequest,
    ChatMigrated,
    EndPointNotFound,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
)

from bot.chat import NAME_CHARS, MessageRef, Place
from bot.markdown.text import Text
from bot.view.post import Keyboard, Post, TextFile, Upload, clip
from bot.worker import NotNow

log = logging.getLogger(__name__)

# The library's own methods would build an object of each message that Telegram echoes. Only its id is needed.
warnings.filterwarnings("ignore", r"Please use 'Bot\.(sendMessage|editMessageText)'")

CHAT_IS_GONE = (
    "chat not found",
    "thread not found",
    "topic_closed",
    "topic_deleted",
    "not enough rights",
    "no write access",
    "chat_write_forbidden",
    "chat_restricted",
    "peer_id_invalid",
)
MESSAGE_IS_GONE = (
    "message to edit not found",
    "message can't be edited",
    "message_id_invalid",
    "no text in the",
)
# Each kind of file takes a right of its own, apart from the right to write.
NO_RIGHT = re.compile(
    "not enough rights to send|restricted receiving|(chat_send|voice)_[a-z]+_forbidden", re.I
)
UPLOAD_SECONDS = 20
UPLOAD_BYTES_A_SECOND = 50_000


class Gone(Exception):
    """Telegram refuses this conversation for good: the bot is blocked or kicked, or the topic is closed."""


class Flooded(NotNow):
    """Telegram said how long to wait."""


class Missing(Exception):
    """The message to edit is no longer there."""


class Vanished(Gone):
    """The message was deleted as it was sent, which may not happen again."""


class Unfit(Exception):
    """Telegram refuses this file or rich message, and may yet take plain text."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.no_right = bool(NO_RIGHT.search(cause))


@contextmanager
def translated() -> Iterator[None]:
    """Turns the library's errors into those above. ChatMigrated and other bad requests pass through."""
    try:
        yield
    except RetryAfter as error:
        wait = error.retry_after
        raise Flooded(wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except Forbidden as error:
        raise Gone(error.message) from None
    except BadRequest as error:
        if any(cause in error.message.lower() for cause in CHAT_IS_GONE):
            raise Gone(error.message) from None
        if any(cause in error.message.lower() for cause in MESSAGE_IS_GONE):
            raise Missing from None
        raise
    except ChatMigrated:
        raise
    except TelegramError as error:
        if "immediately deleted" in error.message:
            raise Vanished(error.message) from None
        log.warning("Telegram is unavailable: %s", error)
        raise NotNow(1) from None


@contextmanager
def _raising_unfit(post: Post) -> Iterator[None]:
    """Raises Unfit for an error that is about the post's file or rich message, and not about the chat."""
    try:
        yield
    except TelegramError as error:
        if not (post.file or post.rich):
            raise
        cause = error.message.lower()
        is_gone = any(known in cause for known in CHAT_IS_GONE + MESSAGE_IS_GONE)
        malformed = isinstance(error, BadRequest) and not is_gone
        too_large = "too large" in cause or "(413)" in cause
        if malformed or too_large or NO_RIGHT.search(cause) or isinstance(error, EndPointNotFound):
            raise Unfit(error.message) from None
        raise


async def call_with_json(bot: Bot, method: str, fields: dict[str, Any]) -> Any:
    try:
        return await bot.do_api_request(method, fields)
    except EndPointNotFound as error:  # which the library also makes of a revoked token
        said = str(error.__cause__)
        if "unauthorized" in said.lower():
            raise InvalidToken(said) from None
        raise


async def show(bot: Bot, place: Place, post: Post) -> MessageRef | None:
    """Sends, edits or deletes a message. Returns the one that now shows the post, or None if none does."""
    target = post.replaces
    with translated(), _raising_unfit(post):
        if target and post.only_buttons:
            with suppress(BadRequest):  # it is gone, or has these already
                await bot.edit_message_reply_markup(
                    target.address, target.id, api_kwargs=keyboard_fields(post.buttons)
                )
            return target
        if target and not post.text.text:
            with suppress(BadRequest):  # deleted already, or too old to be
                await bot.delete_message(target.address, target.id)
            return None
        if target:
            await _edit(bot, target, post)
            return target
        return MessageRef(place.address, await _send_in_place(bot, place, post))


async def _edit(bot: Bot, target: MessageRef, post: Post) -> None:
    where = {"chat_id": target.address, "message_id": target.id}
    try:
        await call_with_json(bot, "editMessageText", where | _content(post) | keyboard_fields(post.buttons))
    except BadRequest as error:
        if "message is not modified" not in error.message.lower():
            raise


async def _send_in_place(bot: Bot, place: Place, post: Post) -> int:
    """Sends a new message to its topic or thread, and returns its id.

    Under a channel's post only replies are shown. So if the message to reply to is gone, it replies to the
    post itself.
    """
    reply_to = post.reply_to or place.thread
    topic = place.topic
    while True:
        optional = place.thread in (0, reply_to)
        reply = {"message_id": reply_to, "allow_sending_without_reply": optional} if reply_to else None
        try:
            return await _send(
                bot, post, chat_id=place.address, message_thread_id=topic or None, reply_parameters=reply
            )
        except BadRequest as error:
            if not optional and "replied not found" in error.message.lower():
                reply_to = place.thread
            elif topic and place.private and "thread not found" in error.message.lower():
                log.warning("Telegram does not find topic %s, so a message goes without it", place.key)
                topic = 0
            else:
                raise


async def _send(bot: Bot, post: Post, **fields: Any) -> int:
    """Returns the new message's id."""
    if post.force_reply:
        fields["reply_markup"] = {"force_reply": True, "selective": bool(post.reply_to)}
    else:
        fields |= keyboard_fields(post.buttons)
    file = post.file
    if post.rich or not file:
        method = "sendRichMessage" if post.rich else "sendMessage"
        sent = await call_with_json(bot, method, fields | _content(post))
        return int(sent["message_id"])
    if isinstance(file, TextFile):
        file = Upload(file.name, file.content.encode(errors="replace"))
    fields[file.kind] = file.data
    if file.seconds:
        fields["duration"] = file.seconds
    seconds = UPLOAD_SECONDS + len(file.data) / UPLOAD_BYTES_A_SECOND
    upload: Callable[..., Awaitable[Message]] = getattr(bot, f"send_{file.kind}")
    message = await upload(filename=file.name, write_timeout=seconds, **fields)
    return message.message_id


def _content(post: Post) -> dict[str, Any]:
    return {"rich_message": post.rich} if post.rich else text_fields(post.text)


async def reachable(bot: Bot) -> bool:
    with suppress(TelegramError):
        return bool(await bot.get_me())
    return False


async def toast(bot: Bot, query_id: str, text: str) -> None:
    """Answers a button's press. That is possible only for a short while, so it is tried only once."""
    with suppress(TelegramError):
        await bot.answer_callback_query(query_id, text[:200] or None, read_timeout=3)


async def group_admins(bot: Bot, place: Place) -> set[int]:
    """Returns the admins' ids. Unlike getChatMember, this works when the bot is no admin itself."""
    try:
        with translated():
            return {member.user.id for member in await bot.get_chat_administrators(place.address)}
    except (Gone, BadRequest, ChatMigrated):
        return set()


async def name_of(bot: Bot, place: Place, user: int) -> str:
    """Returns a person's name as the group shows it now, or an empty one if Telegram will not tell."""
    with suppress(TelegramError):
        return clip((await bot.get_chat_member(place.address, user)).user.full_name, NAME_CHARS)
    return ""


def text_fields(text: Text) -> dict[str, Any]:
    """Returns a text as the Bot API's JSON. The library's objects would cost more than the call itself."""
    entities = []
    for span in text.spans:
        entity = {"type": span.type, "offset": span.offset, "length": span.length}
        if span.url:
            entity["url"] = span.url
        if span.language:
            entity["language"] = span.language
        entities.append(entity)
    return {"text": text.text, "entities": entities, "link_preview_options": {"is_disabled": True}}


def keyboard_fields(buttons: Keyboard) -> dict[str, Any]:
    rows = [[{"text": button.label, "callback_data": button.data} for button in row] for row in buttons]
    return {"reply_markup": {"inline_keyboard": rows}} if rows else {}
