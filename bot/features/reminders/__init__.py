"""Reminders, scheduled questions and watchers: setting, listing and firing them."""

import time
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from agent import Agent
from agent.transcript import last_turn
from bot.access import Caller, Right, Role, meet
from bot.chat import Place
from bot.delivery import outbox
from bot.feature import Command, Erasure, Feature, OnPress
from bot.features.reminders import checks, judging, replacing, schedule, store
from bot.features.reminders.setting import set_reminder
from bot.features.reminders.store import MAX_REMINDERS, LastCheck, Remind, Reminder, reminders
from bot.intake.incoming import Incoming, stale
from bot.jobs import Ask, dump_job
from bot.language import t
from bot.options import Options
from bot.run import scratch
from bot.run.prepare import Prepare, Scope, told
from bot.runtime import Runtime
from bot.store import choices, questions, upkeep
from bot.store.database import Database
from bot.store.ops import Write
from bot.store.queue import Lease, push
from bot.view import notices
from bot.view.post import Button, clip, grid, listing
from bot.view.schedules import in_words

SCHEDULED = "This question was scheduled earlier and is due now. Answer it; do not schedule it again."


@dataclass(frozen=True, slots=True)
class Rezone:
    def apology(self) -> str:
        return ""


def moved_to(zone: tzinfo, waiting: list[Reminder]) -> list[Write]:
    """Those that repeat keep their time on the clock. One that is due already is left to fire."""
    now = datetime.now(zone)
    writes: list[Write] = []
    for old in waiting:
        due = schedule.following(old.cron, now) if old.cron and old.due > now.timestamp() else None
        if due and due.timestamp() != old.due:
            writes += store.move(old, due.timestamp())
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
            stored := choices.choices([place.chat, choices.DEFAULTS]), waiting := reminders(place)
        )
        chosen, defaults = got[stored]
        if writes := moved_to(Options(runtime, chosen, defaults).timezone, got[waiting]):
            await lease.commit(*writes)
    await lease.finish()


async def fire(runtime: Runtime, lease: Lease, job: Remind) -> None:
    """One commit ends the timer, queues what it sends and sets the next, so each fires once."""
    got = await runtime.database.gather(
        found := store.reminder(job.place, job.reminder), pending := questions.pending(job.place)
    )
    if not (reminder := got[found]):
        await lease.finish()
        return
    place = reminder.place
    caller = await meet(runtime, place, reminder.author)
    zone = caller.options.timezone
    # Counted from now, so a long outage leaves one late reminder and not a heap of them.
    now = datetime.fromtimestamp(max(time.time(), reminder.due), zone)
    if reminder.cron and (following := schedule.following(reminder.cron, now)):
        writes = store.move(reminder, following.timestamp())
    else:  # a watcher stays until its check has ended
        writes = [] if reminder.watch else store.cancel(reminder)
    if reminder.watch:
        writes.append(checks.start(reminder))
    elif caller.role >= Role.MEMBER and not caller.record.gone:
        run = f"{reminder.id}-{reminder.due:.0f}"
        if not reminder.ask:
            text = notices.reminder(reminder.text, datetime.fromtimestamp(reminder.due, zone), now)
            writes += outbox.say(place, text, droppable=False)
        elif not any(other.run.startswith(reminder.id) for other in got[pending]):
            writes += questions.enqueue(
                Ask(run, place, reminder.author, reminder.text, reminder.due, scheduled=True)
            )
    await lease.finish(*writes)


async def when_scheduled(_: None, scope: Scope, agent: Agent) -> Agent:
    """A scheduled question cannot schedule another. /retry keeps the mark."""
    if scope.ask.surface == judging.SURFACE:
        return await judging.for_a_check(scope)
    if not last_turn(scope.transcript).question.dictated:
        return agent
    return told(replace(agent, tools=[x for x in agent.tools if x.name != set_reminder.name]), SCHEDULED)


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


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    waiting = await database.read(reminders(erasure.place))
    return [write for r in waiting if erasure.takes(r.place.topic, r.author.id) for write in store.cancel(r)]


FEATURE = Feature(
    commands=[Command("reminders", show, "List and cancel reminders")],
    buttons=[OnPress(r"unremind:(\w+)", cancel), OnPress(r"rewatch:(\w+)", resume)],
    on_option=follow_zone,
    tools=[set_reminder],
    on_end=replacing.cancel_replaced,
    prepare=Prepare(when_scheduled),
    surfaces={judging.SURFACE: lambda *_: judging.Unseen()},
    jobs={
        Remind: fire,
        Rezone: move_all,
        checks.Check: checks.check,
        checks.Review: checks.review,
        checks.Retell: checks.retell,
        scratch.Sweep: scratch.sweep,
    },
    at_start=[rezone()],
    keys={
        "reminders:CHAT": f"reminders, each with a timer among the chores; {MAX_REMINDERS}",
        "checks:CHAT": "each watcher's last check",
        "watched:CHAT:ID": "what a watcher last read and told; 100,000 characters, within the caps",
    },
    erase=erase,
    export=lambda place: reminders(place).map(lambda found: [f"⏰ {r.author.name}: {r.text}" for r in found]),
)
