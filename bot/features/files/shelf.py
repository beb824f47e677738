"""What a conversation keeps of its files. All of it expires."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from agent.documents import Document
from agent.transcript import Image
from bot.chat import Place
from bot.store import space
from bot.store.database import Database
from bot.store.ops import Op, Write, dump, load
from bot.store.queue import DAY

MAX_DOCUMENTS = 10
KEPT_SECONDS = 7 * DAY


def _document_key(place: Place, name: str) -> str:
    return f"document:{place.key}:{name}"


def names(place: Place) -> Op[list[str]]:
    """The newest comes last."""
    return Op([("ZRANGEBYSCORE", f"documents:{place.key}", int(time.time() * 1000), "+inf")], list)


def keep(place: Place, user: int, kept: Sequence[str], documents: Sequence[Document]) -> list[Write]:
    """`kept` is what `names` gave. The oldest make room."""
    index, expiry = f"documents:{place.key}", int((time.time() + KEPT_SECONDS) * 1000)
    writes: list[Write] = [("ZREMRANGEBYSCORE", index, 0, int(time.time() * 1000))]
    for order, document in enumerate(documents):
        stored = dump(document)
        writes.append(space.keep(_document_key(place, document.name), user, stored, KEPT_SECONDS))
        writes.append(("ZADD", index, expiry + order, document.name))
    new = [document.name for document in documents]
    for name in [*(name for name in kept if name not in new), *new][:-MAX_DOCUMENTS]:
        writes += drop(place, name)
    return [*writes, ("EXPIRE", index, KEPT_SECONDS)]


def drop(place: Place, name: str) -> list[Write]:
    return [space.discard(_document_key(place, name)), ("ZREM", f"documents:{place.key}", name)]


@dataclass(frozen=True)
class Documents:
    """One conversation's, as the tools reach them."""

    database: Database
    place: Place

    async def names(self) -> list[str]:
        return await self.database.read(names(self.place))

    async def get(self, name: str) -> Document | None:
        stored = Op([("GET", _document_key(self.place, name))], lambda got: got and load(Document, got))
        return await self.database.read(stored) or None


def keep_images(place: Place, user: int, images: tuple[Image, ...]) -> Write:
    """Only while their run lasts, so that it can resume. The history holds no image data."""
    return space.keep(f"images:{place.key}", user, dump(images), KEPT_SECONDS)


def images(place: Place) -> Op[tuple[Image, ...]]:
    return Op([("GET", f"images:{place.key}")], lambda found: load(tuple[Image, ...], found or "[]"))


def drop_images(place: Place) -> Write:
    return space.discard(f"images:{place.key}")
