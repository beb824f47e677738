"""Single calls to Telegram, with its errors translated into what to do next."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from telegram import Bot, ForceReply, InlineKeyboardButton, InlineKeyboardMarkup, ReplyParameters
from telegram import LinkPreviewOptions as Previews
from telegram import MessageEntity as Entity
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from bot.chat import NAME_CHARS, MessageRef, Place
from bot.view.post import Post, clip
from bot.worker import NotNow

log = logging.getLogger(__name__)

NO_PREVIEWS = Previews(is_disabled=True)
FOR_GOOD = (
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
NOT_THERE = ("message to edit not found", "message can't be edited", "message_id_invalid")


class Gone(Exception):
    """Telegram refuses this conversation for good: the bot is blocked or kicked, or the topic is closed."""


class Flooded(NotNow):
    """Telegram said how long to wait."""


class Missing(Exception):
    """The message to edit is no longer there."""


@contextmanager
def translated() -> Iterator[None]:
    """ChatMigrated and other bad requests pass through."""
    try:
        yield
    except RetryAfter as error:
        wait = error.retry_after
        raise Flooded(wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except Forbidden as error:
        raise Gone(error.message) from None
    except BadRequest as error:
        if any(cause in error.message.lower() for cause in FOR_GOOD):
            raise Gone(error.message) from None
        if any(cause in error.message.lower() for cause in NOT_THERE):
            raise Missing from None
        raise
    except ChatMigrated:
        raise
    except TelegramError as error:
        log.warning("Telegram is unavailable: %s", error)
        raise NotNow(1) from None


async def show(bot: Bot, place: Place, post: Post) -> MessageRef | None:
    """The message that now shows the post; None if the post was a deletion."""
    target = post.replaces
    text = post.text.text
    entities = [Entity(s.type, s.offset, s.length, url=s.url, language=s.language) for s in post.text.spans]
    rows = [[InlineKeyboardButton(b.label, callback_data=b.data) for b in row] for row in post.buttons]
    keyboard = InlineKeyboardMarkup(rows) if rows else None
    reply_to = post.reply_to or place.thread  # only a reply shows under a channel's post
    reply = ReplyParameters(reply_to, allow_sending_without_reply=True) if reply_to else None
    with translated():
        if target and post.only_buttons:
            with suppress(BadRequest):  # it is gone, or has these already
                await bot.edit_message_reply_markup(target.address, target.id, reply_markup=keyboard)
            return target
        if target and not text:
            with suppress(BadRequest):  # deleted already, or too old to be
                await bot.delete_message(target.address, target.id)
            return None
        if target:
            try:
                await bot.edit_message_text(
                    text,
                    target.address,
                    target.id,
                    entities=entities,
                    reply_markup=keyboard,
                    link_preview_options=NO_PREVIEWS,
                )
            except BadRequest as error:
                if "message is not modified" not in error.message.lower():
                    raise
            return target
        if post.file:
            sent = await bot.send_document(
                place.address,
                post.file.content.encode(),
                filename=post.file.name,
                message_thread_id=place.topic or None,
                reply_parameters=reply,
            )
        else:
            sent = await bot.send_message(
                place.address,
                text,
                entities=entities,
                reply_markup=ForceReply(selective=bool(post.reply_to)) if post.force_reply else keyboard,
                message_thread_id=place.topic or None,
                reply_parameters=reply,
                link_preview_options=NO_PREVIEWS,
            )
        return MessageRef(place.address, sent.message_id)


async def toast(bot: Bot, query_id: str, text: str) -> None:
    """A press can be answered only for a short while, so one try is all that is worth making."""
    with suppress(TelegramError):
        await bot.answer_callback_query(query_id, text[:200] or None, read_timeout=3)


async def group_admins(bot: Bot, place: Place) -> set[int]:
    """Unlike getChatMember, this works when the bot is not an admin itself."""
    try:
        with translated():
            return {member.user.id for member in await bot.get_chat_administrators(place.address)}
    except (Gone, BadRequest, ChatMigrated):
        return set()


async def name_of(bot: Bot, place: Place, user: int) -> str:
    """As a group shows it now; empty if Telegram will not tell."""
    with suppress(TelegramError):
        return clip((await bot.get_chat_member(place.address, user)).user.full_name, NAME_CHARS)
    return ""
