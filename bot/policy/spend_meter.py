"""Charges each request of a run or a chore to its account, and lets none start past a cap.

Before a request is sent, what it may cost is in Redis, so a crash loses no charge. In an ordinary turn, that
and the true cost both travel in commits that are made anyway.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from agent import meter
from agent.meter import Attempt
from agent.transcript import Halt, Usage
from bot.policy import alerts, billing, quota
from bot.policy.billing import AHEAD_TOKENS, REPLY_TOKENS
from bot.policy.quota import Account
from bot.store import usage
from bot.store.database import LeaseLost
from bot.store.ops import Replies, Write
from bot.store.queue import Lease
from bot.store.usage import Reservation

WATCH_SECONDS = 5  # a model that thinks unseen sends nothing to follow


class Overspent(Exception):
    def __init__(self, halt: Halt) -> None:
        super().__init__("A daily cap is reached.")
        self.halt = halt


class SpendMeter:
    """A chore has nowhere to `keep` its risk, so it pays that ahead."""

    def __init__(
        self,
        account: Account,
        lease: Lease,
        reservation: Reservation | None = None,
        likely: Usage | None = None,
        used: Mapping[str, int] | None = None,
    ) -> None:
        self.used = dict(used or {})  # the account's counters, without this reservation
        self._account, self._lease, self._reservation = account, lease, reservation or Reservation()
        self.keep: Callable[[Reservation], list[Write]] | None = None
        self._least = (
            billing.reservation_for(account, account.caller.options.model, likely)
            if likely
            else Reservation()
        )
        self._next = self._least  # for a request like the last
        self._owed: Counter[str] = Counter()
        self._open: Attempt | None = None
        self._covered = 0  # the open request's output tokens that the risk covers

    @asynccontextmanager
    async def metering(self) -> AsyncIterator[None]:
        with meter.charged_to(self):
            watching = asyncio.create_task(self._watch())
            try:
                yield
            finally:
                watching.cancel()

    async def admit(self, attempt: Attempt) -> None:
        """Raises Overspent."""
        likely = replace(attempt.given, output_tokens=min(REPLY_TOKENS, attempt.limit))
        self._next = self._reservation_for(attempt, likely)
        self._covered = AHEAD_TOKENS
        needed = billing.cost(self._account, attempt.model, replace(likely, output_tokens=AHEAD_TOKENS))
        if self._owed or any(amount > self._reservation.risk.get(name, 0) for name, amount in needed.items()):
            await self._commit(self._next)
        if halt := self.overspent:
            raise Overspent(halt)
        self._open = attempt

    async def follow(self, attempt: Attempt) -> None:
        if (written := attempt.written) + AHEAD_TOKENS // 2 > self._covered:
            self._covered = written + AHEAD_TOKENS
            await self._commit(self._reservation_for(attempt, replace(attempt.given, output_tokens=written)))

    def close(self, attempt: Attempt) -> None:
        self._open = None
        if not attempt.free:
            self._owed += billing.cost(self._account, attempt.model, attempt.usage)

    def budget(self) -> int:
        """The tokens that the caps leave for the messages of one request."""
        return self._account.affordable(self.used) - billing.PROMPT_TOKENS - REPLY_TOKENS

    @property
    def owes(self) -> bool:
        return bool(self._owed)

    @property
    def overspent(self) -> Halt | None:
        """A question that has been counted is not stopped by the cap on questions."""
        over = [name for name in self._account.reached(self.used) if not name.endswith(":questions")]
        return Halt("quota", detail=over[0].partition(":")[0]) if over else None

    async def recover(self) -> None:
        """Charge the request that a worker may have had under way when it died."""
        if self._reservation.risk:
            self._owed += self._reservation.risk
            await self.rest()

    async def carry(self, *writes: Write) -> Replies:
        """Commit `writes`, what is owed and the run. A request may follow."""
        return await self._commit(self._next, writes)

    async def rest(self, *writes: Write) -> Replies:
        """The same, when no request follows before another commit."""
        return await self._commit(replace(self._next, risk={}), writes)

    async def release(self, *writes: Write) -> Replies:
        """The same, when no more need be held."""
        return await self._commit(Reservation(), writes)

    def _reservation_for(self, attempt: Attempt, likely: Usage) -> Reservation:
        reservation, least = billing.reservation_for(self._account, attempt.model, likely), self._least
        amounts = Counter(reservation.amounts) | Counter(least.amounts) if self.keep else reservation.risk
        return Reservation(
            reservation.day, dict(amounts), dict(Counter(reservation.risk) | Counter(least.risk))
        )

    async def _commit(self, reservation: Reservation, writes: Sequence[Write] = ()) -> Replies:
        """Puts `reservation` in the place of the last one."""
        day = quota.day(self._account.caller.runtime.settings)
        old, reservation, owed = self._reservation, replace(reservation, day=day), self._owed
        self._reservation, self._owed = reservation, Counter()
        added = dict.fromkeys(self._account.caps, 0) | dict(owed + Counter(reservation.amounts))
        commands = [*writes, billing.release(old)] if old.amounts else [*writes]
        got = await self._lease.commit(
            *commands, *(self.keep(reservation) if self.keep else ()), totals := usage.add(day, added)
        )
        self.used = billing.without(reservation, got[totals])
        await alerts.warn_near_cap(self._account, {name: self.used[name] for name in owed})
        return got

    async def _watch(self) -> None:
        with suppress(LeaseLost):  # the work is cancelled for it
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                if self._open:
                    await self.follow(self._open)
