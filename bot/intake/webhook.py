"""Webhook mode. Every process takes updates; the one that would have polled keeps the webhook set."""

import asyncio
import hmac
import json
import logging
from urllib.parse import unquote, urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from telegram import Bot
from telegram.error import TelegramError

from bot.backoff import backoff
from bot.intake import updates
from bot.store.database import Database, Unavailable
from bot.store.queue import Lease

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1 << 20
REQUEST_SECONDS = 15
CHECK_SECONDS = 60


def route(database: Database, url: str, secret: str) -> Route:
    async def receive(request: Request) -> Response:
        """Telegram repeats an update until it gets a 200."""
        given = request.headers.get("x-telegram-bot-api-secret-token", "")
        if not hmac.compare_digest(given.encode(), secret.encode()):
            return Response(status_code=403)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                body = bytearray()
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        return Response(status_code=413)
                match json.loads(body):
                    case {"update_id": int(number)} as update if not isinstance(number, bool):
                        await database.attempt(updates.store(update), replicated=True)
                        return Response()
        except (Unavailable, TimeoutError):
            return Response(status_code=503)
        except (ValueError, RecursionError, ClientDisconnect):
            pass
        return Response(status_code=400)

    return Route(unquote(urlsplit(url).path) or "/", receive, methods=["POST"])


async def keep_set(bot: Bot, url: str, secret: str, lease: Lease) -> None:
    """It holds the poller's lease, so a process that is still in polling mode cannot undo this."""
    delays, is_set = backoff(0.25, CHECK_SECONDS), False
    while True:
        try:
            if is_set:
                info = await bot.get_webhook_info()
                if not (is_set := info.url == url):
                    log.error("Another program is using this bot's token and changed its webhook. Stop it.")
                elif info.pending_update_count and info.last_error_message:
                    log.warning("Telegram could not deliver to WEBHOOK_URL: %s", info.last_error_message)
            if not is_set:
                await lease.commit()
                is_set = await bot.set_webhook(url, allowed_updates=updates.KINDS, secret_token=secret)
            await asyncio.sleep(CHECK_SECONDS)
        except TelegramError as error:
            log.error("The webhook could not be set or checked; see to WEBHOOK_URL: %s", error)
            await asyncio.sleep(next(delays))
