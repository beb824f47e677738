"""The parts into which /new cuts a history. One is open, and takes the new turns.

A chapter is a list of spans of the history, so to go on with an earlier one copies and moves nothing.
"""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from agent.transcript import Entry, Summary, loads
from bot.chat import Place
from bot.records import dump, load
from bot.store import conversations
from bot.store.ops import Op, Write
from bot.store.queue import drop

MAX_CLOSED = 300
UNRECORDED = 1  # the id of all that precedes the first recorded chapter
Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class Chapter:
    id: int  # none until it is first closed
    spans: Spans  # of those that its summary covers, only the first is kept
    first_uncovered: int
    summary: Summary

    @property
    def uncovered(self) -> list[range]:
        return list(filter(None, (range(max(a, self.first_uncovered), b) for a, b in self.spans)))


@dataclass(frozen=True, slots=True)
class Book:
    open: Chapter  # its last span ends with the history, and may be empty
    closed: list[Chapter]  # the one with the latest turn first

    def find(self, name: int) -> Chapter | None:
        return next((chapter for chapter in self.closed if chapter.id == name), None)


def book(place: Place) -> Op[Book]:
    def parse(fields: list[str], length: int, stored: list[str]) -> Book:
        name, spans, start, first, text, trust = fields
        whole = (*load(Spans, spans or "[]"), (int(start or 0), length))
        current = Chapter(int(name or 0), whole, int(first or 0), conversations.summary_of(text, trust))
        closed = sorted((load(Chapter, each) for each in stored), key=lambda c: c.spans[-1], reverse=True)
        end = min(chapter.spans[0][0] for chapter in (current, *closed))
        is_recorded = any(chapter.id == UNRECORDED for chapter in (current, *closed))
        if end and not is_recorded:
            # Nobody should pay for summaries of what may be years of conversations.
            recent = max(0, end - conversations.MAX_LOADED // 2)
            closed.append(Chapter(UNRECORDED, ((0, end),), recent, Summary("")))
        return Book(current, closed)

    fields = ("HMGET", f"conversation:{place.key}", "chapter", "spans", "start", "from", "summary", "trust")
    stored = ("HVALS", f"chapters:{place.key}")
    return Op([fields, ("LLEN", f"history:{place.key}"), stored], parse)


def oldest_uncovered(place: Place, chapter: Chapter, count: int) -> Op[list[Entry]]:
    reads = []
    for span in chapter.uncovered:
        part = span[:count]
        if part:
            reads.append(("LRANGE", f"history:{place.key}", part[0], part[-1]))
            count -= len(part)
    return Op(reads, lambda *parts: loads(f"[{','.join(chain(*parts))}]"))


def switch(place: Place, found: Book, to: Chapter | None) -> list[Write]:
    """Closes the open chapter, and opens that one or a new one."""
    key = f"chapters:{place.key}"
    record = f"conversation:{place.key}"
    leaving = found.open
    end = leaving.spans[-1][1]
    writes = list[Write]()
    spans = [(start, stop) for start, stop in leaving.spans if start < stop]
    if spans:
        kept = (spans[0], *(span for span in spans[1:] if span[1] > leaving.first_uncovered))
        leaving = replace(leaving, id=leaving.id or time.time_ns() // 1000, spans=kept)
        writes.append(("HSET", key, leaving.id, dump(leaving)))
    to = to or Chapter(0, (), end, Summary("", "model"))
    return [
        *writes,
        *(("HDEL", key, chapter.id) for chapter in (to, *found.closed[MAX_CLOSED - 1 :])),
        conversations.save_summary(place, to.summary.text, to.first_uncovered, to.summary.trust),
        ("HSET", record, "chapter", to.id, "spans", dump(to.spans), "start", end),
        ("HDEL", record, "refused"),
        drop("chores", conversations.summary_lane(place)),
    ]


def cut_out(place: Place, found: Book, turns: Sequence[range]) -> list[Write]:
    """To follow `conversations.cut_out` of these turns. A summary that may retell one of them goes."""
    starts = [turn.start for turn in turns]
    removed = [0, *accumulate(map(len, turns))]

    def moved(index: int) -> int:
        before = bisect_left(starts, index)
        return index - removed[before] + (max(0, turns[before - 1].stop - index) if before else 0)

    def left_of(spans: Spans) -> Spans:
        return tuple((moved(a), moved(b)) for a, b in spans if moved(a) < moved(b))

    key = f"chapters:{place.key}"
    writes: list[Write] = [
        ("HSET", f"conversation:{place.key}", "spans", dump(left_of(found.open.spans[:-1]))),
        ("DEL", key),
    ]
    for old in found.closed:
        retold = bisect_left(starts, old.spans[0][0]) < bisect_left(starts, old.first_uncovered)
        summary = Summary("") if retold else old.summary
        new = Chapter(old.id, left_of(old.spans), moved(old.first_uncovered), summary)
        if new.spans:
            writes.append(("HSET", key, new.id, dump(new)))
    return writes


def unsummarise(place: Place, found: Book, indices: Sequence[int]) -> list[Write]:
    """A summary that may retell one of these entries goes, and the latest turns it covered come back."""
    writes = list[Write]()
    for chapter in (found.open, *found.closed):
        start = chapter.spans[0][0]
        covered = chapter.first_uncovered
        if not chapter.summary.text or bisect_left(indices, start) == bisect_left(indices, covered):
            continue
        first = max(start, covered - conversations.MAX_LOADED // 2)
        if chapter is found.open:
            writes.append(conversations.save_summary(place, "", first))
        else:
            bare = replace(chapter, first_uncovered=first, summary=Summary("", "model"))
            writes.append(("HSET", f"chapters:{place.key}", bare.id, dump(bare)))
    return writes
