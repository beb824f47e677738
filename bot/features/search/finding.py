"""Ranking the turns of all a chat's topics together."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from agent import ranking
from agent.tool import in_thread
from agent.transcript import Turn
from bot.chat import Place
from bot.features.search import index
from bot.features.search.index import DAY_ZERO, EVERY_TURN, LAST_DAY, NO_DAY, Said
from bot.store import conversations, upkeep
from bot.store.database import Database
from bot.store.ops import Op, reply

MAX_HITS = 8
MAX_TERMS = 64
TOPICS_AT_ONCE = 8
CATCH_UP_SECONDS = 15
POSITION_BITS = 32


@dataclass(frozen=True, slots=True)
class Hit:
    turn: Turn
    topic: int
    no_later_than: date | None  # for a turn that has no date of its own


@dataclass(frozen=True, slots=True)
class Findings:
    hits: list[Hit]
    unindexed: list[Place]  # in part


@dataclass(frozen=True, slots=True)
class _Topic:
    """What a query needs of one history."""

    place: Place
    turns: int
    terms: int
    first_day: int
    replaced: set[int]
    postings: list[str]  # a term each
    last: Said | None


def topics_key(place: Place) -> str:
    return f"searchable:{place.chat}"


async def find(
    database: Database, place: Place, query: str, since: date | None, until: date | None
) -> Findings:
    """All but the last turn of `place`, which is the one that asks. With no terms, the latest turns."""
    terms = list(dict.fromkeys(ranking.terms(query)))[:MAX_TERMS] or [EVERY_TURN]
    days = range(index.day_number(since), index.day_number(until) + 1 if until else LAST_DAY + 1)
    deadline, slots, unindexed = time.monotonic() + CATCH_UP_SECONDS, asyncio.Semaphore(TOPICS_AT_ONCE), []

    async def read(other: Place) -> _Topic:
        async with slots:
            try:
                last = await index.catch_up(database, other, deadline - time.monotonic())
            except TimeoutError:
                last = None
                unindexed.append(other)
            return await database.read(_topic(other, terms, last))

    async def hit(topic: _Topic, position: int) -> Hit | None:
        turn = await conversations.turn_at(database, topic.place, position)
        bound = date.fromordinal(DAY_ZERO + topic.first_day) if topic.first_day else None
        return Hit(turn, topic.place.topic, bound) if turn else None

    topics = await asyncio.gather(*map(read, await _places(database, place)))
    best = await in_thread(_rank, topics, place, terms, days)
    return Findings(list(filter(None, await asyncio.gather(*(hit(*each) for each in best)))), unindexed)


async def _places(database: Database, place: Place) -> list[Place]:
    """Runs add their topics to the set. Topic 0 is in it once the older ones have been looked for."""
    known = set(map(int, await database.read(reply("SMEMBERS", topics_key(place)))))
    if 0 not in known:
        keys = upkeep.keys(database, f"history:{place.chat}:*")
        known |= {0} | {int(topic) async for key in keys if (topic := key.split(":", 2)[2]).isdigit()}
        await database.run(*(("SADD", topics_key(place), topic) for topic in known))
    return [replace(place, topic=topic) for topic in sorted(known | {place.topic})]


def _topic(place: Place, terms: Sequence[str], last: Said | None) -> Op[_Topic]:
    def parse(head: list[str | None], postings: list[str], active: str | None) -> _Topic:
        turns, length, first_day = (int(each or 0) for each in head[:3])
        replaced = set(map(int, f"{head[3] or ''} {head[4] or ''}".split()))
        if not first_day and active:  # the time of the last question, in whichever zone
            first_day = int(active) // 86_400 + 1
        return _Topic(place, turns, length, first_day, replaced, postings, last)

    fields = ("turns", "terms", "first_day", "replaced", f"#{last.turn.question.id if last else ''}")
    head, active = ("HMGET", f"index:{place.key}", *fields), ("HGET", f"conversation:{place.key}", "active")
    return Op([head, ("postings", place.key, *terms), active], parse)


def _rank(
    topics: Sequence[_Topic], asking: Place, terms: Sequence[str], days: range
) -> list[tuple[_Topic, int]]:
    """A document's number is negative, so that of equals the later turn wins."""
    holders: list[list[ranking.Posting]] = [[] for _ in terms]
    turns = length = 0
    for number, topic in enumerate(topics):
        last = index.batch_of([topic.last]) if topic.last and topic.place != asking else index.Batch()
        turns, length = turns + topic.turns + last.turns, length + topic.terms + last.terms
        base, gone, undated_may_fit = (
            -(number << POSITION_BITS),
            topic.replaced,
            days.start <= topic.first_day,
        )
        for found, term, stored in zip(holders, terms, topic.postings, strict=True):
            found += [
                (base - position, count, size)
                for position, count, size, day in index.unpacked(stored + last.postings.get(term, ""))
                if (undated_may_fit if day == NO_DAY else day in days) and position not in gone
            ]
    places = (divmod(-name, 1 << POSITION_BITS) for name, _ in ranking.bm25(holders, turns, length, MAX_HITS))
    return [(topics[number], position) for number, position in places]
