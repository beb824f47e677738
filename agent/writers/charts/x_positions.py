"""Works out where the labels of a line or scatter chart lie along its x axis."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from agent.writers.charts.fields import Chart

DAY_SECONDS = 86_400
# Each shape of label, with the ways to read it. A time of day may follow.
SHAPES = {
    r"(19|20)\d{6}": ["%Y%m%d"],
    r"(19|20)\d{4}": ["%Y%m"],
    r"\d{4}[-/]\d\d?": ["%Y/%m"],
    r"\d\d?[-/]\d{4}|\d\d\.\d{4}": ["%m/%Y"],
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ["%Y/%m/%d"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d/%m/%Y"],
    r"\d\d?[-/]\d\d?[-/]\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?\.\d\d?\.\d\d": ["%d/%m/%y"],
    r"\d\d?[-/]\d\d?[-/]\d\d": ["%d/%m/%y", "%m/%d/%y", "%y/%m/%d"],
}
CLOCKS = ("", " %H:%M", " %H:%M:%S")  # by the count of colons
IN_FIGURES = re.compile(r"\d[-/.:]\d|\d.*\b\d{4}\b")  # such as 03/04, 9:30 and 3 April 2026
EVENLY = "The labels are spaced evenly, in your order. Numbers in order or ISO dates lie at true distances."


class Places(NamedTuple):
    xs: Sequence[float]  # a range, if the labels are just spaced evenly
    timed: bool = False  # if so, `xs` are days since 1970, as matplotlib has them
    note: str = ""


def places_of(chart: Chart) -> Places:
    if dated := _as_dates(chart.labels, are_numbers=bool(chart.xs)):
        return dated
    # Numbers that are out of order, such as the weeks 51, 52, 1, would make a line run back.
    if chart.xs and (chart.kind != "line" or _is_monotonic(chart.xs)):
        return Places(chart.xs)
    measured = chart.xs or all(map(IN_FIGURES.search, chart.labels))
    return Places(range(len(chart.labels)), note=EVENLY if measured and len(chart.labels) > 2 else "")


def _as_dates(labels: Sequence[str], are_numbers: bool) -> Places | None:
    """Places the labels in time, if all are dates that can be read in only one way.

    Where several readings are possible, only those that put the dates in order count.
    """
    iso_days = None if are_numbers else _days(labels, None)
    if iso_days:
        return Places(iso_days, timed=True)
    dates = [label.partition(" ")[0] for label in labels]
    forms = _date_forms(dates)
    if are_numbers and not all(map(str.isdigit, labels)):
        return None
    attempts = [_days(labels, form) for form in forms]
    readings = [days for days in attempts if days]
    if len(readings) > 1:
        readings = [days for days in readings if _is_monotonic(days)]
    if not readings or any(days != readings[0] for days in readings):
        return None
    last = datetime.fromtimestamp(readings[0][-1] * DAY_SECONDS, UTC)
    guessed = are_numbers or len(forms) > 1
    note = f"The labels are read as dates: {labels[-1]} is {last:%Y-%m-%d}." if guessed else ""
    return Places(readings[0], True, note)


def _date_forms(dates: list[str]) -> list[str]:
    for shape, forms in SHAPES.items():
        if all(re.fullmatch(shape, date) for date in dates):
            return forms
    return []


def _days(labels: Sequence[str], form: str | None) -> list[float] | None:
    """Reads the labels as days since 1970, or returns None.

    With no form, they are read as ISO 8601. A time with a zone is put in the zone of the first label.
    """
    try:
        moments = [_moment(label, form) for label in labels]
    except ValueError:
        return None
    zone = moments[0].tzinfo or UTC
    clocks = (when.astimezone(zone) if when.tzinfo else when for when in moments)
    return [when.replace(tzinfo=UTC).timestamp() / DAY_SECONDS for when in clocks]


def _moment(label: str, form: str | None) -> datetime:
    if form is None:
        return datetime.fromisoformat(label)
    clock = CLOCKS[min(label.count(":"), 2)]
    return datetime.strptime(re.sub(r"[-.]", "/", label), form + clock).replace(tzinfo=UTC)


def _is_monotonic(places: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(places)) or all(a > b for a, b in pairwise(places))
