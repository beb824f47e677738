"""Code's folder in the bot: the conversation's files, its chat's pins, and `work/`."""

import asyncio
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from agent import citations
from agent.citations import Citation, cite
from agent.tool import ToolError
from agent.tools.file_names import free_name
from agent.tools.workspace import Listed, check_work, original_not_kept, work_refused
from bot.features.files import file_store, originals, versions
from bot.features.files.file_store import FileStore, StoredFile
from bot.features.files.library import stock
from bot.policy.access import Caller
from bot.policy.storage_quota import StorageFull
from bot.store.ops import Write
from bot.store.queue import Lease

FETCHES_AT_ONCE = 4


@dataclass
class StoredWorkspace:
    """One run's view. A call's changes to `work/` come into use in the commit that saves its result.

    So a call that runs again after a crash finds `work/` as it did the first time.
    """

    caller: Caller
    lease: Lease
    owner: int
    question: str
    _files: dict[str, StoredFile] = field(default_factory=dict)
    _uncommitted: list[Write] = field(default_factory=list)
    _fetches: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(FETCHES_AT_ONCE))

    async def listing(self) -> dict[str, Listed]:
        found = await self.lease.database.read(stock(self.caller.place))
        files = found.by_name() | {kept.name: kept for kept in _work(found.own)}
        self._files |= files
        return {path: self._listed(path, kept) for path, kept in files.items()}

    async def read(self, path: str) -> bytes:
        kept = self._files[path]
        if kept.kind == "made" and kept.for_code and not kept.has_bytes:
            raise ToolError(f"{path!r} was sent, but there was no room to keep it. Make it again.")
        if not kept.has_bytes:
            raise original_not_kept(path)
        cite(*kept.sources(self.caller.place.topic))
        async with self._fetches:
            return await originals.fetch(self.caller, kept, path)

    async def save_work(self, changed: Mapping[str, bytes], removed: Collection[str]) -> None:
        store = FileStore.of(self.caller.place)
        listed = await self.lease.database.read(store.listed())
        work = _work(listed)
        old = [kept for kept in work if kept.name in changed or kept.name in removed]
        staying = {kept.name: kept.size for kept in work if kept not in old}
        check_work(staying | {path: len(data) for path, data in changed.items()})
        # What has expired, and what a crash or an earlier question left behind, must not take the room.
        waste = [kept for kept in listed if kept.kind == "work" and (kept.expired or not kept.whole)]
        waste += versions.past_recall(listed, self.owner, self.question)
        if waste:
            await self.lease.commit(*map(store.drop, waste))
        new = {self._record(path, data): data for path, data in changed.items()}
        try:
            for kept, data in new.items():
                await versions.put(self.caller, self.lease, kept, await file_store.as_parts(data))
        except StorageFull as full:
            await self.lease.commit(*map(store.drop, new))
            raise work_refused(f"the storage is full ({full})") from None
        self._uncommitted += versions.superseded(store, old, self.question)
        for kept, data in new.items():
            self._uncommitted += store.finish(kept, file_store.KEPT_SECONDS)
            originals.keep_at_hand(self.caller, kept, data)

    def take_writes(self) -> list[Write]:
        """Return the writes that bring the saved changes into use."""
        writes = self._uncommitted
        self._uncommitted = []
        return writes

    def _listed(self, path: str, kept: StoredFile) -> Listed:
        made = kept.kind in ("made", "work")
        is_replaced = kept.kind == "work" or (made and kept.owner == self.owner and kept.name == path)
        becomes = (
            "" if is_replaced else free_name(kept.name_in_folder, [kept.name_in_folder, path], kept.prefix)
        )
        return Listed(kept.size, made, kept.has_bytes, becomes)

    def _record(self, path: str, data: bytes) -> StoredFile:
        """The file may hold whatever the call has read, and the asker's words."""
        turn = Citation("turn", self.owner, self.caller.place.topic)
        quotes = tuple(dict.fromkeys([turn, *citations.cited.get([])]))
        version = secrets.token_hex(8)
        return StoredFile(
            "work", path, version, self.owner, size=len(data), question=self.question, quotes=quotes
        )


def _work(listed: Sequence[StoredFile]) -> list[StoredFile]:
    return [kept for kept in listed if kept.kind == "work" and kept.usable]
