"""Long polling. It is a job that never ends, so one process polls, and another takes over if it dies."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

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
    """Queues the polling job unless it is there. That brings it back after Redis has lost its data."""
    return push("poll", "telegram", "", cap=1)


async def poll(bot: Bot, client: httpx.AsyncClient, kinds: list[str], lease: Lease) -> None:
    """Stores each batch of updates in the queue, for as long as this process has the lease.

    Telegram forgets updates once it is asked for a higher offset, so that rises only after they are stored.
    """
    url = httpx.URL(f"{bot.base_url}/getUpdates")
    request: dict[str, object] = {"timeout": POLL_SECONDS, "allowed_updates": kinds}
    delays = backoff(0.25)
    last_conflict_at = -math.inf
    while True:
        reply = await _get_updates(client, url, request)
        if reply.get("ok"):
            delays = backoff(0.25)
            # An offset is used only once, because after a quiet week the ids start again at random.
            request.pop("offset", None)
            updates = reply["result"]
            if updates:
                await lease.commit(*map(push_update, updates))
                request["offset"] = updates[-1]["update_id"] + 1
            continue

        await lease.commit()  # raises LeaseLost if the conflict is with a process of ours that took over
        cause = reply.get("description", "")
        if reply.get("error_code") != HTTPStatus.CONFLICT:
            log.warning("Polling failed and will be tried again: %s", cause)
        elif "webhook is active" in cause:
            log.warning("A webhook is set for this bot. Removing it, since WEBHOOK_URL is not set.")
            with suppress(TelegramError):
                await bot.delete_webhook()
        else:
            # A single conflict may be the last poll of a process that has lost this job.
            if time.monotonic() - last_conflict_at < CONFLICT_SECONDS:
                log.error("Another program is using this bot's token and takes its messages. Stop it.")
            last_conflict_at = time.monotonic()
        retry_after = reply.get("parameters", {}).get("retry_after")
        await asyncio.sleep(retry_after or next(delays))


async def _get_updates(
    client: httpx.AsyncClient, url: httpx.URL, request: dict[str, object]
) -> dict[str, Any]:
    """Returns Telegram's reply. If there is none, it returns the failure in the shape of a refusal."""
    try:
        async with asyncio.timeout(POLL_SECONDS + GRACE_SECONDS):
            response = await client.post(url, json=request, timeout=None)
        reply = response.json()
    except TimeoutError:
        return {"description": "no reply in time"}
    except (httpx.HTTPError, ValueError) as error:
        return {"description": repr(error)}
    if not isinstance(reply, dict):
        return {"description": "the reply is not from a Bot API server"}
    return reply
