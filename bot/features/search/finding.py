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
    unindexed: list[Place]  # the topics of which a part could not be searched yet


@dataclass(frozen=True, slots=True)
class _Topic:
    """What a query needs of one history's index, with its last turn added unless that is the one asking."""

    place: Place
    turns: int
    terms: int
    starts: list[int]  # the positions at which the day changes
    days: list[int]  # the day that begins at each of those
    first_day: int
    replaced: set[int]  # the positions of turns that a later try has replaced
    postings: list[list[tuple[int, str]]]  # for each term, each stretch's number and postings

    def within(self, position: int, days: range) -> bool:
        """Whether the turn may lie within those days. One with no date came before the first dated one."""
        day = self.days[bisect(self.starts, position) - 1]
        return days.start <= self.first_day if day == NO_DAY else day in days


async def find(
    database: Database, place: Place, query: str, since: date | None, until: date | None
) -> Findings:
    """Search all turns but the last one of `place`, which is asking.

    A query with no terms finds the latest.
    """
    terms = list(dict.fromkeys(ranking.terms(query)))[:MAX_TERMS] or [EVERY_TURN]
    days = range(index.day_number(since), index.day_number(until) + 1 if until else LAST_DAY + 1)
    deadline = time.monotonic() + CATCH_UP_SECONDS
    slots = asyncio.Semaphore(TOPICS_AT_ONCE)
    unindexed = []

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
    hits = await asyncio.gather(*(hit(topic, position) for topic, position in best))
    return Findings([each for each in hits if each], unindexed)


def _topic(place: Place, terms: Sequence[str], tail: index.Batch, last_question: str) -> Op[_Topic]:
    """Read a history's index for these terms. `tail` holds its last turn, which is never stored there."""

    def parse(head: list[str | None], stored: list[list[str]], active: str | None) -> _Topic:
        turns, length, changes, *replaced = (each or "" for each in head)
        positions_and_days = [*map(int, changes.replace(":", " ").split()), *chain(*tail.days)]
        days = positions_and_days[1::2]
        # If no turn has a date, the latest day that the last question can have in any zone stands in.
        last_active_day = int(active) // 86_400 + 1 if active else NO_DAY
        postings = [
            [*enumerate(found), (tail.stretch, tail.postings.get(term, ""))]
            for term, found in zip(terms, stored, strict=True)
        ]
        return _Topic(
            place,
            turns=int(turns or 0) + tail.turns,
            terms=int(length or 0) + tail.terms,
            starts=positions_and_days[::2],
            days=days,
            first_day=next((day for day in days if day != NO_DAY), last_active_day),
            replaced=set(map(int, " ".join(replaced).split())),
            postings=postings,
        )

    head = ("HMGET", f"index:{place.key}", "turns", "terms", "days", "replaced", f"#{last_question}")
    postings = ("postings", place.key, *(word for term in terms for word in (index.bucket(term), term)))
    return Op([head, postings, ("HGET", f"conversation:{place.key}", "active")], parse)


def _rank(topics: Sequence[_Topic], days: range) -> list[tuple[_Topic, int]]:
    """Return the topic and the position of each of the best turns.

    A turn's number for the ranking packs those two. It is negative, so that of equals the later turn wins.
    """
    any_day = len(days) > LAST_DAY
    postings_by_term: list[list[ranking.Posting]] = [[] for _ in topics[0].postings]
    for number, topic in enumerate(topics):
        base = -(number << POSITION_BITS)
        for postings, stretches in zip(postings_by_term, topic.postings, strict=True):
            postings += [
                (base - position, count, size)
                for position, count, size in index.unpacked(stretches)
                if (any_day or topic.within(position, days)) and position not in topic.replaced
            ]
    turns = sum(topic.turns for topic in topics)
    terms = sum(topic.terms for topic in topics)
    best = []
    for packed, _ in ranking.bm25(postings_by_term, turns, terms, MAX_HITS):
        number, position = divmod(-packed, 1 << POSITION_BITS)
        best.append((topics[number], position))
    return best
