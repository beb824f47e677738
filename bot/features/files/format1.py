"""What format 1 stored: each document as one value, and the images of a conversation's one run."""

import time

from agent.documents import Document
from agent.transcript import Image, Question
from bot.chat import Place
from bot.erasures import Erasure
from bot.records import load
from bot.store import conversations, space
from bot.store.database import Database
from bot.store.ops import Op, Write, as_dict


def names(place: Place) -> Op[list[str]]:
    """The newest comes last."""
    return Op(
        [("ZRANGE", f"documents:{place.key}", 0, -1, "WITHSCORES")],
        lambda found: [name for name, until in as_dict(found).items() if float(until) >= time.time() * 1000],
    )


def document(place: Place, name: str) -> Op[Document | None]:
    return Op([("GET", f"document:{place.key}:{name}")], lambda got: load(Document, got) if got else None)


def images(place: Place) -> Op[tuple[Image, ...]]:
    return Op([("GET", f"images:{place.key}")], lambda found: load(tuple[Image, ...], found or "[]"))


def drop_images(place: Place) -> Write:
    return space.discard(f"images:{place.key}")


def drop(place: Place, name: str) -> list[Write]:
    return [space.discard(f"document:{place.key}:{name}"), ("ZREM", f"documents:{place.key}", name)]


async def going(database: Database, erasure: Erasure, everyones: bool) -> tuple[set[str], bool]:
    """The documents that it takes, and whether it takes the images."""
    place = erasure.place
    got = await database.gather(kept := names(place), shown := Op([("EXISTS", f"images:{place.key}")], bool))
    found, with_images = set(got[kept] if everyones else ()), everyones
    if not everyones and (got[kept] or got[shown]):  # only the history tells whose they are
        async for entries in conversations.pieces(database, place):
            for asked in (entry for entry in entries if isinstance(entry, Question) and not entry.id):
                if asked.author_id == erasure.person if asked.author_id else asked.author in erasure.names:
                    found |= {name for name in got[kept] if f"[File {name!r}" in asked.text}
                    with_images = with_images or bool(got[shown] and asked.images)
    return found, with_images


async def erase(database: Database, erasure: Erasure, everyones: bool) -> list[Write]:
    documents, with_images = await going(database, erasure, everyones)
    writes = [write for name in documents for write in drop(erasure.place, name)]
    return [*writes, drop_images(erasure.place)] if with_images else writes
