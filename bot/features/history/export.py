"""/export. Each file is a job, which waits until the file before it has gone out."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import ClassVar

from agent.transcript import turns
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

    cuts: int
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
    over: bool = False  # it only waits for its last file to go out, as an erasure waits for it


async def start_export(incoming: Incoming, _: str) -> None:
    incoming.write(push_chore(_lane(incoming.place), Export(incoming.place, incoming.person)))


def under_way(place: Place) -> Op[int]:
    return length("chores", _lane(place))


def _lane(place: Place) -> str:
    return f"export:{place.key}"


async def send_next(runtime: Runtime, lease: Lease, job: Export) -> None:
    target = Place.private_chat(job.author.id) if job.in_private else job.place
    got = await runtime.database.gather(
        unsent := outbox.waiting(target), cuts := conversations.cuts(job.place)
    )
    if job.sent and got[unsent]:
        raise NotNow(OUTBOX_SECONDS)
    if job.over:
        await lease.finish()
        return
    caller = await identify(runtime, job.place, job.author)
    if not await caller.may(Right.OWN_CHAT):  # it may have gone while the job waited
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    if not (plan := job.plan) or plan.cuts != got[cuts]:  # an erasure has moved the turns
        job = replace(job, plan=(plan := await _plan(caller, got[cuts])), position=0)
    text, position = await _next_file(caller, job, plan)
    writes: list[Write] = []
    if text:
        name = f"conversation-{job.sent + 1}.txt" if job.sent or position else "conversation.txt"
        writes.append(outbox.post(target, Post(file=TextFile(name, text)), droppable=False))
    elif not job.sent:
        writes += outbox.say(target, t("There is nothing to export yet."))
    if position:
        writes.append(
            push("chores", lease.lane, dump_job(replace(job, position=position, sent=job.sent + 1)))
        )
    elif plan.fuller and not job.in_private:
        writes += outbox.say(job.place, notices.sent_in_private())
        writes.append(push("chores", lease.lane, dump_job(Export(job.place, job.author, plan, True))))
    elif job.in_private:
        writes.append(push("chores", lease.lane, dump_job(replace(job, sent=job.sent + 1, over=True))))
    await lease.finish(*writes)


async def _plan(caller: Caller, cuts: int) -> Plan:
    latest, replaced, previous, fuller = OrderedDict[str, int](), list[int](), range(0), False
    async for span, turn in conversations.placed_turns(caller.runtime.database, caller.place):
        question = turn.question
        replaced += [previous.start] if question.retry and previous else []
        if question.id:
            replaced += [latest.pop(question.id)] if question.id in latest else []
            latest[question.id] = span.start
            if len(latest) > COPY_WITHIN_TURNS:
                latest.popitem(last=False)
        if private_results.has_private_chat(caller) and not fuller:
            entries = [question, *turn.added]
            views = (
                private_results.for_the_chat(caller, entries),
                private_results.for_the_person(caller, entries),
            )
            fuller = (
                views[0] != views[1]
                and len({rendering.export(turns(view)[0], caller.runtime.wording) for view in views}) > 1
            )
        previous = span
    return Plan(cuts, previous.stop, tuple(replaced), fuller)


async def _next_file(caller: Caller, job: Export, plan: Plan) -> tuple[str, int]:
    """Its text, and where the file after it starts, if there is one."""
    database, replaced, texts, room = caller.runtime.database, set(plan.replaced), list[str](), FILE_CHARS
    shown = private_results.for_the_person if job.in_private else private_results.for_the_chat
    async for span, turn in conversations.placed_turns(database, job.place, job.position):
        if span.start >= plan.end:
            break
        if span.start not in replaced and (
            text := rendering.export(
                turns(shown(caller, [turn.question, *turn.added]))[0], caller.runtime.wording
            )
        ):
            if (room := room - len(text)) < 0 and texts:
                return "\n".join(texts), span.start
            texts.append(text)
    got = await database.gather(
        *(ops := [kept.export(job.place) for kept in caller.runtime.declared(Storage) if kept.export])
    )
    return "\n".join([*texts, *(line for op in ops for line in got[op] if line)]), 0
