"""Ranking the turns of all a chat's topics together."""

import asyncio
import time
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain

from agent import ranking
from agent.tool import in_thread
from agent.transcript import Turn
from bot.chat import Place
from bot.features.search import index
from bot.features.search.index import DAY_ZERO, EVERY_TURN, LAST_DAY, NO_DAY
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Op

MAX_HITS = 8
MAX_TERMS = 64
TOPICS_AT_ONCE = 8
CATCH_UP_SECONDS = 15
POSITION_BITS = 32


@dataclass(frozen=True, slots=True)
class Hit:
    turn: Turn
    topic: int
    position: int  # in that topic's history
    no_later_than: date | None  # for a turn that has no date of its own


@dataclass(frozen=True, slots=True)
class Findings:
    hits: list[Hit]
    unindexed: list[Place]  # in part


@dataclass(frozen=True, slots=True)
class _Topic:
    """What a query needs of one history. Its last turn, which is not indexed, is in it unless that asks."""

    place: Place
    turns: int
    terms: int
    starts: list[int]  # the positions at which the day changes
    days: list[int]  # to these
    first_day: int
    replaced: set[int]
    postings: list[list[tuple[int, str]]]  # for each term, those of each stretch

    def within(self, position: int, days: range) -> bool:
        day = self.days[bisect(self.starts, position) - 1]
        return days.start <= self.first_day if day == NO_DAY else day in days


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
            tail = await in_thread(index.batch_of, [last]) if last and other != place else index.Batch()
            return await database.read(_topic(other, terms, tail, last.turn.question.id if last else ""))

    async def hit(topic: _Topic, position: int) -> Hit | None:
        turn = await conversations.turn_at(database, topic.place, position)
        bound = date.fromordinal(DAY_ZERO + topic.first_day) if topic.first_day else None
        return Hit(turn, topic.place.topic, position, bound) if turn else None

    places = [replace(place, topic=topic) for topic in await conversations.find_topics(database, place)]
    topics = await asyncio.gather(*map(read, places))
    best = await in_thread(_rank, topics, days)
    return Findings(list(filter(None, await asyncio.gather(*(hit(*each) for each in best)))), unindexed)


def _topic(place: Place, terms: Sequence[str], tail: index.Batch, last_question: str) -> Op[_Topic]:
    def parse(head: list[str | None], stored: list[list[str]], active: str | None) -> _Topic:
        turns, length, changes, *replaced = (each or "" for each in head)
        marks = [*map(int, changes.replace(":", " ").split()), *chain(*tail.days)]
        # With no dated turn, the time of the last question, in whichever zone.
        first_day = next(filter(None, marks[1::2]), int(active) // 86_400 + 1 if active else NO_DAY)
        postings = [
            [*enumerate(found), (tail.stretch, tail.postings.get(term, ""))]
            for term, found in zip(terms, stored, strict=True)
        ]
        sizes = int(turns or 0) + tail.turns, int(length or 0) + tail.terms
        gone = set(map(int, " ".join(replaced).split()))
        return _Topic(place, *sizes, marks[::2], marks[1::2], first_day, gone, postings)

    head = ("HMGET", f"index:{place.key}", "turns", "terms", "days", "replaced", f"#{last_question}")
    postings = ("postings", place.key, *(word for term in terms for word in (index.bucket(term), term)))
    return Op([head, postings, ("HGET", f"conversation:{place.key}", "active")], parse)


def _rank(topics: Sequence[_Topic], days: range) -> list[tuple[_Topic, int]]:
    """A document's number is negative, so that of equals the later turn wins."""
    holders: list[list[ranking.Posting]] = [[] for _ in topics[0].postings]
    for number, topic in enumerate(topics):
        base, always = -(number << POSITION_BITS), len(days) > LAST_DAY
        for found, stretches in zip(holders, topic.postings, strict=True):
            found += [
                (base - position, count, size)
                for position, count, size in index.unpacked(stretches)
                if (always or topic.within(position, days)) and position not in topic.replaced
            ]
    turns, length = sum(topic.turns for topic in topics), sum(topic.terms for topic in topics)
    places = (divmod(-name, 1 << POSITION_BITS) for name, _ in ranking.bm25(holders, turns, length, MAX_HITS))
    return [(topics[number], position) for number, position in places]
