"""Keeping a history's index. It holds every turn but the last, which may still grow."""

import base64
import struct
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from agent import clock, ranking
from agent.tool import in_thread
from agent.transcript import Turn
from bot.chat import Place
from bot.features.search import words
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Op, dump

# A turn's position in the history, how often it has the term, its number of terms, and its day.
# Nine bytes make whole characters of base64, so Redis can join postings as text.
POSTING = struct.Struct(">IBHH")
EVERY_TURN = "*"  # no text has this term
STRETCH_ENTRIES = 8000
BATCH_CHARS = 15_000  # Redis serves nobody else while it adds a batch
NO_DAY, LAST_DAY, DAY_ZERO = 0, 0xFFFF, date(1970, 1, 1).toordinal()


def day_number(day: date | None) -> int:
    return min(max(day.toordinal() - DAY_ZERO, 1), LAST_DAY) if day else NO_DAY


def unpacked(postings: str) -> Iterator[tuple[int, int, int, int]]:
    return POSTING.iter_unpack(base64.b64decode(postings))


@dataclass
class Batch:
    """Some turns in a row, as `extend_index` takes them."""

    upto: int = 0
    stretch: int = 0
    turns: int = 0
    terms: int = 0
    first_day: int = NO_DAY
    postings: dict[str, str] = field(default_factory=lambda: defaultdict(str))
    questions: list[tuple[str, int]] = field(default_factory=list)  # each one's id and position
    replaced: list[int] = field(default_factory=list)  # by a retry that has no id
    bytes: dict[int, int] = field(default_factory=Counter)  # by asker


@dataclass(frozen=True, slots=True)
class Said:
    span: range
    turn: Turn
    text: str

    @classmethod
    def of(cls, span: range, turn: Turn) -> "Said":
        return cls(span, turn, f"{turn.question.author}\n{words.asked(turn)}\n{words.answered(turn)}")


def batch_of(turns: list[Said], following: Said | None = None) -> Batch:
    batch = Batch(turns[-1].span.stop, turns[0].span.start // STRETCH_ENTRIES)
    for said, after in zip(turns, [*turns[1:], following], strict=True):
        question, position, held = said.turn.question, said.span.start, ranking.counts(said.text)
        length, day = min(held.total(), 0xFFFF), day_number(clock.day_of(question.time))
        for term, count, size in [(EVERY_TURN, 1, 1), *((t, min(n, 0xFF), length) for t, n in held.items())]:
            posting = base64.b64encode(POSTING.pack(position, count, size, day)).decode()
            batch.bytes[question.author_id] += len(posting) + len(term) * (term not in batch.postings)
            batch.postings[term] += posting
        batch.turns, batch.terms = batch.turns + 1, batch.terms + length
        batch.first_day = batch.first_day or day
        batch.questions += [(question.id, position)] if question.id else []
        batch.replaced += [position] if after and after.turn.question.retry else []
    return batch


class _Overtaken(Exception):
    """Someone else has extended the index, or something has been erased."""


async def catch_up(database: Database, place: Place, seconds: float) -> Said | None:
    """Gives the last turn, if there is one. Raises TimeoutError; what it has indexed by then stays."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await _extend(database, place, deadline)
        except _Overtaken:
            continue


async def _extend(database: Database, place: Place, deadline: float) -> Said | None:
    marks = [("GET", conversations.ERASURES), ("HGET", f"index:{place.key}", "upto")]
    erasures, upto = await database.read(Op(marks, lambda *found: [int(each or 0) for each in found]))
    waiting, chars = list[Said](), 0

    async def store_all_but_the_last() -> None:
        nonlocal upto
        if time.monotonic() > deadline:
            raise TimeoutError
        batch = await in_thread(batch_of, waiting[:-1], waiting[-1])
        adding = Op([("extend_index", place.key, erasures, upto, dump(batch))], bool)
        if not (await database.run(adding))[adding]:
            raise _Overtaken
        upto, waiting[:-1] = batch.upto, []

    async for span, turn in conversations.placed_turns(database, place, upto):
        waiting.append(Said.of(span, turn))
        if chars >= BATCH_CHARS or len(waiting) > conversations.ENTRIES_AT_ONCE:
            await store_all_but_the_last()
            chars = 0
        chars += len(waiting[-1].text)
    if waiting[1:]:
        await store_all_but_the_last()
    return waiting[-1] if waiting else None
