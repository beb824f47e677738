"""What a chat keeps beside its histories: memories, reminders, and the log of /listen."""

import time
from dataclasses import dataclass

from pydantic import TypeAdapter

from agent.trust import Trust
from bot.chat import Person, Place
from bot.jobs import Remind
from bot.store.database import Command, Query
from bot.store.queue import DAY, drop, push_chore

MAX_MEMORIES = 40
MAX_REMINDERS = 25
MAX_HEARD = 300
HEARD_SECONDS = 2 * DAY


@dataclass(frozen=True, slots=True)
class Memory:
    id: str
    text: str
    author: Person
    topic: int
    at: float
    trust: Trust = "unknown"  # whose words may have shaped it


@dataclass(frozen=True, slots=True)
class Reminder:
    id: str
    text: str
    author: Person
    place: Place
    due: float
    cron: str = ""
    ask: bool = False  # a question for the agent, and not a text to deliver
    run: str = ""  # that set it


@dataclass(frozen=True, slots=True)
class Heard:
    at: float
    topic: int
    author: str
    text: str
    author_id: int = 0


_MEMORY, _REMINDER, _HEARD = TypeAdapter(Memory), TypeAdapter(Reminder), TypeAdapter(Heard)


def memories(place: Place) -> Query[list[Memory]]:
    return Query(
        [("HVALS", f"memories:{place.chat}")],
        lambda found: sorted(map(_MEMORY.validate_json, found), key=lambda memory: memory.at),
    )


def remember(place: Place, memory: Memory) -> Command:
    """Replies 0 if the chat has its fill."""
    stored = _MEMORY.dump_json(memory).decode()
    return ("hset_capped", f"memories:{place.chat}", memory.id, stored, MAX_MEMORIES)


def forget(place: Place, memory: Memory) -> Command:
    return ("HDEL", f"memories:{place.chat}", memory.id)


def reminders(place: Place) -> Query[list[Reminder]]:
    return Query(
        [("HVALS", f"reminders:{place.chat}")],
        lambda found: sorted(map(_REMINDER.validate_json, found), key=lambda reminder: reminder.due),
    )


def _timer_lane(reminder: Reminder) -> str:
    return f"reminder:{reminder.id}:{reminder.due:.0f}"


def schedule(reminder: Reminder) -> list[Command]:
    """The first command replies 0 if the chat has its fill."""
    stored = _REMINDER.dump_json(reminder).decode()
    return [
        ("hset_capped", f"reminders:{reminder.place.chat}", reminder.id, stored, MAX_REMINDERS),
        push_chore(_timer_lane(reminder), Remind(reminder.place, reminder.id), reminder.due),
    ]


def cancel(reminder: Reminder) -> list[Command]:
    return [("HDEL", f"reminders:{reminder.place.chat}", reminder.id), drop("chores", _timer_lane(reminder))]


def heard(place: Place) -> Query[list[Heard]]:
    """Of this topic, oldest first."""
    return Query(
        [("ZRANGE", f"heard:{place.chat}", 0, -1)],
        lambda found: [line for line in map(_HEARD.validate_json, found) if line.topic == place.topic],
    )


def hear(place: Place, line: Heard) -> list[Command]:
    key = f"heard:{place.chat}"
    now = time.time_ns() // 1000
    return [
        ("ZADD", key, now, _HEARD.dump_json(line).decode()),
        ("ZREMRANGEBYSCORE", key, 0, now - HEARD_SECONDS * 1_000_000),
        ("ZREMRANGEBYRANK", key, 0, -MAX_HEARD - 1),
        ("EXPIRE", key, HEARD_SECONDS),
    ]


def all_heard(place: Place) -> Query[dict[str, Heard]]:
    """Of all the chat's topics, by their stored form."""
    return Query(
        [("ZRANGE", f"heard:{place.chat}", 0, -1)],
        lambda found: {stored: _HEARD.validate_json(stored) for stored in found},
    )


def unhear(place: Place, stored: str) -> Command:
    return ("ZREM", f"heard:{place.chat}", stored)


def erase_heard(place: Place) -> Command:
    return ("DEL", f"heard:{place.chat}")
