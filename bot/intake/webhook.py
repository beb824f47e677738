"""Webhook mode. Every process takes updates, and the one that would have polled keeps the webhook set."""

import asyncio
import hmac
import json
import logging
from urllib.parse import unquote, urlsplit

from aiohttp import web
from telegram import Bot
from telegram.error import TelegramError

from bot.backoff import backoff
from bot.store.database import Database, Unavailable
from bot.store.queue import Lease, push_update

log = logging.getLogger(__name__)

REQUEST_SECONDS = 15
CHECK_SECONDS = 60


def route(database: Database, url: str, secret: str) -> web.RouteDef:
    async def receive(request: web.Request) -> web.Response:
        """Stores one update. Telegram sends it again until it gets a 200."""
        given = request.headers.get("x-telegram-bot-api-secret-token", "")
        if not hmac.compare_digest(given.encode(errors="replace"), secret.encode()):
            return web.Response(status=403)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                match json.loads(await request.read()):
                    case {"update_id": int(number)} as update if not isinstance(number, bool):
                        await database.attempt(push_update(update), replicated=True)
                        return web.Response()
        except (Unavailable, TimeoutError):
            return web.Response(status=503)
        except (ValueError, RecursionError, ConnectionError):
            pass
        return web.Response(status=400)

    return web.post(unquote(urlsplit(url).path) or "/", receive)


async def keep_set(bot: Bot, url: str, secret: str, kinds: list[str], lease: Lease) -> None:
    """Sets the webhook, and sets it again whenever another program changes it.

    It runs under the poller's lease, so a process that is still in polling mode cannot remove the webhook.
    """
    delays = backoff(0.25, CHECK_SECONDS)
    is_set = False
    while True:
        try:
            if is_set:
                is_set = await _is_still_set(bot, url)
            if not is_set:
                await lease.commit()  # raises LeaseLost if another process has taken over
                is_set = await bot.set_webhook(url, allowed_updates=kinds, secret_token=secret)
            await asyncio.sleep(CHECK_SECONDS)
        except TelegramError as error:
            log.error("The webhook could not be set or checked; see to WEBHOOK_URL: %s", error)
            await asyncio.sleep(next(delays))


async def _is_still_set(bot: Bot, url: str) -> bool:
    info = await bot.get_webhook_info()
    if info.url != url:
        log.error("Another program is using this bot's token and changed its webhook. Stop it.")
        return False
    if info.pending_update_count and info.last_error_message:
        log.warning("Telegram could not deliver to WEBHOOK_URL: %s", info.last_error_message)
    return True
