"""Questions that have no ending yet: those in a chat's queue, and those held back as stale."""

import json
from dataclasses import astuple, dataclass
from typing import cast

from bot.chat import MessageRef, Place
from bot.jobs import Ask, Job, dump_job, load_job
from bot.store.database import Command, Query
from bot.store.queue import DAY, length, push

STOP_SIGNAL, MORE_SIGNAL = "stop:", "more:"


@dataclass(frozen=True, slots=True)
class Pending:
    run: str
    topic: int
    author: int


@dataclass(frozen=True, slots=True)
class Series:
    """A person's latest question, as far as is needed to tell whether their next message goes on with it."""

    run: str
    parts: int
    at: float
    album: str
    open_ended: bool
    joint: str


def _member(ask: Ask) -> str:
    return f"{ask.run} {ask.place.topic} {ask.author.id}"


def push_turn(place: Place, job: Job) -> Command:
    return push("turns", place.key, dump_job(job))


def turn_jobs(place: Place) -> Query[int]:
    return length("turns", place.key)


def add_pending(ask: Ask) -> Command:
    return ("RPUSH", f"pending:{ask.place.chat}", _member(ask))


def enqueue(ask: Ask) -> list[Command]:
    return [add_pending(ask), push_turn(ask.place, ask)]


def series(place: Place, author: int) -> Query[Series | None]:
    return Query(
        [("GET", f"series:{place.key}:{author}")], lambda found: found and Series(*json.loads(found))
    )


def save_series(place: Place, author: int, series: Series) -> Command:
    return ("SET", f"series:{place.key}:{author}", json.dumps(astuple(series)), "EX", 3600)


def add_part(part: Ask) -> list[Command]:
    return [push_turn(part.place, part), ("signal", MORE_SIGNAL + part.series)]


def further_parts(ask: Ask) -> Query[dict[str, Ask]]:
    """Those that wait behind it, by their stored form."""
    mark = f'"series":"{ask.series or ask.run}"'  # no text can hold this, as its quotes would be escaped
    return Query(
        [("LRANGE", f"turns:lane:{ask.place.key}", 1, -1)],
        lambda found: {job: cast(Ask, load_job(job)) for job in found if mark in job},
    )


def take_part(place: Place, stored: str) -> Command:
    return ("LREM", f"turns:lane:{place.key}", 1, stored)


def settled(ask: Ask) -> list[Command]:
    return [("LREM", f"pending:{ask.place.chat}", 0, _member(ask)), ("DEL", _stop_key(ask.place, ask.run))]


def pending(place: Place) -> Query[list[Pending]]:
    """Of all the chat's topics, oldest first."""
    return Query(
        [("LRANGE", f"pending:{place.chat}", 0, -1)],
        lambda found: [Pending(run, int(topic), int(who)) for run, topic, who in map(str.split, found)],
    )


def _stop_key(place: Place, run: str) -> str:
    return f"stop:{place.chat}:{run}"


def stop(place: Place, run: str) -> list[Command]:
    return [("SET", _stop_key(place, run), 1, "EX", 7 * DAY), ("signal", STOP_SIGNAL + run)]


def stopped(place: Place, run: str) -> Query[bool]:
    return Query([("EXISTS", _stop_key(place, run))], bool)


def unstopped(place: Place, among: list[Pending]) -> Query[list[Pending]]:
    return Query(
        [("EXISTS", _stop_key(place, other.run)) for other in among],
        lambda *flags: [other for other, flag in zip(among, flags, strict=True) if not flag],
    )


# A question that must wait gets a notice, which becomes its card. The notice's key holds "" until the
# notice is sent, and is gone once the turn has begun; so whichever comes second sees the other.


def expect_notice(run: str) -> Command:
    return ("SET", f"notice:{run}", "", "EX", 7 * DAY)


def notice_wanted(run: str) -> Query[bool]:
    return Query([("GET", f"notice:{run}")], lambda found: found == "")


def offer_notice(run: str, sent: MessageRef) -> Command:
    """Replies nil if the turn has begun without it."""
    return ("SET", f"notice:{run}", f"{sent.address} {sent.id}", "XX", "KEEPTTL")


def take_notice(run: str) -> Query[MessageRef | None]:
    """Safe to repeat: a notice that was sent stays until `drop_notice`."""
    return Query(
        [("take_notice", f"notice:{run}")], lambda f: MessageRef(*map(int, f.split())) if f else None
    )


def drop_notice(run: str) -> Command:
    return ("DEL", f"notice:{run}")


def hold_back(ask: Ask) -> list[Command]:
    key = f"held:{ask.place.key}"
    return [("hset_capped", key, ask.run, dump_job(ask), 100), ("EXPIRE", key, 7 * DAY)]


def held(place: Place, run: str) -> Query[Ask | None]:
    return Query([("HGET", f"held:{place.key}", run)], lambda found: found and cast(Ask, load_job(found)))


def all_held(place: Place) -> Query[list[Ask]]:
    return Query([("HVALS", f"held:{place.key}")], lambda found: [cast(Ask, load_job(job)) for job in found])


def unhold(place: Place, run: str) -> Command:
    return ("HDEL", f"held:{place.key}", run)


def erase(place: Place) -> Command:
    return ("DEL", f"held:{place.key}")
