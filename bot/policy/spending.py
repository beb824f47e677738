"""Charges each request of a run or a chore to its account, and lets none start past a daily cap.

A reservation has two parts. Its `amounts` are the next request's likely cost, which is counted ahead so that
a burst of questions cannot race a cap. Its `risk` is the most that the request under way may have cost, which
is charged if its worker dies. In an ordinary turn, both travel in commits that are made anyway.
"""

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

# A request's likely size beside its history, and its reply's.
PROMPT_TOKENS = 1500
REPLY_TOKENS = 500
# What a reservation's risk covers beyond those. A longer request or reply takes a round trip to raise it.
SLACK_TOKENS = 4_000
AHEAD_TOKENS = 4_000


def likely_usage(runtime: Runtime, transcript: Sequence[Entry], text: str) -> Usage:
    """Estimates a request that stays within the window. The meter reserves more if it turns out larger."""
    said = (entry for entry in transcript if isinstance(entry, Question | Reply | Result))
    history = (window.in_brief(entry) if isinstance(entry, Question) else entry for entry in said)
    size = window.size(history) + window.tokens(text)
    return Usage(PROMPT_TOKENS + min(size, runtime.settings.window_tokens), REPLY_TOKENS)


def cost(account: Account, model: str, used: Usage) -> dict[str, int]:
    """Returns what that usage adds to each of the day's counters."""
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
    """Returns a new run's reservation, and the op that counts it and the question if the caps allow."""
    model = account.caller.options.model
    reservation = reservation_for(account, model, likely)
    amounts = account.amounts(model, likely, questions=1)
    return reservation, usage.reserve(reservation.day, amounts, account.caps)


def _cancel(reservation: Reservation) -> Write:
    return usage.add(reservation.day, {name: -amount for name, amount in reservation.amounts.items()})


def write_off(reservation: Reservation) -> list[Write]:
    """Replaces a reservation by its risk, for a run that no worker will take up again."""
    return [_cancel(reservation), usage.add(reservation.day, reservation.risk)]


def without_reservation(reservation: Reservation, totals: Mapping[str, int]) -> dict[str, int]:
    return {name: total - reservation.amounts.get(name, 0) for name, total in totals.items()}


WATCH_SECONDS = 5  # a model that thinks unseen sends nothing to follow


def _larger_of(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    return dict(Counter(one) | Counter(other))


class Overspent(Exception):
    def __init__(self, halt: Halt) -> None:
        super().__init__("A daily cap is reached.")
        self.halt = halt


class SpendMeter:
    """Follows the requests of one run or chore, and commits their costs along with its writes.

    A run sets `save_reservation`, to store each reservation in its record. A chore has no record, so it
    counts its risk as spent until the true cost is known.
    """

    def __init__(
        self,
        account: Account,
        lease: Lease,
        reservation: Reservation | None = None,
        likely: Usage | None = None,
        used: Mapping[str, int] | None = None,
    ) -> None:
        self.used = dict(used or {})  # the account's counters, without this reservation
        self.save_reservation: Callable[[Reservation], list[Write]] | None = None
        self._account = account
        self._lease = lease
        self._reservation = reservation or Reservation()  # the one that Redis has
        self._minimum = (
            reservation_for(account, account.caller.options.model, likely) if likely else Reservation()
        )
        self._next = self._minimum  # for a request like the last
        self._owed: Counter[str] = Counter()  # what has been spent since the last commit
        self._under_way: Attempt | None = None
        self._covered = 0  # how many output tokens of the request under way the risk covers

    @asynccontextmanager
    async def metering(self) -> AsyncIterator[None]:
        with meter.charged_to(self):
            watching = asyncio.create_task(self._watch())
            try:
                yield
            finally:
                watching.cancel()

    async def admit(self, attempt: Attempt) -> None:
        """Makes sure that Redis knows a request's risk before it is sent. Raises Overspent."""
        likely = replace(attempt.given, output_tokens=min(REPLY_TOKENS, attempt.limit))
        self._next = self._reservation_for(attempt, likely)
        self._covered = AHEAD_TOKENS
        needed = cost(self._account, attempt.model, replace(likely, output_tokens=AHEAD_TOKENS))
        if self._owed or any(amount > self._reservation.risk.get(name, 0) for name, amount in needed.items()):
            await self._commit(self._next)
        if halt := self.overspent:
            raise Overspent(halt)
        self._under_way = attempt

    async def follow(self, attempt: Attempt) -> None:
        """Raises the risk before a long reply outgrows it."""
        written = attempt.written
        if written + AHEAD_TOKENS // 2 > self._covered:
            self._covered = written + AHEAD_TOKENS
            so_far = replace(attempt.given, output_tokens=written)
            await self._commit(self._reservation_for(attempt, so_far))

    def close(self, attempt: Attempt) -> None:
        self._under_way = None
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
        """The halt for a cap that is reached. That on questions does not stop one that has been counted."""
        for counter in self._account.reached(self.used):
            scope, _, unit = counter.split(":")
            if unit != "questions":
                return Halt("quota", detail=scope)
        return None

    async def recover(self) -> None:
        """Charges the request that a worker may have had under way when it died."""
        if self._reservation.risk:
            self._owed += self._reservation.risk
            await self.commit_while_idle()

    async def commit_before_request(self, *writes: Write) -> Replies:
        """Commits `writes` and what is owed, with a reservation and a risk for the next request."""
        return await self._commit(self._next, writes)

    async def commit_while_idle(self, *writes: Write) -> Replies:
        """Commits `writes` and what is owed, with no risk: another commit precedes the next request."""
        return await self._commit(replace(self._next, risk={}), writes)

    async def commit_final(self, *writes: Write) -> Replies:
        """Commits `writes` and what is owed, and gives up the reservation."""
        return await self._commit(Reservation(), writes)

    def _reservation_for(self, attempt: Attempt, likely: Usage) -> Reservation:
        needed = reservation_for(self._account, attempt.model, likely)
        risk = _larger_of(needed.risk, self._minimum.risk)
        if not self.save_reservation:
            return Reservation(needed.day, dict(needed.risk), risk)
        return Reservation(needed.day, _larger_of(needed.amounts, self._minimum.amounts), risk)

    async def _commit(self, reservation: Reservation, writes: Sequence[Write] = ()) -> Replies:
        """Commits `writes` and what is owed, and puts `reservation` in the place of the last one."""
        day = quota.day(self._account.caller.runtime.settings)
        reservation = replace(reservation, day=day)
        previous = self._reservation
        owed = self._owed
        self._reservation = reservation
        self._owed = Counter()

        batch = list(writes)
        if previous.amounts:
            batch.append(_cancel(previous))
        if self.save_reservation:
            batch += self.save_reservation(reservation)
        # Zero is added to the other counters, so that the reply has the total of each.
        added = dict.fromkeys(self._account.caps, 0) | dict(owed + Counter(reservation.amounts))
        totals = usage.add(day, added)
        got = await self._lease.commit(*batch, totals)

        self.used = without_reservation(reservation, got[totals])
        await alerts.warn_near_cap(self._account, {name: self.used[name] for name in owed})
        return got

    async def _watch(self) -> None:
        with suppress(LeaseLost):  # the worker cancels the whole job for that
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                if self._under_way:
                    await self.follow(self._under_way)
