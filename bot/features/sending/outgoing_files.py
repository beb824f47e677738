"""Bytes on their way to a chat, kept so that a crash loses none.

They travel in pieces, a round trip each, since all chats share one connection and one script at a time.
"""

import asyncio
import hashlib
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
class Parcel:
    id: str
    batch: str  # those of one batch are dropped together
    owner: int
    parts: int


def id_of(batch: str, name: str) -> str:
    return hashlib.sha256(f"{batch} {name}".encode()).hexdigest()[:16]


def index(place: Place) -> Op[dict[str, Parcel]]:
    return records(Parcel, ("HVALS", f"parcels:{place.key}")).map(lambda found: {p.id: p for p in found})


async def keep(caller: Caller, lease: Lease, batch: str, owner: int, contents: Mapping[str, bytes]) -> None:
    """`contents` is by id. With no room, they are listed all the same, and only a crash loses them."""
    place, listing, pieces = caller.place, list[Write](), list[Write]()
    for name, data in contents.items():
        starts = range(0, len(data), PIECE_BYTES)
        listing.append(("HSET", f"parcels:{place.key}", name, dump(Parcel(name, batch, owner, len(starts)))))
    # Listed first, so that no piece is ever out of erasure's reach.
    await lease.commit(*listing, ("EXPIRE", f"parcels:{place.key}", KEPT_SECONDS))
    for name, data in contents.items():
        for part, start in enumerate(range(0, len(data), PIECE_BYTES)):
            piece = b64encode(data[start : start + PIECE_BYTES]).decode()
            pieces.append(space.keep(_key(place, name, part), owner, piece, KEPT_SECONDS))
            await asyncio.sleep(0)
    try:
        writes = await storage_quota.book(caller, lease, pieces)
    except storage_quota.StorageFull:
        return
    for write in writes:
        await lease.commit(write)


async def read(database: Database, place: Place, parcel: Parcel) -> bytes:
    """Empty if any of it is missing."""
    pieces = []
    for part in range(parcel.parts):
        if not (piece := await database.read(reply("GET", _key(place, parcel.id, part)))):
            return b""
        pieces.append(b64decode(piece))
    return b"".join(pieces)


def drop(place: Place, batch: str) -> Write:
    return ("drop_parcels", place.key, batch)


def _key(place: Place, name: str, part: int) -> str:
    return f"parcel:{place.key}:{name}:{part}"
