"""One request for a picture or for speech: metered, and tried again while the server is out."""

import asyncio
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import httpx

from agent.meter import Attempt, metered
from agent.model import ModelError
from agent.models import Models
from agent.providers.errors.faults import Fault, refusal
from agent.providers.remote import BACKOFF, LONGEST_WAIT, UNREACHED
from agent.providers.request_fields import headers_for
from agent.providers.vendors import VENDORS, Server
from agent.providers.wires.wire import Json
from agent.transcript import Usage

T = TypeVar("T")

TIMEOUT = httpx.Timeout(180, connect=10)


def vendor_of(server: Server, name: str) -> str:
    """By the server's address, or else by the start of the model's name: a vendor may have several hosts."""
    hosts = {urlsplit(row.base_url).hostname: vendor for vendor, row in VENDORS.items() if not row.local}
    return hosts.get(urlsplit(server.base_url).hostname) or name.partition(":")[0]


async def post(
    models: Models,
    name: str,
    path: str,
    body: Json,
    likely: Usage,
    read: Callable[[httpx.Response], tuple[T, Usage]],
) -> T:
    """A try counts as `likely` unless it is refused, or `read` finds what it used. Raises ModelError."""
    server, _ = models.locate(name)
    pauses = iter(BACKOFF)
    while True:
        # Nothing streams, so the estimate stands however the request ends.
        attempt = Attempt(name, likely, reported=likely, finished=True)
        try:
            async with metered(attempt, even_in_a_tool=True):
                try:
                    response = await models.client.post(
                        server.url(path), headers=headers_for(server), json=body, timeout=TIMEOUT
                    )
                except UNREACHED:
                    attempt.free = True
                    raise
                attempt.answered_with(response.status_code)
                if not response.is_success:
                    raise refusal(response)
                value, attempt.reported = read(response)
            return value
        except httpx.ReadTimeout:
            fault = Fault("timeout")
        except httpx.HTTPError:
            fault = Fault("unavailable", "no connection")
        except (ValueError, TypeError, LookupError, AttributeError):  # it is paid for, so not asked for again
            raise ModelError("unavailable", name, "its reply could not be read") from None
        except Fault as refused:
            fault = refused
        pause = next(pauses, None) if fault.reason in ("unavailable", "rate_limit") else None
        if pause is None or (fault.wait or 0) > LONGEST_WAIT:
            raise ModelError(fault.final_reason, name, fault.detail(server))
        await asyncio.sleep(pause if fault.wait is None else fault.wait)
