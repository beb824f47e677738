"""A file's own bytes. Telegram keeps what people sent, and Redis what tools made."""

import asyncio
from dataclasses import replace

from agent.documents import BadFile
from agent.tool import ToolError
from bot.delivery.calls import Gone
from bot.delivery.downloads import download
from bot.features.files import cache
from bot.features.files.file_store import FileStore, StoredFile
from bot.policy.access import Caller
from bot.store.database import Database
from bot.worker import NotNow

DOWNLOAD_SECONDS = 30  # so that the call has time left to say which file failed


async def fetch(caller: Caller, kept: StoredFile, name: str) -> bytes:
    """Raises a ToolError that calls the file by `name`."""
    database = caller.runtime.database
    store = FileStore.of(caller.place, pinned=kept.kind == "pin")
    data = cache.of(database).get(store.key(kept))
    if data is not None:
        return data
    try:
        data = await (_download(caller, kept, name) if kept.file_id else _load(store, database, kept))
    except BadFile as error:
        raise ToolError(f"The file {name!r} could not be fetched. The user would be told: {error}") from None
    keep_at_hand(caller, kept, data)
    return data


def keep_at_hand(caller: Caller, kept: StoredFile, data: bytes) -> None:
    store = FileStore.of(caller.place, pinned=kept.kind == "pin")
    cache.of(caller.runtime.database).put(store.key(kept), data)


async def _load(store: FileStore, database: Database, kept: StoredFile) -> bytes:
    try:
        return await store.source(database, kept)
    except BadFile:
        if not kept.unread:
            raise
        # Since it was listed, rows() or read_document may have stored it anew with its text.
        return await store.source(database, replace(kept, unread=False))


async def _download(caller: Caller, kept: StoredFile, name: str) -> bytes:
    try:
        async with asyncio.timeout(DOWNLOAD_SECONDS):
            return await download(caller.runtime.bot, kept.file_id)
    except (NotNow, Gone, TimeoutError):
        raise ToolError(f"Telegram cannot give the file {name!r} at the moment. Try it once more.") from None
