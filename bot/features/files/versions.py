"""What a question's calls stored is undone when it is asked again, since the model then starts afresh.

Otherwise "raise the prices by 10%", edited to 15%, would raise them twice. So the version that a question
replaces stays out of sight for as long as that question may be asked again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.documents.parts import Parts
from agent.transcript import Turn
from bot.features.files.file_store import FileStore, StoredFile
from bot.policy.access import Caller
from bot.policy.storage_quota import StorageFull
from bot.store.ops import Write
from bot.store.queue import Lease


def superseded(store: FileStore, old: Iterable[StoredFile], question: str) -> list[Write]:
    """Return the writes that take these out of use. Only a version from before the question is kept."""
    writes: list[Write] = []
    for kept in old:
        if kept.question == question:
            writes.append(store.drop(kept))
        else:
            writes += store.relist(replace(kept, replaced_by=question))
    return writes


def past_recall(listed: Sequence[StoredFile], owner: int, question: str) -> list[StoredFile]:
    """Return the versions that the owner's earlier questions replaced. Only their last can be asked again."""
    earlier = {kept.question for kept in listed if kept.owner == owner} - {"", question}
    return [kept for kept in listed if kept.replaced_by in earlier]


def undoing(store: FileStore, listed: Sequence[StoredFile], turn: Turn) -> list[Write]:
    """Return the writes that undo the earlier tries at a question, unless this try has results already."""
    question = turn.question.id
    if not question or any(step.results and not step.reply.carried for step in turn.steps):
        return []
    writes = [store.drop(kept) for kept in listed if kept.question == question]
    for kept in listed:
        if kept.replaced_by == question:
            writes += store.relist(replace(kept, replaced_by=""))
    return writes


async def put(caller: Caller, lease: Lease, kept: StoredFile, parts: Parts) -> None:
    """Store a file of the conversation, if need be in place of replaced versions. Raises StorageFull."""
    store = FileStore.of(caller.place)
    try:
        await store.put(caller, lease, kept, parts)
    except StorageFull:
        spare = [other for other in await lease.database.read(store.listed()) if other.replaced_by]
        if not spare:
            raise
        await lease.commit(*map(store.drop, spare))
        await store.put(caller, lease, kept, parts)
