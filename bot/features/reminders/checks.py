"""A watcher's check. Its jobs run in a lane of the watcher's own, so no question waits for them.

Check reads the sources again. Only if they changed does an Ask follow, and then a Review of what it found.
"""

import re
import time
from dataclasses import dataclass, replace
from datetime import datetime
from typing import ClassVar

from agent.context import clock
from agent.tool import in_thread
from agent.transcript import Question, Reply, Turn, turns
from bot import intents
from bot.ask import Ask, Content, Destination
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.calls import Gone
from bot.delivery.sender import Sender
from bot.features.reminders import judging, sources, store
from bot.features.reminders.sources import Source
from bot.features.reminders.store import LastCheck, Memory, Outcome, Reminder
from bot.jobs import Job, dump_job
from bot.language import t
from bot.markdown.plain import render
from bot.markdown.text import Text
from bot.policy import private_results
from bot.policy.access import Caller, Role, identify
from bot.run import state, unattended
from bot.run.prepare import Scope, plain_agent
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push
from bot.view import card, notices
from bot.view.post import Button, Post, clip

MAX_FAILURES = 5  # in a row
TOLD_CHARS = 1000
NO_FAULT = ("quota", "denied", "stopped")  # of the watcher's, so the next check may do better


@dataclass(frozen=True)
class Check(unattended.TemporaryJob):
    kind: ClassVar[str] = "check"

    place: Place
    watcher: str

    def apology(self) -> str:
        return ""


@dataclass(frozen=True)
class Review(Check):
    kind: ClassVar[str] = "review"

    seen: Memory  # what the model was told of, to be remembered if all goes well
    trouble: str  # with a source that could not be read, while another changed


@dataclass(frozen=True)
class Retell(Job):
    """Puts the news that was shown into the chat's history, in its order."""

    kind: ClassVar[str] = "retell"

    place: Place
    author: Person
    question: Question
    news: str
    ask: Ask | None = None  # what /retry asks in its place

    @property
    def scheduled_by(self) -> int:
        return self.author.id

    def apology(self) -> str:
        return ""


@dataclass(frozen=True)
class _Watch:
    """One watcher, as a job finds it."""

    lease: Lease
    caller: Caller
    watcher: Reminder
    last: LastCheck | None
    memory: Memory

    @property
    def now(self) -> datetime:
        return datetime.now(self.caller.options.timezone)

    @property
    def scope(self) -> Scope:
        watcher = self.watcher
        return Scope(
            self.caller,
            self.lease,
            Ask(watcher.id, watcher.place, watcher.author, Content(watcher.text), 0),
            [],
        )

    def blame(self, failed: list[Source]) -> str:
        """A group is not told what an operator's tool says."""
        if not failed:
            return ""
        shown = self.caller.place.private or failed[0].tool in private_results.public_tools(
            self.caller.runtime
        )
        return f"{failed[0].tool}: {clip(failed[0].text, 200) if shown else '✗'}"

    async def conclude(self, outcome: Outcome, trouble: str, *writes: Write) -> None:
        watcher, before = self.watcher, self.last.failures if self.last else 0
        failures = before if outcome == "skipped" else before + 1 if trouble else 0
        outcome = "failed" if trouble and outcome == "nothing" else outcome
        check = LastCheck(time.time(), outcome, failures, failures >= MAX_FAILURES)
        ending = store.note_check(watcher, check) if watcher.cron else store.cancel(watcher)
        if check.paused:
            text = t("This check has failed {count} times in a row, so I have paused it.", count=failures)
            resume = ((Button(t("Resume"), f"rewatch:{watcher.id}"),),)
            ending += outbox.say(
                watcher.place, f"{_title(watcher)}{text}\n{trouble}", resume, droppable=False
            )
        elif trouble and not watcher.cron:  # its silence would pass for an answer
            text = t("I could not check this.")
            ending += outbox.say(watcher.place, f"{_title(watcher)}{text}\n{trouble}", droppable=False)
        await self.lease.finish(*writes, *ending)


def start(watcher: Reminder) -> Write:
    """Unless its last check is still under way."""
    job = Check(watcher.place, watcher.id, origin=_origin(watcher))
    return push("turns", _temporary_place(watcher).key, dump_job(job), cap=1)


async def check(runtime: Runtime, lease: Lease, job: Check) -> None:
    if not (watch := await _find(runtime, lease, job)):
        return
    memory, watcher = watch.memory, watch.watcher
    if memory.day not in ("", str(watch.now.date())):
        pages = tuple(source for source in memory.sources if source.arguments.get("url") in watcher.links)
        memory = replace(memory, sources=pages, judged=False, day="")
    pairs = list(zip(memory.sources, await sources.read(memory.sources, watch.scope), strict=True))
    trouble = watch.blame([new for _, new in pairs if not new.digest])
    changed = [(old, new) for old, new in pairs if new.digest not in ("", old.digest)]
    if not changed and (trouble or memory.complete):
        await watch.conclude("nothing", trouble)
        return
    changes = [
        await in_thread(sources.difference, *pair, store.MAX_KEPT_CHARS // len(pairs)) for pair in changed
    ]
    seen = store.clipped(replace(memory, sources=tuple(new if new.digest else old for old, new in pairs)))
    place, run = _temporary_place(watcher), f"{watcher.id}-{time.time():.0f}"
    # The model wrote the text, so of all that stands there only these addresses have a person's authority.
    addresses = " ".join([*watcher.links, *sources.addresses(memory.sources)])
    content = Content(judging.briefing(watcher.text, memory, changes), typed=addresses, trust="outside")
    destination = Destination(judging.SURFACE, topic=watcher.place.topic)
    ask = Ask(run, place, watcher.author, content, time.time(), destination=destination)
    sweep = unattended.Sweep(run, place, watcher.author, origin=_origin(watcher))
    jobs = ask, Review(job.place, job.watcher, seen, trouble), sweep
    await lease.finish(*(questions.push_turn(place, each) for each in jobs))


async def review(runtime: Runtime, lease: Lease, job: Review) -> None:
    if not (watch := await _find(runtime, lease, job)):
        return
    stored = await runtime.database.read(conversations.recent(_temporary_place(watch.watcher)))
    turn = next(reversed(turns(stored.transcript)), None)
    if stored.refused or (turn and turn.halt and turn.halt.reason in NO_FAULT):
        await watch.conclude("skipped", t("The quota or the storage was used up."))
    elif not turn or not (judged := judging.judgement(turn)):
        halt = turn and turn.halt
        await watch.conclude("failed", card.explanation(halt) if halt else t("The model came to no result."))
    else:
        read, failed = sources.read_in(turn, sources.readers(plain_agent(watch.caller).tools))
        if failed and not read and not job.seen.sources:  # whatever the model made of that
            await watch.conclude("failed", watch.blame(failed))
            return
        memory = job.seen if job.seen.complete else await _adopt(watch, job.seen, turn, read, not failed)
        await _act(watch, judged, memory, job.trouble)


async def retell(runtime: Runtime, lease: Lease, job: Retell) -> None:
    run = job.ask and state.Run(job.ask, job.question.id, time.time(), state.Done())
    await lease.finish(
        *(state.advance(run)[1] if run else ()),
        conversations.mark_turn(job.place, await runtime.database.read(conversations.length(job.place))),
        *conversations.append(job.place, [job.question, Reply(job.news)], job.author.id),
    )


async def _find(runtime: Runtime, lease: Lease, job: Check) -> _Watch | None:
    """Ends the job if the watcher is cancelled, is paused or may not run."""
    got = await runtime.database.gather(
        found := store.reminder(job.place, job.watcher),
        checks := store.last_checks(job.place),
        memory := store.memory(job.place, job.watcher),
    )
    if watcher := got[found]:
        caller, last = await identify(runtime, watcher.place, watcher.author), got[checks].get(watcher.id)
        if caller.role >= Role.MEMBER and not caller.record.gone and not (last and last.paused):
            return _Watch(lease, caller, watcher, last, got[memory])
    await lease.finish(*(store.cancel(watcher) if watcher and not watcher.cron else ()))
    return None


async def _adopt(watch: _Watch, memory: Memory, turn: Turn, read: list[Source], whole: bool) -> Memory:
    """What the model read is watched from now on."""
    known = {source.name for source in memory.sources}
    new = [source for source in read if source.name not in known]
    room = sources.MAX_SOURCES - len(known)
    in_part = await sources.read([source for source in new[:room] if not source.digest], watch.scope)
    added = [source for source in (*new[:room], *in_part) if source.digest]
    arguments = str(
        [call.arguments for step in turn.steps for call in step.reply.calls if call.tool not in judging.OWN]
    )
    day = str(watch.now.date()) if re.search(rf"{watch.now:%Y-%m}|datetime", arguments) else ""
    return replace(
        memory, sources=(*memory.sources, *added), judged=whole and len(added) == len(new), day=day
    )


async def _act(watch: _Watch, judged: judging.Judgement, memory: Memory, trouble: str) -> None:
    """News is remembered only along with its delivery, so that the next check finds what was not told."""
    watcher, caller, lease, news = watch.watcher, watch.caller, watch.lease, render(judged.news)
    told = f"at {notices.moment(watch.now)}: {clip(judged.news, TOLD_CHARS)}" if news else memory.told
    memory = replace(memory, note=judged.note, told=told)
    writes = await store.remember(replace(caller, place=_temporary_place(watcher)), lease, watcher, memory)
    if not news:
        await watch.conclude("nothing", trouble, *writes)
        return
    post = Post(notices.in_one_message(Text(_title(watcher)) + news))
    question = Question(
        f"[Your scheduled check found news] {watcher.text}",
        "" if watcher.place.private else watcher.author.name,
        dictated=True,
        time=clock.now(caller.options.timezone),
        typed="",
        trust="outside",  # the news retells what was read
        author_id=watcher.author.id,
        id=f"{watcher.id}-{lease.token}",
    )
    content = Content(watcher.text, typed=" ".join(watcher.links), trust="outside")
    ask = Ask("news", watcher.place, watcher.author, content, time.time(), intent=intents.Scheduled())
    retelling = Retell(watcher.place, watcher.author, question, judged.news, ask)
    writes.append(questions.push_turn(watcher.place, retelling))
    try:
        sender = Sender(caller.runtime.bot, lease, watcher.place)
        await sender.send(lambda: post, Urgency.NOTICE, lambda _: watch.conclude("news", trouble, *writes))
    except Gone as refusal:
        await watch.conclude("failed", str(refusal))


def _temporary_place(watcher: Reminder) -> Place:
    return replace(watcher.place, topic=-1 - int(watcher.id[:12], 16))


def _origin(watcher: Reminder) -> unattended.Origin:
    return unattended.Origin(watcher.place.topic, watcher.author.id)


def _title(watcher: Reminder) -> str:
    return f"👁 {clip(watcher.text, 200)}\n\n"
