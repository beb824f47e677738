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
class StoredFile:
    """The record of a stored file, or of a question's photos."""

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
        """Return how quotations name it. A pin or a tool's file has the same name in all its versions."""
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
class FileStore:
    """The keys of a conversation's files, or of a chat's pinned ones."""

    index: str
    prefix: str  # of its files' keys
    pinned: bool = False

    @classmethod
    def of(cls, place: Place, pinned: bool = False) -> "FileStore":
        if pinned:
            return cls(f"pins:{place.chat}", f"pin:{place.chat}", pinned)
        return cls(f"files:{place.key}", f"file:{place.key}")

    def listed(self) -> Op[list[StoredFile]]:
        """Read the records, the newest last. Some may be unfinished or expired."""
        return records(StoredFile, ("HVALS", self.index)).map(
            lambda found: sorted(found, key=lambda kept: kept.at)
        )

    async def put(self, caller: Caller, lease: Lease, kept: StoredFile, parts: Parts) -> None:
        """Store a file. It is not used until `finish` is committed, but an erasure reaches it at once.

        Raises StorageFull.
        """
        key = self._key(kept)
        pieces = list(_pieces(parts))
        record = dump(replace(kept, whole=False, until=time.time() + UNFINISHED_SECONDS))
        size = sum(len(word.encode()) for piece in pieces for word in piece)
        listing = [("HSET", self.index, key, record), *self._expiry()]
        await storage_quota.reserve(caller, lease, key, kept.owner, size, UNFINISHED_SECONDS, *listing)
        for piece in pieces:
            await lease.commit(("fill_file", key, *piece))

    def finish(self, kept: StoredFile, seconds: int) -> list[Write]:
        """Bring a file into use for that long, or renew one that is in use.

        With 0 seconds it stays for good.
        """
        record = dump(replace(kept, whole=True, until=time.time() + seconds if seconds else 0))
        return [("list_file", self.index, self._key(kept), record, seconds), *self._expiry()]

    def drop(self, kept: StoredFile) -> Write:
        return ("drop_file", self.index, self._key(kept))

    def drop_unfinished(self) -> Write:
        return ("drop_unfinished_files", self.index)

    async def fetch(self, database: Database, kept: StoredFile, names: Sequence[str]) -> list[str]:
        """Read these parts of a file. Raises BadFile if one is lost."""
        key = self._key(kept)
        parts = []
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

    def _key(self, kept: StoredFile) -> str:
        return f"{self.prefix}:{kept.id}"

    def _expiry(self) -> list[Write]:
        return [] if self.pinned else [("EXPIRE", self.index, KEPT_SECONDS)]


def has(listed: Sequence[StoredFile], kept: StoredFile) -> bool:
    return any(other.usable and other.id == kept.id for other in listed)


def displaced(listed: Sequence[StoredFile], new: Sequence[StoredFile]) -> list[StoredFile]:
    """Return the documents to drop when new ones come.

    Those are the expired ones, and a tool's files that were made again. While a limit is still exceeded, so
    is the oldest of whoever has most.
    """
    new_ids = {kept.id for kept in new}
    remade = {(kept.name, kept.owner) for kept in new if kept.kind == "made"}
    documents = [kept for kept in listed if kept.kind != "photos" and kept.id not in new_ids]
    old = [kept for kept in documents if kept.whole or kept.expired]  # any other is still being written
    staying = [
        kept
        for kept in old
        if kept.usable and not (kept.kind == "made" and (kept.name, kept.owner) in remade)
    ]
    while staying:
        counts = Counter((kept.owner, kept.kind) for kept in [*staying, *new])
        oldest = max(staying, key=lambda kept: counts[kept.owner, kept.kind])
        if counts[oldest.owner, oldest.kind] <= MAX_DOCUMENTS and counts.total() <= MAX_A_CONVERSATION:
            break
        staying.remove(oldest)
    return [kept for kept in old if kept not in staying]


def _pieces(parts: Parts) -> Iterator[list[str]]:
    """Yield the fields and values of each write.

    A long part goes on in further fields, and the last is not full.
    """
    piece: list[str] = []
    size = 0
    for name, part in parts.items():
        for number, start in enumerate(range(0, len(part) + 1, PIECE_CHARS)):
            text = part[start : start + PIECE_CHARS]
            if piece and size + len(text) > PIECE_CHARS:
                yield piece
                piece = []
                size = 0
            field_name = f"{name}+{number}" if number else name
            piece += [field_name, text]
            size += len(text) + 64  # so that a piece also has few enough words for one command
    yield piece
