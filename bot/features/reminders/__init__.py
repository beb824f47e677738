"""Reminders, scheduled questions and watchers: setting, listing and firing them."""

import time
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path

from agent import Agent
from agent.transcript import last_turn
from bot import intents
from bot.ask import Ask, Content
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
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.view import notices
from bot.view.post import Button, clip, grid, listing

SCHEDULED = "This question was scheduled earlier and is due now. Answer it; do not schedule it again."


async def fire(runtime: Runtime, lease: Lease, job: Remind) -> None:
    """One commit ends the timer, queues what it sends and sets the next, so each fires once."""
    got = await runtime.database.gather(
        found := store.reminder(job.place, job.reminder), pending := questions.pending(job.place)
    )
    if not (reminder := got[found]):
        await lease.finish()
        return
    place = reminder.place
    caller = await identify(runtime, place, reminder.author)
    zone = caller.options.timezone
    # Counted from now, so a long outage leaves one late reminder and not a heap of them.
    now = datetime.fromtimestamp(max(time.time(), reminder.due), zone)
    following = schedule.following(reminder.cron, now) if reminder.cron else None
    writes = store.move(reminder, following.timestamp()) if following else store.cancel(reminder)
    if caller.role < Role.MEMBER or caller.record.gone or await has_left(caller):
        await lease.finish(*writes)
    elif reminder.watch:  # it stays until its check has ended
        await lease.finish(*(writes if following else ()), checks.start(reminder))
    elif reminder.ask:
        run = f"{reminder.id}-{reminder.due:.0f}"
        intent = intents.Scheduled(repeats=bool(following))
        ask = Ask(run, place, reminder.author, Content(reminder.text), reminder.due, intent=intent)
        if not any(other.run.startswith(reminder.id) for other in got[pending]):
            writes += questions.enqueue(ask)
        await lease.finish(*writes)
    elif following or place.private:
        text = notices.scheduled(reminder.text, datetime.fromtimestamp(reminder.due, zone), now)
        await lease.finish(*writes, *outbox.say(place, text, droppable=False))
    else:
        await lease.finish(once.start(reminder))


async def when_scheduled(_: None, scope: Scope, agent: Agent) -> Agent:
    """A scheduled question cannot schedule another. /retry keeps the mark."""
    if not last_turn(scope.transcript).question.dictated:
        return agent
    return with_instruction(
        replace(agent, tools=[x for x in agent.tools if x.name != set_reminder.name]), SCHEDULED
    )


async def show(incoming: Incoming, _: str, without: str = "", resumed: str = "") -> None:
    zone, rows, paused = incoming.caller.options.timezone, dict[str, str](), []
    got = await incoming.gather(
        waiting := reminders(incoming.place), last := store.last_checks(incoming.place)
    )
    checked = got[last]
    for each in (each for each in got[waiting] if each.id != without):
        when, check = notices.moment(datetime.fromtimestamp(each.due, zone)), checked.get(each.id)
        if check and check.paused and each.id != resumed:
            when = "⏸ " + t("Paused")
            paused.append(Button(f"▶️ {len(rows) + 1}", f"rewatch:{each.id}"))
        when += each.cron and f" 🔁 {in_words(each.cron)}"
        when += f" · 👁 {_last_check(check, zone)}" if each.watch else ""
        rows[f"unremind:{each.id}"] = f"{when} · {clip(each.author.name, 20)}: {each.text}"
    text, buttons = listing(rows, str(zone))
    empty = t("There are no reminders here. Ask me to set one.")
    incoming.reply(text if rows else empty, buttons + grid(paused, 5))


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


async def _own(incoming: Incoming, name: str) -> Reminder:
    if not (found := await incoming.read(store.reminder(incoming.place, name))):
        raise stale()
    await incoming.require(Right.MANAGE, found.author.id)
    return found


async def cancel(incoming: Incoming, name: str) -> None:
    incoming.write(*store.cancel(await _own(incoming, name)))
    await show(incoming, "", without=name)


async def resume(incoming: Incoming, name: str) -> None:
    watcher = await _own(incoming, name)
    last = (await incoming.read(store.last_checks(incoming.place))).get(name)
    if not last or not last.paused:
        raise stale()
    incoming.write(*store.note_check(watcher, LastCheck(last.at, last.outcome)), checks.start(watcher))
    await show(incoming, "", resumed=name)


async def on_end(view: RunView) -> list[Write]:
    return [*await cancel_replaced(view), *await once.keep_if_unseen(view)]


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    waiting = await database.read(reminders(erasure.place))
    return [write for r in waiting if erasure.takes(r.place.topic, r.author.id) for write in store.cancel(r)]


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
        export=lambda place: reminders(place).map(
            lambda found: [f"⏰ {r.author.name}: {r.text}" for r in found]
        ),
    ),
    runs=RunHooks(prepare=Prepare(when_scheduled), on_end=on_end),
    process=ProcessHooks(at_start=[zones.rezone()]),
)
