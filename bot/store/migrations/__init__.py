"""Brings data of an older format up to date, once, so that no other code reads an older format.

A migration is a job in a lane of its own. Its lease keeps a second process out, and lets one take over if the
first dies. The stored format is raised as the job is queued, so no older release opens half-migrated data.
No other job can be claimed until this one has finished.
"""

import asyncio
import logging
import time
from contextlib import suppress
from itertools import count

from bot.store import queue, upkeep
from bot.store.database import FORMAT, Database, LeaseLost, check_format
from bot.store.ops import Op, combined, reply

log = logging.getLogger(__name__)

QUIET_MS = 3000  # any older process would have taken up polling within this
RETRY_SECONDS = 0.25
TRIES_BEFORE_A_WARNING = 4


def needed() -> Op[bool]:
    """Whether `migrate` has anything to do."""

    def decide(stored_format: int, unfinished: int) -> bool:
        return stored_format != FORMAT or unfinished > 0

    return combined(decide, upkeep.stored_format(), queue.length("migration", "data"))


async def migrate(database: Database) -> None:
    """Returns once the data has the present format, whichever process did the work. Raises SetupError."""
    while await database.read(needed()):
        await _raise_format(database)
        leases, _ = await queue.claim(database, "migration", 1)
        if leases:
            with suppress(LeaseLost):
                await _rewrite(leases[0])
        else:
            await asyncio.sleep(RETRY_SECONDS)


async def _raise_format(database: Database) -> None:
    """Waits until no process of an older release runs, and then queues the migration."""
    for tries in count():
        raising = reply("raise_format", QUIET_MS, queue.lease_ms())
        got = await database.run(raising)
        check_format(got[raising])
        if got[raising] == FORMAT:
            return
        if tries == TRIES_BEFORE_A_WARNING:
            log.warning("Waiting for an older release that may be running on this Redis. Stop the older one.")
        await asyncio.sleep(RETRY_SECONDS)


async def _rewrite(lease: queue.Lease) -> None:
    from bot.store.migrations import to_format_3  # most starts have no need of it

    old_format = int(lease.job)
    began = time.monotonic()
    log.info("Migrating the data from format %d to format %d", old_format, FORMAT)
    await to_format_3.rewrite(lease, old_format)
    await lease.finish()
    log.info("The data was migrated in %.1f s", time.monotonic() - began)
