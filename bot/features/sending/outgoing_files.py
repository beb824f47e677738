"""Bytes on their way to a chat, kept so that a crash loses none.

They travel in pieces, a round trip each, since all chats share one connection and one script at a time.
"""

import asyncio
import hashlib
import math
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass

from bot.chat import Place
from bot.policy import storage_quota
from bot.policy.access import Caller
from bot.records import dump
from bot.store import space
from bot.store.database import Database
from bot.store.ops import Op, Write, records, reply
from bot.store.queue import DAY, Lease

PIECE_BYTES = 3 << 16
KEPT_SECONDS = 2 * DAY


@dataclass(frozen=True, slots=True)
class OutgoingFile:
    id: str
    batch: str  # those of one batch are dropped together
    owner: int
    parts: int


def id_of(batch: str, name: str) -> str:
    return hashlib.sha256(f"{batch} {name}".encode()).hexdigest()[:16]


def index(place: Place) -> Op[dict[str, OutgoingFile]]:
    return records(OutgoingFile, ("HVALS", _index_key(place))).map(
        lambda files: {file.id: file for file in files}
    )


async def keep(caller: Caller, lease: Lease, batch: str, owner: int, contents: Mapping[str, bytes]) -> None:
    """Store files, given by their ids.

    If the storage quota is used up they are only listed. They are still sent, unless a crash loses them.
    """
    place = caller.place
    listing: list[Write] = []
    for name, data in contents.items():
        file = OutgoingFile(name, batch, owner, parts=math.ceil(len(data) / PIECE_BYTES))
        listing.append(("HSET", _index_key(place), name, dump(file)))
    # Listed first, so that no piece is ever out of erasure's reach.
    await lease.commit(*listing, ("EXPIRE", _index_key(place), KEPT_SECONDS))
    pieces: list[Write] = []
    for name, data in contents.items():
        for part, start in enumerate(range(0, len(data), PIECE_BYTES)):
            piece = b64encode(data[start : start + PIECE_BYTES]).decode()
            pieces.append(space.keep(_piece_key(place, name, part), owner, piece, KEPT_SECONDS))
            await asyncio.sleep(0)  # other chats go on meanwhile
    try:
        writes = await storage_quota.book(caller, lease, pieces)
    except storage_quota.StorageFull:
        return
    for write in writes:
        await lease.commit(write)


async def read(database: Database, place: Place, file: OutgoingFile) -> bytes:
    """Return the file's bytes, or none at all if a piece is missing."""
    pieces = []
    for part in range(file.parts):
        piece = await database.read(reply("GET", _piece_key(place, file.id, part)))
        if not piece:
            return b""
        pieces.append(b64decode(piece))
    return b"".join(pieces)


def drop(place: Place, batch: str) -> Write:
    return ("drop_parcels", place.key, batch)


def _index_key(place: Place) -> str:
    return f"parcels:{place.key}"


def _piece_key(place: Place, name: str, part: int) -> str:
    return f"parcel:{place.key}:{name}:{part}"
