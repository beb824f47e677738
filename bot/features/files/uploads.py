"""Making a question of what was attached to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent.citations import Citation
from agent.documents import BadFile
from agent.documents.parts import Parts, pack
from agent.files.attachments import MAX_MEGABYTES, Material, Upload, evened_out, share_of, with_materials
from agent.files.offering import scans
from agent.model import ModelError
from agent.transcript import Halt, Question
from agent.trust import mixed
from bot.ask import Ask
from bot.delivery.downloads import download
from bot.features.files import file_store, photos
from bot.features.files.file_store import Kept, Shelf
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
    files: dict[Kept, Parts] = field(default_factory=dict)
    scanned: list[str] = field(default_factory=list)  # the digests of the files that came as images


async def read(view: RunView) -> Reworded | Halt:
    try:
        found = await _read(view, await view.agent.capacity())
        question, writes = await _keep(view, found)
    except (BadFile, ModelError, storage_quota.StorageFull) as error:
        return _halt(error)
    return Reworded(question, writes, _heading(found.materials))


async def describe(view: RunView, halt: Halt) -> Reworded | Halt | None:
    """For a model that turned out not to see."""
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
    """A question's photos are kept as one, so they go with whoever else sent any of its files."""
    return next((item.sender for item in ask.content.attachments if item.sender), 0)


def _heading(materials: Sequence[Material]) -> str:
    heard = " ".join(material.heard for material in materials if material.heard)
    guesses = (assumed_encoding(m.document.name, m.encoding) for m in materials if m.document and m.encoding)
    return "\n".join([*[f"🎙 {clip(heard, 300)}"] * bool(heard), *guesses])


def _halt(error: Exception) -> Halt:
    if isinstance(error, BadFile):
        return card.unreadable(error)
    return error.halt if isinstance(error, ModelError) else Halt("file", detail=str(error))


async def _read(view: RunView, capacity: int) -> _Read:
    runtime, ask = view.caller.runtime, view.run.ask
    if len(ask.content.attachments) > MAX_ATTACHMENTS:
        raise BadFile("too_many", limit=MAX_ATTACHMENTS)
    if any(item.size > MAX_MEGABYTES << 20 for item in ask.content.attachments):
        raise BadFile("too_big", limit=MAX_MEGABYTES)
    found = _Read(share_of(capacity, ask.content.text, len(ask.content.attachments)))
    for number, item in enumerate(ask.content.attachments, 1):
        twin = any(other.name == item.name for other in ask.content.attachments[: number - 1])
        data = await download(runtime.bot, item.file_id)
        upload = Upload(f"{number}-{item.name}" if twin else item.name, data, item.speech, item.seconds)
        material = await upload_reader(runtime.settings, runtime.models).read(upload, found.share)
        if item.own:
            material = replace(material, trust="model")
        if not (document := material.document):
            theirs = Citation("turn", item.sender, ask.place.topic) if item.sender else None
            found.materials.append(replace(material, source=theirs))
            continue
        kept = Kept("upload", document.name, file_store.digest(data), ask.owner, sender=item.sender)
        (source,) = kept.sources(ask.place.topic)
        pages = await scans(document, data, found.share)
        found.materials += [replace(each, source=source) for each in (material, *pages)]
        found.files[kept] = await pack(document, data)
        if any(page.images for page in pages):
            found.scanned.append(kept.digest)
    return found


async def _keep(view: RunView, found: _Read) -> tuple[Question, list[Write]]:
    """The files come into use with the writes, so either all do or none. Raises StorageFull."""
    caller, lease, ask, asked = view.caller, view.lease, view.run.ask, view.turn.question
    home, before, files = Shelf.of(ask.place), await lease.database.read(stock(ask.place)), dict(found.files)
    gone = file_store.displaced(before.own, list(files))
    own = [*(k for k in before.own if k not in gone), *(replace(k, whole=True) for k in files)]
    renamed = replace(before, own=own).namesakes({kept.name for kept in files})
    notes = [Material(f"[Earlier files of the same name are now called {renamed}.]")] if renamed else []
    # A scan's pages come out of its file's share.
    share = found.share * len(ask.content.attachments) // max(1, len(found.materials))
    bare = replace(asked, text=ask.content.text, brief="", attached=())
    bare = replace(bare, typed=ask.content.typed, trust=mixed(asked.trust, ask.content.trust))
    question = with_materials(bare, [*evened_out(found.materials, share), *notes])
    spare = await photos.spare(view, before.own)
    gone += [k for k in before.own if (k.kind, k.name) == ("photos", asked.id)]
    if question.images:
        files.update([photos.record(question, ask.owner, tuple(found.scanned), _sender(ask))])
        gone += spare[: max(0, len(spare) + 1 - photos.MAX_QUESTIONS)]
    for kept in (kept for kept in files if not file_store.has(before.own, kept)):
        try:
            await home.put(caller, lease, kept, files[kept])
        except storage_quota.StorageFull:  # the asker's earlier photos are the least missed
            await lease.commit(*(home.drop(other) for other in spare if other.owner == ask.owner))
            await home.put(caller, lease, kept, files[kept])
    writes = [home.drop(kept) for kept in gone if kept.id not in {new.id for new in files}]
    for kept in files:
        writes += home.finish(kept, photos.KEPT_SECONDS if kept.kind == "photos" else file_store.KEPT_SECONDS)
    return question, writes
