"""Shares a few places for heavy work fairly between conversations."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from weakref import WeakValueDictionary

# Whose work this is: a conversation's name.
caller: ContextVar[str | None] = ContextVar("caller", default=None)


class _Places:
    def __init__(self, count: int) -> None:
        self.common = asyncio.Semaphore(count)
        self.shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


class Turns:
    def __init__(self, count: Callable[[], int], each: int) -> None:
        self._each = each
        # A semaphore belongs to one event loop.
        self._places = lru_cache(maxsize=1)(lambda loop: _Places(count()))

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        """A caller queues for only `each` places at a time, so others get in between."""
        places = self._places(asyncio.get_running_loop())
        name = caller.get()
        share = (
            nullcontext() if name is None else places.shares.setdefault(name, asyncio.Semaphore(self._each))
        )
        async with share, places.common:
            yield
