"""Looking after the stored data as a whole: the server's settings, the format, and its keys."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from redis.exceptions import RedisError

from bot.store.database import Database, Unavailable
from bot.store.gauge import fitting_limit
from bot.store.ops import Op


async def risks(database: Database) -> list[str]:
    """How this server may lose data. Hosted ones often hide their settings, and then nothing is known."""
    info = {}
    config = {}
    with suppress(RedisError, Unavailable):
        async with database.calling() as client:
            info = await client.info()
            config = await client.config_get("appendfsync")
    found = []
    if info.get("maxmemory") and info.get("maxmemory_policy", "noeviction") != "noeviction":
        found.append("Redis may evict questions and conversations. Set its maxmemory-policy to noeviction.")
    if info.get("aof_enabled") == 0:
        found.append("Redis loses recent questions if it restarts. Set its appendonly to yes.")
    elif config.get("appendfsync", "always") != "always":
        found.append("Redis may lose its last writes if it crashes. Set its appendfsync to always.")
    return found


async def assume_limit(database: Database) -> None:
    """A server with no `maxmemory` grows until the system kills it, so the gauge goes by its machine."""
    with suppress(RedisError, Unavailable):
        async with database.calling() as client:
            info = await client.info("memory")
        database.gauge.assumed_limit = fitting_limit(info.get("total_system_memory", 0))


def stored_format() -> Op[int]:
    """0 if there is none."""
    return Op([("GET", "format")], lambda found: int(found or 0))


async def keys(database: Database, pattern: str = "*") -> AsyncIterator[str]:
    """A key may come twice."""

    async def scan(cursor: int) -> tuple[int, list[Any]]:
        async with database.calling() as client:
            return await client.scan(cursor, database.prefix + pattern, 1000)

    cursor = None
    while cursor != 0:
        cursor, found = await database.patiently(partial(scan, cursor or 0))
        for key in found:
            yield key.removeprefix(database.prefix)
