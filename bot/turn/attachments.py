"""Making a question of what was attached to it."""

import zlib
from dataclasses import dataclass, field, replace

from agent.attachments import MAX_MEGABYTES, Upload, UploadReader, evened_out, share_of, with_materials
from agent.documents import BadFile
from agent.transcript import Question
from agent.trust import mixed
from bot.delivery.downloads import download
from bot.equipment import intake_for
from bot.jobs import Ask
from bot.runtime import Runtime
from bot.store import attachments
from bot.store.database import Command

MAX_ATTACHMENTS = 10


@dataclass(frozen=True)
class Reworded:
    """A question that takes the place of the one before it."""

    question: Question
    heard: str = ""
    writes: list[Command] = field(default_factory=list)


def intake(runtime: Runtime) -> UploadReader:
    return intake_for(runtime.settings, runtime.models)


async def read(runtime: Runtime, ask: Ask, question: Question, room: int) -> Reworded:
    """Raises BadFile or ModelError."""
    if len(ask.attachments) > MAX_ATTACHMENTS:
        raise BadFile("too_many", limit=MAX_ATTACHMENTS)
    if any(item.size > MAX_MEGABYTES << 20 for item in ask.attachments):
        raise BadFile("too_big", limit=MAX_MEGABYTES)
    share = share_of(room, ask.text, len(ask.attachments))
    kept = await runtime.database.read(attachments.names(ask.place))
    materials, taken = [], set(kept)
    for item in ask.attachments:
        # Another file of that name must stay within reach. The same file gets the same prefix each time.
        name = f"{zlib.crc32(item.file_id.encode()):x}-{item.name}" if item.name in taken else item.name
        taken.add(name)
        upload = Upload(name, await download(runtime.bot, item.file_id), item.speech, item.seconds)
        material = await intake(runtime).read(upload, share)
        materials.append(replace(material, trust="model") if item.own else material)
    trust = mixed(question.trust, ask.trust)
    question = with_materials(
        replace(question, text=ask.text, brief="", retry=True, typed=ask.typed, trust=trust),
        evened_out(materials, share),
    )
    writes = [attachments.keep_images(ask.place, ask.author.id, question.images)] if question.images else []
    if documents := [material.document for material in materials if material.document]:
        writes += attachments.keep(ask.place, ask.author.id, kept, documents)
    heard = " ".join(material.heard for material in materials if material.heard)
    return Reworded(question, heard, writes)


async def describe(runtime: Runtime, question: Question) -> Reworded:
    """For a model that turned out not to see. Raises BadFile or ModelError."""
    material = await intake(runtime).describe(question.images, question.text)
    return Reworded(with_materials(replace(question, retry=True), [material]))
