"""Fetching what a person sent."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from telegram import Bot
from telegram.error import BadRequest, InvalidToken, RetryAfter, TelegramError

from agent.documents import BadFile
from agent.files.attachments import MAX_MEGABYTES
from bot.delivery.calls import translated

log = logging.getLogger(__name__)

T = TypeVar("T")

PAUSES = (0.5, 2)  # seconds between tries
GET_FILE_SECONDS = 15  # the server goes on fetching the file between tries
TELEGRAMS_OWN = "https://api.telegram.org/"


async def download(bot: Bot, file_id: str) -> bytes:
    """Returns a file's bytes. Its address holds the bot's token, so that is never passed on."""
    try:
        file = await _with_retries(bot, partial(bot.get_file, file_id, read_timeout=GET_FILE_SECONDS))
    except InvalidToken:  # the library takes any 404 for a bad token
        raise BadFile("lost") from None
    try:
        return bytes(await _with_retries(bot, file.download_as_bytearray))
    except (InvalidToken, PermissionError):
        if bot.base_url.startswith(TELEGRAMS_OWN):
            raise BadFile("lost") from None
        log.error(
            "The server of TELEGRAM_API_URL gave no file. Run it with --local and let this bot read its "
            "folder at the same path, or put a proxy before it that serves /file/."
        )
        raise BadFile("unserved") from None


async def _with_retries(bot: Bot, call: Callable[[], Awaitable[T]]) -> T:
    """Tries a call a few times, and raises NotNow in an outage, so that the job waits it out.

    If Telegram is up and only this file fails, it raises BadFile. Otherwise the file would block its chat for
    ever.
    """
    for pause in (*PAUSES, 0):
        try:
            return await call()
        except RetryAfter:
            with translated():
                raise
        except BadRequest as error:
            if "too big" in error.message:
                raise BadFile("too_big", limit=MAX_MEGABYTES) from None
            if "temporarily unavailable" not in error.message:  # which hides the server's own 5xx and 429
                break
        except InvalidToken:
            if not pause:
                raise
        except TelegramError as error:
            log.warning("A file could not be fetched: %s", type(error).__name__)
        await asyncio.sleep(pause)
    with translated():
        await bot.get_me()
    raise BadFile("lost")
