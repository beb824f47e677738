"""How many round trips to Redis a turn waits for, one after another: what it loses to a delay on each."""

import tempfile
import time
from pathlib import Path
from statistics import median

from redis.asyncio import Redis

from benchmarks.speed.rows import ONE_TOOL, scaled
from benchmarks.speed.stage import staged
from tests.stories.redis_kit import Relay
from tests.stories.servers import DURABLE, Server

DELAY_SECONDS = 0.02


async def _ping_seconds(redis):
    began = time.monotonic()
    await redis.ping()
    return time.monotonic() - began


async def trips(_, size):
    """Questions with and without the delay take turns. A PING tells the delay, since timers run late."""
    near, far = [], []
    with tempfile.TemporaryDirectory(prefix="speed-", dir="/var/tmp") as folder:
        async with (
            Server(Path(folder), *DURABLE) as server,
            Relay(server) as relay,
            Redis.from_url(relay.url) as redis,
            staged("ours", REDIS_URL=relay.url) as stage,
        ):
            await redis.ping()
            for _ in range(scaled(21, size)):
                for relay.delay, samples in ((0, near), (DELAY_SECONDS, far)):
                    turn = await stage.ask(ONE_TOOL)
                    await stage.quiet()
                    samples.append((await _ping_seconds(redis), turn.first, turn.added))
    near, far = ([*map(median, zip(*samples, strict=True))] for samples in (near, far))
    trip, first, added = (slow - quick for slow, quick in zip(far, near, strict=True))
    row = f"Redis {1000 * DELAY_SECONDS:.0f} ms away"
    yield f"{row}: first message, ms", "ours", 1000 * far[1]
    yield f"{row}: time added, ms", "ours", 1000 * far[2]
    yield f"{row}: serial round trips before the card", "ours", first / trip
    yield f"{row}: serial round trips in a one-tool turn", "ours", added / trip
