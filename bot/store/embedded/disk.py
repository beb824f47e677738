"""Getting deleted text out of the embedded server's append-only file, which keeps it until a rewrite."""

import asyncio
import logging
from time import monotonic
from typing import Any

from redis.exceptions import RedisError

from bot.store.conversations import ERASURES
from bot.store.database import Database, Unavailable
from bot.store.ops import reply

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.05
REST = 19  # times as long as a rewrite took, so that unasked ones take a twentieth of the time at most


class Disk:
    """Only one process uses that server, so what has been purged need not be stored."""

    def __init__(self) -> None:
        self._purged: str | None = None
        self._one_at_a_time = asyncio.Lock()
        self.behind = asyncio.Event()  # something may be left to purge
        self._rested_at = 0.0

    async def rest(self) -> None:
        """Waits until a rewrite that nobody asked for may begin."""
        while (seconds := self._rested_at - monotonic()) > 0:
            await asyncio.sleep(seconds)

    def expect(self, erasures: str | None) -> None:
        if erasures != self._purged:
            self.behind.set()

    async def purge(self, database: Database) -> bool:
        """Whether all that was erased before this call is now off the disk."""
        async with self._one_at_a_time:
            erasures = await database.read(reply("GET", ERASURES))
            if erasures == self._purged:
                return True
            began = monotonic()
            try:
                problem = await _rewrite(database)
            except (RedisError, Unavailable) as error:
                problem = str(error)
            if problem:
                log.error("Deleted text is still on the disk, and I will try again: %s", problem)
                return False
            self._purged = erasures
            self._rested_at = monotonic() + REST * (monotonic() - began)
            return True


async def _rewrite(database: Database) -> str:
    """Gives what went wrong, if anything."""
    before = await _at_rest(database)  # one that is under way may have begun before the erasure
    async with database.calling() as client:
        await client.bgrewriteaof()
    after = await _at_rest(database)
    if after["run_id"] != before["run_id"]:
        return "Redis restarted while it rewrote its file."
    if after["aof_last_bgrewrite_status"] != "ok":
        return "Redis could not rewrite its file. Check the free space, and redis/server.log in DATA_DIR."
    return ""


async def _at_rest(database: Database) -> dict[str, Any]:
    while True:
        async with database.calling() as client:
            info: dict[str, Any] = await client.info()
        if not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]):
            return info
        await asyncio.sleep(CHECK_SECONDS)
