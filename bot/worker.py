"""Works one queue: claims lanes, keeps their leases alive, and retries or sets aside what fails.

A lane is a list of jobs that run in order, such as one chat's. To claim a lane is to take a lease on its
first job. If a process dies, its leases run out and another process takes the jobs over.
"""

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
RETRY_SECONDS = (0.25, 1, 0)  # after each failure; the last is followed only by the apology
MAX_TAKEOVERS = 10  # the job may be what kills its workers, but is more often a bystander
CLAIM_AT_ONCE = 32  # few enough that other processes get their share of a burst
EAGER_BELOW = 8  # running jobs; a busier process leaves new ones to whichever hears of them first
RECHECK_SECONDS = 2.0  # how soon after work the heartbeat looks for what a lost signal told of
HANDOVER_SECONDS = 4.0


class NotNow(Exception):
    """The job is to be tried again later, as when Telegram is down. This does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Worker:
    """Runs the jobs of one queue, up to `limit` at a time.

    `handle` does a job, and must finish its lease. `apologise` is called for a job that keeps failing: it
    tells the person, or returns writes that do. `first_reads` predicts what `handle` will ask of
    `Lease.first_read` for a job, so that this can be read along with the claim.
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
        self.wake = asyncio.Event()  # set it to have the worker look for jobs now
        self.worked_at = -math.inf
        self._database = database
        self._handle = handle
        self._apologise = apologise
        self._first_reads = first_reads
        self._limit = limit
        self._context = copy_context()  # each job starts from this, whoever pushed it
        self._next_claim = math.inf  # by the loop's clock
        self._sleep: asyncio.Timeout | None = None  # the wait for `_next_claim`, while it lasts
        self._reads_ahead: dict[str, ReadAhead] = {}  # by lane, for the claim under way
        self._running: dict[Lease, asyncio.Task[None]] = {}
        self._claiming: asyncio.Task[float] | None = None

    async def run(self) -> None:
        """Works until it is cancelled, and then hands its running jobs over to other processes."""
        self._offer_claims()
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._keep_leases(group))
                await self._keep_claiming()
        finally:
            self._sleep = None
            self._database.claimers.pop(self.queue, None)
            if self._claiming:  # a claim under way may yet bring leases, which must be handed over too
                await asyncio.wait([self._claiming], timeout=HANDOVER_SECONDS / 4)
                self._claiming.cancel()
            await asyncio.gather(*(self._hand_over(lease, task) for lease, task in self._running.items()))

    def expect(self, seconds: float) -> None:
        """Notes that a lane is due in that many seconds, so that the worker wakes in time for it."""
        when = asyncio.get_running_loop().time() + seconds
        if len(self._running) < self._limit and when < self._next_claim:
            self._next_claim = when
            if self._sleep and not self._sleep.expired():
                self._sleep.reschedule(when)

    def _offer_claims(self) -> None:
        """Lets the database call this worker whenever this process pushes a job to its queue."""
        self._database.claimers[self.queue] = self._claim_eagerly

    async def _keep_claiming(self) -> None:
        while True:
            if self._claiming and not self._claiming.done():
                await asyncio.wait([self._claiming])
                continue
            self.wake.clear()
            self._next_claim = math.inf
            self._claiming = asyncio.create_task(self._claim())
            seconds = await asyncio.shield(self._claiming)
            self.expect(seconds)
            await self._sleep_until_next_claim()

    async def _sleep_until_next_claim(self) -> None:
        when = None if self._next_claim == math.inf else self._next_claim
        self._sleep = asyncio.timeout_at(when)
        with suppress(TimeoutError):
            async with self._sleep:
                await self.wake.wait()
        self._sleep = None

    def _claim_eagerly(self, jobs: dict[str, str]) -> bool:
        """Claims right behind this process's own push of `jobs`, and returns False if it is too busy to.

        The push, the claim and the jobs' first reads then share one round trip.
        """
        if len(self._running) >= EAGER_BELOW or not self._claiming or not self._claiming.done():
            return False
        token = new_token()

        async def claim_now() -> float:
            self.worked_at = time.monotonic()
            seconds = await self._claim(token)
            self.expect(seconds)
            return seconds

        self._claiming = asyncio.create_task(claim_now(), context=self._context.copy())
        for lane, job in islice(jobs.items(), CLAIM_AT_ONCE):
            guard = if_claimed(self.queue, lane, token, job)
            self._reads_ahead[lane] = ReadAhead(self._database, guard, partial(self._first_reads, job))
        return True

    async def _claim(self, token: str = "") -> float:
        """Starts the jobs that are due, and returns the seconds until the next one is."""
        reads_ahead = self._reads_ahead
        self._reads_ahead = {}
        free = min(self._limit - len(self._running), CLAIM_AT_ONCE)
        if not free:
            return math.inf
        leases, seconds = await claim(self._database, self.queue, free, token)
        for lease in leases:
            lease.ahead = reads_ahead.get(lease.lane)
            self._running[lease] = asyncio.create_task(self._work(lease))
        return math.inf if seconds is None else seconds

    async def _keep_leases(self, group: asyncio.TaskGroup) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            await self._renew(group)

    async def _renew(self, group: asyncio.TaskGroup) -> None:
        if not self._running:
            return
        lost = await renew(self._database, list(self._running))
        for lease in lost:
            lease.renewed_at = 0
            group.create_task(self._abandon(lease))

    async def _abandon(self, lease: Lease) -> None:
        log.warning("Another worker took over %s %s", self.queue, lease.lane)
        async with lease.sending:  # a call to Telegram runs to its end, so that a late edit can be mended
            if task := self._running.get(lease):
                task.cancel()

    async def _work(self, lease: Lease) -> None:
        try:
            with suppress(LeaseLost):
                await self._try_job(lease)
        finally:
            if len(self._running) == self._limit:
                self.wake.set()
            del self._running[lease]
            self.worked_at = time.monotonic()

    async def _try_job(self, lease: Lease) -> None:
        keeps_failing = lease.failures >= MAX_FAILURES
        keeps_killing_workers = self._apologise is not None and lease.takeovers >= MAX_TAKEOVERS
        try:
            if keeps_failing or keeps_killing_workers:
                await self._set_aside(lease)
            else:
                await self._handle(lease)
        except NotNow as pause:
            await lease.release(pause.seconds)
        except Exception:
            log.exception("A job of %s %s failed", self.queue, lease.lane)
            seconds = RETRY_SECONDS[min(lease.failures, len(RETRY_SECONDS) - 1)]
            await lease.release(seconds, failed=True)

    async def _set_aside(self, lease: Lease) -> None:
        log.error("A job of %s %s keeps failing, so it is set aside", self.queue, lease.lane)
        metrics.record("jobs_set_aside", 1, self.queue)
        apology: list[Write] = []
        if self._apologise and lease.failures <= MAX_FAILURES:  # beyond that, the apology itself has failed
            with suppress(Exception):  # the job may be failing because it cannot be read
                apology = await self._apologise(lease)
        if not lease.ended:
            await lease.set_aside(*apology)

    async def _hand_over(self, lease: Lease, task: asyncio.Task[None]) -> None:
        """Cancels a job and releases its lease, once its call to Telegram has ended.

        If that call hangs, the lease is left to run out, so that the call lands before another worker's.
        """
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
    """The worker of the one job that never ends, which fetches Telegram's updates.

    To spare an idle Redis, it renews its lease only when it is woken. A process that finds the lease run out
    wakes it, and takes the job over unless the lease is renewed soon.
    """

    def __init__(self, database: Database, handle: Callable[[Lease], Awaitable[None]]) -> None:
        super().__init__(database, "poll", handle, limit=1)
        self._renewal_wanted = asyncio.Event()

    def _offer_claims(self) -> None:
        """Offers none, since its job is pushed again and again and is nearly always there already."""

    async def _claim(self, token: str = "") -> float:
        self._renewal_wanted.set()
        return await super()._claim(token)

    async def _keep_leases(self, group: asyncio.TaskGroup) -> None:
        while True:
            await self._renewal_wanted.wait()
            self._renewal_wanted.clear()
            await self._renew(group)
