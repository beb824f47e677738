"""Writes the labels under a chart, level and never over each other. Lengths are in ems."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import matplotlib.dates
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from agent.writers.charts import lettering
from agent.writers.charts.fields import BARS, Chart
from agent.writers.charts.lettering import ems, fitted

dates: Any = matplotlib.dates  # it has no types

GAP = 0.7  # ems between two labels
OVERHANG = 0.8  # into the margin
LONGEST = 9  # the widest that a label may be, where not all fit
FEW = 8  # up to this many dates or numbers each get a tick of their own
FIRST_DAY = -719_000  # counted from 1970; `datetime` has only the years 1 to 9999
LAST_DAY = 2_932_000

Ticks = list[tuple[float, str]]


def label_x(
    axes: Any, chart: Chart, places: Sequence[float], timed: bool, width: float, left: float
) -> list[str]:
    """Labels a plot that is `width` wide and has `left` to spare beside it. Returns the texts shown."""
    evenly_spaced = isinstance(places, range)
    if evenly_spaced and chart.kind not in BARS:
        side = 0.5 if len(places) <= 2 * FEW else len(places) * 0.03
        axes.set_xlim(-side, len(places) - 1 + side)
    low, high = axes.get_xlim()
    scale = width / (high - low)
    if evenly_spaced:
        ticks = _label_ticks(chart.labels, scale)
    elif len(places) <= FEW and (timed or chart.kind == "line"):
        ticks = sorted(zip(places, (fitted(label, LONGEST, 2) for label in chart.labels), strict=True))
    elif timed:
        ticks = _date_ticks(low, high)
    else:
        ticks = _number_ticks(places, low, high)
    kept = []
    overhangs = []
    free_from = -math.inf
    for place, text in ticks:
        centre = (place - low) * scale
        half = ems(text) / 2
        # One that would run off the page is moved in.
        moved = min(max(centre, half - left - OVERHANG), width + OVERHANG - half)
        if low <= place <= high and moved - half >= free_from:
            kept.append((place, text))
            overhangs.append(centre - moved)
            free_from = moved + half + GAP / 3
    axes.set_xticks([place for place, _ in kept], [text for _, text in kept])
    for overhang, label in zip(overhangs, axes.get_xticklabels(), strict=True):
        shift = ScaledTranslation(-overhang * label.get_size() / 72, 0, axes.figure.dpi_scale_trans)
        label.set_transform(label.get_transform() + shift)
    return [text for _, text in kept]


def _label_ticks(labels: Sequence[str], slot: float) -> Ticks:
    """Shows every label if its words fit in a slot, and otherwise every nth."""
    sample = labels[:: len(labels) // 200 + 1]
    needed = min(LONGEST, max(map(_wrapped_width, sample)))
    gap = GAP if needed > 2.5 else GAP / 2  # twelve months should fit
    if needed > 4 and len(labels) > 2 * FEW:
        gap += 1  # so that the first can move in from the edge
    step = math.ceil((needed + gap) / slot)
    return [(n, fitted(labels[n], step * slot - gap + 0.01, 3)) for n in range(0, len(labels), step)]


def _wrapped_width(label: str) -> float:
    """Estimates the width that a label needs on up to three lines, with no word broken."""
    longest_word = max(map(ems, label.split()), default=0)
    return max(ems(label) / 2.4, longest_word)


def _date_ticks(low: float, high: float) -> Ticks:
    """Writes dates in figures, which every language reads."""
    locator: Any = dates.AutoDateLocator(UTC, minticks=3, maxticks=7)
    span = [dates.num2date(min(max(day, FIRST_DAY), LAST_DAY)) for day in (low, high)]
    places = [float(place) for place in locator.tick_values(*span) if low <= place <= high]
    moments = dates.num2date(places)
    first_form, second_form = _date_forms(moments)
    ticks = []
    previous = ""
    for place, moment in zip(places, moments, strict=True):
        text = moment.strftime(first_form)
        second_line = moment.strftime(second_form)
        if second_line != previous:
            text += f"\n{second_line}"
        previous = second_line
        ticks.append((place, text))
    return ticks


def _date_forms(moments: Sequence[datetime]) -> tuple[str, str]:
    """Returns the forms of a tick's two lines. The second line is written only where it changes."""
    if any(moment.second for moment in moments):
        return "%H:%M:%S", "%Y-%m-%d"
    if any(moment.hour or moment.minute for moment in moments):
        return "%H:%M", "%Y-%m-%d"
    if any(moment.day > 1 for moment in moments):
        return "%m-%d", "%Y"
    if any(moment.month > 1 for moment in moments):
        return "%Y-%m", ""
    return "%Y", ""


def _number_ticks(places: Sequence[float], low: float, high: float) -> Ticks:
    whole = all(float(place).is_integer() for place in places)
    ticks = list(MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
    return list(zip(ticks, lettering.ticks(ticks), strict=True))
