"""Counters of use, one hash a day."""

from collections.abc import Mapping

from bot.store.database import Command, Query, as_dict
from bot.store.queue import DAY

KEPT_SECONDS = 8 * DAY


def reserve(day: str, amounts: Mapping[str, int], caps: Mapping[str, int]) -> Command:
    """Adds the amounts and replies the totals, or names a counter at its cap and ends the batch."""
    triples = (word for name, amount in amounts.items() for word in (name, amount, caps.get(name, -1)))
    return ("reserve", f"usage:{day}", KEPT_SECONDS, *triples)


def add(day: str, amounts: Mapping[str, int]) -> Command:
    return reserve(day, amounts, {})


def counters(day: str, names: list[str]) -> Query[dict[str, int]]:
    return Query(
        [("HMGET", f"usage:{day}", *names)],
        lambda found: {name: int(value or 0) for name, value in zip(names, found, strict=True)},
    )


def all_counters(day: str) -> Query[dict[str, int]]:
    return Query([("HGETALL", f"usage:{day}")], lambda found: {k: int(v) for k, v in as_dict(found).items()})
