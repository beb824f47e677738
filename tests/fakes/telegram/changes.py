"""Waiting for a condition without polling."""

import asyncio


class Changes:
    """Wakes those who wait on one thing: a chat, the update queue or the whole server."""

    def __init__(self):
        self._event = asyncio.Event()

    def notify(self):
        self._event.set()
        self._event.clear()

    async def until(self, predicate, timeout=None):
        """The predicate's first true value. Raises `TimeoutError`."""
        async with asyncio.timeout(timeout):
            while not (value := predicate()):
                await self._event.wait()
        return value
