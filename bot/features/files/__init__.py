"""Making a question of what was attached to it."""

import zlib
from dataclasses import replace

from agent import Agent
from agent.attachments import MAX_MEGABYTES, Upload, evened_out, share_of, with_materials
from agent.attachments import UploadReader as UploadReader
from agent.documents import BadFile
from agent.model import ModelError
from agent.tools.document import read_document
from agent.transcript import Halt, Question, last_opening
from agent.trust import mixed
from bot.access import Caller as Caller
from bot.access import Right as Right
from bot.access import Role as Role
from bot.chat import Person as Person
from bot.chat import Place as Place
from bot.delivery.downloads import download
from bot.feature import Command as Command
from bot.feature import Erasure, Feature
from bot.feature import OnPress as OnPress
from bot.feature import Switch as Switch
from bot.features.files import shelf
from bot.intake.incoming import Declined as Declined
from bot.intake.incoming import Incoming as Incoming
from bot.intake.incoming import stale as stale
from bot.jobs import Ask as Ask
from bot.language import t as t
from bot.run import room
from bot.run.journal import Journal
from bot.run.prepare import Prepare, Scope
from bot.run.prepare import told as told
from bot.run.state import Done, Working
from bot.runtime import Runtime as Runtime
from bot.store import conversations, space
from bot.store.database import Database
from bot.store.ops import Op as Op
from bot.store.ops import Write
from bot.store.ops import dump as dump
from bot.store.ops import load as load
from bot.store.ops import records as records
from bot.view import card
from bot.view.post import clip
from bot.wiring import upload_reader

MAX_ATTACHMENTS = 10


async def read(journal: Journal, agent: Agent) -> None:
    """Puts a fuller question in the place of the turn's own, or halts with the reason why not."""
    try:
        question, writes, transcription = await _read(journal, await agent.capacity())
        writes = await room.book(journal.caller, journal.lease, writes)
    except (BadFile, ModelError, room.NoRoom) as error:
        await journal.halt(_halt(error))
    else:
        heading = f"🎙 {clip(transcription, 300)}" if transcription else journal.run.heading
        await journal.reword(question, *writes, *journal.advance(Working(), heading=heading))


async def describe(journal: Journal, halt: Halt) -> bool:
    """For a model that turned out not to see."""
    runtime, question = journal.caller.runtime, journal.turn.question
    if not (halt.reason == "no_vision" and question.images and runtime.settings.vision_model):
        return False
    try:
        material = await upload_reader(runtime.settings, runtime.models).describe(
            question.images, question.text
        )
    except (BadFile, ModelError) as error:
        await journal.halt(_halt(error))
    else:
        await journal.reword(with_materials(question, [material]))
    return True


def _halt(error: Exception) -> Halt:
    if isinstance(error, BadFile):
        return card.unreadable(error)
    return error.halt if isinstance(error, ModelError) else Halt("file", detail=str(error))


async def _read(journal: Journal, capacity: int) -> tuple[Question, list[Write], str]:
    runtime, ask, question = journal.caller.runtime, journal.run.ask, journal.turn.question
    if len(ask.attachments) > MAX_ATTACHMENTS:
        raise BadFile("too_many", limit=MAX_ATTACHMENTS)
    if any(item.size > MAX_MEGABYTES << 20 for item in ask.attachments):
        raise BadFile("too_big", limit=MAX_MEGABYTES)
    share = share_of(capacity, ask.text, len(ask.attachments))
    kept = await runtime.database.read(shelf.names(ask.place))
    materials, taken = [], set(kept)
    for item in ask.attachments:
        # Another file of that name must stay within reach. The same file gets the same prefix each time.
        name = f"{zlib.crc32(item.file_id.encode()):x}-{item.name}" if item.name in taken else item.name
        taken.add(name)
        upload = Upload(name, await download(runtime.bot, item.file_id), item.speech, item.seconds)
        material = await upload_reader(runtime.settings, runtime.models).read(upload, share)
        materials.append(replace(material, trust="model") if item.own else material)
    trust = mixed(question.trust, ask.trust)
    question = with_materials(
        replace(question, text=ask.text, brief="", typed=ask.typed, trust=trust),
        evened_out(materials, share),
    )
    writes = [shelf.keep_images(ask.place, ask.author.id, question.images)] if question.images else []
    if documents := [material.document for material in materials if material.document]:
        writes += shelf.keep(ask.place, ask.author.id, kept, documents)
    heard = " ".join(material.heard for material in materials if material.heard)
    return question, writes, heard


async def open_shelf(kept: list[str], scope: Scope, agent: Agent) -> Agent:
    database, place, at = scope.lease.database, scope.caller.place, last_opening(scope.transcript)
    if isinstance(asked := scope.transcript[at], Question) and asked.images:  # the history holds no data
        scope.transcript[at] = replace(asked, images=await database.read(shelf.images(place)))
    tools = [*agent.tools, read_document] if kept or scope.ask.attachments else agent.tools
    return replace(agent, tools=tools, env=replace(scope, documents=shelf.Documents(database, place)))


async def drop_images(journal: Journal, _: Agent) -> list[Write]:
    over = journal.run.ask.attachments and journal.run.outcome == Done()
    return [shelf.drop_images(journal.caller.place)] if over else []


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    place, kept = erasure.place, await database.read(shelf.names(erasure.place))
    if erasure.reach != "person":
        dropped = (write for name in kept for write in shelf.drop(place, name))
        return [*dropped, shelf.drop_images(place), space.unbook(place)]
    writes: list[Write] = []
    async for entries in conversations.pieces(database, place):
        for own in (
            e for e in entries if isinstance(e, Question) and erasure.takes(0, e.author_id, e.author)
        ):
            writes += [w for name in kept if f"[File {name!r}" in own.text for w in shelf.drop(place, name)]
            writes += [shelf.drop_images(place)] if own.images else []
    return writes


FEATURE = Feature(
    extra_tools=[read_document],
    prepare=Prepare(open_shelf, shelf.names),
    on_reading=read,
    on_halt=describe,
    on_end=drop_images,
    keys={
        "documents:CONV": "the names of the conversation's files",
        "document:CONV:NAME": f"a file's text; {shelf.MAX_DOCUMENTS}, for 7 days, within the caps",
        "images:CONV": "the running question's images; 7 days if it can be continued",
    },
    erase=erase,
)
