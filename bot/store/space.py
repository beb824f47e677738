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


def book(place: Place, user: int, size: int, caps: Mapping[str, int]) -> Op[str | None]:
    """Holds room for files, so that two runs cannot take the same. Replies a counter if it has too little."""
    pairs = (word for pair in caps.items() for word in pair)
    return reply("book", f"booked:{place.key}", user, size, BOOKED_SECONDS, *pairs)


def unbook(place: Place) -> Write:
    return discard(f"booked:{place.key}")


def uncount(key: str, user: int) -> Write:
    return ("uncount", key, user)


def discard(key: str) -> Write:
    return ("discard", key)


def discard_expired() -> Write:
    """Redis drops such keys by itself, but not their counts."""
    return ("discard_expired",)
