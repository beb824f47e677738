"""Fetching what a person sent."""

from telegram import Bot
from telegram.error import BadRequest, InvalidToken

from agent.attachments import MAX_MEGABYTES
from agent.documents import Unreadable
from bot.delivery.calls import translated


async def download(bot: Bot, file_id: str) -> bytes:
    """The bytes themselves: a file's address holds the bot's token, so it must reach no model."""
    with translated():
        try:
            return bytes(await (await bot.get_file(file_id)).download_as_bytearray())
        except (BadRequest, InvalidToken) as error:  # the library takes any 404 for a bad token
            raise Unreadable(
                "too_big" if "too big" in error.message else "lost", limit=MAX_MEGABYTES
            ) from None
