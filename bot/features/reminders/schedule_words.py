"""A cron expression in words."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from agent.tool import Arguments
from bot.language import t

MAX_TIMES = 6  # of a day, that are listed although they have a pattern


def in_words(cron: str) -> str:
    """Describe a cron expression. Any other text is returned as it is."""
    try:
        if len(cron) > 200 or len(cron.split()) != 5:
            return cron
        fields = CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC))
    except (CronSimError, TypeError, AssertionError):  # it does not check all that it is given
        return cron
    days = _days(fields)
    times = _times(sorted(fields.minutes), sorted(fields.hours))
    if len(fields.months) < 12:
        names = t("January February March April May June July August September October November December")
        months = _listed(names.split()[month - 1] for month in sorted(fields.months))
        days = t("{days}, only in {months}", days=days or t("every day"), months=months)
    if isinstance(times, list):
        return t("{days} at {times}", days=days or t("every day"), times=_listed(times))
    return t("{times}, {days}", times=times, days=days) if days else times


def worded(arguments: Arguments) -> Arguments:
    """Return the arguments of `set_reminder` as a person reads them."""
    when = arguments.get("when")
    return arguments | {"when": in_words(when)} if isinstance(when, str) else arguments


def _times(minutes: Sequence[int], hours: Sequence[int]) -> list[str] | str:
    """Return each time of day, or a description of their pattern if there are many."""
    runs = _runs(hours)
    count = len(minutes) * len(hours)
    hours_apart = _step(hours, 24)
    if count > MAX_TIMES and minutes == [0] and hours_apart > 1:
        return t("every {count} hours", count=hours_apart)
    if count <= MAX_TIMES or (len(minutes) == 1 and any(first == last for first, last in runs)):
        return [f"{hour:02}:{minute:02}" for hour in hours for minute in minutes]
    if minutes == [0]:
        pace = t("every hour")
    elif step := _step(minutes, 60):
        pace = t("every minute") if step == 1 else t("every {count} minutes", count=step)
    else:
        pace = t("every hour at {minutes}", minutes=_listed(f":{minute:02}" for minute in minutes))
    spans = _listed(f"{first:02}:{minutes[0]:02}–{last:02}:{minutes[-1]:02}" for first, last in runs)
    return pace if len(hours) == 24 else f"{pace} ({spans})"


def _days(fields: CronSim) -> str:
    """Describe the days. The text is empty if it is every day."""
    dates = _dates(fields.days)
    weekdays = _weekdays(fields.weekdays)
    if not (dates and weekdays):
        return (dates or weekdays) if fields.day_and else ""
    if fields.day_and:
        return t("{dates}, but only {weekdays}", dates=dates, weekdays=weekdays)
    return t("{dates}, and also {weekdays}", dates=dates, weekdays=weekdays)


def _dates(days: Collection[int]) -> str:
    numbers = sorted(day for day in days if day > 0)
    if len(numbers) == 31:
        return ""
    spans = []
    for first, last in _runs(numbers):
        if last - first > 1:
            spans.append(f"{first}–{last}")
        else:
            spans += map(str, range(first, last + 1))
    parts = []
    if spans:
        parts.append(t("on day {days} of the month", days=_listed(spans)))
    if CronSim.LAST in days:
        parts.append(t("on the last day of the month"))
    if CronSim.LAST_WEEKDAY in days:
        parts.append(t("on the last weekday of the month"))
    return _listed(parts)


def _weekdays(chosen: Collection[int | tuple[int, int]]) -> str:
    # Cron has both 0 and 7 for Sunday. Here Monday is 0 and Sunday is 6.
    weekly = sorted({(day - 1) % 7 for day in chosen if isinstance(day, int)})
    monthly = sorted({((day[0] - 1) % 7, day[1]) for day in chosen if isinstance(day, tuple)})
    if len(weekly) == 7:
        return ""
    parts = []
    if weekly == [0, 1, 2, 3, 4]:
        parts.append(t("on weekdays"))
    elif weekly:
        plurals = t("Mondays Tuesdays Wednesdays Thursdays Fridays Saturdays Sundays").split()
        parts.append(t("on {weekdays}", weekdays=_listed(plurals[day] for day in weekly)))
    names = t("Monday Tuesday Wednesday Thursday Friday Saturday Sunday").split()
    ordinal_words = t("first second third fourth fifth last").split()
    ordinals = dict(zip([1, 2, 3, 4, 5, CronSim.LAST], ordinal_words, strict=True))
    for day, week in monthly:
        parts.append(t("on the {nth} {weekday} of the month", nth=ordinals[week], weekday=names[day]))
    return _listed(parts)


def _step(values: Sequence[int], cycle: int) -> int:
    """Return the distance between the values if they start at 0 and fill the cycle evenly, or else 0."""
    step, left = divmod(cycle, len(values))
    return step if len(values) > 1 and not left and values == list(range(0, cycle, step)) else 0


def _runs(values: Sequence[int]) -> list[tuple[int, int]]:
    """Return the first and the last of each run of consecutive values."""
    firsts = [value for value in values if value - 1 not in values]
    lasts = [value for value in values if value + 1 not in values]
    return list(zip(firsts, lasts, strict=True))


def _listed(items: Iterable[str]) -> str:
    *others, last = list(items) or [""]
    return t("{others} and {last}", others=", ".join(others), last=last) if others else last
