"""Carrying out /new, retention and /forget, in every feature's data, and reporting what was deleted."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Literal

from agent.transcript import Question
from bot.ask import Ask
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.calls import name_of
from bot.erasures import Erasure, Withdraw
from bot.feature import Storage
from bot.features.erasure import quotations, withdrawal
from bot.jobs import Job, dump_job, set_aside
from bot.language import t
from bot.policy.access import Caller, Right, identify
from bot.questions import waits
from bot.questions.close_chapter import leave_chapter
from bot.run import state, unattended
from bot.runtime import Runtime
from bot.store import chapters, chats, conversations, questions, upkeep
from bot.store.database import Database
from bot.store.ops import Write
from bot.store.queue import DAY, Lease, aside_key, push
from bot.view import notices
from bot.worker import NotNow

log = logging.getLogger(__name__)

OUTBOX_SECONDS = 0.2
RETENTION_SWEEP_SECONDS = 3600


@dataclass(frozen=True)
class _Job(Job):
    place: Place  # where it was asked for
    author: Person

    def apology(self) -> str:
        return "⚠️ " + t("Something went wrong, and not all was deleted. Please try /forget again.")


@dataclass(frozen=True)
class Clear(_Job):
    """Closes a conversation for /new, or erases it for /forget."""

    kind: ClassVar[str] = "clear"

    message_id: int
    erase: Literal["", "conversation", "chat"] = ""
    deleted_topics: tuple[int, ...] = ()  # that go with it

    def apology(self) -> str:
        return super().apology() if self.erase else set_aside()


@dataclass(frozen=True)
class Erase(_Job):
    """Erases all about a person or a group.

    As a chore it finds the conversations, and then visits each lane.
    """

    kind: ClassVar[str] = "erase"

    subject: int  # with 0, the conversations in `left` are erased whole
    left: tuple[Place, ...] = ()  # yet to be visited
    erased: tuple[Erasure, ...] = ()  # so far


@dataclass(frozen=True)
class Purge(_Job):
    """Ends an erasure: clears the disk, and says how that went."""

    kind: ClassVar[str] = "purge"

    subject: int = 0  # none if it was the conversation
    places: tuple[Place, ...] = ()  # in which something was erased


def declared_keys(runtime: Runtime, ending: str) -> list[str]:
    """Return what comes before `ending` in those of the features' keys that end so."""
    keys = [key for storage in runtime.declared(Storage) for key in storage.keys]
    return [key.removesuffix(ending) for key in keys if key.endswith(ending)]


async def _writes(runtime: Runtime, erasure: Erasure) -> list[Write]:
    place = erasure.place
    writes: list[Write] = []
    for storage in runtime.declared(Storage):
        if storage.erase:
            writes += await storage.erase(runtime.database, erasure)
    if erasure.reach in ("idle", "topic", "chat"):
        writes += conversations.erase(place)
        writes += [("DEL", f"{kind}:{place.key}") for kind in declared_keys(runtime, ":CONV")]
    if erasure.reach == "chat":
        writes += [("DEL", f"{kind}:{place.chat}") for kind in declared_keys(runtime, ":CHAT")]
    return writes


async def clear(runtime: Runtime, lease: Lease, job: Clear) -> None:
    caller = await identify(runtime, job.place, job.author)
    right = Right.OWN_CHAT if job.erase else Right.ASK
    if not await caller.may(right):  # the right may have gone while the job waited
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
    elif job.erase:
        await _forget(caller, lease, job)
    else:
        await _start_anew(caller, lease, job)


async def _forget(caller: Caller, lease: Lease, job: Clear) -> None:
    runtime = caller.runtime
    place = job.place
    runs = await runtime.database.read(state.runs(place))
    writes: list[Write] = []
    for run in runs.values():
        writes += await waits.supersede(caller, run, None)
    erasure = Erasure(place, "chat" if job.erase == "chat" else "topic")
    writes += await _writes(runtime, erasure)
    await _carry_out(runtime, lease, erasure, writes)
    left = tuple(replace(place, topic=topic) for topic in job.deleted_topics)
    await lease.finish(_onward(Erase(place, job.author, 0, left, (erasure,))))


async def _start_anew(caller: Caller, lease: Lease, job: Clear) -> None:
    runtime = caller.runtime
    place = job.place
    erasure = await _closing(runtime, Erasure(place, "new", job.author.id))
    onward: list[Write] = []
    if erasure.files:  # their text goes first, since the chapter is closed with its summary
        await lease.commit(*await withdrawal.in_conversation(runtime.database, place, [erasure]))
        onward = [Withdraw(place, (erasure,)).queued(), conversations.note_erasure()]
    await lease.finish(
        *await leave_chapter(caller, lease),
        *await _writes(runtime, erasure),
        *outbox.say(place, t("A new conversation starts here."), reply_to=job.message_id),
        *onward,
    )


async def _closing(runtime: Runtime, erasure: Erasure) -> Erasure:
    """Add to the erasure the files that /new deletes."""
    finders = [storage.closing_files for storage in runtime.declared(Storage) if storage.closing_files]
    files = [file for find in finders for file in await find(runtime.database, erasure)]
    return replace(erasure, files=tuple(files))


async def _carry_out(runtime: Runtime, lease: Lease, erasure: Erasure, writes: list[Write]) -> None:
    """Commit the writes, which cancel the reminders, and then end whatever those had set off."""
    await lease.commit(*writes, conversations.note_erasure())
    await unattended.abandon(lease, erasure.place, erasure.takes)
    await lease.commit(*await _scheduled(runtime, erasure))


async def _scheduled(runtime: Runtime, erasure: Erasure) -> list[Write]:
    """Return the writes that cancel waiting jobs which would put a reminder's text back into the history."""
    place = erasure.place
    writes: list[Write] = []
    waiting = await runtime.database.read(questions.waiting_jobs(place))
    for stored, job in waiting.items():
        if job.scheduled_by and erasure.takes(place.topic, job.scheduled_by):
            writes.append(("cancel_job", "turns", place.key, stored))
            if isinstance(job, Ask):
                writes += questions.settled(job)
    return writes


async def apply_retention(runtime: Runtime) -> None:
    while runtime.settings.retention_days:
        await expire_conversations(runtime, runtime.settings.retention_days)
        await asyncio.sleep(RETENTION_SWEEP_SECONDS)


async def expire_conversations(runtime: Runtime, days: float) -> None:
    """Erase the conversations that have been idle so long. No key expires, so this ends with the setting."""
    cutoff = int(time.time() - days * DAY)
    async for key in upkeep.keys(runtime.database, "conversation:*"):
        chat, topic = map(int, key.split(":")[1:])
        erasure = Erasure(Place(chat, chat, topic), "idle")
        idle = ("if_idle", erasure.place.key, cutoff)
        onward = Withdraw(erasure.place, (erasure,)).queued()
        await runtime.database.run(idle, *await _writes(runtime, erasure), onward)


async def erase(runtime: Runtime, lease: Lease, job: Erase) -> None:
    """Erase in the next conversation. The job is in its lane, so no run writes to it meanwhile."""
    if not job.left:
        await _plan(runtime, lease, job)
        return
    place = job.left[0]
    whole = job.subject in (0, place.chat)
    runs = await runtime.database.read(state.runs(place))
    for run in runs.values():
        if whole or job.subject in (run.ask.author.id, run.ask.owner):
            asker = await identify(runtime, place, run.ask.author)
            await lease.commit(*await waits.supersede(asker, run, None))
    if whole:
        erasure = Erasure(place, "chat" if job.subject and not place.topic else "topic")
        writes = await _writes(runtime, erasure)
    else:
        erasure, writes = await _left_in_group(runtime, place, job)
    await _carry_out(runtime, lease, erasure, writes)
    await lease.finish(_onward(replace(job, left=job.left[1:], erased=(*job.erased, erasure))))


async def _plan(runtime: Runtime, lease: Lease, job: Erase) -> None:
    """Find the conversations to visit, and stop the subject's questions in them."""
    database = runtime.database
    caller = await identify(runtime, job.place, job.author)
    right = Right.OWN_CHAT if job.subject == job.place.chat else Right.ADMINISTER
    if job.subject != job.author.id and not await caller.may(right):
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    found = await _all_conversations(runtime)
    addresses = await database.read(chats.addresses())
    stops: list[Write] = []
    own = []
    shared = []
    # The subject's own topic 0 comes last, and takes all that the chat's topics share.
    for chat, topic in sorted(found | {(job.subject, 0)}, reverse=True):
        place = Place(chat, addresses.get(chat, chat), topic)
        if place.private and chat != job.subject:
            continue
        pending = await database.read(questions.pending(place))
        waiting = [question for question in pending if job.subject in (chat, question.author)]
        for question in waiting:
            stops += questions.stop(place, question.run)
        if place.temporary and not waiting:  # a watcher's check is ended from the lane of its own topic
            continue
        if chat == job.subject:
            own.append(place)
        elif waiting or await _has_trace(runtime, place, job):
            shared.append(place)
    await lease.finish(*stops, _onward(replace(job, left=(*shared, *own))))


async def _all_conversations(runtime: Runtime) -> set[tuple[int, int]]:
    """Return each chat and topic that has a key of any kind."""
    kinds = ["conversation", "turns:lane", "turns:aside"]
    kinds += declared_keys(runtime, ":CONV") + declared_keys(runtime, ":CHAT")
    pattern = re.compile(rf"(?:{'|'.join(kinds)}):(?P<chat>-?[1-9]\d*)(?::(?P<topic>-?\d+))?")
    found = set()
    async for key in upkeep.keys(runtime.database):
        match = pattern.fullmatch(key)
        if match:
            found.add((int(match["chat"]), int(match["topic"] or 0)))
    return found


async def _has_trace(runtime: Runtime, place: Place, job: Erase) -> bool:
    """Whether a group's conversation holds anything of the subject's, or quotes them."""
    erasure, writes = await _left_in_group(runtime, place, job)
    if writes or await _scheduled(runtime, erasure):
        return True
    if await withdrawal.asked_about(runtime, place, [erasure]):
        return True
    under_way = await unattended.under_way(runtime.database, place)
    if unattended.Origin(place.topic, job.subject) in under_way.values():
        return True
    async for _, turn in conversations.placed_turns(runtime.database, place):
        if quotations.cites(turn, erasure):
            return True
    return False


def _onward(job: Erase) -> Write:
    """Queue what is next: a conversation, then the turns that quote what has gone, then the report."""
    if job.left:
        return questions.push_turn(job.left[0], job)
    places = tuple(erasure.place for erasure in job.erased)
    report = f"purge:{job.place.key}", dump_job(Purge(job.place, job.author, job.subject, places))
    # In the subject's own chat, no turn is left that could quote anything.
    quoted = tuple(erasure for erasure in job.erased if erasure.place.chat != job.subject)
    return Withdraw(job.place, quoted, then=report).queued() if quoted else push("chores", *report)


async def _left_in_group(runtime: Runtime, place: Place, job: Erase) -> tuple[Erasure, list[Write]]:
    """Return the subject's erasure in a group's conversation, and the writes that remove what they left."""
    subject = job.subject
    recent = conversations.recent(place)
    runs = state.runs(place)
    book = chapters.book(place)
    aside = conversations.set_aside(place)
    got = await runtime.database.gather(recent, runs, book, aside)
    askers, length = await _askers(runtime.database, place)
    # Turns of earlier releases have only their author's name, so all of the subject's names are needed.
    people = [job.author, *(run.ask.author for run in got[runs].values()), *askers.values()]
    names = {person.name for person in people if person.id == subject}
    names.add(await name_of(runtime.bot, place, subject))
    erasure = Erasure(place, "person", subject, tuple(filter(None, names)))
    own = [span for span, asker in askers.items() if erasure.takes(0, asker.id, asker.name)]
    writes = await _writes(runtime, erasure)
    writes += [("DEL", key) for key, stored in got[aside].items() if str(subject) in stored]
    refused = got[recent].refused
    if refused and refused.ask.author.id == subject:
        writes.append(conversations.drop_refused(place))
    last_turn_goes = own and own[-1].stop == length
    for run in got[runs].values():
        if run.ask.author.id == subject or (last_turn_goes and isinstance(run.phase, state.Done)):
            writes += state.forget(run)
    if own:
        writes += [*conversations.cut_out(place, subject, own), *chapters.cut_out(place, got[book], own)]
    return erasure, writes


async def _askers(database: Database, place: Place) -> tuple[dict[range, Person], int]:
    """Return who asked each turn of a history, by the turn's entries, and the history's length."""
    by_start = {}
    length = 0
    async for entries in conversations.pieces(database, place):
        for index, entry in enumerate(entries, length):
            if isinstance(entry, Question):
                by_start[index] = Person(entry.author_id, entry.author)
        length += len(entries)
    return {range(start, stop): by_start[start] for start, stop in pairwise([*by_start, length])}, length


async def report(runtime: Runtime, lease: Lease, job: Purge) -> None:
    """Clear the disk and say how that went. It is a chore, so the next question does not wait for it."""
    await identify(runtime, job.place, job.author)
    places = [job.place, *job.places]
    storages = runtime.declared(Storage)
    copies = [storage.copies(place) for place in places for storage in storages if storage.copies]
    unsent = [*copies, *map(outbox.waiting, places)]
    got = await runtime.database.gather(*unsent)
    if any(got[op] for op in unsent):  # such a message may quote what was erased
        raise NotNow(OUTBOX_SECONDS)
    set_aside = (("DEL", aside_key("outbox", str(place.address))) for place in job.places)
    await lease.commit(*set_aside, conversations.note_erasure())
    if job.subject:
        text = t("I have deleted the conversations, files, memories and reminders of {id}.", id=job.subject)
    elif job.places and job.place not in job.places:
        text = t("I have deleted that topic's history, files, memories and reminders.")
    else:
        text = t("I have deleted this conversation's history, files, memories and reminders.")
    if runtime.settings.redis_url:  # anyone else's server is theirs to look after
        log.warning("Data was erased, but Redis's files keep it until you run BGREWRITEAOF (BGSAVE for RDB).")
        text += " " + t(
            "A copy may stay in the database's files until the bot's operator has them rewritten."
        )
    elif await runtime.disk.purge(runtime.database):
        text = f"{t('Done.')} {text}"
    else:
        text += " " + t("But I failed to clear my disk, so a copy is still there. I will keep trying.")
    await lease.finish(*outbox.say(job.place, text, droppable=False))
