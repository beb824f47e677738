"""Reminders: setting, listing and firing them."""

import hashlib
import time
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import partial

from agent import Agent, Context, ToolError, tool
from agent.tool import Arguments
from agent.transcript import last_turn
from bot.access import Caller, Right, Role, meet
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.feature import Command, Erasure, Feature, OnPress
from bot.feature import Switch as Switch
from bot.features.reminders import schedule
from bot.intake.incoming import Declined as Declined
from bot.intake.incoming import Incoming, stale
from bot.jobs import Ask, dump_job
from bot.language import language as language
from bot.language import t
from bot.options import Options
from bot.run.prepare import Prepare, Scope, told
from bot.runtime import Runtime
from bot.store import chats, questions, upkeep
from bot.store.database import Database
from bot.store.ops import Op, Write, dump, records
from bot.store.ops import load as load
from bot.store.queue import Lease, drop, push, push_chore
from bot.view import notices
from bot.view.post import clip, listing

MAX_REMINDERS = 25
MAX_TEXT_CHARS = 1000
SCHEDULED = "This question was scheduled earlier and is due now. Answer it; do not schedule it again."


@dataclass(frozen=True, slots=True)
class Reminder:
    id: str
    text: str
    author: Person
    place: Place
    due: float
    cron: str = ""
    ask: bool = False  # a question for the agent, and not a text to deliver
    run: str = ""  # that set it


@dataclass(frozen=True, slots=True)
class Remind:
    place: Place
    reminder: str


@dataclass(frozen=True, slots=True)
class Rezone:
    def apology(self) -> str:
        return ""


def reminders(place: Place) -> Op[list[Reminder]]:
    return records(Reminder, ("HVALS", f"reminders:{place.chat}")).map(partial(sorted, key=lambda r: r.due))


def _keep(reminder: Reminder) -> Op[bool]:
    """False if the chat has its fill."""
    key, job = f"reminders:{reminder.place.chat}", Remind(reminder.place, reminder.id)
    timer = push_chore(f"reminder:{reminder.id}:{reminder.due:.0f}", job, reminder.due)
    return Op(
        [("hset_capped", key, reminder.id, dump(reminder), MAX_REMINDERS), timer], lambda ok, _: bool(ok)
    )


def _cancel(reminder: Reminder) -> list[Write]:
    timer = drop("chores", f"reminder:{reminder.id}:{reminder.due:.0f}")
    return [("HDEL", f"reminders:{reminder.place.chat}", reminder.id), timer]


def _only_adds(arguments: Arguments) -> bool:
    """Not if it sets up runs of the model, or would flood the chat."""
    return not arguments.get("ask") and not schedule.within_the_hour(str(arguments.get("when")))


@tool(trust="model", adds=_only_adds)
async def set_reminder(text: str, when: str, context: Context, ask: bool = False) -> str:
    """Send text later. when: "in 90 minutes", "18:30", "2030-05-17 09:00", or cron "0 8 * * *" to repeat. \
ask: text is a question for you to answer then."""
    scope: Scope = context.env
    caller = scope.caller
    if not 0 < len(text.strip()) <= MAX_TEXT_CHARS:
        raise ToolError(f"Give a text of 1 to {MAX_TEXT_CHARS} characters.")
    try:
        due, cron = schedule.parse(when, datetime.now(caller.options.timezone))
    except ValueError as error:
        raise ToolError(str(error)) from None
    # Named by what it is, so that setting it again keeps one.
    what = f"{caller.place.key} {caller.person.id} {cron or due} {ask} {text.strip()}"
    name = hashlib.sha256(what.encode()).hexdigest()[:16]
    reminder = Reminder(
        name, text.strip(), caller.person, caller.place, due.timestamp(), cron, ask, scope.ask.first_run
    )
    # Only now do an earlier try's reminders go, so that a /retry that fails loses none.
    waiting = await scope.lease.database.read(reminders(caller.place))
    replaced = [write for old in waiting if old.run in scope.ask.earlier for write in _cancel(old)]
    if not (await scope.lease.commit(*replaced, kept := _keep(reminder)))[kept]:
        await scope.lease.commit(*_cancel(reminder))
        raise ToolError(f"This chat has {MAX_REMINDERS} reminders. The user can cancel in /reminders.")
    repeats = ", then repeating" if cron else ""
    return f"Set for {due:%A %Y-%m-%d %H:%M} ({due.tzinfo}){repeats}. /reminders lists and cancels."


def moved_to(zone: tzinfo, waiting: list[Reminder]) -> list[Write]:
    """Those that repeat keep their time on the clock. One that is due already is left to fire."""
    now = datetime.now(zone)
    writes: list[Write] = []
    for old in waiting:
        due = schedule.following(old.cron, now) if old.cron and old.due > now.timestamp() else None
        if due and due.timestamp() != old.due:
            writes += [*_cancel(old), _keep(replace(old, due=due.timestamp()))]
    return writes


def rezone() -> Write:
    """One may be running with an older default, so a second may wait behind it."""
    return push("chores", "rezone", dump_job(Rezone()), cap=2)


async def follow_zone(incoming: Incoming, option: str, before: Caller) -> None:
    if option == "timezone" and incoming.caller.record.defaults != before.record.defaults:
        incoming.write(rezone())
    elif option == "timezone":
        incoming.write(
            *moved_to(incoming.caller.options.timezone, await incoming.read(reminders(incoming.place)))
        )


async def move_all(runtime: Runtime, lease: Lease, _: Rezone) -> None:
    """Puts each chat's reminders on its present clock, since the default zone may have changed."""
    database = runtime.database
    async for key in upkeep.keys(database, "reminders:*"):
        place = Place.private_chat(int(key.partition(":")[2]))
        got = await database.gather(
            choices := chats.choices([place.chat, chats.DEFAULTS]), waiting := reminders(place)
        )
        chosen, defaults = got[choices]
        if writes := moved_to(Options(runtime, chosen, defaults).timezone, got[waiting]):
            await lease.commit(*writes)
    await lease.finish()


async def fire(runtime: Runtime, lease: Lease, job: Remind) -> None:
    """One commit ends the timer, queues what it sends and sets the next, so each fires once."""
    got = await runtime.database.gather(
        waiting := reminders(job.place), pending := questions.pending(job.place)
    )
    if not (reminder := next((r for r in got[waiting] if r.id == job.reminder), None)):
        await lease.finish()
        return
    place = reminder.place
    caller = await meet(runtime, place, reminder.author)
    writes, zone = _cancel(reminder), caller.options.timezone
    # Counted from now, so a long outage leaves one late reminder and not a heap of them.
    now = datetime.fromtimestamp(max(time.time(), reminder.due), zone)
    if reminder.cron and (following := schedule.following(reminder.cron, now)):
        writes.append(_keep(replace(reminder, due=following.timestamp())))
    if caller.role >= Role.MEMBER and not caller.record.gone:
        run = f"{reminder.id}-{reminder.due:.0f}"
        if not reminder.ask:
            text = notices.reminder(reminder.text, datetime.fromtimestamp(reminder.due, zone), now)
            writes += outbox.say(place, text, droppable=False)
        elif not any(other.run.startswith(reminder.id) for other in got[pending]):
            writes += questions.enqueue(
                Ask(run, place, reminder.author, reminder.text, reminder.due, scheduled=True)
            )
    await lease.finish(*writes)


async def withhold(_: None, scope: Scope, agent: Agent) -> Agent:
    """A scheduled question cannot schedule another. /retry keeps the mark."""
    if not last_turn(scope.transcript).question.dictated:
        return agent
    return told(replace(agent, tools=[x for x in agent.tools if x.name != set_reminder.name]), SCHEDULED)


async def show(incoming: Incoming, _: str, without: Reminder | None = None) -> None:
    zone, rows = incoming.caller.options.timezone, {}
    for each in await incoming.read(reminders(incoming.place)):
        when = notices.moment(datetime.fromtimestamp(each.due, zone)) + (each.cron and f" 🔁 {each.cron}")
        if each != without:
            rows[f"unremind:{each.id}"] = f"{when} · {clip(each.author.name, 20)}: {each.text}"
    text, buttons = listing(rows, str(zone))
    incoming.reply(text if rows else t("There are no reminders here. Ask me to set one."), buttons)


async def cancel(incoming: Incoming, name: str) -> None:
    if not (found := next((r for r in await incoming.read(reminders(incoming.place)) if r.id == name), None)):
        raise stale()
    await incoming.require(Right.MANAGE, found.author.id)
    incoming.write(*_cancel(found))
    await show(incoming, "", found)


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    waiting = await database.read(reminders(erasure.place))
    return [write for r in waiting if erasure.takes(r.place.topic, r.author.id) for write in _cancel(r)]


FEATURE = Feature(
    commands=[Command("reminders", show, "List and cancel reminders")],
    buttons=[OnPress(r"unremind:(\w+)", cancel)],
    on_option=follow_zone,
    tools=[set_reminder],
    prepare=Prepare(withhold),
    jobs={Remind: fire, Rezone: move_all},
    at_start=[rezone()],
    keys={"reminders:CHAT": f"reminders, each with a timer among the chores; {MAX_REMINDERS}"},
    erase=erase,
    export=lambda place: reminders(place).map(lambda found: [f"⏰ {r.author.name}: {r.text}" for r in found]),
)
