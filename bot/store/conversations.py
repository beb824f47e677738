"""A conversation's history and its summary."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import cast

from agent.transcript import Entry, Question, Summary, Turn, dumps, loads, turns
from agent.trust import Trust
from bot.ask import RefusedAsk
from bot.chat import MessageRef, Place
from bot.records import dump, load
from bot.store import space, upkeep
from bot.store.database import Database
from bot.store.ops import Op, Write, reply
from bot.store.queue import DAY, aside_key, drop

# Older entries reach the model through the summary, so a long history costs a turn nothing.
MAX_LOADED = 400
ENTRIES_AT_ONCE = 200
BYTES_AT_ONCE = 500_000
ENTRIES_OF_MOST_TURNS = 12
ERASURES = "erasures"


@dataclass(frozen=True, slots=True)
class Conversation:
    transcript: list[Entry]  # the summary, if there is one, then recent entries
    offset: int  # from an index in the transcript's last turn to that in the history
    refused: RefusedAsk | None  # the last question, if it started no run

    @property
    def last_question(self) -> Question | None:
        return next((entry for entry in reversed(self.transcript) if isinstance(entry, Question)), None)


def _keys(place: Place) -> tuple[str, str]:
    return f"conversation:{place.key}", f"history:{place.key}"


def _entries(stored: Sequence[str]) -> list[Entry]:
    return loads(f"[{','.join(stored)}]")


def summary_of(text: str | None, trust: str | None) -> Summary:
    return Summary(text or "", cast(Trust, trust or "outside"))


def recent(place: Place) -> Op[Conversation]:
    def parse(fields: list[str], history: tuple[int, list[str]]) -> Conversation:
        summary: list[Entry] = [summary_of(fields[0], fields[1])] if fields[0] else []
        refused = load(RefusedAsk, fields[2]) if fields[2] else None
        return Conversation(summary + _entries(history[1]), history[0] - len(summary), refused)

    fields = ("HMGET", _keys(place)[0], "summary", "trust", "refused")
    return Op([fields, ("recent_history", place.key, MAX_LOADED)], parse)


def history(place: Place, first: int, count: int) -> Op[list[Entry]]:
    return Op([("LRANGE", _keys(place)[1], first, first + count - 1)], _entries)


def length(place: Place) -> Op[int]:
    return Op([("LLEN", _keys(place)[1])], int)


def cuts(place: Place) -> Op[int]:
    """Changes whenever entries move, so it tells whether an index into the history still holds."""
    return Op([("HGET", _keys(place)[0], "cuts")], lambda found: int(found or 0))


def topics_key(place: Place) -> str:
    return f"searchable:{place.chat}"


def topics(place: Place) -> Op[set[int]]:
    """Of its chat. Runs add theirs; topic 0 is there once the older ones have been looked for."""
    return Op([("SMEMBERS", topics_key(place))], lambda found: set(map(int, found)))


async def scan_topics(database: Database, place: Place) -> set[int]:
    keys = upkeep.keys(database, f"history:{place.chat}:*")
    found = {key.split(":", 2)[2] async for key in keys}
    return {int(topic) for topic in found if topic.isdigit()}


async def find_topics(database: Database, place: Place) -> list[int]:
    """All that have a history in its chat, with topic 0 and its own."""
    known = await database.read(topics(place))
    if 0 not in known:
        known |= {0} | await scan_topics(database, place)
        await database.run(*(("SADD", topics_key(place), topic) for topic in known))
    return sorted(known | {place.topic})


async def pieces(
    database: Database, place: Place, position: int = 0, count: int = ENTRIES_AT_ONCE
) -> AsyncIterator[list[Entry]]:
    """From `position` on, a few whole turns at a time, so that a long history stalls nothing.

    The last piece is the last turn.
    """
    unfinished: list[Entry] = []
    while True:
        read, end = await database.read(reply("history_piece", place.key, position, count, BYTES_AT_ONCE))
        position += len(read)
        entries = unfinished + _entries(read)
        last = max((i for i, entry in enumerate(entries) if isinstance(entry, Question)), default=0)
        unfinished = entries[last:]
        if last:
            yield entries[:last]
        if position >= end:
            yield unfinished
            return


async def placed_turns(
    database: Database, place: Place, position: int = 0
) -> AsyncIterator[tuple[range, Turn]]:
    """Each turn from `position` on, with the indices of its entries."""
    async for entries in pieces(database, place, position):
        openings = [index for index, entry in enumerate(entries, position) if isinstance(entry, Question)]
        position += len(entries)
        for bounds, turn in zip(pairwise([*openings, position]), turns(entries), strict=True):
            yield range(*bounds), turn


async def turn_at(database: Database, place: Place, position: int) -> Turn | None:
    entries = await anext(pieces(database, place, position, ENTRIES_OF_MOST_TURNS))
    return turns(entries)[0] if entries and isinstance(entries[0], Question) else None


async def turns_before(database: Database, place: Place, end: int) -> AsyncIterator[Turn]:
    """The latest first."""
    headless: list[Entry] = []
    while end > 0:
        first = max(0, end - ENTRIES_AT_ONCE)
        entries = await database.read(history(place, first, end - first)) + headless
        end = first
        headless = list(takewhile(lambda entry: not isinstance(entry, Question), entries))
        for turn in reversed(turns(entries)):
            yield turn


async def find_turn(database: Database, place: Place, question: str) -> Turn:
    """The latest whose question has that id."""
    async for turn in turns_before(database, place, await database.read(length(place))):
        if turn.question.id == question:
            return turn
    raise LookupError(f"The history has no question {question}.")


def append(place: Place, entries: Sequence[Entry], user: int = 0) -> list[Write]:
    """Their bytes count as that user's. The history holds no image data."""
    bare = (
        replace(e, images=tuple(replace(i, data="") for i in e.images)) if isinstance(e, Question) else e
        for e in entries
    )
    return [space.append(_keys(place)[1], user, dumps([entry])[1:-1]) for entry in bare]


def mark_turn(place: Place, index: int) -> Write:
    return ("HSET", _keys(place)[0], "turn", index, "active", int(time.time()), "refused", "")


def mark_refused(refused: RefusedAsk) -> Write:
    return ("HSET", _keys(refused.ask.place)[0], "active", int(time.time()), "refused", dump(refused))


def summary_lane(place: Place) -> str:
    return f"summary:{place.key}"


def save_summary(place: Place, text: str, first_uncovered: int, trust: Trust = "model") -> Write:
    return ("HSET", _keys(place)[0], "summary", text, "from", first_uncovered, "trust", trust)


def keep_shown(place: Place, message: MessageRef, job: str) -> Write:
    return ("keep_shown", place.key, f"{message.address} {message.id}", job, DAY)


def shown(place: Place, message: MessageRef) -> Op[str | None]:
    return reply("HGET", f"shown:{place.key}", f"{message.address} {message.id}")


def _aside_keys(place: Place) -> list[str]:
    return [aside_key("turns", place.key), *(aside_key(q, str(place.address)) for q in ("updates", "outbox"))]


def set_aside(place: Place) -> Op[dict[str, str]]:
    """The jobs that were set aside here, by key."""
    keys = _aside_keys(place)
    return Op(
        [("GET", key) for key in keys],
        lambda *jobs: {k: job for k, job in zip(keys, jobs, strict=True) if job},
    )


def drop_refused(place: Place) -> Write:
    return ("HDEL", _keys(place)[0], "refused")


def cut_out(place: Place, user: int, turns: Sequence[range]) -> list[Write]:
    """Takes one person's turns out of the history, with any summary that retells them."""
    return [
        *(("blank", place.key, turn.start, turn.stop) for turn in reversed(turns)),
        ("LREM", _keys(place)[1], 0, ""),
        space.uncount(_keys(place)[1], user),
        ("HINCRBY", _keys(place)[0], "cuts", 1),
        *drop_derived(place),
    ]


def rewrite(place: Place, index: int, entry: Entry, user: int) -> Write:
    """Only for erasure. `drop_derived` must go with it."""
    return ("rewrite_entry", _keys(place)[1], index, dumps([entry])[1:-1], user)


def drop_derived(place: Place) -> list[Write]:
    """What was made of a history from which something is erased, or is being made of it."""
    return [("DEL", f"shown:{place.key}"), ("entries_gone", place.key), drop("chores", summary_lane(place))]


def note_erasure() -> Write:
    return ("INCR", ERASURES)


def erase(place: Place) -> list[Write]:
    record, entries = _keys(place)
    return [
        *(("DEL", f"{kind}:{place.key}") for kind in ("runs", "chapters")),
        *(("DEL", key) for key in (record, *_aside_keys(place))),
        space.discard(entries),
        *drop_derived(place),
        note_erasure(),
    ]
