"""Long polling. It is a job that never ends, so one process polls, and another takes over if it dies."""

import asyncio
import logging
import math
import time
from contextlib import suppress

import httpx
from telegram import Bot
from telegram.error import TelegramError

from bot.backoff import backoff
from bot.store.ops import Write
from bot.store.queue import Lease, push, push_update

log = logging.getLogger(__name__)

POLL_SECONDS = 25
GRACE_SECONDS = 10.0
CONFLICT_SECONDS = 120


def ensure() -> Write:
    """Safe to repeat. It brings the job back if that was set aside, or if Redis lost its data."""
    return push("poll", "telegram", "", cap=1)


async def poll(bot: Bot, client: httpx.AsyncClient, kinds: list[str], lease: Lease) -> None:
    """A higher offset confirms what came before, so it rises only once that is stored."""
    request: dict[str, object] = {"timeout": POLL_SECONDS, "allowed_updates": kinds}
    url, delays, conflict_at = httpx.URL(f"{bot.base_url}/getUpdates"), backoff(0.25), -math.inf
    while True:
        try:
            async with asyncio.timeout(POLL_SECONDS + GRACE_SECONDS):
                reply = (await client.post(url, json=request, timeout=None)).json()
        except (httpx.HTTPError, TimeoutError, ValueError) as error:
            reply = {"description": "no reply in time" if isinstance(error, TimeoutError) else repr(error)}
        if not isinstance(reply, dict):
            reply = {"description": "the reply is not from a Bot API server"}
        if reply.get("ok"):
            delays = backoff(0.25)
            # An offset is not kept past its use: after a quiet week, ids start again at random.
            request.pop("offset", None)
            if batch := reply["result"]:
                await lease.commit(*map(push_update, batch))
                request["offset"] = batch[-1]["update_id"] + 1
            continue
        await lease.commit()  # after a takeover, the conflict is with a process of ours
        cause = reply.get("description", "")
        if reply.get("error_code") != 409:
            log.warning("Polling failed and will be tried again: %s", cause)
        elif "webhook is active" in cause:
            log.warning("A webhook is set for this bot. Removing it, since WEBHOOK_URL is not set.")
            with suppress(TelegramError):
                await bot.delete_webhook()
        else:
            # One alone may be the last poll of a process that lost this job.
            if time.monotonic() - conflict_at < CONFLICT_SECONDS:
                log.error("Another program is using this bot's token and takes its messages. Stop it.")
            conflict_at = time.monotonic()
        await asyncio.sleep(reply.get("parameters", {}).get("retry_after") or next(delays))
