"""Fetching what a person sent."""

import asyncio

from telegram import Bot
from telegram.error import BadRequest, InvalidToken, TelegramError

from agent.attachments import MAX_MEGABYTES
from agent.documents import BadFile
from bot.delivery.calls import translated

PAUSES = (0.25, 1)  # seconds between tries


async def download(bot: Bot, file_id: str) -> bytes:
    """The bytes themselves: a file's address holds the bot's token, so it must reach no model."""
    with translated():
        try:
            file = await bot.get_file(file_id)
        except (BadRequest, InvalidToken) as error:  # the library takes any 404 for a bad token
            raise BadFile("too_big" if "too big" in error.message else "lost", limit=MAX_MEGABYTES) from None
    for pause in (*PAUSES, 0):
        try:
            return bytes(await file.download_as_bytearray())
        except (BadRequest, InvalidToken):
            break
        except TelegramError:
            await asyncio.sleep(pause)
    with translated():  # an outage is waited out; a file that alone fails would block its chat for ever
        await bot.get_me()
    raise BadFile("lost")
