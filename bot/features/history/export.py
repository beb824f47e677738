"""/export. Each file is a job, which waits until the file before it has gone out."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import ClassVar

from agent.transcript import Entry, Turn, turns
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.feature import Storage
from bot.features.history import rendering
from bot.intake.incoming import Incoming
from bot.jobs import Job, dump_job
from bot.language import t
from bot.policy import private_results
from bot.policy.access import Caller, Right, identify
from bot.runtime import Runtime
from bot.store import conversations
from bot.store.ops import Op, Write
from bot.store.queue import Lease, length, push, push_chore
from bot.view import notices
from bot.view.post import Post, TextFile
from bot.worker import NotNow

FILE_CHARS = 3_000_000  # it passes through Redis in one piece
COPY_WITHIN_TURNS = 5000  # a turn can be replaced only while it waits, or is its asker's latest
OUTBOX_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Plan:
    """The history as it stood when the export began."""

    cuts: int  # how often an erasure had cut it
    end: int
    replaced: tuple[int, ...]  # the positions of the turns to leave out
    fuller: bool  # its author may see more than the chat


@dataclass(frozen=True, slots=True)
class Export(Job):
    kind: ClassVar[str] = "export"

    place: Place
    author: Person
    plan: Plan | None = None
    in_private: bool = False  # the chat has had its copy
    position: int = 0
    sent: int = 0  # files
    over: bool = False  # all is queued; the job stays until that has gone out, so that an erasure waits


async def start_export(incoming: Incoming, _: str) -> None:
    incoming.write(push_chore(_lane(incoming.place), Export(incoming.place, incoming.person)))


def under_way(place: Place) -> Op[int]:
    return length("chores", _lane(place))


def _lane(place: Place) -> str:
    return f"export:{place.key}"


async def send_next(runtime: Runtime, lease: Lease, job: Export) -> None:
    target = Place.private_chat(job.author.id) if job.in_private else job.place
    unsent = outbox.waiting(target)
    cuts = conversations.cuts(job.place)
    got = await runtime.database.gather(unsent, cuts)
    if job.sent and got[unsent]:
        raise NotNow(OUTBOX_SECONDS)
    if job.over:
        await lease.finish()
        return
    caller = await identify(runtime, job.place, job.author)
    if not await caller.may(Right.OWN_CHAT):  # the right may have gone while the job waited
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    plan = job.plan
    if not plan or plan.cuts != got[cuts]:  # it has just begun, or an erasure has moved the turns
        plan = await _plan(caller, got[cuts])
        job = replace(job, plan=plan, position=0)
    text, position = await _next_file(caller, job, plan)
    writes: list[Write] = []
    if text:
        name = f"conversation-{job.sent + 1}.txt" if job.sent or position else "conversation.txt"
        writes.append(outbox.post(target, Post(file=TextFile(name, text)), droppable=False))
    elif not job.sent:
        writes += outbox.say(target, t("There is nothing to export yet."))
    next_job = None
    if position:
        next_job = replace(job, position=position, sent=job.sent + 1)
    elif job.in_private:
        next_job = replace(job, sent=job.sent + 1, over=True)
    elif plan.fuller:
        writes += outbox.say(job.place, notices.sent_in_private())
        next_job = Export(job.place, job.author, plan, in_private=True)
    if next_job:
        writes.append(push("chores", lease.lane, dump_job(next_job)))
    await lease.finish(*writes)


async def _plan(caller: Caller, cuts: int) -> Plan:
    latest_try: OrderedDict[str, int] = OrderedDict()  # each question's position, by its id
    replaced = []
    previous = range(0)
    fuller = False
    async for span, turn in conversations.placed_turns(caller.runtime.database, caller.place):
        question = turn.question
        if question.id in latest_try:
            replaced.append(latest_try.pop(question.id))
        if question.id:
            latest_try[question.id] = span.start
        if len(latest_try) > COPY_WITHIN_TURNS:
            latest_try.popitem(last=False)
        fuller = fuller or _sees_more_than_the_chat(caller, turn)
        previous = span
    return Plan(cuts, previous.stop, tuple(replaced), fuller)


def _sees_more_than_the_chat(caller: Caller, turn: Turn) -> bool:
    if not private_results.has_private_chat(caller):
        return False
    entries = [turn.question, *turn.added]
    public = private_results.for_the_chat(caller, entries)
    personal = private_results.for_the_person(caller, entries)
    return public != personal and _rendered(caller, public) != _rendered(caller, personal)


def _rendered(caller: Caller, entries: list[Entry]) -> str:
    return rendering.export(turns(entries)[0], caller.runtime.wording)


async def _next_file(caller: Caller, job: Export, plan: Plan) -> tuple[str, int]:
    """Return a file's text, and the position at which the next file starts, or 0 if this is the last."""
    database = caller.runtime.database
    replaced = set(plan.replaced)
    visible = private_results.for_the_person if job.in_private else private_results.for_the_chat
    texts: list[str] = []
    chars = 0
    async for span, turn in conversations.placed_turns(database, job.place, job.position):
        if span.start >= plan.end:
            break
        if span.start in replaced:
            continue
        text = _rendered(caller, visible(caller, [turn.question, *turn.added]))
        if not text:
            continue
        chars += len(text)
        if chars > FILE_CHARS and texts:
            return "\n".join(texts), span.start
        texts.append(text)
    # What the features keep comes at the end of the last file.
    exports = [storage.export(job.place) for storage in caller.runtime.declared(Storage) if storage.export]
    got = await database.gather(*exports)
    texts += [line for export in exports for line in got[export] if line]
    return "\n".join(texts), 0
