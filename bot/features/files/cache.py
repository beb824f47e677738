"""The bytes of files that were used a moment ago, so that the next call need not fetch them again.

An entry is looked up only for a file that Redis lists at that time, so an erased file is never served. Each
erasure of files also empties the cache of every process.
"""

import asyncio
from weakref import WeakKeyDictionary

from bot.runtime import Runtime
from bot.store import changes
from bot.store.database import Database
from bot.store.ops import Write

MAX_BYTES = 64 << 20
KEPT_SECONDS = 600
ERASED = "files"  # the name of the change


class Cache:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[bytes, asyncio.TimerHandle]] = {}  # the last used comes last
        self.size = 0

    def get(self, key: str) -> bytes | None:
        if key not in self._entries:
            return None
        data, _ = self._entries[key]
        self.put(key, data)
        return data

    def put(self, key: str, data: bytes) -> None:
        if key in self._entries:
            self._remove(key)
        self._entries[key] = (data, asyncio.get_running_loop().call_later(KEPT_SECONDS, self._remove, key))
        self.size += len(data)
        while self.size > MAX_BYTES:
            self._remove(next(iter(self._entries)))

    def clear(self) -> None:
        for key in list(self._entries):
            self._remove(key)

    def _remove(self, key: str) -> None:
        data, expiry = self._entries.pop(key)
        expiry.cancel()
        self.size -= len(data)


_caches = WeakKeyDictionary[Database, Cache]()


def of(database: Database) -> Cache:
    return _caches.setdefault(database, Cache())


def empty_everywhere() -> list[Write]:
    return changes.announce(ERASED)


async def empty_here(runtime: Runtime) -> None:
    of(runtime.database).clear()
