"""A conversation's files and its chat's pinned ones, as the tools reach them."""

import asyncio
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import partial

from agent.citations import cite
from agent.documents import BadFile
from agent.documents.parts import Opened, pack
from agent.documents.reader import read_file
from agent.tools.file_names import free_name
from bot.chat import Place
from bot.features.files import file_store, originals
from bot.features.files.file_store import FileStore, StoredFile
from bot.policy.access import Caller
from bot.policy.storage_quota import StorageFull
from bot.store.ops import Op, combined
from bot.store.queue import Lease


@dataclass(frozen=True)
class Stock:
    """The files that are listed for a conversation: its own, and its chat's pinned ones."""

    own: list[StoredFile]
    pins: list[StoredFile]

    def by_name(self) -> dict[str, StoredFile]:
        """Return the files by the names that the model uses, the newest last.

        Of several with one name, the newest has the plain name, and the others get a prefix.
        """
        usable = [file for file in [*self.pins, *self.own] if file.usable and file.is_file]
        found: dict[str, StoredFile] = {}
        seen = set()
        usable.sort(key=lambda file: file.at)
        for file in reversed(usable):
            if (file.name, file.digest) not in seen:
                seen.add((file.name, file.digest))
                found[free_name(file.name_in_folder, found, file.prefix)] = file
        return dict(reversed(found.items()))

    def documents(self) -> dict[str, StoredFile]:
        return {name: file for name, file in self.by_name().items() if not file.for_code}

    def namesakes(self, names: Container[str]) -> list[str]:
        """Return the new names of the files that have lost one of these names to a newer file."""
        renamed = {name: file for name, file in self.by_name().items() if file.name_in_folder != name}
        return [name for name, file in renamed.items() if file.name_in_folder in names]

    def pinned(self) -> dict[str, StoredFile]:
        pinned = {(pin.name, pin.digest) for pin in self.pins if pin.usable}
        return {name: file for name, file in self.by_name().items() if (file.name, file.digest) in pinned}


def stock(place: Place) -> Op[Stock]:
    return combined(Stock, FileStore.of(place).listed(), FileStore.of(place, pinned=True).listed())


@dataclass
class Library:
    """Opens files for one run's tools, each only once."""

    caller: Caller
    lease: Lease
    _files: dict[str, StoredFile] = field(default_factory=dict)
    _opened: dict[tuple[str, str], Opened] = field(default_factory=dict)
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)  # a step's calls run side by side

    async def names(self) -> list[str]:
        files = (await self.lease.database.read(stock(self.caller.place))).documents()
        self._files |= files
        return list(files)

    async def open(self, name: str) -> Opened:
        file = self._files[name]
        cite(*file.sources(self.caller.place.topic))
        key = (file.name, file.digest)
        async with self._opening:
            if key not in self._opened:
                self._opened[key] = await self._open(file, name)
        return self._opened[key]

    async def _open(self, file: StoredFile, name: str) -> Opened:
        """A tool's file is parsed when it is first opened, and from then on is stored in both forms."""
        database = self.lease.database
        store = FileStore.of(self.caller.place, pinned=file.kind == "pin")
        if not file.unread:
            return await self._stored(store, file, name)
        source = await store.source(database, file)
        try:
            document = await read_file(file.name, source)
        except BadFile:  # it is left to code, or every search would fetch it again
            await self.lease.commit(*store.relist(replace(file, for_code=True)))
            raise
        parsed = replace(file, unread=False, size=len(source))
        parts = await pack(document) | await file_store.as_parts(source)
        try:
            await store.put(self.caller, self.lease, parsed, parts)
        except StorageFull:
            return await Opened.in_memory(document, source)
        await self.lease.commit(store.drop(file), *store.finish(parsed, file_store.KEPT_SECONDS))
        return await self._stored(store, parsed, name)

    async def _stored(self, store: FileStore, file: StoredFile, name: str) -> Opened:
        parts = partial(store.fetch, self.lease.database, file)
        return await Opened.by(parts, partial(originals.fetch, self.caller, file, name))
