"""Making a question of what was attached to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from agent.citations import Citation
from agent.documents import BadFile
from agent.documents.images import kind_of
from agent.documents.parts import Parts, pack
from agent.files.attachments import MAX_MEGABYTES, Material, Upload, evened_out, share_of, with_materials
from agent.files.offering import scans
from agent.model import ModelError
from agent.tools.file_names import distinct
from agent.tools.workspace import code_opens_files
from agent.transcript import Halt, Question
from agent.trust import mixed
from bot.ask import Ask, Attachment
from bot.delivery.downloads import download
from bot.features.files import file_store, originals, photos, versions
from bot.features.files.file_store import FileStore, StoredFile
from bot.features.files.library import stock
from bot.policy import storage_quota
from bot.run.hooks import Reworded, RunView
from bot.store.ops import Write
from bot.view import card
from bot.view.notices import assumed_encoding
from bot.view.post import clip
from bot.wiring import upload_reader

MAX_ATTACHMENTS = 10


@dataclass
class _Read:
    """A question's attachments."""

    share: int  # the tokens that each may take
    materials: list[Material] = field(default_factory=list)
    files: dict[StoredFile, Parts] = field(default_factory=dict)
    scanned: list[str] = field(default_factory=list)  # the digests of the files that came as images


async def read(view: RunView) -> Reworded | Halt:
    try:
        found = await _read(view, await view.agent.capacity())
        question, writes = await _keep(view, found)
    except (BadFile, ModelError, storage_quota.StorageFull) as error:
        return _halt(error)
    return Reworded(question, writes, _heading(found.materials))


async def describe(view: RunView, halt: Halt) -> Reworded | Halt | None:
    """Have another model put the images into words, if the chat's model has turned out not to see."""
    runtime = view.caller.runtime
    question = view.turn.question
    if not (halt.reason == "no_vision" and question.images and runtime.settings.vision_model):
        return None
    reader = upload_reader(runtime.settings, runtime.models)
    try:
        material = await reader.describe(question.images, question.text)
    except (BadFile, ModelError) as error:
        return _halt(error)
    ask = view.run.ask
    photos_source = Citation("file", ask.owner, ask.place.topic, question.id, sender=_sender(ask))
    return Reworded(with_materials(question, [replace(material, source=photos_source)]))


def _sender(ask: Ask) -> int:
    """Return who else sent any of the question's files.

    Its photos are kept as one, and are erased with them.
    """
    return next((item.sender for item in ask.content.attachments if item.sender), 0)


def _heading(materials: Sequence[Material]) -> str:
    """Return the card's first lines: what was heard, and which encodings were guessed."""
    heard = " ".join(material.heard for material in materials if material.heard)
    lines = [f"🎙 {clip(heard, 300)}"] if heard else []
    for material in materials:
        if material.document and material.encoding:
            lines.append(assumed_encoding(material.document.name, material.encoding))
    return "\n".join(lines)


def _halt(error: Exception) -> Halt:
    if isinstance(error, BadFile):
        return card.unreadable(error)
    return error.halt if isinstance(error, ModelError) else Halt("file", detail=str(error))


async def _read(view: RunView, capacity: int) -> _Read:
    runtime = view.caller.runtime
    ask = view.run.ask
    if len(ask.content.attachments) > MAX_ATTACHMENTS:
        raise BadFile("too_many", limit=MAX_ATTACHMENTS)
    if any(item.size > MAX_MEGABYTES << 20 for item in ask.content.attachments):
        raise BadFile("too_big", limit=MAX_MEGABYTES)
    found = _Read(share_of(capacity, ask.content.text, len(ask.content.attachments)))
    for_code = await code_opens_files(view.agent.tools)
    names = distinct(item.name for item in ask.content.attachments)
    for item, name in zip(ask.content.attachments, names, strict=True):
        data = await download(runtime.bot, item.file_id)
        upload = Upload(_with_extension(name, item, data), data, item.speech, item.seconds)
        reader = upload_reader(runtime.settings, runtime.models)
        material = await reader.read(upload, found.share, for_code=for_code)
        if item.own:
            material = replace(material, trust="model")
        if not material.file_name:
            theirs = Citation("turn", item.sender, ask.place.topic) if item.sender else None
            found.materials.append(replace(material, source=theirs))
            continue
        document = material.document
        kept = StoredFile(
            "upload",
            material.file_name,
            file_store.digest(data),
            ask.owner,
            sender=item.sender,
            size=len(data),
            file_id=item.file_id,
            for_code=not document,
        )
        (source,) = kept.sources(ask.place.topic)
        materials = [material, *await scans(document, data, found.share)]
        found.materials += [replace(each, source=source) for each in materials]
        found.files[kept] = await pack(document) if document else file_store.NO_PARTS
        if any(each.images for each in materials):
            found.scanned.append(kept.digest)
        if for_code or len(materials) > 1:  # code or a look at a scanned page is likely to follow
            originals.keep_at_hand(view.caller, kept, data)
    return found


def _with_extension(name: str, item: Attachment, data: bytes) -> str:
    """Telegram gives a photo no name, so each gets one of its own."""
    kind = kind_of(data)
    if PurePath(name).suffix or not kind:
        return name
    extension = "jpg" if kind == "jpeg" else kind
    return f"{name}-{item.message_id}.{extension}"


async def _keep(view: RunView, found: _Read) -> tuple[Question, list[Write]]:
    """Store the files, and return the question with their text, and the writes that bring them into use.

    So either all come into use or none does. Raises StorageFull.
    """
    ask = view.run.ask
    store = FileStore.of(ask.place)
    before = await view.lease.database.read(stock(ask.place))
    files = dict(found.files)
    gone = file_store.displaced(before.own, list(files))
    staying = [kept for kept in before.own if kept not in gone]
    after = replace(before, own=staying + [replace(kept, whole=True) for kept in files])
    question = _question(view, found, renamed=after.namesakes({kept.name for kept in files}))
    spare = await photos.spare(view, before.own)
    gone += [kept for kept in before.own if kept.kind == "photos" and kept.name == question.id]
    if question.images:
        record, parts = photos.record(question, ask.owner, tuple(found.scanned), _sender(ask))
        files[record] = parts
        gone += spare[: max(0, len(spare) + 1 - photos.MAX_QUESTIONS)]
    for kept, parts in files.items():
        if file_store.has(before.own, kept):
            continue
        try:
            await versions.put(view.caller, view.lease, kept, parts)
        except storage_quota.StorageFull:  # the asker's earlier photos are the least missed
            await view.lease.commit(*(store.drop(other) for other in spare if other.owner == ask.owner))
            await store.put(view.caller, view.lease, kept, parts)
    new_ids = {kept.id for kept in files}
    writes = [store.drop(kept) for kept in gone if kept.id not in new_ids]
    for kept in files:
        seconds = photos.KEPT_SECONDS if kept.kind == "photos" else file_store.KEPT_SECONDS
        writes += store.finish(kept, seconds)
    return question, writes


def _question(view: RunView, found: _Read, renamed: list[str]) -> Question:
    """Join the asker's words and what was read. Whatever an earlier try attached is left out."""
    content = view.run.ask.content
    asked = view.turn.question
    # A scan's pages come out of its file's share.
    share = found.share * len(content.attachments) // max(1, len(found.materials))
    materials = list(evened_out(found.materials, share))
    if renamed:
        materials.append(Material(f"[Earlier files of the same name are now called {renamed}.]"))
    trust = mixed(asked.trust, content.trust)
    bare = replace(asked, text=content.text, brief="", attached=(), typed=content.typed, trust=trust)
    return with_materials(bare, materials)
