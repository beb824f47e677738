"""Where files lie: a conversation's for some days, and a chat's pinned ones for good.

They travel in pieces, a round trip each, since all chats share one connection and one script at a time.
"""

import hashlib
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from agent.citations import Citation
from agent.documents import BadFile
from agent.documents.parts import Parts
from bot.chat import Place
from bot.policy import storage_quota
from bot.policy.access import Caller
from bot.records import dump
from bot.store.database import Database
from bot.store.ops import Op, Write, records, reply
from bot.store.queue import DAY, Lease

MAX_DOCUMENTS = 10  # that one person sent, and as many that were made for them
MAX_A_CONVERSATION = 40
KEPT_SECONDS = 7 * DAY
UNFINISHED_SECONDS = 3600
PIECE_CHARS = 1 << 16
PARTS_AT_ONCE = 16

Kind = Literal["upload", "made", "pin", "photos"]


@dataclass(frozen=True, slots=True)
class Kept:
    kind: Kind
    name: str  # of photos, their question's id
    digest: str  # of what it was read from
    owner: int
    unread: bool = False  # its one part is the file itself
    whole: bool = False
    at: float = field(default_factory=time.time)
    until: float = 0  # 0 is for good
    sender: int = 0  # of a file that someone else, its owner, pinned or asked about
    scans: tuple[str, ...] = ()  # of photos, the digests of the documents whose pages are among them
    owner_name: str = ""  # if the owner's id is not known

    def sources(self, topic: int) -> list[Citation]:
        """As quotations of it name it. A pin or a tool's file is one with its earlier versions."""
        if self.kind == "pin":
            return [Citation("pin", who, 0, self.name) for who in (self.owner, self.sender) if who]
        version = self.digest if self.kind == "upload" else ""
        return [Citation("file", self.owner, topic, self.name, version, self.sender)]

    @property
    def id(self) -> str:
        return digest(repr((self.kind, self.name, self.digest, self.owner, self.unread)).encode())

    @property
    def usable(self) -> bool:
        return self.whole and not self.expired

    @property
    def expired(self) -> bool:
        return 0 < self.until < time.time()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@dataclass(frozen=True)
class Shelf:
    index: str
    prefix: str  # of its files' keys
    pinned: bool = False

    @classmethod
    def of(cls, place: Place, pinned: bool = False) -> "Shelf":
        if pinned:
            return cls(f"pins:{place.chat}", f"pin:{place.chat}", pinned)
        return cls(f"files:{place.key}", f"file:{place.key}")

    def listed(self) -> Op[list[Kept]]:
        """The newest comes last. Not all are usable."""
        return records(Kept, ("HVALS", self.index)).map(lambda found: sorted(found, key=lambda k: k.at))

    async def put(self, caller: Caller, lease: Lease, kept: Kept, parts: Parts) -> None:
        """It is out of use until `finish` is committed, but an erasure reaches it. Raises StorageFull."""
        key, pieces = self._key(kept), list(_pieces(parts))
        record = dump(replace(kept, whole=False, until=time.time() + UNFINISHED_SECONDS))
        size = sum(len(word.encode()) for piece in pieces for word in piece)
        listing = [("HSET", self.index, key, record), *self._expiry()]
        await storage_quota.reserve(caller, lease, key, kept.owner, size, UNFINISHED_SECONDS, *listing)
        for piece in pieces:
            await lease.commit(("fill_file", key, *piece))

    def finish(self, kept: Kept, seconds: int) -> list[Write]:
        """Also renews one that is there. 0 seconds is for good."""
        record = dump(replace(kept, whole=True, until=seconds and time.time() + seconds))
        return [("list_file", self.index, self._key(kept), record, seconds), *self._expiry()]

    def drop(self, kept: Kept) -> Write:
        return ("drop_file", self.index, self._key(kept))

    def drop_unfinished(self) -> Write:
        return ("drop_unfinished_files", self.index)

    async def fetch(self, database: Database, kept: Kept, names: Sequence[str]) -> list[str]:
        """Raises BadFile."""
        key, parts = self._key(kept), []
        for start in range(0, len(names), PARTS_AT_ONCE):
            some = names[start : start + PARTS_AT_ONCE]
            for name, first in zip(some, await database.read(reply("HMGET", key, *some)), strict=True):
                pieces = [first]
                while pieces[-1] and len(pieces[-1]) == PIECE_CHARS:
                    pieces.append(await database.read(reply("HGET", key, f"{name}+{len(pieces)}")))
                if None in pieces:
                    raise BadFile("lost")
                parts.append("".join(pieces))
        return parts

    def _key(self, kept: Kept) -> str:
        return f"{self.prefix}:{kept.id}"

    def _expiry(self) -> list[Write]:
        return [] if self.pinned else [("EXPIRE", self.index, KEPT_SECONDS)]


def has(listed: Sequence[Kept], kept: Kept) -> bool:
    return any(other.usable and other.id == kept.id for other in listed)


def displaced(listed: Sequence[Kept], new: Sequence[Kept]) -> list[Kept]:
    """The documents that make room for new ones: each person's own oldest, then those of whoever has most."""
    ids, remade = {k.id for k in new}, {(k.name, k.owner) for k in new if k.kind == "made"}
    old = [k for k in listed if k.id not in ids and k.kind != "photos" and (k.whole or k.expired)]
    left = [k for k in old if k.usable and not (k.kind == "made" and (k.name, k.owner) in remade)]
    while left:
        held = Counter((k.owner, k.kind) for k in [*left, *new])
        oldest = max(left, key=lambda k: held[k.owner, k.kind])
        if held[oldest.owner, oldest.kind] <= MAX_DOCUMENTS and held.total() <= MAX_A_CONVERSATION:
            break
        left.remove(oldest)
    return [k for k in old if k not in left]


def _pieces(parts: Parts) -> Iterator[list[str]]:
    """Fields and their values. A long part goes on in further fields, of which the last is not full."""
    piece: list[str] = []
    size = 0
    for name, part in parts.items():
        for number, start in enumerate(range(0, len(part) + 1, PIECE_CHARS)):
            text = part[start : start + PIECE_CHARS]
            if piece and size + len(text) > PIECE_CHARS:
                yield piece
                piece, size = [], 0
            piece += f"{name}+{number}" if number else name, text
            size += len(text) + 64  # so that a piece also has few enough words for one command
    yield piece
