"""Reminders, scheduled questions and watchers: setting, listing and firing them."""

import time
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path

from agent import Agent
from agent.transcript import last_turn
from bot import intents
from bot.ask import Ask, Content
from bot.chat import Place
from bot.delivery import outbox
from bot.erasures import Erasure
from bot.feature import Feature, ProcessHooks, Storage
from bot.features.reminders import checks, judging, once, schedule, store, zones
from bot.features.reminders.reminder_tool import cancel_replaced, set_reminder
from bot.features.reminders.schedule_words import in_words
from bot.features.reminders.store import MAX_REMINDERS, LastCheck, Remind, Reminder, reminders
from bot.intake.handlers import Command, OnPress
from bot.intake.incoming import Incoming, stale
from bot.language import t
from bot.policy.access import Right, Role, has_left, identify
from bot.run import unattended
from bot.run.hooks import OwnSurface, RunHooks, RunView
from bot.run.prepare import Prepare, Scope, with_instruction
from bot.runtime import Runtime
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Op, Write
from bot.store.queue import Lease
from bot.view import notices
from bot.view.post import Button, clip, grid, listing

SCHEDULED = "This question was scheduled earlier and is due now. Answer it; do not schedule it again."


async def fire(runtime: Runtime, lease: Lease, job: Remind) -> None:
    """Act on a reminder that is due.

    One commit ends its timer, queues what it sends and sets the next timer, so it fires only once.
    """
    stored = store.reminder(job.place, job.reminder)
    pending = questions.pending(job.place)
    got = await runtime.database.gather(stored, pending)
    reminder = got[stored]
    if not reminder:
        await lease.finish()
        return
    place = reminder.place
    caller = await identify(runtime, place, reminder.author)
    zone = caller.options.timezone
    # Counted from now, so a long outage leaves one late reminder and not a heap of them.
    now = datetime.fromtimestamp(max(time.time(), reminder.due), zone)
    next_due = schedule.following(reminder.cron, now) if reminder.cron else None
    writes = store.move(reminder, next_due.timestamp()) if next_due else store.cancel(reminder)
    if caller.role < Role.MEMBER or caller.record.gone or await has_left(caller):
        await lease.finish(*writes)
    elif reminder.watch and next_due:
        await lease.finish(*writes, checks.start(reminder))
    elif reminder.watch:  # it stays until its only check has ended
        await lease.finish(checks.start(reminder))
    elif reminder.ask:
        still_running = any(other.run.startswith(reminder.id) for other in got[pending])
        if not still_running:
            writes += questions.enqueue(_scheduled_ask(reminder, repeats=bool(next_due)))
        await lease.finish(*writes)
    elif next_due or place.private:
        text = notices.scheduled(reminder.text, datetime.fromtimestamp(reminder.due, zone), now)
        await lease.finish(*writes, *outbox.say(place, text, droppable=False))
    else:
        await lease.finish(once.start(reminder))


def _scheduled_ask(reminder: Reminder, repeats: bool) -> Ask:
    run = f"{reminder.id}-{reminder.due:.0f}"
    intent = intents.Scheduled(repeats=repeats)
    return Ask(run, reminder.place, reminder.author, Content(reminder.text), reminder.due, intent=intent)


async def when_scheduled(_: None, scope: Scope, agent: Agent) -> Agent:
    """Keep a scheduled question from scheduling another, also when it is asked again with /retry."""
    if not last_turn(scope.transcript).question.dictated:
        return agent
    tools = [tool for tool in agent.tools if tool.name != set_reminder.name]
    return with_instruction(replace(agent, tools=tools), SCHEDULED)


async def show(incoming: Incoming, _: str, cancelled: str = "", resumed: str = "") -> None:
    """List the chat's reminders. The ids name one that this update changes, which Redis does not show yet."""
    zone = incoming.caller.options.timezone
    waiting = reminders(incoming.place)
    last_checks = store.last_checks(incoming.place)
    got = await incoming.gather(waiting, last_checks)
    listed = [reminder for reminder in got[waiting] if reminder.id != cancelled]
    rows = {}
    resume_buttons = []
    for number, reminder in enumerate(listed, 1):
        check = got[last_checks].get(reminder.id)
        if check and check.paused and reminder.id != resumed:
            when = "⏸ " + t("Paused")
            resume_buttons.append(Button(f"▶️ {number}", f"rewatch:{reminder.id}"))
        else:
            when = notices.moment(datetime.fromtimestamp(reminder.due, zone))
        if reminder.cron:
            when += f" 🔁 {in_words(reminder.cron)}"
        if reminder.watch:
            when += f" · 👁 {_last_check(check, zone)}"
        rows[f"unremind:{reminder.id}"] = f"{when} · {clip(reminder.author.name, 20)}: {reminder.text}"
    if not rows:
        incoming.reply(t("There are no reminders here. Ask me to set one."))
        return
    text, delete_buttons = listing(rows, str(zone))
    incoming.reply(text, delete_buttons + grid(resume_buttons, 5))


def _last_check(check: LastCheck | None, zone: tzinfo) -> str:
    if not check:
        return t("not checked yet")
    time = notices.moment(datetime.fromtimestamp(check.at, zone))
    return {
        "nothing": t("no news at {time}", time=time),
        "news": t("news at {time}", time=time),
        "failed": t("failed at {time}", time=time),
        "skipped": t("over a limit at {time}", time=time),
    }[check.outcome]


async def _manageable(incoming: Incoming, name: str) -> Reminder:
    """Return the reminder that a button names, if whoever pressed may manage it."""
    reminder = await incoming.read(store.reminder(incoming.place, name))
    if not reminder:
        raise stale()
    await incoming.require(Right.MANAGE, reminder.author.id)
    return reminder


async def cancel(incoming: Incoming, name: str) -> None:
    incoming.write(*store.cancel(await _manageable(incoming, name)))
    await show(incoming, "", cancelled=name)


async def resume(incoming: Incoming, name: str) -> None:
    watcher = await _manageable(incoming, name)
    last = (await incoming.read(store.last_checks(incoming.place))).get(name)
    if not last or not last.paused:
        raise stale()
    incoming.write(*store.note_check(watcher, LastCheck(last.at, last.outcome)), checks.start(watcher))
    await show(incoming, "", resumed=name)


async def on_end(view: RunView) -> list[Write]:
    return [*await cancel_replaced(view), *await once.keep_if_unseen(view)]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    writes = []
    for reminder in await database.read(reminders(erasure.place)):
        if erasure.takes(reminder.place.topic, reminder.author.id):
            writes += store.cancel(reminder)
    return writes


def export(place: Place) -> Op[list[str]]:
    return reminders(place).map(lambda found: [f"⏰ {each.author.name}: {each.text}" for each in found])


FEATURE = Feature(
    commands=[Command("reminders", show, "List and cancel reminders")],
    buttons=[OnPress(r"unremind:(\w+)", cancel), OnPress(r"rewatch:(\w+)", resume)],
    on_option=zones.follow_zone,
    tools=[set_reminder],
    surfaces=[OwnSurface(judging.SURFACE, lambda *_: judging.Unseen(), Prepare(judging.for_a_check))],
    jobs={
        Remind: fire,
        once.ShowReminder: once.show,
        zones.Rezone: zones.move_all,
        checks.Check: checks.check,
        checks.Review: checks.review,
        checks.Retell: checks.retell,
        unattended.Sweep: unattended.sweep,
    },
    storage=Storage(
        keys={
            "reminders:CHAT": f"reminders, each with a timer among the chores; {MAX_REMINDERS}",
            "checks:CHAT": "each watcher's last check",
            "watched:CHAT:ID": "what a watcher last read and told; 100,000 characters, within the caps",
        },
        lua=[Path(__file__).with_name("watch.lua")],
        erase=erase,
        export=export,
    ),
    runs=RunHooks(prepare=Prepare(when_scheduled), on_end=on_end),
    process=ProcessHooks(at_start=[zones.rezone()]),
)
