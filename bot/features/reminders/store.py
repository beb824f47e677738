"""A chat's reminders, and what its watchers remember."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, TypeAlias

from bot.chat import Person, Place
from bot.features.reminders.schedule import FURTHEST
from bot.features.reminders.sources import Source
from bot.jobs import Job
from bot.markdown.text import Text
from bot.policy import storage_quota
from bot.policy.access import Caller
from bot.records import dump, load
from bot.store import space
from bot.store.ops import Op, Words, Write, as_dict, records
from bot.store.queue import Lease, drop, push_chore

MAX_REMINDERS = 25
MAX_KEPT_CHARS = 100_000  # of all a watcher's sources; a change beyond them is noticed, but not quoted

Outcome: TypeAlias = Literal["nothing", "news", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class Reminder:
    id: str
    text: str
    author: Person
    place: Place
    due: float
    cron: str = ""
    ask: bool = False  # a question for the agent, and not a text to deliver
    run: str = ""  # the id of the question that set it
    watch: bool = False  # a question whose answer is shown only if it is news
    links: tuple[str, ...] = ()  # what a watcher may open, since a person has vouched for it
    when: str = ""  # as the model wrote it
    clock: str = ""  # the local time of one that comes once, unless it was set as a span from then
    unanswered: bool = False  # it was a question, whose answer could not be shown
    report: Text | None = None  # it was a watcher, and this is what its only check came to


@dataclass(frozen=True, slots=True)
class Remind(Job):
    kind: ClassVar[str] = "remind"

    place: Place
    reminder: str


@dataclass(frozen=True, slots=True)
class LastCheck:
    at: float
    outcome: Outcome
    failures: int = 0  # in a row
    paused: bool = False


@dataclass(frozen=True, slots=True)
class Memory:
    """What a watcher keeps from one check to the next."""

    sources: tuple[Source, ...] = ()
    judged: bool = False  # the model has seen them as they are, and needed no others
    day: str = ""  # on which alone that holds, if its calls named a date
    note: str = ""
    told: str = ""

    @property
    def complete(self) -> bool:
        """Whether there can be no news while the sources stay the same."""
        return self.judged and bool(self.sources)


def reminders(place: Place) -> Op[list[Reminder]]:
    return records(Reminder, ("HVALS", f"reminders:{place.chat}")).map(
        partial(sorted, key=lambda each: each.due)
    )


def reminder(place: Place, name: str) -> Op[Reminder | None]:
    return Op([("HGET", f"reminders:{place.chat}", name)], lambda got: load(Reminder, got) if got else None)


def keep(reminder: Reminder, spare: int = 0) -> Op[bool]:
    """Store a reminder and set its timer.

    The result is False if the chat has its limit and `spare` more already.
    """
    key = f"reminders:{reminder.place.chat}"
    saving = ("hset_capped", key, reminder.id, dump(reminder), MAX_REMINDERS + spare)
    return Op([saving, timer(reminder, reminder.due)], lambda ok, _: bool(ok))


def keep_without_timer(reminder: Reminder) -> Write:
    """Store one that takes another's place and is shown at once."""
    return ("HSET", f"reminders:{reminder.place.chat}", reminder.id, dump(reminder))


def timer(reminder: Reminder, at: float) -> Words:
    return push_chore(_timer_lane(reminder), Remind(reminder.place, reminder.id), at)


def showing_lane(reminder: Reminder) -> str:
    return f"showing:{reminder.id}"


def move(reminder: Reminder, due: float) -> list[Write]:
    return [drop("chores", _timer_lane(reminder)), keep(replace(reminder, due=due))]


def cancel(reminder: Reminder) -> list[Write]:
    writes: list[Write] = [
        ("HDEL", f"reminders:{reminder.place.chat}", reminder.id),
        drop("chores", _timer_lane(reminder)),
        drop("chores", showing_lane(reminder)),
    ]
    if reminder.watch:
        writes.append(_drop_if_unwatched(reminder))
    return writes


def last_checks(place: Place) -> Op[dict[str, LastCheck]]:
    return Op(
        [("HGETALL", f"checks:{place.chat}")],
        lambda found: {name: load(LastCheck, stored) for name, stored in as_dict(found).items()},
    )


def note_check(watcher: Reminder, check: LastCheck) -> list[Write]:
    return [("HSET", f"checks:{watcher.place.chat}", watcher.id, dump(check)), _drop_if_unwatched(watcher)]


def memory(place: Place, name: str) -> Op[Memory]:
    return Op([("GET", f"watched:{place.chat}:{name}")], lambda got: load(Memory, got) if got else Memory())


def clipped(memory: Memory, chars: int = MAX_KEPT_CHARS) -> Memory:
    """Cut each source's text to an equal share of that many characters."""
    share = chars // max(len(memory.sources), 1)
    kept = (
        replace(source, text=source.text[:share], cut=source.cut or len(source.text) > share)
        for source in memory.sources
    )
    return replace(memory, sources=tuple(kept))


async def remember(caller: Caller, lease: Lease, watcher: Reminder, memory: Memory) -> list[Write]:
    """Return the writes that store a watcher's memory.

    If the storage quota is used up, the sources' texts are left out. Their digests still tell of a change.
    """

    def write(kept: Memory) -> Write:
        key = f"watched:{watcher.place.chat}:{watcher.id}"
        return space.keep(key, watcher.author.id, dump(kept), int(FURTHEST.total_seconds()))

    try:
        writes = await storage_quota.book(caller, lease, [write(clipped(memory))])
    except storage_quota.StorageFull:
        writes = [write(clipped(memory, 0))]
    return [*writes, _drop_if_unwatched(watcher)]


def _timer_lane(reminder: Reminder) -> str:
    return f"reminder:{reminder.id}:{reminder.due:.0f}"


def _drop_if_unwatched(watcher: Reminder) -> Write:
    return ("drop_if_unwatched", watcher.place.chat, watcher.id)
