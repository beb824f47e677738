"""The labels under a chart: level, and never over each other."""

import math
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import matplotlib.dates
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from agent.writers.charts import lettering
from agent.writers.charts.fields import Chart
from agent.writers.charts.lettering import ems, fitted

dates: Any = matplotlib.dates  # it has no types

GAP = 0.7  # ems between two labels
OVERHANG = 0.8  # into the margin
LONGEST = 9  # ems of one, where not all fit
FEW = 8  # dates or numbers are marked where they lie

Marks = list[tuple[float, str]]


def label_x(
    axes: Any, chart: Chart, places: Sequence[float], timed: bool, width: float, left: float
) -> list[str]:
    """For a plot that is `width` ems wide, with `left` to spare beside it. Gives the texts shown."""
    counted = isinstance(places, range)
    if counted and chart.kind != "bar":
        side = 0.5 if len(places) <= 2 * FEW else len(places) * 0.03
        axes.set_xlim(-side, len(places) - 1 + side)
    low, high = axes.get_xlim()
    scale = width / (high - low)
    if counted:
        marks = _named(chart.labels, scale)
    elif len(places) <= FEW and (timed or chart.kind == "line"):
        marks = sorted(zip(places, (fitted(label, LONGEST, 2) for label in chart.labels), strict=True))
    else:
        marks = _calendar(low, high) if timed else _numbered(places, low, high)
    kept, overs, free = [], [], -math.inf
    for place, text in marks:
        centre, half = (place - low) * scale, ems(text) / 2
        # One that would run off the page is moved in.
        moved = min(max(centre, half - left - OVERHANG), width + OVERHANG - half)
        if low <= place <= high and moved - half >= free:
            kept.append((place, text))
            overs.append(centre - moved)
            free = moved + half + GAP / 3
    axes.set_xticks([place for place, _ in kept], [text for _, text in kept])
    for over, label in zip(overs, axes.get_xticklabels(), strict=True):
        shift = ScaledTranslation(-over * label.get_size() / 72, 0, axes.figure.dpi_scale_trans)
        label.set_transform(label.get_transform() + shift)
    return [text for _, text in kept]


def _named(labels: Sequence[str], slot: float) -> Marks:
    """All of them if their words fit, and otherwise every nth."""
    sample = labels[:: len(labels) // 200 + 1]
    needed = min(LONGEST, max(max(ems(label) / 2.4, *map(ems, label.split() or [""])) for label in sample))
    gap = GAP if needed > 2.5 else GAP / 2  # twelve months should fit
    gap += 1 if needed > 4 and len(labels) > 2 * FEW else 0  # room for the first to move in
    step = math.ceil((needed + gap) / slot)
    return [(n, fitted(labels[n], step * slot - gap + 0.01, 3)) for n in range(0, len(labels), step)]


def _calendar(low: float, high: float) -> Marks:
    """In figures, which every language reads."""
    locator: Any = dates.AutoDateLocator(UTC, minticks=3, maxticks=7)
    span = [dates.num2date(min(max(day, -719_000), 2_932_000)) for day in (low, high)]
    places = [float(place) for place in locator.tick_values(*span) if low <= place <= high]
    moments = dates.num2date(places)
    if any(when.hour or when.minute or when.second for when in moments):
        form, under = "%H:%M:%S" if any(when.second for when in moments) else "%H:%M", "%Y-%m-%d"
    elif any(when.day > 1 for when in moments):
        form, under = "%m-%d", "%Y"
    else:
        form, under = "%Y-%m" if any(when.month > 1 for when in moments) else "%Y", ""
    wider = [f"{when:{under}}" if under else "" for when in moments]
    return [
        (place, f"{when:{form}}\n{own * (own != before)}".strip())
        for place, when, own, before in zip(places, moments, wider, ["", *wider], strict=False)
    ]


def _numbered(places: Sequence[float], low: float, high: float) -> Marks:
    whole = all(float(place).is_integer() for place in places)
    ticks = list(MaxNLocator(7, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
    return list(zip(ticks, lettering.ticks(ticks), strict=True))
