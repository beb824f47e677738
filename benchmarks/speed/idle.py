"""What an idle bot asks of Redis, for which a hosted one charges."""

import asyncio
import tempfile
from pathlib import Path

from redis.asyncio import Redis

from benchmarks.speed.stage import staged
from tests.stories.redis_kit import Relay
from tests.stories.servers import Server

SETTLING_SECONDS = 15  # the pulse slows down after the last job


async def idle(_, size):
    """A relay counts what is sent. The server's own count has each call inside a script too."""
    seconds = 60 * size
    with tempfile.TemporaryDirectory(prefix="speed-", dir="/var/tmp") as folder:
        async with (
            Server(Path(folder)) as server,
            Relay(server) as relay,
            Redis.from_url(server.url) as redis,
            staged("ours", REDIS_URL=relay.url),
        ):
            await asyncio.sleep(SETTLING_SECONDS)
            await redis.config_resetstat()
            relay.commands.clear()
            await asyncio.sleep(seconds)
            sent, stats = len(relay.commands), await redis.info("commandstats")
    counted = sum(each["calls"] for name, each in stats.items() if not name.startswith("cmdstat_config"))
    yield "An idle bot: Redis commands sent a second", "ours", sent / seconds
    yield "An idle bot: with the calls inside scripts", "ours", counted / seconds
