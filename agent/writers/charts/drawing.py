"""Drawing a checked chart, with few and large letters: it is read on a phone."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from agent.writers.charts import lettering
from agent.writers.charts.fields import Chart
from agent.writers.charts.lettering import ems, fitted
from agent.writers.charts.x_axis import label_x
from agent.writers.charts.x_positions import places_of

# Lengths are in ems of the ordinary text.
POINTS, DPI = 12, 180
WIDTH, PLOT_HEIGHT, MARGIN, LINE = 36, 19, 1.2, 1.25
INNER = WIDTH - 2 * MARGIN
TITLE_SCALE, SMALL = 1.3, 0.85
MAX_ROWS, MAX_ROW_BARS, MAX_SLICES = 40, 80, 9
MAX_MARKED = 31  # points of a line
FLAT = 0.04  # of the axis: a series that spans less cannot be read
INK, FAINT, GREY = "#1f2933", "#e4e7eb", "#9aa5b1"
COLOURS = [
    "#2f6fde", "#f28e2b", "#2ca06c", "#d9434e", "#8e62c9", "#17b0c4", "#8c5a3c",
    "#e377c2", "#b5b021", "#4b5563",
]  # fmt: skip
STYLE: dict[Any, Any] = {
    "font.family": lettering.FAMILIES, "font.size": POINTS, "text.parse_math": False, "text.color": INK,
    "axes.edgecolor": GREY, "axes.axisbelow": True, "grid.color": FAINT, "hatch.color": "white",
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": False,
    "xtick.color": GREY, "xtick.labelcolor": INK, "ytick.labelcolor": INK, "ytick.major.size": 0,
    "xtick.major.pad": 5,
}  # fmt: skip


class Page:
    """Filled from the top down. matplotlib's own layouts would draw everything twice."""

    def __init__(self) -> None:
        self.figure = Figure(dpi=DPI)
        self.axes: Any = self.figure.add_axes((0, 0, 1, 1))
        self.notes: list[str] = []
        self.shortened: list[str] = []
        self._texts: list[tuple[float, float, str, dict[str, Any]]] = []
        self._plot = 0.0, 0.0, 0.0, 0.0
        self._y = MARGIN

    def fitted(self, text: str, width: float, lines: int = 1) -> str:
        shown = fitted(text, width, lines)
        if lettering.is_shortened(shown, text):
            self.shortened.append(shown)
        return shown

    def title(self, text: str) -> None:
        if text := self.fitted(text, INNER / TITLE_SCALE, 3):
            self._texts.append((MARGIN, self._y, text, {"size": POINTS * TITLE_SCALE, "va": "top"}))
            self._y += (text.count("\n") + 1) * LINE * TITLE_SCALE + 0.4

    def legend(self, entries: Sequence[tuple[str, str, str]]) -> None:
        """Each is a sign, its colour and a name. They flow like words."""
        x = 0.0
        for sign, colour, name in entries:
            indent, name = ems(sign) + 0.4, self.fitted(name, INNER - 3)
            if x and x + indent + ems(name) > INNER:
                x, self._y = 0, self._y + 1.4
            self._texts.append((MARGIN + x, self._y + 1, sign, {"color": colour}))
            self._texts.append((MARGIN + x + indent, self._y + 1, name, {}))
            x += indent + ems(name) + 1.2
        self._y += 1.7

    def row(self, colour: str, name: str, figure: str) -> None:
        self._texts.append((WIDTH - MARGIN, self._y + 1, figure, {"ha": "right"}))
        self.legend([("■", colour, self.fitted(name, INNER - ems(figure) - 2.5))])

    def plot(self, left: float, height: float, below: float, right: float = 0) -> None:
        self._plot = MARGIN + left, self._y + 0.6, INNER - left - right, height
        self._y += 0.6 + height + below

    def png(self) -> bytes:
        height = self._y + MARGIN / 2
        self.figure.set_size_inches(WIDTH * POINTS / 72, height * POINTS / 72)
        left, top, wide, high = self._plot
        self.axes.set_position((left / WIDTH, 1 - (top + high) / height, wide / WIDTH, high / height))
        for x, y, text, style in self._texts:
            self.figure.text(x / WIDTH, 1 - y / height, text, **style)
        pixels, size = FigureCanvasAgg(self.figure).print_to_buffer()  # type: ignore[no-untyped-call]
        Image.frombytes("RGBA", size, pixels).convert("RGB").save(out := io.BytesIO(), "PNG")
        return out.getvalue()


def as_png(chart: Chart) -> tuple[bytes, str]:
    """The picture, and what the model should know of it."""
    with matplotlib.rc_context(STYLE):
        page = Page()
        page.title(chart.title)
        {"pie": _pie, "bar": _bars}.get(chart.kind, _points)(page, chart)
        if signs := lettering.lacking("".join([chart.title, *chart.series, *chart.labels])):
            page.notes.append(f"The font lacks signs such as {signs[:5]}: tell the user what they say.")
        if page.shortened:
            example = " ".join(page.shortened[0].split())
            page.notes.append(f"Texts that are too long lose their middle, as in {example!r}.")
        return page.png(), " ".join([*chart.notes, *page.notes])


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _key(page: Page, chart: Chart, sign: str, second_sign: str) -> None:
    """Once the colours run out, they come again with another sign."""
    signs = [sign] * len(COLOURS) + [second_sign] * len(COLOURS)
    if list(chart.series) not in ([""], [chart.title]):
        page.legend([(signs[n], _colour(n), name) for n, name in enumerate(chart.series)])


def _scale(axis: Any, most: int) -> float:
    """Marks the axis of the values, and gives the width of its widest number."""
    low, high = axis.get_view_interval()
    whole = high - low >= 2 and high - low < 20
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)
    places = [place for place in locator.tick_values(low, high) if low <= place <= high]
    axis.set_ticks(places, texts := lettering.ticks(places))
    axis.grid(True)
    return max(map(ems, texts), default=0)


def _upright(page: Page, chart: Chart, places: Sequence[float], timed: bool = False) -> None:
    left = _scale(page.axes.yaxis, 6) + 0.5
    shown = label_x(page.axes, chart, places, timed, INNER - left, left)
    page.plot(left, PLOT_HEIGHT, 0.8 + LINE * max((text.count("\n") + 1 for text in shown), default=1))
    whole = "".join(chart.labels)
    page.shortened += [text for text in shown if lettering.is_shortened(text, whole)]
    if isinstance(places, range) and len(shown) < len(places) and not _are_ordered(chart.labels):
        page.notes.append("Only some of the labels fit. A chart of fewer would name each.")


def _are_ordered(labels: Sequence[str]) -> bool:
    """Of many dates or numbers, some may go unlabelled."""
    return len(labels) > 8 and all(re.fullmatch(r"[-\d.:/ TQW]+", label) for label in labels)


def _note_flat_series(page: Page, chart: Chart) -> None:
    """All series share one axis, on which a small one is lost beside a large one."""
    known = {name: [v for v in values if not math.isnan(v)] for name, values in chart.series.items()}
    origin = [0.0] if chart.kind == "bar" else []
    every = [value for values in known.values() for value in values] + origin
    least = FLAT * (max(every) - min(every))
    flat = [
        repr(name)
        for name, values in known.items()
        if any(values)
        and (max(map(abs, values)) < least or 0 < max(values + origin) - min(values + origin) < least)
    ]
    if flat:
        page.notes.append(
            f"All series share one axis, on which {', '.join(flat)} cannot be read: it looks flat. "
            "Give it a chart of its own, or tell the user."
        )


def _bars(page: Page, chart: Chart) -> None:
    axes, count, groups = page.axes, len(chart.series), len(chart.labels)
    slot = (INNER - 3) / groups
    cramped = any(ems(word) > slot - 0.4 for label in chart.labels for word in label.split())
    cramped |= any(ems(label) > 1.6 * slot for label in chart.labels)
    rows = (
        cramped and not _are_ordered(chart.labels) and groups <= MAX_ROWS and groups * count <= MAX_ROW_BARS
    )
    _key(page, chart, "■", "▨")
    every = [value for values in chart.series.values() for value in values]
    known = [value for value in every if not math.isnan(value)]
    written = dict(zip(known, lettering.distinct(known), strict=True))
    texts = [written.get(value, "") for value in every]
    widest, thickness = max(map(ems, texts)) * SMALL, 0.8 / count
    labelled = rows or widest < slot * (1 if count == 1 else thickness) - 0.15
    for n, values in enumerate(chart.series.values()):
        places = [place - 0.4 + (n + 0.5) * thickness for place in range(groups)]
        _draw_bars(axes, places, values, thickness, rows, n)
        for place, value, text in zip(places, values, texts[n * groups :], strict=False):
            if labelled and text:
                _write_value(axes, place, value, text, rows)
    low, high = min(0, *known), max(0, *known) if any(known) else 1
    (axes.axvline if rows else axes.axhline)(0, color=GREY, linewidth=1)
    if rows:
        names = [page.fitted(label, INNER * 0.42, 2) for label in chart.labels]
        left, lines = max(map(ems, names)) + 0.6, max(name.count("\n") + 1 for name in names)
        ends = (low < 0) + (max(known) >= 0)
        room = (high - low) * (widest + 0.5) / max(INNER - left - ends * (widest + 0.5), 4)
        axes.set(xlim=(low - room * (low < 0), high + room * (ends > (low < 0))), xticks=[])
        axes.set_ylim(groups - 0.5, -0.5)
        axes.set_yticks(range(groups), names)
        axes.spines["bottom"].set_visible(False)
        page.plot(left, groups * max(1.6 * lines, 1.15 * count + 0.3, min(3, 14 / groups)), 0.4)
    else:
        room, side = (high - low) * 0.09, max(0.6, 2 - groups / 2)
        axes.set(ylim=(low - room * (low < 0), high + room), xlim=(-side, groups - 1 + side))
        _upright(page, chart, range(groups))
    _note_flat_series(page, chart)


def _draw_bars(
    axes: Any, places: Sequence[float], values: Sequence[float], thickness: float, rows: bool, number: int
) -> None:
    """As one collection, since hundreds of separate bars take seconds."""
    half = thickness / 2
    boxes = [
        [
            corner[::-1] if rows else corner
            for corner in [(p - half, 0), (p - half, v), (p + half, v), (p + half, 0)]
        ]
        for p, v in zip(places, values, strict=True)
        if not math.isnan(v)
    ]
    hatch = "////" if number >= len(COLOURS) else None
    bars = PolyCollection(boxes, facecolor=_colour(number), linewidth=0, hatch=hatch, snap=len(boxes) < 100)
    axes.add_collection(bars, autolim=False)


def _write_value(axes: Any, place: float, value: float, text: str, rows: bool) -> None:
    away = -3 if value < 0 else 3
    style = {"textcoords": "offset points", "size": POINTS * SMALL}
    if rows:
        axes.annotate(
            text,
            (value, place),
            (away, 0),
            ha="right" if value < 0 else "left",
            va="center_baseline",
            **style,
        )
    else:
        axes.annotate(
            text, (place, value), (0, away), ha="center", va="top" if value < 0 else "bottom", **style
        )


def _points(page: Page, chart: Chart) -> None:
    places, timed, note = places_of(chart)
    if note:
        page.notes.append(note)
    line, many = chart.kind == "line", len(chart.labels) * len(chart.series)
    _key(page, chart, *(("━━", "╸╸") if line else ("●", "▲")))
    for n, values in enumerate(chart.series.values()):
        xs, ys = zip(*sorted(zip(places, values, strict=True), key=lambda point: point[0]), strict=True)
        again = n >= len(COLOURS)
        if line:
            gaps = [True, *map(math.isnan, ys), True]
            # A point between two gaps has no line to show it.
            marked = [
                (len(ys) <= MAX_MARKED and many <= 100) or (gaps[i] and gaps[i + 2]) for i in range(len(ys))
            ]
            style = {"marker": "o", "markevery": marked, "ms": 4.5, "lw": 2.2 if many <= 150 else 1.3}
            page.axes.plot(xs, ys, "--" if again else "-", color=_colour(n), **style)
        else:
            style = {
                "ms": 8 if many <= 60 else 5 if many <= 2_000 else 2,
                "alpha": 0.85 if many <= 60 else 0.6,
            }
            page.axes.plot(xs, ys, "^" if again else "o", color=_colour(n), mew=0, **style)
    _upright(page, chart, places, timed)
    _note_flat_series(page, chart)


def _pie(page: Page, chart: Chart) -> None:
    [(name, values)] = chart.series.items()
    if not chart.title:
        page.title(name)
    slices = sorted(
        ((v, label) for v, label in zip(values, chart.labels, strict=True) if v >= 0), key=lambda s: -s[0]
    )
    if len(slices) < len(values):
        page.notes.append("Labels that have no value are left out.")
    colours = COLOURS[: len(slices)]
    if len(slices) > MAX_SLICES + 1:
        slices, rest = slices[:MAX_SLICES], slices[MAX_SLICES:]
        slices.append((sum(value for value, _ in rest), f"… (+{len(rest)})"))
        colours[-1] = GREY
        page.notes.append(f"The {len(rest)} smallest slices are drawn as one.")
    sizes = [value for value, _ in slices]
    shares = [size / sum(sizes) for size in sizes]
    page.axes.pie(
        shares,
        labels=[f"{share:.0%}" * (share >= 0.045) for share in shares],
        labeldistance=0.72,
        colors=colours,
        startangle=90,
        counterclock=False,
        wedgeprops={"edgecolor": "white", "linewidth": 1.5, "width": 0.56},
        textprops={"color": "white", "ha": "center"},
    )
    page.axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02))
    page.plot(0, PLOT_HEIGHT, 0.8)
    for (_, label), colour, share, size in zip(
        slices, colours, shares, lettering.distinct(sizes), strict=True
    ):
        page.row(colour, label, f"{size}  ·  {share:.1%}")
