"""What the trials should cost, and what they did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agent.meter import Attempt
from agent.models import Models
from agent.transcript import Usage
from bot.cli.live.trials import GivenUp, Outcome, Subject
from bot.prices import MICRO, Prices

MAX_TOKENS = 100_000  # of one model; then no more requests go to it


class Estimate(NamedTuple):
    text: str
    may_cost: bool


@dataclass
class Tally:
    """The meter of one model's trials."""

    used: list[Usage] = field(default_factory=list)  # by each request that was not refused
    reported: bool = False  # the server tells how many tokens a request took

    async def admit(self, attempt: Attempt) -> None:
        if _tokens(self.used) >= MAX_TOKENS:
            raise GivenUp(f"It has used over {MAX_TOKENS:,} tokens, so no more requests are sent.")

    async def follow(self, attempt: Attempt) -> None:
        pass

    def close(self, attempt: Attempt) -> None:
        if not attempt.free:
            self.used.append(attempt.usage)
            self.reported |= bool(attempt.reported.input_tokens)


def estimate(subjects: Sequence[Subject], models: Models, prices: Prices) -> Estimate:
    lines = ["This sends real requests to each model. Expect:"]
    billed = [subject for subject in subjects if not models.locate(subject.name)[0].bills_nothing]
    for subject in subjects:
        usages = [trial.usual for trial in subject.trials]
        micro_usd = _cost(prices, subject.name, usages)
        if micro_usd is not None:
            cost = f"about {_dollars(micro_usd)}"
        elif subject in billed:
            cost = f"about {_tokens(usages):,} tokens, at a price that is not known"
        else:
            cost = "no cost, since it runs on this machine"
        lines.append(f"  {subject.name}: {cost}")
    lines.append(
        f"Many tools or long reasoning add to that. A model is left alone after {MAX_TOKENS:,} tokens."
    )
    return Estimate("\n".join(lines), may_cost=bool(billed))


def judge(name: str, tally: Tally, models: Models, prices: Prices) -> Outcome:
    """Says what the trials cost, and whether the caps can count this model's cost."""
    usages = tally.used
    taken = f"It used {_tokens(usages):,} tokens"
    micro_usd = _cost(prices, name, usages)
    if micro_usd is None and models.locate(name)[0].bills_nothing:
        return Outcome("price", "ok", f"{taken}, at no cost.")
    if micro_usd is None:
        remedy = "so no cap in dollars applies. Give its price in MODEL_SETTINGS."
        return Outcome("price", "warn", f"{taken}. Its price is not known, {remedy}")
    charged = f"{taken}, which count as {_dollars(micro_usd)}"
    if all(usage.usd is not None for usage in usages):
        return Outcome("price", "ok", f"{charged}, as the server states.")
    if not tally.reported:
        return Outcome("price", "warn", f"{charged}. The server reports no tokens, so both are estimates.")
    return Outcome("price", "ok", f"{charged}. Compare that with the provider's bill.")


def _cost(prices: Prices, name: str, usages: Iterable[Usage]) -> int | None:
    """In millionths of a dollar, or None if the model has no known price."""
    costs = [prices.micro_usd(name, usage) for usage in usages]
    return None if None in costs else sum(filter(None, costs))


def _tokens(usages: Iterable[Usage]) -> int:
    return sum(usage.input_tokens + usage.output_tokens for usage in usages)


def _dollars(micro_usd: int) -> str:
    return f"${micro_usd / MICRO:.4f}"
