"""What a conversation keeps of its files. All of it expires."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from agent.documents import Document
from agent.transcript import Image
from bot.chat import Place
from bot.jobs import Attachment
from bot.store import space
from bot.store.database import Command, Database, Query
from bot.store.queue import DAY

MAX_DOCUMENTS = 10
KEPT_SECONDS = 7 * DAY

_DOCUMENT, _IMAGES = TypeAdapter(Document), TypeAdapter(tuple[Image, ...])
_ATTACHMENT = TypeAdapter(Attachment)


def _document_key(place: Place, name: str) -> str:
    return f"document:{place.key}:{name}"


def names(place: Place) -> Query[list[str]]:
    """The newest comes last."""
    return Query([("ZRANGEBYSCORE", f"documents:{place.key}", int(time.time() * 1000), "+inf")], list)


def keep(place: Place, user: int, kept: Sequence[str], documents: Sequence[Document]) -> list[Command]:
    """`kept` is what `names` gave. The oldest make room."""
    index, expiry = f"documents:{place.key}", int((time.time() + KEPT_SECONDS) * 1000)
    writes: list[Command] = [("ZREMRANGEBYSCORE", index, 0, int(time.time() * 1000))]
    for order, document in enumerate(documents):
        stored = _DOCUMENT.dump_json(document).decode()
        writes.append(space.keep(_document_key(place, document.name), user, stored, KEPT_SECONDS))
        writes.append(("ZADD", index, expiry + order, document.name))
    new = [document.name for document in documents]
    for name in [*(name for name in kept if name not in new), *new][:-MAX_DOCUMENTS]:
        writes += drop(place, name)
    return [*writes, ("EXPIRE", index, KEPT_SECONDS)]


def drop(place: Place, name: str) -> list[Command]:
    return [space.discard(_document_key(place, name)), ("ZREM", f"documents:{place.key}", name)]


def erase(place: Place, kept: Sequence[str]) -> list[Command]:
    documents = (space.discard(_document_key(place, name)) for name in kept)
    return [("DEL", f"documents:{place.key}"), *documents, drop_images(place), space.unbook(place)]


@dataclass(frozen=True)
class Documents:
    """One conversation's, as the tools reach them."""

    database: Database
    place: Place

    async def names(self) -> list[str]:
        return await self.database.read(names(self.place))

    async def get(self, name: str) -> Document | None:
        stored = await self.database.read(
            Query([("GET", _document_key(self.place, name))], lambda found: found)
        )
        return _DOCUMENT.validate_json(stored) if stored else None


def keep_images(place: Place, user: int, images: tuple[Image, ...]) -> Command:
    """Only while their run lasts, so that it can resume. The history holds no image data."""
    return space.keep(f"images:{place.key}", user, _IMAGES.dump_json(images).decode(), KEPT_SECONDS)


def images(place: Place) -> Query[tuple[Image, ...]]:
    return Query([("GET", f"images:{place.key}")], lambda found: _IMAGES.validate_json(found or "[]"))


def drop_images(place: Place) -> Command:
    return space.discard(f"images:{place.key}")


def set_by(place: Place, album: str, item: Attachment) -> list[Command]:
    """An album's caption, which says whether it is meant for the bot, may be on a later item."""
    key = f"album:{place.chat}:{album}"
    return [("RPUSH", key, _ATTACHMENT.dump_json(item).decode()), ("EXPIRE", key, 600)]


def set_by_earlier(place: Place, album: str) -> Query[tuple[Attachment, ...]]:
    key = f"album:{place.chat}:{album}"
    return Query([("LRANGE", key, 0, -1)], lambda found: tuple(map(_ATTACHMENT.validate_json, found)))
