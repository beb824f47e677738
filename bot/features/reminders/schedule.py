"""Working out when a reminder is due. The present is always an argument."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise

from cronsim import CronSim, CronSimError

FORMS = 'Write "in 90 minutes", "18:30", "2030-05-17 09:00", or cron such as "0 8 * * 1-5".'
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
AMOUNT = rf"(\d{{1,6}}(?:\.\d+)?|an?\b) ?({UNIT})(?![a-z])"
MOMENT = re.compile(
    r"(?:(?P<day>today|tomorrow|\d{4}-\d\d-\d\d)[ t])?(?:at )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::\d\d)?|(?= ?[ap]m)) ?(?P<half>[ap]m)?"
)
SHORTEST_REPEAT = timedelta(minutes=10)
FURTHEST = timedelta(days=5 * 366)


def parse(when: str, now: datetime) -> tuple[datetime, str]:
    """Return the first time that is due, in `now`'s zone, and the cron expression if it repeats.

    Raises ValueError with a sentence for the model.
    """
    when = _tidy(when)
    cron = ""
    if re.fullmatch(rf"(?:in )?(?:{AMOUNT}(?:,? (?:and )?)?)+", when):
        due = _after(when, now)
    elif moment := MOMENT.fullmatch(when):
        due = _at(moment, now)
    elif len(when.split()) == 5:
        cron = when
        due = _first_of(cron, now)
    else:
        raise ValueError(f"That time is not understood. {FORMS}")
    if due.timestamp() <= now.timestamp():
        raise ValueError(f"That time has passed: it is {now:%Y-%m-%d %H:%M} here.")
    if due - now > FURTHEST:
        raise ValueError("That is more than five years away.")
    return due.astimezone(UTC).astimezone(now.tzinfo), cron


def on_the_clock(when: str, due: datetime) -> str:
    """Return a time that `parse` reads as the same time on the clock in any zone, until it is due.

    It is empty for a span, such as "in an hour", and for a cron expression.
    """
    moment = MOMENT.fullmatch(_tidy(when))
    if not moment:
        return ""
    return f"{due:%Y-%m-%d %H:%M}" if moment["day"] else moment[0]


def within_the_hour(when: str) -> bool:
    """Whether it is a cron expression with more than one minute."""
    fields = _tidy(when).split()
    return len(fields) == 5 and bool(re.search(r"[*,/]|\d-", fields[0]))


def following(cron: str, after: datetime) -> datetime | None:
    return next(_times(cron, after), None)


def _tidy(when: str) -> str:
    return " ".join(when[:100].lower().split())


def _times(cron: str, after: datetime) -> Iterator[datetime]:
    """Yield a cron expression's later times.

    In the hour that comes twice, the library may begin with one that has passed.
    """
    return (due for due in CronSim(cron, after) if due.timestamp() > after.timestamp())


def _after(when: str, now: datetime) -> datetime:
    """Days keep the time on the clock across a change to or from summer time; hours are real hours."""
    days = elapsed = timedelta()
    for amount, unit in re.findall(AMOUNT, when):
        seconds = (1 if amount[0] == "a" else float(amount)) * SECONDS[unit[0]]
        length = min(timedelta(seconds=seconds), 2 * FURTHEST)
        if unit[0] in "dw":
            days += length
        else:
            elapsed += length
    return (now + days if days else now).astimezone(UTC) + elapsed


def _at(moment: re.Match[str], now: datetime) -> datetime:
    hour = int(moment["hour"])
    day = moment["day"]
    if moment["half"] and hour <= 12:
        hour = hour % 12 + (12 if moment["half"] == "pm" else 0)
    clock = time(hour, int(moment["minute"] or 0))
    if day and day[0].isdigit():
        return datetime.combine(date.fromisoformat(day), clock, now.tzinfo)
    today = datetime.combine(now.date(), clock, now.tzinfo)
    has_passed = today.timestamp() <= now.timestamp()
    if day == "tomorrow" or (not day and has_passed):
        return today + timedelta(days=1)
    return today


def _first_of(cron: str, now: datetime) -> datetime:
    try:
        times = list(islice(_times(cron, now), 25))
    except CronSimError:
        times = []
    if not times:
        raise ValueError(f"That time is not understood. {FORMS}")
    if any(b.timestamp() - a.timestamp() < SHORTEST_REPEAT.seconds for a, b in pairwise(times)):
        raise ValueError("A reminder may repeat every 10 minutes at most.")
    return times[0]
