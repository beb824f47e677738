"""What a request costs its account, and what a run reserves for it."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from agent import meter
from agent.context import window
from agent.meter import Attempt
from agent.transcript import Entry, Halt, Question, Reply, Result, Usage
from bot.policy import alerts, quota
from bot.policy.quota import Account
from bot.runtime import Runtime
from bot.store import usage
from bot.store.database import LeaseLost
from bot.store.ops import Op, Replies, Write
from bot.store.queue import Lease
from bot.store.usage import Reservation

PROMPT_TOKENS, REPLY_TOKENS = 1500, 500  # a request's likely size beside its history
# What a reservation's risk covers beyond that. A longer request or reply takes a round trip to raise it.
SLACK_TOKENS, AHEAD_TOKENS = 4_000, 4_000


def likely_usage(runtime: Runtime, transcript: Sequence[Entry], text: str) -> Usage:
    """Of a request within the window. The tab holds more for a larger one."""
    said = (e for e in transcript if isinstance(e, Question | Reply | Result))
    size = window.size(window.in_brief(e) if isinstance(e, Question) else e for e in said) + window.tokens(
        text
    )
    return Usage(PROMPT_TOKENS + min(size, runtime.settings.window_tokens), REPLY_TOKENS)


def cost(account: Account, model: str, used: Usage) -> dict[str, int]:
    """What it adds to the day's counters."""
    tokens = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
    return {name: amount for name, amount in (account.amounts(model, used) | tokens).items() if amount}


def reservation_for(account: Account, model: str, likely: Usage) -> Reservation:
    most = replace(
        likely,
        input_tokens=likely.input_tokens + SLACK_TOKENS,
        output_tokens=likely.output_tokens + AHEAD_TOKENS,
    )
    amounts = {name: amount for name, amount in account.amounts(model, likely).items() if amount}
    return Reservation(quota.day(account.caller.runtime.settings), amounts, cost(account, model, most))


def reserve(account: Account, likely: Usage) -> tuple[Reservation, Op[dict[str, int] | str]]:
    """Count the question, and hold one request's likely cost, so that a burst cannot race a cap."""
    model = account.caller.options.model
    reservation = reservation_for(account, model, likely)
    return reservation, usage.reserve(
        reservation.day, account.amounts(model, likely, questions=1), account.caps
    )


def release(reservation: Reservation) -> Write:
    return usage.add(reservation.day, {name: -amount for name, amount in reservation.amounts.items()})


def write_off(reservation: Reservation) -> list[Write]:
    """For a run that no worker will take up again."""
    return [release(reservation), usage.add(reservation.day, reservation.risk)]


def without_reservation(reservation: Reservation, totals: Mapping[str, int]) -> dict[str, int]:
    return {name: total - reservation.amounts.get(name, 0) for name, total in totals.items()}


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
        self.save_reservation: Callable[[Reservation], list[Write]] | None = None
        self._least = (
            reservation_for(account, account.caller.options.model, likely) if likely else Reservation()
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
        needed = cost(self._account, attempt.model, replace(likely, output_tokens=AHEAD_TOKENS))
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
            self._owed += cost(self._account, attempt.model, attempt.usage)

    def budget(self) -> int:
        """The tokens that the caps leave for the messages of one request."""
        return self._account.affordable(self.used) - PROMPT_TOKENS - REPLY_TOKENS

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
            await self.commit_while_idle()

    async def commit_before_request(self, *writes: Write) -> Replies:
        """Commit `writes`, what is owed and the run. A request may follow."""
        return await self._commit(self._next, writes)

    async def commit_while_idle(self, *writes: Write) -> Replies:
        """The same, when no request follows before another commit."""
        return await self._commit(replace(self._next, risk={}), writes)

    async def commit_final(self, *writes: Write) -> Replies:
        """The same, when no more need be held."""
        return await self._commit(Reservation(), writes)

    def _reservation_for(self, attempt: Attempt, likely: Usage) -> Reservation:
        reservation, least = reservation_for(self._account, attempt.model, likely), self._least
        amounts = (
            Counter(reservation.amounts) | Counter(least.amounts)
            if self.save_reservation
            else reservation.risk
        )
        return Reservation(
            reservation.day, dict(amounts), dict(Counter(reservation.risk) | Counter(least.risk))
        )

    async def _commit(self, reservation: Reservation, writes: Sequence[Write] = ()) -> Replies:
        """Puts `reservation` in the place of the last one."""
        day = quota.day(self._account.caller.runtime.settings)
        old, reservation, owed = self._reservation, replace(reservation, day=day), self._owed
        self._reservation, self._owed = reservation, Counter()
        added = dict.fromkeys(self._account.caps, 0) | dict(owed + Counter(reservation.amounts))
        commands = [*writes, release(old)] if old.amounts else [*writes]
        got = await self._lease.commit(
            *commands,
            *(self.save_reservation(reservation) if self.save_reservation else ()),
            totals := usage.add(day, added),
        )
        self.used = without_reservation(reservation, got[totals])
        await alerts.warn_near_cap(self._account, {name: self.used[name] for name in owed})
        return got

    async def _watch(self) -> None:
        with suppress(LeaseLost):  # the work is cancelled for it
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                if self._open:
                    await self.follow(self._open)
