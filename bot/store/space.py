"""Writes that count their bytes. A counter is named "scope:id:all" or "scope:id:files"."""

from collections.abc import Iterable, Mapping

from bot.chat import Place
from bot.store.database import Command, Query

BOOKED_SECONDS = 60


def counter(scope: str, place: Place, user: int, part: str = "all") -> str:
    subject = {"user": user, "chat": place.chat, "bot": 0}[scope]
    return f"{scope}:{subject}:{part}"


def used(place: Place, user: int) -> Query[dict[str, int]]:
    names = [counter(scope, place, user) for scope in ("user", "chat", "bot")]
    return Query(
        [("HMGET", "space", *names)],
        lambda found: {name: int(value or 0) for name, value in zip(names, found, strict=True)},
    )


def append(key: str, user: int, entry: str) -> Command:
    return ("append", key, user, entry)


def keep(key: str, user: int, value: str, seconds: int) -> Command:
    return ("keep", key, user, value, seconds)


def size(writes: Iterable[Command]) -> int:
    """Of the values that `keep` is given among them."""
    return sum(len(str(write[3]).encode()) for write in writes if write[0] == "keep")


def book(place: Place, user: int, size: int, caps: Mapping[str, int]) -> Command:
    """Holds room for files, so that two runs cannot take the same. Replies a counter if it has too little."""
    pairs = (word for pair in caps.items() for word in pair)
    return ("book", f"booked:{place.key}", user, size, BOOKED_SECONDS, *pairs)


def unbook(place: Place) -> Command:
    return discard(f"booked:{place.key}")


def uncount(key: str, user: int) -> Command:
    return ("uncount", key, user)


def discard(key: str) -> Command:
    return ("discard", key)


def discard_expired() -> Command:
    """Redis drops such keys by itself, but not their counts."""
    return ("discard_expired",)
