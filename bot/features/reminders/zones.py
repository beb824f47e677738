"""Keeping reminders at their time on the clock when a chat's zone changes."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import ClassVar

from bot.chat import Place
from bot.features.reminders import schedule, store
from bot.features.reminders.store import Reminder, reminders
from bot.intake.incoming import Incoming
from bot.jobs import Job, dump_job
from bot.language import t
from bot.policy.access import Caller
from bot.policy.options import Options
from bot.runtime import Runtime
from bot.store import choices, upkeep
from bot.store.ops import Write
from bot.store.queue import Lease, push
from bot.view import notices
from bot.view.post import clip

TEXT_CHARS = 40  # so that a line for each reminder fits the reply


@dataclass(frozen=True, slots=True)
class Rezone(Job):
    kind: ClassVar[str] = "rezone"

    def apology(self) -> str:
        return ""


def rezone() -> Write:
    """Queue the job. One may be running with an older default zone, so a second may wait behind it."""
    return push("chores", "rezone", dump_job(Rezone()), cap=2)


async def follow_zone(incoming: Incoming, option: str, before: Caller) -> None:
    if option != "timezone":
        return
    zone = incoming.caller.options.timezone
    if zone != before.options.timezone:
        times = _new_times(zone, await incoming.read(reminders(incoming.place)))
        moved = {reminder: due for reminder, due in times.items() if due}
        stuck = {each: datetime.fromtimestamp(each.due, zone) for each in times if each not in moved}
        incoming.write(*_moving(times))
        _tell(incoming, t("I have moved these, so that they keep their time on the clock:"), moved)
        _tell(incoming, t("The time of these has passed in the new zone, so I have not moved them:"), stuck)
    if incoming.caller.record.defaults != before.record.defaults:
        incoming.write(rezone())
        incoming.postscripts.append(
            t("In chats that follow the default, reminders keep their time on the clock.")
        )


async def move_all(runtime: Runtime, lease: Lease, _: Rezone) -> None:
    """Put each chat's reminders on its present clock, since the default zone may have changed."""
    async for key in upkeep.keys(runtime.database, "reminders:*"):
        place = Place.private_chat(int(key.partition(":")[2]))
        stored = choices.choices([place.chat, choices.DEFAULTS])
        waiting = reminders(place)
        got = await runtime.database.gather(stored, waiting)
        chosen, defaults = got[stored]
        zone = Options(runtime, chosen, defaults).timezone
        writes = _moving(_new_times(zone, got[waiting]))
        if writes:
            await lease.commit(*writes)
    await lease.finish()


def _new_times(zone: tzinfo, waiting: list[Reminder]) -> dict[Reminder, datetime | None]:
    """Return the reminders that this zone's clock puts at another moment, with None where that has passed.

    One that is due already is left to fire.
    """
    now = datetime.now(zone)
    times = {}
    for reminder in waiting:
        follows_the_clock = reminder.cron or reminder.clock
        if follows_the_clock and reminder.due > now.timestamp():
            due = _next_time(reminder, now)
            if not due or due.timestamp() != reminder.due:
                times[reminder] = due
    return times


def _next_time(reminder: Reminder, now: datetime) -> datetime | None:
    try:
        if reminder.cron:
            return schedule.following(reminder.cron, now)
        return schedule.parse(reminder.clock, now)[0]
    except ValueError:
        return None


def _moving(times: dict[Reminder, datetime | None]) -> list[Write]:
    writes = []
    for reminder, due in times.items():
        if due:
            writes += store.move(reminder, due.timestamp())
    return writes


def _tell(incoming: Incoming, heading: str, times: dict[Reminder, datetime]) -> None:
    if times:
        lines = (f"⏰ {notices.moment(due)} · {clip(each.text, TEXT_CHARS)}" for each, due in times.items())
        incoming.postscripts.append("\n".join([heading, *lines]))
