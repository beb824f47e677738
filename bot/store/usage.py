"""Counters of use, one hash a day."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from bot.store.ops import Op, as_dict, counts
from bot.store.queue import DAY

KEPT_SECONDS = 8 * DAY


@dataclass(frozen=True, slots=True)
class Reservation:
    """What a run has reserved of a day's caps until its true cost is known."""

    day: str = ""
    amounts: dict[str, int] = field(default_factory=dict)
    risk: dict[str, int] = field(default_factory=dict)  # charged if its worker dies with a request under way


def reserve(day: str, amounts: Mapping[str, int], caps: Mapping[str, int]) -> Op[dict[str, int] | str]:
    """Adds the amounts and gives the totals, or names a counter at its cap and ends the batch."""
    triples = (word for name, amount in amounts.items() for word in (name, amount, caps.get(name, -1)))
    command = ("reserve", f"usage:{day}", KEPT_SECONDS, *triples)
    return Op([command], lambda got: got if isinstance(got, str) else dict(zip(amounts, got, strict=True)))


def add(day: str, amounts: Mapping[str, int]) -> Op[dict[str, int]]:
    return cast(Op[dict[str, int]], reserve(day, amounts, {}))


def counters(day: str, names: list[str]) -> Op[dict[str, int]]:
    return counts(f"usage:{day}", names)


def all_counters(day: str) -> Op[dict[str, int]]:
    return Op([("HGETALL", f"usage:{day}")], lambda found: {k: int(v) for k, v in as_dict(found).items()})
