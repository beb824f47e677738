"""Works one queue: claims lanes, keeps their leases alive, and retries or sets aside what fails."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import Any

from bot import metrics
from bot.store.database import Database, LeaseLost
from bot.store.ops import Op, Write
from bot.store.prefetch import ReadAhead
from bot.store.queue import LEASE_SECONDS, Lease, Queue, claim, if_claimed, new_token, renew

log = logging.getLogger(__name__)

MAX_FAILURES = 3
MAX_TAKEOVERS = 10  # the job may be what kills its workers, but is more often a bystander
CLAIM_AT_ONCE = 32  # few enough that other processes get their share of a burst
EAGER_BELOW = 8  # running jobs; a busier process leaves new ones to whichever hears of them first
RECHECK_SECONDS = 2.0  # how soon after work the heartbeat looks for what a lost signal told of
HANDOVER_SECONDS = 4.0


class NotNow(Exception):
    """Something that the job needs is down. It is tried again, and this does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Worker:
    """`handle` must finish its lease. `apologise` tells of a job set aside, or gives writes that do.

    `first_reads` says what `handle` is likely to ask of `Lease.first_read` for a job.
    """

    def __init__(
        self,
        database: Database,
        queue: Queue,
        handle: Callable[[Lease], Awaitable[None]],
        apologise: Callable[[Lease], Awaitable[list[Write]]] | None = None,
        first_reads: Callable[[str], Sequence[Op[Any]]] = lambda job: (),
        limit: int = 2000,
    ) -> None:
        self.queue = queue
        self.wake = asyncio.Event()
        self.worked_at = -math.inf
        self._context = copy_context()  # each job starts from this, whoever pushed it
        self._next_claim = math.inf  # by the loop's clock
        self._resting: asyncio.Timeout | None = None
        self._database, self._handle, self._apologise, self._limit = database, handle, apologise, limit
        self._first_reads = first_reads
        self._ahead: dict[str, ReadAhead] = {}  # by lane, for the claim under way
        self._running: dict[Lease, asyncio.Task[None]] = {}
        self._claiming: asyncio.Task[float] | None = None

    async def run(self) -> None:
        """Until cancelled; then what is running is handed over to other processes."""
        self._offer_claims()
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._keep_leases(group))
                await self._keep_claiming()
        finally:
            self._resting = None
            self._database.claimers.pop(self.queue, None)
            if self._claiming:  # or its leases would have to run out
                await asyncio.wait([self._claiming], timeout=HANDOVER_SECONDS / 4)
                self._claiming.cancel()
            await asyncio.gather(*(self._hand_over(*running) for running in self._running.items()))

    def expect(self, seconds: float) -> None:
        """A lane is due in that time."""
        when = asyncio.get_running_loop().time() + seconds
        if len(self._running) < self._limit and when < self._next_claim:
            self._next_claim = when
            if self._resting and not self._resting.expired():
                self._resting.reschedule(when)

    def _offer_claims(self) -> None:
        self._database.claimers[self.queue] = self._claim_eagerly

    async def _keep_claiming(self) -> None:
        while True:
            if self._claiming and not self._claiming.done():
                await asyncio.wait([self._claiming])
                continue
            self.wake.clear()
            self._next_claim = math.inf
            self._claiming = asyncio.create_task(self._claim())
            self.expect(await asyncio.shield(self._claiming))
            when = None if self._next_claim == math.inf else self._next_claim
            with suppress(TimeoutError):
                async with asyncio.timeout_at(when) as self._resting:
                    await self.wake.wait()
            self._resting = None

    def _claim_eagerly(self, jobs: dict[str, str]) -> bool:
        """Right behind this process's own push. The two and the jobs' first reads share a round trip."""

        async def claim_now() -> float:
            self.worked_at = time.monotonic()
            self.expect(wait := await self._claim(token))
            return wait

        if eager := len(self._running) < EAGER_BELOW and bool(self._claiming and self._claiming.done()):
            token = new_token()
            self._claiming = asyncio.create_task(claim_now(), context=self._context.copy())
            for lane, job in islice(jobs.items(), CLAIM_AT_ONCE):
                guard = if_claimed(self.queue, lane, token, job)
                self._ahead[lane] = ReadAhead(self._database, guard, partial(self._first_reads, job))
        return eager

    async def _claim(self, token: str = "") -> float:
        """Gives the seconds until the next claim."""
        ahead, self._ahead = self._ahead, {}
        free = min(self._limit - len(self._running), CLAIM_AT_ONCE)
        leases, wait = await claim(self._database, self.queue, free, token) if free else ([], None)
        for lease in leases:
            lease.ahead = ahead.get(lease.lane)
            self._running[lease] = asyncio.create_task(self._work(lease))
        return math.inf if wait is None else wait

    async def _keep_leases(self, group: asyncio.TaskGroup) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            await self._renew(group)

    async def _renew(self, group: asyncio.TaskGroup) -> None:
        for lease in await renew(self._database, list(self._running)) if self._running else []:
            lease.renewed_at = 0
            group.create_task(self._abandon(lease))

    async def _abandon(self, lease: Lease) -> None:
        log.warning("Another worker took over %s %s", self.queue, lease.lane)
        async with lease.sending:  # the sender must see its call to the end, to mend what that spoils
            if task := self._running.get(lease):
                task.cancel()

    async def _work(self, lease: Lease) -> None:
        hopeless = lease.failures >= MAX_FAILURES or (self._apologise and lease.takeovers >= MAX_TAKEOVERS)
        try:
            with suppress(LeaseLost):
                try:
                    await (self._set_aside(lease) if hopeless else self._handle(lease))
                except NotNow as pause:
                    await lease.release(pause.seconds)
                except Exception:
                    log.exception("A job of %s %s failed", self.queue, lease.lane)
                    await lease.release((0.25, 1, 0)[min(lease.failures, 2)], failed=True)
        finally:
            if len(self._running) == self._limit:
                self.wake.set()
            del self._running[lease]
            self.worked_at = time.monotonic()

    async def _set_aside(self, lease: Lease) -> None:
        log.error("A job of %s %s keeps failing, so it is set aside", self.queue, lease.lane)
        metrics.record("jobs_set_aside", 1, self.queue)
        apology: list[Write] = []
        with suppress(Exception):  # the job may be failing because it cannot be read
            apology = (
                await self._apologise(lease) if self._apologise and lease.failures <= MAX_FAILURES else []
            )
        if not lease.ended:
            await lease.set_aside(*apology)

    async def _hand_over(self, lease: Lease, task: asyncio.Task[None]) -> None:
        """If a call to Telegram hangs, the lease is left to run out, so that the call lands first."""
        with suppress(TimeoutError, LeaseLost):
            try:
                async with asyncio.timeout(HANDOVER_SECONDS):
                    await lease.sending.acquire()
            finally:
                task.cancel()
            async with asyncio.timeout(HANDOVER_SECONDS / 2):
                await asyncio.wait([task])
                await lease.release()


class Poller(Worker):
    """For the one job that never ends. To spare an idle Redis, it renews its lease only when woken.

    A process that finds the lease run out wakes it, and takes over unless it renews within the grace.
    """

    def __init__(self, database: Database, handle: Callable[[Lease], Awaitable[None]]) -> None:
        super().__init__(database, "poll", handle, limit=1)
        self._asked = asyncio.Event()

    def _offer_claims(self) -> None:
        """None: its job is pushed again and again, and is nearly always there."""

    async def _claim(self, token: str = "") -> float:
        self._asked.set()
        return await super()._claim(token)

    async def _keep_leases(self, group: asyncio.TaskGroup) -> None:
        while await self._asked.wait():
            self._asked.clear()
            await self._renew(group)
