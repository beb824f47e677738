"""A watcher's check. Its jobs run in a lane of the watcher's own, so no question waits for them.

Check reads the sources again. Only if they changed does an Ask follow, and then a Review of what it found.
"""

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
from bot.features.reminders import judging, once, sources, store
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
NO_FAULT = ("quota", "denied", "stopped")  # a run that ends so does not count as a failed check


@dataclass(frozen=True)
class Check(unattended.TemporaryJob):
    kind: ClassVar[str] = "check"

    place: Place
    watcher: str

    def apology(self) -> str:
        return ""


@dataclass(frozen=True)
class Review(Check):
    """Follows the model's run in the same lane, and acts on what it found."""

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
        """Name the first call that failed, for people. Its error was written for the model, and is left out.

        A group is not told the arguments of an operator's tool.
        """
        if not failed:
            return ""
        source = failed[0]
        words = [source.tool]
        if self.caller.place.private or source.tool in private_results.public_tools(self.caller.runtime):
            words += map(str, source.arguments.values())
        return t("This call failed: {call}", call=clip(" ".join(words), 200))

    async def conclude(self, outcome: Outcome, trouble: str, *writes: Write) -> None:
        """End the check's job. `trouble` tells people what went wrong, if anything did."""
        if self.watcher.cron:
            await self.lease.finish(*writes, *self._record(outcome, trouble))
        else:
            await self.lease.finish(*writes, *self._end_for_good(trouble))

    def _record(self, outcome: Outcome, trouble: str) -> list[Write]:
        """Note the check of a watcher that repeats, and pause it after too many failures."""
        watcher = self.watcher
        failures = self.last.failures if self.last else 0
        if outcome != "skipped":
            failures = failures + 1 if trouble else 0
        if trouble and outcome == "nothing":
            outcome = "failed"
        paused = failures >= MAX_FAILURES
        writes = store.note_check(watcher, LastCheck(time.time(), outcome, failures, paused))
        if paused:
            text = t("This check has failed {count} times in a row, so I have paused it.", count=failures)
            resume = ((Button(t("Resume"), f"rewatch:{watcher.id}"),),)
            writes += outbox.say(
                watcher.place, f"{_title(watcher)}{text}\n{trouble}", resume, droppable=False
            )
        return writes

    def _end_for_good(self, trouble: str) -> list[Write]:
        """Remove a watcher that checks only once. It tells of trouble, since silence would mean no news."""
        watcher = self.watcher
        if not trouble:
            return store.cancel(watcher)
        report = Text(_title(watcher) + t("I could not check this.") + f"\n{trouble}")
        if watcher.place.private:
            return [*store.cancel(watcher), *outbox.say(watcher.place, report, droppable=False)]
        return once.keep_report(watcher, report)


def start(watcher: Reminder) -> Write:
    """Queue a check, unless the watcher's last one is still under way."""
    job = Check(watcher.place, watcher.id, origin=_origin(watcher))
    return push("turns", _temporary_place(watcher).key, dump_job(job), cap=1)


async def check(runtime: Runtime, lease: Lease, job: Check) -> None:
    """Read the watcher's sources again, and ask the model unless it is sure that nothing has changed."""
    watch = await _find(runtime, lease, job)
    if not watch:
        return
    watcher = watch.watcher
    memory = watch.memory
    if memory.day and memory.day != str(watch.now.date()):  # the model's calls named another day
        pages = tuple(source for source in memory.sources if source.arguments.get("url") in watcher.links)
        memory = replace(memory, sources=pages, judged=False, day="")
    present = await sources.read(memory.sources, watch.scope)
    trouble = watch.blame([source for source in present if not source.digest])
    pairs = list(zip(memory.sources, present, strict=True))
    changed = [(old, new) for old, new in pairs if new.digest and new.digest != old.digest]
    if not changed and (trouble or memory.complete):
        await watch.conclude("nothing", trouble)
        return
    changes = []
    for old, new in changed:
        changes.append(await in_thread(sources.difference, old, new, store.MAX_KEPT_CHARS // len(pairs)))
    seen = store.clipped(replace(memory, sources=tuple(new if new.digest else old for old, new in pairs)))
    ask = _ask_for_a_check(watcher, memory, changes)
    sweep = unattended.Sweep(ask.run, ask.place, watcher.author, origin=_origin(watcher))
    jobs = [ask, Review(job.place, job.watcher, seen, trouble), sweep]
    await lease.finish(*(questions.push_turn(ask.place, each) for each in jobs))


def _ask_for_a_check(watcher: Reminder, memory: Memory, changes: list[str]) -> Ask:
    # The model wrote the watcher's text, so only these addresses have a person's authority.
    addresses = " ".join([*watcher.links, *sources.addresses(memory.sources)])
    content = Content(judging.briefing(watcher.text, memory, changes), typed=addresses, trust="outside")
    destination = Destination(judging.SURFACE, topic=watcher.place.topic)
    run = f"{watcher.id}-{time.time():.0f}"
    return Ask(run, _temporary_place(watcher), watcher.author, content, time.time(), destination=destination)


async def review(runtime: Runtime, lease: Lease, job: Review) -> None:
    watch = await _find(runtime, lease, job)
    if not watch:
        return
    stored = await runtime.database.read(conversations.recent(_temporary_place(watch.watcher)))
    turn = next(reversed(turns(stored.transcript)), None)
    halt = turn.halt if turn else None
    if stored.refused or (halt and halt.reason in NO_FAULT):
        await watch.conclude("skipped", t("The quota or the storage was used up."))
        return
    judged = judging.judgement(turn) if turn else None
    if not turn or not judged:
        await watch.conclude("failed", card.explanation(halt) if halt else t("The model came to no result."))
        return
    read, failed = sources.read_in(turn, sources.readers(plain_agent(watch.caller).tools))
    if failed and not read and not job.seen.sources:  # the model had nothing to judge by
        await watch.conclude("failed", watch.blame(failed))
        return
    memory = job.seen
    if not memory.complete:
        memory = await _adopt(watch, memory, turn, read, none_failed=not failed)
    await _act(watch, judged, memory, job.trouble)


async def retell(runtime: Runtime, lease: Lease, job: Retell) -> None:
    writes: list[Write] = []
    if job.ask:  # a finished run is what /retry looks for
        writes += state.advance(state.Run(job.ask, job.question.id, time.time(), state.Done()))[1]
    position = await runtime.database.read(conversations.length(job.place))
    writes.append(conversations.mark_turn(job.place, position))
    writes += conversations.append(job.place, [job.question, Reply(job.news)], job.author.id)
    await lease.finish(*writes)


async def _find(runtime: Runtime, lease: Lease, job: Check) -> _Watch | None:
    """Load the job's watcher. If that is cancelled, is paused or may not run, end the job and return None."""
    stored = store.reminder(job.place, job.watcher)
    last_checks = store.last_checks(job.place)
    memory = store.memory(job.place, job.watcher)
    got = await runtime.database.gather(stored, last_checks, memory)
    watcher = got[stored]
    if not watcher or not watcher.watch:  # its report may have taken its place
        await lease.finish()
        return None
    caller = await identify(runtime, watcher.place, watcher.author)
    last = got[last_checks].get(watcher.id)
    paused = last and last.paused
    if caller.role >= Role.MEMBER and not caller.record.gone and not paused:
        return _Watch(lease, caller, watcher, last, got[memory])
    writes = [] if watcher.cron else store.cancel(watcher)
    await lease.finish(*writes)
    return None


async def _adopt(watch: _Watch, memory: Memory, turn: Turn, read: list[Source], none_failed: bool) -> Memory:
    """Add what the model read to the sources that are watched."""
    known = {source.name for source in memory.sources}
    new = [source for source in read if source.name not in known]
    fitting = new[: sources.MAX_SOURCES - len(known)]
    read_in_part = [source for source in fitting if not source.digest]
    read_whole = await sources.read(read_in_part, watch.scope)
    added = [source for source in fitting + read_whole if source.digest]
    return replace(
        memory,
        sources=(*memory.sources, *added),
        judged=none_failed and len(added) == len(new),
        day=str(watch.now.date()) if _depends_on_the_date(turn, watch.now) else "",
    )


def _depends_on_the_date(turn: Turn, now: datetime) -> bool:
    calls = [call for step in turn.steps for call in step.reply.calls]
    arguments = str([call.arguments for call in calls if call.tool not in judging.DECIDING_TOOLS])
    return f"{now:%Y-%m}" in arguments or "datetime" in arguments


async def _act(watch: _Watch, judged: judging.Judgement, memory: Memory, trouble: str) -> None:
    """Send the news, if there is any, and remember what was seen.

    News is remembered only along with its delivery, so that the next check finds again what was not told.
    """
    watcher = watch.watcher
    lease = watch.lease
    news = render(judged.news)
    memory = replace(memory, note=judged.note)
    if news:
        memory = replace(memory, told=f"at {notices.moment(watch.now)}: {clip(judged.news, TOLD_CHARS)}")
    writes = await store.remember(
        replace(watch.caller, place=_temporary_place(watcher)), lease, watcher, memory
    )
    if not news:
        await watch.conclude("nothing", trouble, *writes)
        return
    post = Post(notices.in_one_message(Text(_title(watcher)) + news))
    writes.append(questions.push_turn(watcher.place, _retelling(watch, judged.news)))
    sender = Sender(watch.caller.runtime.bot, lease, watcher.place)
    try:
        await sender.send(lambda: post, Urgency.NOTICE, lambda _: watch.conclude("news", trouble, *writes))
    except Gone as refusal:
        if watcher.cron or watcher.place.private:
            await watch.conclude("failed", str(refusal))
        else:  # there is no next check
            await lease.finish(*once.keep_report(watcher, post.text))


def _retelling(watch: _Watch, news: str) -> Retell:
    watcher = watch.watcher
    question = Question(
        f"[Your scheduled check found news] {watcher.text}",
        "" if watcher.place.private else watcher.author.name,
        dictated=True,
        time=clock.now(watch.caller.options.timezone),
        typed="",
        trust="outside",  # the news retells what was read
        author_id=watcher.author.id,
        id=f"{watcher.id}-{watch.lease.token}",
    )
    content = Content(watcher.text, typed=" ".join(watcher.links), trust="outside")
    ask = Ask("news", watcher.place, watcher.author, content, time.time(), intent=intents.Scheduled())
    return Retell(watcher.place, watcher.author, question, news, ask)


def _temporary_place(watcher: Reminder) -> Place:
    """Return the temporary conversation in which the watcher's checks run.

    No real topic has a negative id.
    """
    return replace(watcher.place, topic=-1 - int(watcher.id[:12], 16))


def _origin(watcher: Reminder) -> unattended.Origin:
    return unattended.Origin(watcher.place.topic, watcher.author.id)


def _title(watcher: Reminder) -> str:
    return f"👁 {clip(watcher.text, 200)}\n\n"
