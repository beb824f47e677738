"""Keeping the files that tools make, for later calls."""

from contextlib import suppress
from dataclasses import replace

from agent.documents.glance import may_be_document
from agent.tools.workspace import code_opens_files
from agent.transcript import Result
from bot.features.files import file_store, originals, versions
from bot.features.files.file_store import FileStore, StoredFile
from bot.features.files.library import stock
from bot.policy import private_results
from bot.policy.storage_quota import StorageFull
from bot.run.hooks import RunView
from bot.store.ops import Write


async def keep(view: RunView, tool: str, result: Result) -> list[Write]:
    """Keep a tool's files as they are. They are parsed only if they are asked for."""
    has_code = bool(result.files) and await code_opens_files(view.agent.tools)
    made = {file.name: file.data for file in result.files if has_code or may_be_document(file.data)}
    if not made:
        return []
    caller = view.caller
    if not caller.place.private and tool not in private_results.public_tools(caller.runtime):
        return []  # it goes to the asker alone, and the whole group sees what is read here
    store = FileStore.of(caller.place)
    owner = view.run.ask.owner
    question = view.run.question
    found = await view.lease.database.read(stock(caller.place))
    names = found.by_name()
    new = []
    for name, data in made.items():
        kept = StoredFile(
            "made",
            name,
            file_store.digest(data),
            owner,
            unread=True,
            size=len(data),
            for_code=not may_be_document(data),
            question=question if result.writes is False else "",  # a call that had an effect still counts
        )
        if not file_store.has(found.own, kept):
            kept = await _stored(view, kept, data, name_is_taken=name in names)
        new.append(kept)
    new_ids = {kept.id for kept in new}
    others = [kept for kept in found.own if kept.id not in new_ids]
    own = [kept for kept in others if kept.usable and kept.kind == "made" and kept.owner == owner]
    remade = [kept for kept in own if kept.name in made]
    going = file_store.displaced([kept for kept in others if kept not in remade], new)
    going += versions.past_recall(others, owner, question)
    writes = [write for kept in new for write in store.finish(kept, file_store.KEPT_SECONDS)]
    if result.writes is False:
        writes += versions.superseded(store, remade, question)
    else:
        going += remade
    return [*writes, *map(store.drop, going)]


async def _stored(view: RunView, kept: StoredFile, data: bytes, name_is_taken: bool) -> StoredFile:
    """With no room for the file, it still takes its name, since no earlier version may pass for it."""
    store = FileStore.of(view.caller.place)
    with suppress(StorageFull):
        await versions.put(view.caller, view.lease, kept, await file_store.as_parts(data))
        originals.keep_at_hand(view.caller, kept, data)
        return kept
    only_a_name = replace(kept, unread=False, size=0, for_code=True)
    if name_is_taken:
        with suppress(StorageFull):
            await store.put(view.caller, view.lease, only_a_name, file_store.NO_PARTS)
    return only_a_name
