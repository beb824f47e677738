"""Calls that live on in this process while their asker fills in a form.

A transcript holds only such a call's key. In any other process, and after a restart, the call is lost.
"""

import asyncio
import secrets
from typing import Protocol

MAX_SECONDS = 6 * 3600  # for a call that nobody lets go


class Suspendable(Protocol):
    def give_up(self) -> None:
        """End the call, since its form will get no answer."""


_calls: dict[str, tuple[Suspendable, asyncio.TimerHandle]] = {}


def keep(call: Suspendable) -> str:
    """Keep a call, and return its key."""
    key = secrets.token_hex(8)
    _calls[key] = call, asyncio.get_running_loop().call_later(MAX_SECONDS, let_go, key)
    return key


def is_lost(key: str) -> bool:
    """Whether the key is of a call that this process does not have. An empty key is of no call."""
    return bool(key) and key not in _calls


def take(key: str) -> Suspendable | None:
    """Return the call, which is then no longer kept."""
    if key not in _calls:
        return None
    call, timer = _calls.pop(key)
    timer.cancel()
    return call


def let_go(key: str) -> None:
    """End the call, if this process has it."""
    call = take(key)
    if call:
        call.give_up()
