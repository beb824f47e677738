"""/pin keeps a file for the whole chat, and /files lists and deletes what is kept."""

import json
import math
from dataclasses import dataclass, replace
from typing import ClassVar

from agent import Agent
from agent.documents import BadFile
from agent.documents.images import kind_of
from agent.documents.parts import pack
from agent.files.attachments import MAX_MEGABYTES, SOUNDS, Upload
from agent.tools.workspace import WORK, code_opens_files
from agent.trust import mixed
from bot.ask import Attachment
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.downloads import download
from bot.erasures import Erasure, Withdraw
from bot.features.files import cache, file_store
from bot.features.files.file_store import FileStore, StoredFile
from bot.features.files.library import Stock, stock
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Job
from bot.language import t
from bot.policy.access import Caller, Right, identify
from bot.policy.storage_quota import StorageFull
from bot.run.prepare import with_instruction
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.view import card, notices
from bot.view.notices import assumed_encoding
from bot.view.post import listing
from bot.wiring import upload_reader

MAX_PINS = 20
PINNED = (
    "Files pinned in this chat: {}. If they may hold the answer, first call read_document "
    "with `search` set to the question's key words."
)
PINNED_FOR_CODE = "Files pinned in this chat that only code can open: {}."
WORK_BUTTON = "work"  # in the place of a file's id


@dataclass(frozen=True)
class Pin(Job):
    """It waits in the conversation's lane, so that the next question there finds the file."""

    kind: ClassVar[str] = "pin"

    place: Place
    author: Person
    message_id: int
    file: Attachment
    sender: int = 0


def announce(found: Stock, agent: Agent) -> Agent:
    """Tell the model of the pinned files. The names are quoted, so that none can pass for an instruction."""
    pinned = found.pinned()
    if not pinned:
        return agent
    agent = replace(agent, instructions_trust=mixed(agent.instructions_trust, "unknown"))
    for sentence, for_code in ((PINNED, False), (PINNED_FOR_CODE, True)):
        names = [name for name, file in pinned.items() if file.for_code == for_code]
        if names:
            agent = with_instruction(agent, sentence.format(json.dumps(names, ensure_ascii=False)))
    return agent


async def pin(incoming: Incoming, _: str) -> None:
    place = incoming.place
    own = reading.attachment(incoming.message)
    target = reading.replied(incoming.message)
    file = own or (reading.attachment(target) if target else None)
    if not file:
        raise Declined(t("Send /pin as a reply to a file, and I will keep it for this whole chat."))
    if await incoming.read(questions.turn_jobs(place)) >= 2 * questions.MAX_PENDING_A_CHAT:
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    sender = 0 if own else incoming.replied_person or 0
    incoming.write(questions.push_turn(place, Pin(place, incoming.person, incoming.reply_to, file, sender)))


async def keep(runtime: Runtime, lease: Lease, job: Pin) -> None:
    caller = await identify(runtime, job.place, job.author)
    writes: list[Write] = []
    try:
        text, writes = await _pinned(caller, lease, job.file, job.sender)
    except BadFile as error:
        text = f"⚠️ {card.unreadable(error).detail}"
    except (StorageFull, Declined) as refusal:
        text = str(refusal)
    await lease.finish(*writes, *outbox.say(job.place, text, reply_to=job.message_id, droppable=False))


async def _pinned(caller: Caller, lease: Lease, file: Attachment, sender: int) -> tuple[str, list[Write]]:
    """Store the file, and return what to say and the writes that bring it into use."""
    runtime = caller.runtime
    store = FileStore.of(caller.place, pinned=True)
    if not await caller.may(Right.OWN_CHAT):  # the right may have gone while the job waited
        raise Declined(notices.no_longer_allowed())
    if file.size > MAX_MEGABYTES << 20:
        raise BadFile("too_big", limit=MAX_MEGABYTES)
    data = b"" if file.speech else await download(runtime.bot, file.file_id)
    if file.speech or kind_of(data) or SOUNDS.match(data):
        raise Declined(t("I can pin documents and tables, but not pictures or recordings."))
    reader = upload_reader(runtime.settings, runtime.models)
    for_code = await code_opens_files(caller.options.tools)
    material = await reader.read(Upload(file.name, data), 0, for_code=for_code)
    document = material.document
    kept = StoredFile(
        "pin",
        material.file_name,
        file_store.digest(data),
        caller.person.id,
        sender=sender,
        size=len(data),
        file_id=file.file_id,
        for_code=not document,
    )
    listed = await lease.database.read(store.listed())
    replaced = [other for other in listed if other.name_in_folder == kept.name or other.expired]
    if len(listed) - len(replaced) >= MAX_PINS:
        raise Declined(t("This chat has {count} pinned files. Delete one in /files first.", count=MAX_PINS))
    if not file_store.has(listed, kept):
        await store.put(caller, lease, kept, await pack(document) if document else file_store.NO_PARTS)
    lines = ["📌 " + t("I will keep {name} for this whole chat. /files lists and deletes.", name=kept.name)]
    if any(other.usable and other.digest != kept.digest for other in replaced):
        lines.append(t("It takes the place of the earlier file of that name."))
    if material.encoding:
        lines.append(assumed_encoding(kept.name, material.encoding))
    dropped = (store.drop(other) for other in replaced if other.id != kept.id)
    return "\n".join(lines), [*store.finish(kept, 0), *dropped]


async def show(incoming: Incoming, _: str, without: str = "") -> None:
    found = await incoming.read(stock(incoming.place))
    found = replace(found, own=[kept for kept in found.own if kept.id != without])
    names = {file.id: name for name, file in found.by_name().items()}
    listed = [file for file in _deletable(found).values() if file.id != without]
    rows = {f"unfile:{file.id}": _label(file, names.get(file.id, file.name)) for file in listed}
    work = [kept for kept in found.own if kept.kind == "work" and not kept.expired]
    if work and without != WORK_BUTTON:
        kilobytes = math.ceil(sum(kept.size for kept in work) / 1024)
        label = t("{folder}, which the bot's code saved for later ({size} kB)", folder=WORK, size=kilobytes)
        rows[f"unfile:{WORK_BUTTON}"] = label
    if rows:
        note = t("📌 is kept for the whole chat. Other files stay in this conversation for 7 days.")
        incoming.reply(*listing(rows, note))
    else:
        incoming.reply(t("I keep no files here. Send /pin as a reply to a file to keep it for good."))


async def delete(incoming: Incoming, name: str) -> None:
    place = incoming.place
    found = await incoming.read(stock(place))
    if name == WORK_BUTTON:
        await _delete_work(incoming, found)
        return
    file = _deletable(found).get(name)
    if not file:
        raise stale()
    pinned = file.kind == "pin"
    await incoming.require(Right.OWN_CHAT if pinned else Right.MANAGE, file.owner)
    scans = [
        kept for kept in found.own if not pinned and kept.owner == file.owner and file.digest in kept.scans
    ]
    replaced = [kept for kept in found.own if kept.replaced_by and kept.sources(0) == file.sources(0)]
    incoming.write(FileStore.of(place, pinned).drop(file), *map(FileStore.of(place).drop, scans + replaced))
    incoming.write(*cache.empty_everywhere())
    sources = tuple(source for kept in [file, *scans] for source in kept.sources(place.topic))
    erasure = Erasure(place, "file", files=sources)
    # This conversation first, ahead of its next question.
    incoming.write(Withdraw(place, (erasure,), (place,)).queued(), conversations.note_erasure())
    await show(incoming, "", name)


async def _delete_work(incoming: Incoming, found: Stock) -> None:
    work = [kept for kept in found.own if kept.kind == "work"]
    if not work:
        raise stale()
    for owner in {kept.owner for kept in work if not kept.expired}:
        await incoming.require(Right.MANAGE, owner)
    incoming.write(*map(FileStore.of(incoming.place).drop, work))
    incoming.write(*cache.empty_everywhere(), conversations.note_erasure())
    await show(incoming, "", WORK_BUTTON)


def _deletable(found: Stock) -> dict[str, StoredFile]:
    """Return the files that /files lists, by the ids that their buttons carry."""
    return {kept.id: kept for kept in [*found.pins, *found.own] if kept.usable and kept.is_file}


def _label(file: StoredFile, name: str) -> str:
    """`name` is the model's, which tells an original from its edit."""
    return f"📌 {file.name}" if file.kind == "pin" else name
