"""Carrying out /new, retention and /forget, through every feature. It says no more than is so."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass, replace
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
from bot.policy.access import Right, identify
from bot.questions import waits
from bot.questions.close_chapter import leave_chapter
from bot.run import state, unattended
from bot.runtime import Runtime
from bot.store import chapters, chats, conversations, questions, upkeep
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
    """/new, or /forget."""

    kind: ClassVar[str] = "clear"

    message_id: int
    erase: Literal["", "conversation", "chat"] = ""
    deleted_topics: tuple[int, ...] = ()  # that go with it

    def apology(self) -> str:
        return super().apology() if self.erase else set_aside()


@dataclass(frozen=True)
class Erase(_Job):
    """All about a person or a group. A chore finds the conversations, and it then visits the lane of each."""

    kind: ClassVar[str] = "erase"

    subject: int  # with none, the conversations that are `left` go whole
    left: tuple[Place, ...] = ()
    erased: tuple[Erasure, ...] = ()  # so far


@dataclass(frozen=True)
class Purge(_Job):
    """Ends an erasure: clears the disk, and says how that went."""

    kind: ClassVar[str] = "purge"

    subject: int = 0  # none if it was the conversation
    places: tuple[Place, ...] = ()  # in which something was erased


def declared_keys(runtime: Runtime, ending: str) -> list[str]:
    """What comes before `ending` in the features' keys."""
    return [
        key.removesuffix(ending)
        for kept in runtime.declared(Storage)
        for key in kept.keys
        if key.endswith(ending)
    ]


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
    place, caller = job.place, await identify(runtime, job.place, job.author)
    if not await caller.may(Right.OWN_CHAT if job.erase else Right.ASK):  # it may have gone meanwhile
        await lease.finish(*outbox.say(place, notices.no_longer_allowed()))
    elif job.erase:
        runs = (await runtime.database.read(state.runs(place))).values()
        writes = [write for run in runs for write in await waits.supersede(caller, run, None)]
        erasure = Erasure(place, "chat" if job.erase == "chat" else "topic")
        left = tuple(replace(place, topic=topic) for topic in job.deleted_topics)
        await _carry_out(runtime, lease, erasure, [*writes, *await _writes(runtime, erasure)])
        await lease.finish(_onward(Erase(place, job.author, 0, left, (erasure,))))
    else:
        erasure = await _closing(runtime, Erasure(place, "new", job.author.id))
        onward = list[Write]()
        if erasure.files:  # first, since the chapter is closed with its summary
            await lease.commit(*await withdrawal.in_conversation(runtime.database, place, [erasure]))
            onward = [Withdraw(place, (erasure,)).queued(), conversations.note_erasure()]
        await lease.finish(
            *await leave_chapter(caller, lease),
            *await _writes(runtime, erasure),
            *outbox.say(place, t("A new conversation starts here."), reply_to=job.message_id),
            *onward,
        )


async def _closing(runtime: Runtime, erasure: Erasure) -> Erasure:
    """With the files that /new deletes."""
    finders = [storage.closing_files for storage in runtime.declared(Storage) if storage.closing_files]
    files = [file for find in finders for file in await find(runtime.database, erasure)]
    return replace(erasure, files=tuple(files))


async def _carry_out(runtime: Runtime, lease: Lease, erasure: Erasure, writes: list[Write]) -> None:
    """Once the writes have cancelled the reminders, it ends what those had set off."""
    await lease.commit(*writes, conversations.note_erasure())
    await unattended.abandon(lease, erasure.place, erasure.takes)
    await lease.commit(*await _scheduled(runtime, erasure))


async def _scheduled(runtime: Runtime, erasure: Erasure) -> list[Write]:
    """Cancels the waiting jobs that would put a reminder's text back into the history."""
    place = erasure.place
    writes: list[Write] = []
    waiting = await runtime.database.read(questions.waiting_jobs(place))
    for stored, job in waiting.items():
        if job.scheduled_by and erasure.takes(place.topic, job.scheduled_by):
            writes.append(("cancel_job", "turns", place.key, stored))
            writes += questions.settled(job) if isinstance(job, Ask) else []
    return writes


async def apply_retention(runtime: Runtime) -> None:
    while runtime.settings.retention_days:
        await expire_conversations(runtime, runtime.settings.retention_days)
        await asyncio.sleep(RETENTION_SWEEP_SECONDS)


async def expire_conversations(runtime: Runtime, days: float) -> None:
    """No key is given an expiry, so the deletion stops when nobody calls this."""
    cutoff = int(time.time() - days * DAY)
    async for key in upkeep.keys(runtime.database, "conversation:*"):
        chat, topic = map(int, key.split(":")[1:])
        erasure = Erasure(Place(chat, chat, topic), "idle")
        idle = ("if_idle", erasure.place.key, cutoff)
        onward = Withdraw(erasure.place, (erasure,)).queued()
        await runtime.database.run(idle, *await _writes(runtime, erasure), onward)


async def erase(runtime: Runtime, lease: Lease, job: Erase) -> None:
    """In the lane of the conversation, so that no run writes to it meanwhile."""
    if not job.left:
        await _plan(runtime, lease, job)
        return
    place = job.left[0]
    whole = job.subject in (0, place.chat)
    for run in (await runtime.database.read(state.runs(place))).values():
        if whole or job.subject in (run.ask.author.id, run.ask.owner):
            await lease.commit(
                *await waits.supersede(await identify(runtime, place, run.ask.author), run, None)
            )
    if whole:
        erasure = Erasure(place, "chat" if job.subject and not place.topic else "topic")
        writes = await _writes(runtime, erasure)
    else:
        erasure, writes = await _left_in_group(runtime, place, job)
    await _carry_out(runtime, lease, erasure, writes)
    await lease.finish(_onward(replace(job, left=job.left[1:], erased=(*job.erased, erasure))))


async def _plan(runtime: Runtime, lease: Lease, job: Erase) -> None:
    """Finds the conversations, and stops the subject's questions in them."""
    database, caller = runtime.database, await identify(runtime, job.place, job.author)
    right = Right.OWN_CHAT if job.subject == job.place.chat else Right.ADMINISTER
    if job.subject != job.author.id and not await caller.may(right):
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    kinds = ["conversation", "turns:lane", "turns:aside", *declared_keys(runtime, ":CONV")]
    pattern = re.compile(
        rf"(?:{'|'.join(kinds + declared_keys(runtime, ':CHAT'))}):(-?[1-9]\d*)(?::(-?\d+))?"
    )
    found = {(int(m[1]), int(m[2] or 0)) async for k in upkeep.keys(database) if (m := pattern.fullmatch(k))}
    addresses, stops, own, shared = await database.read(chats.addresses()), [], [], []
    # The subject's own topic 0 comes last, and takes all that the chat's topics share.
    for chat, topic in sorted(found | {(job.subject, 0)}, reverse=True):
        place = Place(chat, addresses.get(chat, chat), topic)
        if place.private and chat != job.subject:
            continue
        waiting = [
            p for p in await database.read(questions.pending(place)) if job.subject in (chat, p.author)
        ]
        stops += [write for pending in waiting for write in questions.stop(place, pending.run)]
        if place.temporary and not waiting:  # a watcher's check is ended from the lane of its own topic
            continue
        if chat == job.subject:
            own.append(place)
        elif waiting or await _has_trace(runtime, place, job):
            shared.append(place)
    await lease.finish(*stops, _onward(replace(job, left=(*shared, *own))))


async def _has_trace(runtime: Runtime, place: Place, job: Erase) -> bool:
    erasure, writes = await _left_in_group(runtime, place, job)
    if (
        writes
        or await _scheduled(runtime, erasure)
        or await withdrawal.asked_about(runtime, place, [erasure])
    ):
        return True
    if (
        unattended.Origin(place.topic, job.subject)
        in (await unattended.under_way(runtime.database, place)).values()
    ):
        return True
    async for _, turn in conversations.placed_turns(runtime.database, place):
        if quotations.cites(turn, erasure):
            return True
    return False


def _onward(job: Erase) -> Write:
    """To the next conversation, or else to the turns that quote what has gone, and then to the report."""
    if job.left:
        return questions.push_turn(job.left[0], job)
    places = tuple(erasure.place for erasure in job.erased)
    report = f"purge:{job.place.key}", dump_job(Purge(job.place, job.author, job.subject, places))
    # In the subject's own chat, no turn is left that could quote anything.
    quoted = tuple(erasure for erasure in job.erased if erasure.place.chat != job.subject)
    return Withdraw(job.place, quoted, then=report).queued() if quoted else push("chores", *report)


async def _left_in_group(runtime: Runtime, place: Place, job: Erase) -> tuple[Erasure, list[Write]]:
    """The subject's erasure in one conversation of a group, and the writes that take out what they left."""
    database, subject = runtime.database, job.subject
    got = await database.gather(
        recent := conversations.recent(place),
        runs := state.runs(place),
        book := chapters.book(place),
        aside := conversations.set_aside(place),
    )
    openings, length = dict[int, tuple[int, str]](), 0  # by index: the author's id and name
    async for entries in conversations.pieces(database, place):
        numbered = enumerate(entries, length)
        openings |= {index: (e.author_id, e.author) for index, e in numbered if isinstance(e, Question)}
        length += len(entries)
    people = [job.author, *(run.ask.author for run in got[runs].values())]
    names = {name for who, name in [*openings.values(), *((p.id, p.name) for p in people)] if who == subject}
    names.add(await name_of(runtime.bot, place, subject))
    erasure = Erasure(place, "person", subject, tuple(filter(None, names)))
    ends = dict(zip(openings, [*openings, length][1:], strict=True))
    own = [range(index, ends[index]) for index, author in openings.items() if erasure.takes(0, *author)]
    writes = await _writes(runtime, erasure)
    writes += [("DEL", key) for key, stored in got[aside].items() if str(subject) in stored]
    if (refused := got[recent].refused) and refused.ask.author.id == subject:
        writes.append(conversations.drop_refused(place))
    for run in got[runs].values():
        ended_it = own and own[-1].stop == length and isinstance(run.phase, state.Done)
        writes += state.forget(run) if ended_it or run.ask.author.id == subject else []
    if own:
        writes += [*conversations.cut_out(place, subject, own), *chapters.cut_out(place, got[book], own)]
    return erasure, writes


async def report(runtime: Runtime, lease: Lease, job: Purge) -> None:
    """A chore, so that the next question does not wait for the disk."""
    await identify(runtime, job.place, job.author)
    places = [job.place, *job.places]
    copies = [kept.copies(place) for place in places for kept in runtime.declared(Storage) if kept.copies]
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
