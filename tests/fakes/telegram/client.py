"""python-telegram-bot, for the tests of this server itself."""

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup
from telegram.request import HTTPXRequest


def connect(telegram, token=None):
    request = HTTPXRequest(
        httpx_kwargs={"verify": False, "trust_env": False}
    )  # plain HTTP: load no certificates
    urls = {"base_url": f"{telegram.url}/bot", "base_file_url": f"{telegram.url}/file/bot"}
    return Bot(token or telegram.token, request=request, get_updates_request=request, **urls)


def keyboard(data, count=1):
    return InlineKeyboardMarkup([[InlineKeyboardButton("⏹ Stop", callback_data=data)] * count])


async def take(bot):
    updates = await bot.get_updates()
    await bot.get_updates(offset=updates[-1].update_id + 1)
    return updates


def rich(text):
    return {"blocks": [{"type": "paragraph", "text": text}]}
