"""Setting a reminder, and firing one."""

import hashlib
import time
from dataclasses import replace
from datetime import datetime, tzinfo

from agent import Context, ToolError, tool
from agent.tool import Arguments
from bot.access import Role, visit
from bot.chat import Place
from bot.delivery import outbox
from bot.jobs import Ask, Remind, Rezone, dump_job
from bot.language import language
from bot.options import Options
from bot.runtime import Runtime
from bot.store import chats, notes, questions, upkeep
from bot.store.database import Command
from bot.store.notes import Reminder
from bot.store.queue import Lease, push
from bot.tools import schedule
from bot.tools.scope import Scope
from bot.view import notices

MAX_TEXT_CHARS = 1000


def _only_adds(arguments: Arguments) -> bool:
    """Not if it sets up runs of the model, or would flood the chat."""
    return not arguments.get("ask") and not schedule.within_the_hour(str(arguments.get("when")))


@tool(trust="model", adds=_only_adds)
async def set_reminder(text: str, when: str, context: Context, ask: bool = False) -> str:
    """Send text later. when: "in 90 minutes", "18:30", "2030-05-17 09:00", or cron "0 8 * * *" to repeat. \
ask: text is a question for you to answer then."""
    scope: Scope = context.env
    visitor = scope.visitor
    if not 0 < len(text.strip()) <= MAX_TEXT_CHARS:
        raise ToolError(f"Give a text of 1 to {MAX_TEXT_CHARS} characters.")
    try:
        due, cron = schedule.parse(when, datetime.now(visitor.options.timezone))
    except ValueError as error:
        raise ToolError(str(error)) from None
    # Named by what it is, so that setting it again keeps one.
    what = f"{visitor.place.key} {visitor.person.id} {cron or due} {ask} {text.strip()}"
    name = hashlib.sha256(what.encode()).hexdigest()[:16]
    reminder = Reminder(
        name, text.strip(), visitor.person, visitor.place, due.timestamp(), cron, ask, scope.run
    )
    # Only now do an earlier try's reminders go, so that a /retry that fails loses none.
    waiting = await scope.lease.database.read(notes.reminders(visitor.place))
    replaced = [write for old in waiting if old.run in scope.earlier for write in notes.cancel(old)]
    if not (await scope.lease.commit(*replaced, *notes.schedule(reminder)))[len(replaced)]:
        await scope.lease.commit(*notes.cancel(reminder))
        raise ToolError(f"This chat has {notes.MAX_REMINDERS} reminders. The user can cancel in /reminders.")
    repeats = ", then repeating" if cron else ""
    return f"Set for {due:%A %Y-%m-%d %H:%M} ({due.tzinfo}){repeats}. /reminders lists and cancels."


def moved_to(zone: tzinfo, waiting: list[Reminder]) -> list[Command]:
    """Those that repeat keep their time on the clock. One that is due already is left to fire."""
    now = datetime.now(zone)
    writes: list[Command] = []
    for old in waiting:
        due = schedule.following(old.cron, now) if old.cron and old.due > now.timestamp() else None
        if due and due.timestamp() != old.due:
            writes += [*notes.cancel(old), *notes.schedule(replace(old, due=due.timestamp()))]
    return writes


def rezone() -> Command:
    """One may be running with an older default, so a second may wait behind it."""
    return push("chores", "rezone", dump_job(Rezone()), cap=2)


async def move_all(runtime: Runtime, lease: Lease) -> None:
    """Puts each chat's reminders on its present clock, since the default zone may have changed."""
    database = runtime.database
    async for name in upkeep.names(database, "reminders"):
        place = Place(int(name), int(name))
        (chosen, defaults), waiting = await database.read(
            chats.choices([place.chat, chats.DEFAULTS]) & notes.reminders(place)
        )
        if writes := moved_to(Options(runtime, chosen, defaults).timezone, waiting):
            await lease.commit(*writes)
    await lease.finish()


async def fire(runtime: Runtime, lease: Lease, job: Remind) -> None:
    """One commit ends the timer, queues what it sends and sets the next, so each fires once."""
    waiting, pending = await runtime.database.read(notes.reminders(job.place) & questions.pending(job.place))
    reminder = next((r for r in waiting if r.id == job.reminder), None)
    if not reminder:
        await lease.finish()
        return
    place = reminder.place
    visitor = await visit(runtime, place, reminder.author)
    language.set(visitor.language)
    writes, zone = notes.cancel(reminder), visitor.options.timezone
    # Counted from now, so a long outage leaves one late reminder and not a heap of them.
    now = datetime.fromtimestamp(max(time.time(), reminder.due), zone)
    if reminder.cron and (following := schedule.following(reminder.cron, now)):
        writes += notes.schedule(replace(reminder, due=following.timestamp()))
    if visitor.role >= Role.MEMBER and not visitor.standing.gone:
        run = f"{reminder.id}-{reminder.due:.0f}"
        if not reminder.ask:
            text = notices.reminder(reminder.text, datetime.fromtimestamp(reminder.due, zone), now)
            writes += outbox.say(place, text, droppable=False)
        elif not any(other.run.startswith(reminder.id) for other in pending):
            writes += questions.enqueue(
                Ask(run, place, reminder.author, reminder.text, reminder.due, scheduled=True)
            )
    await lease.finish(*writes)
