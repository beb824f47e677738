"""Writes that count their bytes. A counter is named "scope:id:all" or "scope:id:files"."""

from collections.abc import Iterable, Mapping

from bot.chat import Place
from bot.store.ops import Op, Write, commands_of, counts, reply

BOOKED_SECONDS = 60


def counter(scope: str, place: Place, user: int, part: str = "all") -> str:
    subject = {"user": user, "chat": place.chat, "bot": 0}[scope]
    return f"{scope}:{subject}:{part}"


def used(place: Place, user: int) -> Op[dict[str, int]]:
    return counts("space", [counter(scope, place, user) for scope in ("user", "chat", "bot")])


def append(key: str, user: int, entry: str) -> Write:
    return ("append", key, user, entry)


def keep(key: str, user: int, value: str, seconds: int) -> Write:
    return ("keep", key, user, value, seconds)


def size(writes: Iterable[Write]) -> int:
    """Of the values that `keep` is given among them."""
    return sum(len(str(write[3]).encode()) for write in commands_of(writes) if write[0] == "keep")


def book(key: str, user: int, size: int, seconds: int, caps: Mapping[str, int]) -> Op[str | None]:
    """Holds room under a key, so that two runs cannot take the same. Replies a counter that is too full."""
    return reply("book", key, user, size, seconds, *(word for pair in caps.items() for word in pair))


def booking(place: Place) -> str:
    return f"booked:{place.key}"


def unbook(place: Place) -> Write:
    return discard(booking(place))


def uncount(key: str, user: int) -> Write:
    return ("uncount", key, user)


def discard(key: str) -> Write:
    return ("discard", key)


def discard_expired() -> Write:
    """Redis drops such keys by itself, but not their counts."""
    return ("discard_expired",)
