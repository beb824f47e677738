"""Posts one request for a picture or for speech. It is metered, and retried while the server is down."""

import asyncio
from collections.abc import Callable, Iterator
from typing import TypeVar

import httpx

from agent.meter import Attempt, metered
from agent.model import ModelError
from agent.models import Models
from agent.providers.errors.faults import Fault, refusal
from agent.providers.remote import BACKOFF, LONGEST_WAIT, UNREACHED
from agent.providers.request_fields import headers_for
from agent.providers.vendors import VENDOR_HOSTS, Server
from agent.providers.wires.wire import Json
from agent.transcript import Usage

T = TypeVar("T")

TIMEOUT = httpx.Timeout(180, connect=10)


def vendor_of(server: Server, name: str) -> str:
    """Name a server's vendor by its address, or else by the model's prefix: a vendor may have many hosts."""
    return VENDOR_HOSTS.get(server.hostname) or name.partition(":")[0]


async def wait_to_retry(fault: Fault, pauses: Iterator[float], name: str, server: Server) -> None:
    """Sleep until the next try is due, or raise ModelError if there is to be none."""
    pause = next(pauses, None) if fault.reason in ("unavailable", "rate_limit") else None
    if pause is None or (fault.wait or 0) > LONGEST_WAIT:
        raise fault.error(name, server)
    await asyncio.sleep(pause if fault.wait is None else fault.wait)


async def post(
    models: Models,
    name: str,
    path: str,
    body: Json,
    estimate: Usage,
    read: Callable[[httpx.Response], tuple[T, Usage]],
) -> T:
    """Post `body` for the model `name`, and return the value that `read` finds. Raise ModelError on failure.

    Each try is charged as `estimate`, unless it is refused or `read` finds what it really used.
    """
    server, _ = models.locate(name)
    pauses = iter(BACKOFF)
    while True:
        # Nothing streams, so the estimate stands however the request ends.
        attempt = Attempt(name, estimate, reported=estimate, finished=True)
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
        await wait_to_retry(fault, pauses, name, server)
