"""What a request costs its account, and what a run reserves for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from agent.context import window
from agent.transcript import Entry, Question, Reply, Result, Usage
from bot.policy import quota
from bot.policy.quota import Account
from bot.runtime import Runtime
from bot.store import usage
from bot.store.ops import Op, Write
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


def without(reservation: Reservation, totals: Mapping[str, int]) -> dict[str, int]:
    return {name: total - reservation.amounts.get(name, 0) for name, total in totals.items()}
