"""A conversation's history, its summary, and the record of its latest run."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from pydantic import TypeAdapter

from agent.transcript import Entry, Question, Summary, dumps, loads
from agent.trust import Trust
from bot.chat import MessageRef, Place
from bot.jobs import Ask, dump_job, load_job
from bot.store import space
from bot.store.database import Command, Database, Query
from bot.store.queue import DAY, aside_key, drop

# Older entries reach the model through the summary, so a long history costs a turn nothing.
MAX_LOADED = 400
ENTRIES_AT_ONCE = 200
ERASURES = "erasures"


@dataclass(slots=True)
class Hold:
    """What a run has reserved of a day's caps until its true cost is known."""

    day: str = ""
    amounts: dict[str, int] = field(default_factory=dict)
    risk: dict[str, int] = field(default_factory=dict)  # charged if its worker dies with a request under way


@dataclass(slots=True)
class Run:
    """What it takes to carry a run on, beside its transcript."""

    ask: Ask
    started_at: float
    hold: Hold = field(default_factory=Hold)
    card: MessageRef | None = None
    pauses: int = 0  # how often it has waited for an approval
    waiting_for: str = ""  # the tool whose approval it waits for now
    held: bool = False  # it waits only because outside text is in view
    ending: str = ""  # why it must halt, if a wait ended without a verdict
    # These three are fixed when the loop ends, so that a resumed delivery cuts the same pages.
    seconds: float | None = None
    apart: bool = False  # the ending comes as a new message, which notifies
    asked_model: str = ""
    may_continue: bool = False  # it ended at the step limit
    delivered: int = 0  # pages
    done: bool = False  # its ending, or its request for approval, has been shown


_RUN = TypeAdapter(Run)


@dataclass(frozen=True, slots=True)
class Conversation:
    transcript: list[Entry]  # the summary, if there is one, then recent entries
    offset: int  # the index in the history of transcript[0]
    run: Run | None
    refused: Ask | None  # the last question, if it started no run


def _keys(place: Place) -> tuple[str, str]:
    return f"conversation:{place.key}", f"history:{place.key}"


def _entries(stored: Sequence[str]) -> list[Entry]:
    return loads(f"[{','.join(stored)}]")


def _run(stored: str | None) -> Run | None:
    return _RUN.validate_json(stored) if stored else None


def _summary(text: str | None, trust: str | None) -> Summary:
    return Summary(text or "", cast(Trust, trust or "outside"))


def recent(place: Place) -> Query[Conversation]:
    def parse(fields: list[str], history: tuple[int, list[str]]) -> Conversation:
        summary: list[Entry] = [_summary(fields[0], fields[3])] if fields[0] else []
        transcript, refused = summary + _entries(history[1]), cast(Ask, fields[2] and load_job(fields[2]))
        return Conversation(transcript, history[0] - len(summary), _run(fields[1]), refused or None)

    commands: list[Command] = [
        ("HMGET", _keys(place)[0], "summary", "run", "refused", "trust"),
        ("recent_history", place.key, MAX_LOADED),
    ]
    return Query(commands, parse)


def latest_run(place: Place) -> Query[Run | None]:
    return Query([("HGET", _keys(place)[0], "run")], _run)


def summary(place: Place) -> Query[tuple[Summary, int]]:
    """The summary, and the index of the first entry after it."""
    return Query(
        [("HMGET", _keys(place)[0], "summary", "trust", "from")],
        lambda f: (_summary(f[0], f[1]), int(f[2] or 0)),
    )


def history(place: Place, first: int, count: int) -> Query[list[Entry]]:
    return Query([("LRANGE", _keys(place)[1], first, first + count - 1)], _entries)


async def pieces(database: Database, place: Place) -> AsyncIterator[list[Entry]]:
    """The whole history, a few turns at a time, so that a long one stalls neither Redis nor this process."""
    position = 0
    unfinished: list[Entry] = []
    while read := await database.read(history(place, position, ENTRIES_AT_ONCE)):
        position, entries = position + len(read), unfinished + read
        last = max((i for i, entry in enumerate(entries) if isinstance(entry, Question)), default=0)
        unfinished = entries[last:]
        yield entries[:last]
    yield unfinished


def exists(place: Place) -> Query[bool]:
    """Or the memories and reminders that retention has left of it."""
    keys = (_keys(place)[0], f"memories:{place.chat}", f"reminders:{place.chat}")
    return Query([("EXISTS", key) for key in keys], lambda *found: any(found))


def append(place: Place, entries: Sequence[Entry], user: int = 0) -> list[Command]:
    """Their bytes count as that user's."""
    return [space.append(_keys(place)[1], user, dumps([entry])[1:-1]) for entry in entries]


def mark_turn(place: Place, index: int) -> Command:
    return ("HSET", _keys(place)[0], "turn", index, "active", int(time.time()), "refused", "")


def mark_refused(ask: Ask) -> Command:
    return ("HSET", _keys(ask.place)[0], "active", int(time.time()), "refused", dump_job(ask))


def save_run(run: Run) -> Command:
    return ("HSET", _keys(run.ask.place)[0], "run", _RUN.dump_json(run).decode())


def summary_lane(place: Place) -> str:
    return f"summary:{place.key}"


def approval_lane(place: Place) -> str:
    return f"approval:{place.key}"


def save_summary(place: Place, text: str, first_uncovered: int, trust: Trust = "model") -> Command:
    return ("HSET", _keys(place)[0], "summary", text, "from", first_uncovered, "trust", trust)


def start_afresh(place: Place, length: int) -> list[Command]:
    """The history stays, for /export, but none of it reaches the model again."""
    return [
        save_summary(place, "", length),
        ("HDEL", _keys(place)[0], "run", "refused"),
        drop("chores", summary_lane(place)),
    ]


def keep_shown(place: Place, message: MessageRef, letter: str) -> Command:
    return ("keep_shown", place.key, f"{message.address} {message.id}", letter, DAY)


def shown(place: Place, message: MessageRef) -> Query[str | None]:
    return Query([("HGET", f"shown:{place.key}", f"{message.address} {message.id}")], lambda found: found)


def _aside_keys(place: Place) -> list[str]:
    return [aside_key("turns", place.key), *(aside_key(q, str(place.address)) for q in ("updates", "outbox"))]


def set_aside(place: Place) -> Query[dict[str, str]]:
    """The jobs that were set aside here, by key."""
    keys = _aside_keys(place)
    return Query(
        [("GET", key) for key in keys],
        lambda *jobs: {k: job for k, job in zip(keys, jobs, strict=True) if job},
    )


def drop_refused(place: Place) -> Command:
    return ("HDEL", _keys(place)[0], "refused")


def drop_run(place: Place) -> list[Command]:
    return [("HDEL", _keys(place)[0], "run"), drop("chores", approval_lane(place))]


def cut_out(place: Place, user: int, turns: Sequence[range]) -> list[Command]:
    """Takes one person's turns out of the history, with any summary that retells them."""
    return [
        *(("blank", place.key, turn.start, turn.stop) for turn in reversed(turns)),
        ("LREM", _keys(place)[1], 0, ""),
        space.uncount(_keys(place)[1], user),
        ("DEL", f"shown:{place.key}"),
        drop("chores", summary_lane(place)),
    ]


def note_erasure() -> Command:
    return ("INCR", ERASURES)


def erase(place: Place) -> list[Command]:
    record, entries = _keys(place)
    return [
        *(("DEL", key) for key in (record, f"shown:{place.key}", *_aside_keys(place))),
        space.discard(entries),
        drop("chores", summary_lane(place)),
        note_erasure(),
    ]


def erase_if_idle(place: Place, since: int) -> list[Command]:
    """Otherwise it ends the batch."""
    return [("if_idle", place.key, since), *erase(place)]
