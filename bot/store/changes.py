"""Telling every process that what it holds in memory is out of date."""

import time
from weakref import WeakKeyDictionary

from bot.store.database import Database
from bot.store.ops import Op, Write, as_dict

SIGNAL = "changes"

_own = WeakKeyDictionary[Database, dict[str, str]]()


def announce(name: str, but_for: Database | None = None) -> list[Write]:
    """`but_for` is that of a process which sees to it by itself."""
    stamp = str(time.time_ns())
    if but_for:
        _own.setdefault(but_for, {})[name] = stamp
    return [("HSET", "changes", name, stamp), ("signal", SIGNAL)]


def latest() -> Op[dict[str, str]]:
    return Op([("HGETALL", "changes")], as_dict)


class Follower:
    """Made before a process reads its files, so that it misses nothing while it starts."""

    def __init__(self) -> None:
        self._started = time.time_ns()
        self._seen: dict[str, str] | None = None

    def news(self, database: Database, stamps: dict[str, str]) -> list[str]:
        """The names in `latest` that are still to be acted on."""
        seen = self._seen
        if seen is None:
            seen = {name: stamp for name, stamp in stamps.items() if int(stamp) < self._started}
        self._seen = stamps
        own = _own.get(database, {})
        return [name for name, stamp in stamps.items() if stamp not in (seen.get(name), own.get(name))]
