"""What any process signals. A signal is a hint: what it tells of is also stored."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from bot.store.database import Database
from bot.store.ops import Op

BLOCK_SECONDS = 30  # well within the time after which proxies drop a quiet connection


class Signals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._heard = self._known = "0-0"
        self._waiting: asyncio.Timeout | None = None

    @staticmethod
    def latest() -> Op[str]:
        return Op([("XREVRANGE", "signals", "+", "-", "COUNT", 1)], lambda got: got[0][0] if got else "0-0")

    async def listen(self) -> AsyncIterator[str]:
        """From now on."""
        self._heard = await self._database.read(self.latest())
        while True:
            for _, entries in await self._database.patiently(self._wait):
                self._heard = entries[-1][0]
                for _, fields in entries:
                    yield fields["name"]

    def expect(self, latest: str) -> None:
        """If the signal given last time is still unheard, the connection has died silently."""
        if _order(self._heard) < _order(self._known) and self._waiting and not self._waiting.expired():
            self._waiting.reschedule(0)
        self._known = latest

    async def _wait(self) -> Any:
        position: dict[Any, Any] = {self._database.prefix + "signals": self._heard}
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._waiting:
                    async with self._database.calling(BLOCK_SECONDS) as client:
                        return await client.xread(position, block=BLOCK_SECONDS * 1000)
            return []
        finally:
            self._waiting = None


def _order(entry: str) -> list[int]:
    return [int(part) for part in entry.split("-")]
