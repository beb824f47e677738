"""Works one queue: claims lanes, keeps their leases alive, and retries or sets aside what fails."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bot.store.database import Command, Database, LeaseLost
from bot.store.queue import LEASE_SECONDS, Lease, Queue, claim

log = logging.getLogger(__name__)

MAX_FAILURES = 3
CLAIM_AT_ONCE = 32  # few enough that other processes get their share of a burst
RECHECK_SECONDS = 2.0  # in case a signal was lost
HANDOVER_SECONDS = 4.0


class NotNow(Exception):
    """Something that the job needs is down. It is tried again, and this does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Worker:
    """`handle` must finish its lease. `apologise` gives the writes that tell of a job set aside."""

    def __init__(
        self,
        database: Database,
        queue: Queue,
        handle: Callable[[Lease], Awaitable[None]],
        apologise: Callable[[str], Awaitable[list[Command]]] | None = None,
        limit: int = 2000,
    ) -> None:
        self.queue = queue
        self.wake = asyncio.Event()
        self._database, self._handle, self._apologise, self._limit = database, handle, apologise, limit
        self._running: dict[Lease, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Until cancelled; then what is running is handed over to other processes."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._renew())
                await self._claim()
        finally:
            await asyncio.gather(*(self._hand_over(*running) for running in self._running.items()))

    async def _claim(self) -> None:
        while True:
            self.wake.clear()
            wait = None
            if free := min(self._limit - len(self._running), CLAIM_AT_ONCE):
                leases, wait = await claim(self._database, self.queue, free)
                for lease in leases:
                    self._running[lease] = asyncio.create_task(self._work(lease))
            with suppress(TimeoutError):
                async with asyncio.timeout(RECHECK_SECONDS if wait is None else min(wait, RECHECK_SECONDS)):
                    await self.wake.wait()

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            if running := list(self._running.items()):
                held = await self._database.run(*(lease.renewal() for lease, _ in running))
                for (lease, task), still_held in zip(running, held, strict=True):
                    if not still_held and not lease.ended:
                        log.warning("Another worker took over %s %s", self.queue, lease.lane)
                        task.cancel()

    async def _work(self, lease: Lease) -> None:
        try:
            with suppress(LeaseLost):
                try:
                    await self._handle(lease)
                except NotNow as pause:
                    await lease.release(pause.seconds)
                except Exception:
                    log.exception("A job of %s %s failed", self.queue, lease.lane)
                    await self._failed(lease)
        finally:
            if len(self._running) == self._limit:
                self.wake.set()
            del self._running[lease]

    async def _failed(self, lease: Lease) -> None:
        if lease.failures + 1 < MAX_FAILURES:
            await lease.release(0.25 * 4**lease.failures, failed=True)
            return
        apology: list[Command] = []
        with suppress(Exception):  # the job may be failing because it cannot be read
            apology = await self._apologise(lease.job) if self._apologise else []
        await lease.set_aside(*apology)

    async def _hand_over(self, lease: Lease, task: asyncio.Task[None]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(HANDOVER_SECONDS):
                await lease.sending.acquire()
        task.cancel()
        with suppress(TimeoutError, LeaseLost):
            async with asyncio.timeout(HANDOVER_SECONDS / 2):
                await asyncio.wait([task])
                await lease.release()
