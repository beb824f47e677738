"""Keeping a history's index. It holds every turn but the last, which may still grow."""

import base64
import math
import struct
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from agent import ranking
from agent.context import clock
from agent.tool import in_thread
from agent.transcript import Turn
from bot.chat import Place
from bot.features.search import turn_text
from bot.records import dump
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Op

# A turn's position in its stretch (13 bits), how often it has the term (3), and the logarithm of its length.
# Three bytes make whole characters of base64, so Redis can join postings as text.
POSTING = struct.Struct(">HB")
MAX_COUNT = 8
LENGTHS = [2 ** (step / 16) for step in range(256)]
# Terms share this many fields of a hash, since a field takes more memory than most terms' postings.
# That also bounds the writes of a batch, during which Redis serves nobody else.
BUCKETS = 1024
EVERY_TURN = "*"  # no text has this term
STRETCH_ENTRIES = 8000  # a stretch is a part of a history that has a hash of its own
BATCH_CHARS = 80_000
NO_DAY = 0
LAST_DAY = 0xFFFF
DAY_ZERO = date(1970, 1, 1).toordinal()


def day_number(day: date | None) -> int:
    return min(max(day.toordinal() - DAY_ZERO, 1), LAST_DAY) if day else NO_DAY


def bucket(term: str) -> int:
    return zlib.crc32(term.encode()) % BUCKETS


def _posting(position: int, count: int, length: int) -> str:
    mark = position % STRETCH_ENTRIES * MAX_COUNT + min(count, MAX_COUNT) - 1
    return base64.b64encode(POSTING.pack(mark, length)).decode()


def unpacked(stretches: Iterable[tuple[int, str]]) -> Iterator[ranking.Posting]:
    """Yield a term's postings, given each stretch's number and its packed ones.

    A turn's position names it.
    """
    for stretch, postings in stretches:
        start = stretch * STRETCH_ENTRIES
        for mark, length in POSTING.iter_unpack(base64.b64decode(postings)):
            yield start + mark // MAX_COUNT, mark % MAX_COUNT + 1, LENGTHS[length]


@dataclass
class Batch:
    """The index of some turns in a row, all of one stretch. The script's `extend_index` takes it as JSON."""

    upto: int = 0
    stretch: int = 0
    turns: int = 0
    terms: int = 0
    postings: dict[str, str] = field(default_factory=lambda: defaultdict(str))
    days: list[tuple[int, int]] = field(default_factory=list)  # each turn's position and day
    questions: list[tuple[str, int]] = field(default_factory=list)  # each one's id and position
    bytes: dict[int, int] = field(default_factory=Counter)  # by asker


@dataclass(frozen=True, slots=True)
class Said:
    """A turn, its place in the history, and the text by which it is found."""

    span: range
    turn: Turn
    text: str

    @classmethod
    def of(cls, span: range, turn: Turn) -> "Said":
        return cls(span, turn, f"{turn.question.author}\n{turn_text.asked(turn)}\n{turn_text.answered(turn)}")

    @property
    def stretch(self) -> int:
        return self.span.start // STRETCH_ENTRIES


def batch_of(turns: list[Said]) -> Batch:
    batch = Batch(turns[-1].span.stop, turns[0].stretch)
    for said in turns:
        question = said.turn.question
        position = said.span.start
        counts = ranking.counts(said.text)
        for term, posting in _postings(position, counts).items():
            size = len(posting)
            if term not in batch.postings:
                size += len(term) + 2  # with its space and its equals sign
            batch.bytes[question.author_id] += size
            batch.postings[term] += posting
        batch.turns += 1
        batch.terms += counts.total()
        batch.days.append((position, day_number(clock.day_of(question.time))))
        if question.id:
            batch.questions.append((question.id, position))
    return batch


def _postings(position: int, counts: Counter[str]) -> dict[str, str]:
    """Return one turn's posting for each of its terms."""
    length = min(round(16 * math.log2(counts.total() or 1)), len(LENGTHS) - 1)
    by_count = {count: _posting(position, count, length) for count in set(counts.values())}
    postings = {term: by_count[count] for term, count in counts.items()}
    postings[EVERY_TURN] = _posting(position, 1, 0)
    return postings


def _dumped(turns: list[Said]) -> str:
    batch = batch_of(turns)
    buckets: dict[int, list[str]] = defaultdict(list)
    for term, postings in batch.postings.items():
        buckets[bucket(term)].append(f" {term}={postings}")
    return dump(replace(batch, postings={str(name): "".join(terms) for name, terms in buckets.items()}))


class _Overtaken(Exception):
    """Someone else has extended the index, or something has been erased."""


async def catch_up(database: Database, place: Place, seconds: float) -> Said | None:
    """Index what is missing, and return the last turn if there is one.

    Raises TimeoutError after that many seconds. What has been indexed by then stays.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await _extend(database, place, deadline)
        except _Overtaken:
            continue


async def _extend(database: Database, place: Place, deadline: float) -> Said | None:
    marks = [("GET", conversations.ERASURES), ("HGET", f"index:{place.key}", "upto")]
    erasures, upto = await database.read(Op(marks, lambda *found: [int(each or 0) for each in found]))
    waiting: list[Said] = []
    chars = 0

    async def store_all_but_the_last() -> None:
        nonlocal upto
        if time.monotonic() > deadline:
            raise TimeoutError
        batch = await in_thread(_dumped, waiting[:-1])
        adding = Op([("extend_index", place.key, erasures, upto, batch)], bool)
        if not (await database.run(adding))[adding]:
            raise _Overtaken
        upto = waiting[-1].span.start
        del waiting[:-1]

    async for span, turn in conversations.placed_turns(database, place, upto):
        waiting.append(Said.of(span, turn))
        full = chars >= BATCH_CHARS or len(waiting) > conversations.ENTRIES_AT_ONCE
        if full or waiting[0].stretch != waiting[-1].stretch:
            await store_all_but_the_last()
            chars = 0
        chars += len(waiting[-1].text)
    if len(waiting) > 1:
        await store_all_but_the_last()
    return waiting[-1] if waiting else None
