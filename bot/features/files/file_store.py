"""Where files lie: a conversation's for some days, and a chat's pinned ones for good.

They travel in pieces, a round trip each, since all chats share one connection and one script at a time.
"""

import hashlib
import time
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from agent.citations import Citation
from agent.documents import BadFile
from agent.documents.parts import Parts
from agent.tool import in_thread
from agent.tools.file_names import folder_name
from bot.chat import Place
from bot.policy import storage_quota
from bot.policy.access import Caller
from bot.records import dump
from bot.store.database import Database
from bot.store.ops import Op, Write, records, reply
from bot.store.queue import DAY, Lease

# That one person sent, and as many that were made for them. Files that only code opens are counted apart.
MAX_DOCUMENTS = 10
MAX_A_CONVERSATION = 40
KEPT_SECONDS = 7 * DAY
UNFINISHED_SECONDS = 3600
PIECE_CHARS = 1 << 16
PARTS_AT_ONCE = 16
CODED_AT_ONCE = 3 << 16  # bytes; a thread lets the event loop run only between two such steps
NO_PARTS: Parts = {"contents": ""}  # of a file that has no text here; a hash cannot be empty

Kind = Literal["upload", "made", "pin", "photos", "work"]


@dataclass(frozen=True, slots=True)
class StoredFile:
    """The record of a stored file, or of a question's photos."""

    kind: Kind
    name: str  # of photos, their question's id; in work/, the path
    digest: str  # of what it was read from; in work/, a random one
    owner: int
    unread: bool = False  # its one part is the file itself
    whole: bool = False
    at: float = field(default_factory=time.time)
    until: float = 0  # 0 is for good
    sender: int = 0  # of a file that someone else, its owner, pinned or asked about
    scans: tuple[str, ...] = ()  # of photos, the digests of the files that they show
    owner_name: str = ""  # if the owner's id is not known
    size: int = 0  # of the file itself; 0 if only its text is kept
    file_id: str = ""  # Telegram's; without one, the part "source" is the file itself
    for_code: bool = False  # it is no document, so only code opens it
    question: str = ""  # whose call stored it, if asking that again undoes the call: see `versions`
    replaced_by: str = ""  # the question whose call stored a later version
    quotes: tuple[Citation, ...] = ()  # in work/, what it may have been made from

    def sources(self, topic: int) -> list[Citation]:
        """Return how quotations name it. A pin or a tool's file has the same name in all its versions."""
        if self.kind == "work":
            return list(self.quotes)
        if self.kind == "pin":
            return [Citation("pin", who, 0, self.name) for who in (self.owner, self.sender) if who]
        version = self.digest if self.kind == "upload" else ""
        return [Citation("file", self.owner, topic, self.name, version, self.sender)]

    @property
    def id(self) -> str:
        identity = repr((self.kind, self.name, self.digest, self.owner, self.unread)) + self.question
        return digest(identity.encode())

    @property
    def is_file(self) -> bool:
        """Whether people and the model know it by its name."""
        return self.kind not in ("photos", "work")

    @property
    def name_in_folder(self) -> str:
        """Earlier releases kept a name as it was sent."""
        return folder_name(self.name)

    @property
    def prefix(self) -> str:
        """What its name gets when a newer file takes that."""
        return "pinned" if self.kind == "pin" else "older"

    @property
    def has_bytes(self) -> bool:
        return bool(self.size or self.unread or self.kind == "work")

    @property
    def usable(self) -> bool:
        return self.whole and not (self.expired or self.replaced_by)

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
        key = self.key(kept)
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
        return [("list_file", self.index, self.key(kept), record, seconds), *self._expiry()]

    def relist(self, kept: StoredFile) -> list[Write]:
        """Change the record of a conversation's file, and leave it the time that it has."""
        return self.finish(kept, max(1, int(kept.until - time.time())))

    def drop(self, kept: StoredFile) -> Write:
        return ("drop_file", self.index, self.key(kept))

    def drop_unfinished(self) -> Write:
        return ("drop_unfinished_files", self.index)

    async def fetch(self, database: Database, kept: StoredFile, names: Sequence[str]) -> list[str]:
        """Read these parts of a file. Raises BadFile if one is lost."""
        key = self.key(kept)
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

    async def source(self, database: Database, kept: StoredFile) -> bytes:
        """Read what `as_parts` was given. Raises BadFile if it is lost."""
        (encoded,) = await self.fetch(database, kept, ["source"])
        return await in_thread(_decoded, encoded)

    def key(self, kept: StoredFile) -> str:
        return f"{self.prefix}:{kept.id}"

    def _expiry(self) -> list[Write]:
        return [] if self.pinned else [("EXPIRE", self.index, KEPT_SECONDS)]


async def as_parts(data: bytes) -> Parts:
    """Return the parts that keep a file as it is."""
    return {"source": await in_thread(_encoded, data)}


def _encoded(data: bytes) -> str:
    starts = range(0, len(data), CODED_AT_ONCE)
    return "".join(b64encode(data[start : start + CODED_AT_ONCE]).decode() for start in starts)


def _decoded(text: str) -> bytes:
    step = CODED_AT_ONCE // 3 * 4
    return b"".join(b64decode(text[start : start + step]) for start in range(0, len(text), step))


def has(listed: Sequence[StoredFile], kept: StoredFile) -> bool:
    return any(other.usable and other.id == kept.id for other in listed)


def displaced(listed: Sequence[StoredFile], new: Sequence[StoredFile]) -> list[StoredFile]:
    """Return the files to drop when new ones come.

    Those are the expired ones. While a limit is still exceeded, so is the oldest of whoever has most.
    """
    new_ids = {kept.id for kept in new}
    files = [kept for kept in listed if kept.is_file and kept.id not in new_ids]
    staying = [kept for kept in files if kept.usable]
    going = [kept for kept in files if kept.expired]
    while staying:
        counts = Counter(map(_pile, [*staying, *new]))
        oldest = max(staying, key=lambda kept: counts[_pile(kept)])
        if counts[_pile(oldest)] <= MAX_DOCUMENTS and counts.total() <= MAX_A_CONVERSATION:
            break
        staying.remove(oldest)
        going.append(oldest)
    return going


def _pile(kept: StoredFile) -> tuple[int, Kind, bool]:
    """The files that count toward one limit, so that charts and photos push out no document."""
    return kept.owner, kept.kind, kept.for_code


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
