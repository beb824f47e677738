"""A conversation's files and its chat's pinned ones, as the tools reach them."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Container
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
from bot.features.files.file_store import Kept, Shelf
from bot.policy import private_results
from bot.policy.access import Caller
from bot.policy.storage_quota import StorageFull
from bot.run.hooks import RunView
from bot.store.ops import Op, Write, combined
from bot.store.queue import Lease


@dataclass(frozen=True)
class Stock:
    """All that is listed for a conversation."""

    own: list[Kept]
    pins: list[Kept]

    def by_name(self) -> dict[str, Kept]:
        """The newest last. It has the plain name, and others of that name get a prefix."""
        usable = (k for k in [*self.pins, *self.own] if k.usable and k.kind != "photos")
        found: dict[str, Kept] = {}
        seen = set()
        oldest_first = sorted(usable, key=lambda k: k.at)
        for file in reversed(oldest_first):
            if (file.name, file.digest) not in seen:
                seen.add((file.name, file.digest))
                prefix = "pinned" if file.kind == "pin" else "older"
                choices = (f"{prefix}{n if n > 1 else ''}-{file.name}" if n else file.name for n in count())
                found[next(choice for choice in choices if choice not in found)] = file
        return dict(reversed(found.items()))

    def namesakes(self, names: Container[str]) -> list[str]:
        """What the files that lost one of these names to a newer one are called."""
        return [name for name, file in self.by_name().items() if file.name != name and file.name in names]

    def pinned_names(self) -> list[str]:
        pinned = {(pin.name, pin.digest) for pin in self.pins if pin.usable}
        return [n for n, k in self.by_name().items() if (k.name, k.digest) in pinned]


def stock(place: Place) -> Op[Stock]:
    return combined(Stock, Shelf.of(place).listed(), Shelf.of(place, True).listed())


@dataclass
class Library:
    """For one run."""

    caller: Caller
    lease: Lease
    _files: dict[str, Kept] = field(default_factory=dict)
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

    async def _open(self, file: Kept) -> Opened:
        place, database = self.caller.place, self.lease.database
        home = Shelf.of(place, file.kind == "pin")
        if file.unread:
            source = b64decode((await home.fetch(database, file, ["source"]))[0])
            try:
                document, read = await read_file(file.name, source), replace(file, unread=False)
            except BadFile:  # or every search would fetch it again
                await self.lease.commit(home.drop(file))
                raise
            try:
                await home.put(self.caller, self.lease, read, await pack(document, source))
            except StorageFull:
                return await Opened.in_memory(document, source)
            await self.lease.commit(home.drop(file), *home.finish(file := read, file_store.KEPT_SECONDS))
        return await Opened.by(partial(home.fetch, database, file))


async def keep_made(view: RunView, result: Result) -> list[Write]:
    """A tool's files are kept as they are, and read only if they are asked for."""
    caller, home, new = view.caller, Shelf.of(view.caller.place), list[Kept]()
    if not (files := readable(result.files)):
        return []
    tools = {call.tool for call in view.turn.open_calls if call.id == result.call_id}
    if not caller.place.private and tools - private_results.public_tools(caller.runtime):
        return []  # it goes to the asker alone, and the whole group sees what is read here
    listed = await view.lease.database.read(home.listed())
    made = {file.name: file.data for file in files}
    for name, data in made.items():
        kept = Kept("made", name, file_store.digest(data), view.run.ask.owner, unread=True)
        new.append(kept)  # even with no room for it, since an earlier version must not pass for it
        with suppress(StorageFull):
            if not file_store.has(listed, kept):
                await home.put(caller, view.lease, kept, {"source": b64encode(data).decode()})
    finished = (write for kept in new for write in home.finish(kept, file_store.KEPT_SECONDS))
    return [*finished, *map(home.drop, file_store.displaced(listed, new))]
