"""What goes to Redis and comes back, as plain values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeAlias, TypeVar

from bot.records import load

T = TypeVar("T")
U = TypeVar("U")
Words: TypeAlias = tuple[str | int, ...]  # one command


@dataclass(frozen=True, eq=False)
class Op(Generic[T]):
    """Commands whose replies matter, and how to make a value of those."""

    commands: Sequence[Words]
    parse: Callable[..., T]

    def map(self, change: Callable[[T], U]) -> "Op[U]":
        return Op(self.commands, lambda *replies: change(self.parse(*replies)))


Write: TypeAlias = Words | Op[Any]


def commands_of(batch: Iterable[Write]) -> list[Words]:
    return [words for item in batch for words in (item.commands if isinstance(item, Op) else [item])]


class Replies:
    """To one batch. `replies[op]` is the value of that op."""

    def __init__(self, batch: Iterable[Write], raw: list[Any]) -> None:
        self.raw = raw
        self._by_item: dict[
            int, tuple[Write, list[Any]]
        ] = {}  # each item is kept, so that its id stays its own
        left = iter(raw)
        for item in batch:
            count = len(item.commands) if isinstance(item, Op) else 1
            self._by_item[id(item)] = (item, list(islice(left, count)))

    def __getitem__(self, op: Op[T]) -> T:
        _, own_replies = self._by_item[id(op)]
        if len(own_replies) < len(op.commands):
            raise LookupError("A guard ended the batch before this op.")
        return op.parse(*own_replies)


def combined(make: Callable[..., T], *ops: Op[Any]) -> Op[T]:
    """`make` gets their values, in order."""

    def parse(*raw: Any) -> T:
        got = Replies(ops, [*raw])
        return make(*(got[op] for op in ops))

    return Op(commands_of(ops), parse)


def as_dict(flat: Sequence[str]) -> dict[str, str]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def reply(*words: str | int) -> Op[Any]:
    """Of one command, as Redis gives it."""
    return Op([words], lambda got: got)


def counts(key: str, names: Sequence[str]) -> Op[dict[str, int]]:
    return Op([("HMGET", key, *names)], lambda got: {n: int(v or 0) for n, v in zip(names, got, strict=True)})


def records(kind: type[T], command: Words) -> Op[list[T]]:
    """For a command that replies a list of dumped records."""
    return Op([command], lambda found: [load(kind, stored) for stored in found])
