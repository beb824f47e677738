"""Files and photos: as part of a question, within reach afterwards, and pinned for a chat."""

from dataclasses import replace
from pathlib import Path

from agent import Agent
from agent.citations import Citation
from agent.documents.glance import may_be_document
from agent.files.offering import reading
from agent.tools.document import read_document
from agent.transcript import Result, last_turn
from bot.erasures import Erasure
from bot.feature import Feature, ProcessHooks, Storage
from bot.features.files import cache, file_store, library, made_files, photos, pins, uploads, versions
from bot.features.files.file_store import FileStore
from bot.features.files.workspace import StoredWorkspace
from bot.intake.handlers import Command, OnPress
from bot.policy.access import Right
from bot.run.hooks import RunHooks, RunView
from bot.run.prepare import Prepare, Scope
from bot.store import space
from bot.store.database import Database
from bot.store.ops import Write


async def equip(found: library.Stock, scope: Scope, agent: Agent) -> Agent:
    """Give the agent the conversation's photos and files, and tell it of the pinned ones."""
    place = scope.caller.place
    turn = last_turn(scope.transcript)
    undoing = versions.undoing(FileStore.of(place), found.own, turn)
    if undoing:
        stock = library.stock(place)
        found = (await scope.lease.commit(*undoing, stock))[stock]
    await photos.restore(found.own, scope)
    has_some_already = bool(scope.ask.content.attachments or found.documents())
    start = len(scope.transcript)

    def has_files() -> bool:
        """A tool may make the first file during the run."""
        if has_some_already:
            return True
        results = [entry for entry in scope.transcript[start:] if isinstance(entry, Result)]
        return any(may_be_document(file.data) for result in results for file in result.files)

    documents = library.Library(scope.caller, scope.lease)
    workspace = StoredWorkspace(scope.caller, scope.lease, scope.ask.owner, turn.question.id)
    env = replace(agent.env, documents=documents, workspace=workspace)
    return pins.announce(found, reading(replace(agent, env=env), has_files))


async def on_result(view: RunView, result: Result) -> list[Write]:
    called = next((call.tool for call in view.turn.open_calls if call.id == result.call_id), "")
    writes = await made_files.keep(view, called, result)
    if any(tool.name == called and tool.opens_files for tool in view.agent.tools):
        workspace: StoredWorkspace = view.agent.env.workspace
        writes += workspace.take_writes()
    return writes


async def on_end(view: RunView) -> list[Write]:
    if not (view.run.ask.content.attachments or view.turn.tool_steps):
        return []
    return [FileStore.of(view.caller.place).drop_unfinished(), *await photos.settle(view)]


def _takes_everyones(erasure: Erasure) -> bool:
    """Whether all of a conversation's files go. In a group, /new takes only those of whoever sent it."""
    return erasure.reach != "person" and (erasure.reach != "new" or erasure.place.private)


def _is_of_the_person(kept: file_store.StoredFile, erasure: Erasure) -> bool:
    return kept.sender == erasure.person or erasure.takes(erasure.place.topic, kept.owner, kept.owner_name)


async def closing_files(database: Database, erasure: Erasure) -> list[Citation]:
    place = erasure.place
    everyones = _takes_everyones(erasure)
    listed = await database.read(FileStore.of(place).listed())
    own = [kept for kept in listed if kept.kind != "work" and (everyones or kept.owner == erasure.person)]
    return [source for kept in own for source in kept.sources(place.topic)]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    place = erasure.place
    everyones = _takes_everyones(erasure)
    found = await database.read(library.stock(place))
    own = [kept for kept in found.own if everyones or kept.owner == erasure.person]
    if erasure.reach == "person":
        own += [kept for kept in found.own if _is_of_the_person(kept, erasure) and kept not in own]
    if erasure.reach == "new":  # colleagues' work may hold the files that go
        own += [kept for kept in found.own if kept.kind == "work" and kept not in own]
    pinned = [kept for kept in found.pins if any(map(erasure.covers, kept.sources(place.topic)))]
    return [
        *map(FileStore.of(place).drop, own),
        *map(FileStore.of(place, pinned=True).drop, pinned),
        *([space.unbook(place)] if everyones else []),
        *(cache.empty_everywhere() if own or pinned or erasure.reach == "chat" else []),
    ]


FEATURE = Feature(
    commands=[
        Command("pin", pins.pin, "Keep the file that you reply to, for the whole chat", right=Right.OWN_CHAT),
        Command("files", pins.show, "List and delete kept files"),
    ],
    buttons=[OnPress(r"unfile:(\w+)", pins.delete)],
    extra_tools=[read_document],
    jobs={pins.Pin: pins.keep},
    storage=Storage(
        keys={
            "files:CONV": "a conversation's list of files, photos and `work/`, with Telegram's file ids",
            "file:CONV:ID": "a file's text and index, a tool's file, or a question's photos; 7 days at most",
            "pins:CHAT": f"the list of a chat's pinned files; {pins.MAX_PINS}",
            "pin:CHAT:ID": "a pinned file's pages, tables and index; within the caps",
        },
        lua=[Path(__file__).with_name("files.lua")],
        erase=erase,
        closing_files=closing_files,
    ),
    runs=RunHooks(
        prepare=Prepare(equip, library.stock),
        on_reading=uploads.read,
        on_result=on_result,
        on_halt=uploads.describe,
        on_end=on_end,
    ),
    process=ProcessHooks(on_change={cache.ERASED: cache.empty_here}),
)
