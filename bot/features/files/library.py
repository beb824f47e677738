"""A conversation's files and its chat's pinned ones, as the tools reach them."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from agent.citations import cite
from agent.documents import BadFile
from agent.documents.parts import Opened, pack
from agent.documents.reader import read_file
from agent.files.offering import readable
from agent.transcript import Result
from bot.chat import Place
from bot.features.files import file_store
from bot.features.files.file_store import FileStore, StoredFile
from bot.policy import private_results
from bot.policy.access import Caller
from bot.policy.storage_quota import StorageFull
from bot.run.hooks import RunView
from bot.store.ops import Op, Write, combined
from bot.store.queue import Lease


@dataclass(frozen=True)
class Stock:
    """The files that are listed for a conversation: its own, and its chat's pinned ones."""

    own: list[StoredFile]
    pins: list[StoredFile]

    def by_name(self) -> dict[str, StoredFile]:
        """Return the documents by the names that the model uses, the newest last.

        Of several with one name, the newest has the plain name, and the others get a prefix.
        """
        usable = [file for file in [*self.pins, *self.own] if file.usable and file.kind != "photos"]
        found: dict[str, StoredFile] = {}
        seen = set()
        usable.sort(key=lambda file: file.at)
        for file in reversed(usable):
            if (file.name, file.digest) not in seen:
                seen.add((file.name, file.digest))
                name = next(name for name in _possible_names(file) if name not in found)
                found[name] = file
        return dict(reversed(found.items()))

    def namesakes(self, names: Container[str]) -> list[str]:
        """Return the new names of the files that have lost one of these names to a newer file."""
        return [name for name, file in self.by_name().items() if file.name != name and file.name in names]

    def pinned_names(self) -> list[str]:
        pinned = {(pin.name, pin.digest) for pin in self.pins if pin.usable}
        return [name for name, file in self.by_name().items() if (file.name, file.digest) in pinned]


def _possible_names(file: StoredFile) -> Iterator[str]:
    prefix = "pinned" if file.kind == "pin" else "older"
    yield file.name
    yield f"{prefix}-{file.name}"
    for number in count(2):
        yield f"{prefix}{number}-{file.name}"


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
        files = (await self.lease.database.read(stock(self.caller.place))).by_name()
        self._files |= files
        return list(files)

    async def open(self, name: str) -> Opened:
        file = self._files[name]
        cite(*file.sources(self.caller.place.topic))
        key = (file.name, file.digest)
        async with self._opening:
            if key not in self._opened:
                self._opened[key] = await self._open(file)
        return self._opened[key]

    async def _open(self, file: StoredFile) -> Opened:
        """A tool's file is parsed when it is first opened, and from then on is stored in that form."""
        database = self.lease.database
        store = FileStore.of(self.caller.place, pinned=file.kind == "pin")
        if not file.unread:
            return await Opened.by(partial(store.fetch, database, file))
        (encoded,) = await store.fetch(database, file, ["source"])
        source = b64decode(encoded)
        try:
            document = await read_file(file.name, source)
        except BadFile:  # it is dropped, or every search would fetch it again
            await self.lease.commit(store.drop(file))
            raise
        parsed = replace(file, unread=False)
        try:
            await store.put(self.caller, self.lease, parsed, await pack(document, source))
        except StorageFull:
            return await Opened.in_memory(document, source)
        await self.lease.commit(store.drop(file), *store.finish(parsed, file_store.KEPT_SECONDS))
        return await Opened.by(partial(store.fetch, database, parsed))


async def keep_made(view: RunView, result: Result) -> list[Write]:
    """Keep a tool's files as they are. They are parsed only if they are asked for."""
    files = readable(result.files)
    if not files:
        return []
    caller = view.caller
    store = FileStore.of(caller.place)
    tools = {call.tool for call in view.turn.open_calls if call.id == result.call_id}
    if not caller.place.private and tools - private_results.public_tools(caller.runtime):
        return []  # it goes to the asker alone, and the whole group sees what is read here
    listed = await view.lease.database.read(store.listed())
    made = {file.name: file.data for file in files}
    new = []
    for name, data in made.items():
        kept = StoredFile("made", name, file_store.digest(data), view.run.ask.owner, unread=True)
        new.append(kept)  # even if the storage is full, since an earlier version must not pass for it
        with suppress(StorageFull):
            if not file_store.has(listed, kept):
                await store.put(caller, view.lease, kept, {"source": b64encode(data).decode()})
    finished = (write for kept in new for write in store.finish(kept, file_store.KEPT_SECONDS))
    return [*finished, *map(store.drop, file_store.displaced(listed, new))]
