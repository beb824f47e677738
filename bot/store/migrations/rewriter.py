"""What a migration reads and writes with. Its records are plain JSON, and no class of today's code."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from bot.store.ops import Op, Words, as_dict, reply
from bot.store.queue import Lease

log = logging.getLogger(__name__)

Record: TypeAlias = dict[str, Any]

BATCH_CHARS = 250_000
BATCH_COMMANDS = 500
BATCH_SECONDS = 1  # each batch also renews the lease


class Rewriter:
    """Gathers writes into small batches, so that Redis is neither held for long nor synced for each key."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._waiting: list[Words] = []
        self._chars = 0
        self._flushed_at = time.monotonic()

    async def read(self, *words: str | int) -> Any:
        """The reply to one command. It may not show the latest writes yet."""
        return await self._lease.database.read(reply(*words))

    async def read_hashes(self, *keys: str) -> list[dict[str, str]]:
        hashes = Op([("HGETALL", key) for key in keys], lambda *found: [as_dict(each) for each in found])
        return await self._lease.database.read(hashes)

    async def write(self, *writes: Words) -> None:
        """These take effect together, and after all that were given earlier. Raises LeaseLost."""
        self._waiting += writes
        self._chars += sum(len(str(word)) for write in writes for word in write)
        is_full = self._chars >= BATCH_CHARS or len(self._waiting) >= BATCH_COMMANDS
        if is_full or time.monotonic() - self._flushed_at >= BATCH_SECONDS:
            await self.flush()

    async def flush(self) -> None:
        await self._lease.commit(*self._waiting)
        self._waiting = []
        self._chars = 0
        self._flushed_at = time.monotonic()


def dumped(record: Record) -> str:
    """Without spaces, as the bot writes its records. The store's script relies on that."""
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"))


@contextmanager
def skipping_damage(key: str) -> Iterator[None]:
    """A record that no release could read must not keep the bot from starting. It stays as it is."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        log.warning("A damaged record in %s was not migrated (%s)", key, type(error).__name__)
