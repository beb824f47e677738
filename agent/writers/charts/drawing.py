"""Draws a checked chart with few and large letters, since it is read on a phone."""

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
from agent.writers.charts.fields import BARS, Chart
from agent.writers.charts.lettering import ems, fitted
from agent.writers.charts.x_axis import label_x
from agent.writers.charts.x_positions import places_of

# Lengths are in ems of the ordinary text.
POINTS = 12
DPI = 180
WIDTH = 36
PLOT_HEIGHT = 19
MARGIN = 1.2
LINE = 1.25
INNER = WIDTH - 2 * MARGIN
TITLE_SCALE = 1.3
SMALL = 0.85
AXIS_TITLE = 1.7  # the room that one takes
MAX_ROWS = 40
MAX_ROW_BARS = 80
MAX_SLICES = 9
MAX_MARKED = 31  # points of a line
FLAT = 0.04  # of the axis: a series that spans less cannot be read
INK = "#1f2933"
FAINT = "#e4e7eb"
GREY = "#9aa5b1"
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
    """Lays out a picture from the top down. The layouts of matplotlib would draw everything twice."""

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
        text = self.fitted(text, INNER / TITLE_SCALE, 3)
        if text:
            self._texts.append((MARGIN, self._y, text, {"size": POINTS * TITLE_SCALE, "va": "top"}))
            self._y += (text.count("\n") + 1) * LINE * TITLE_SCALE + 0.4

    def legend(self, entries: Sequence[tuple[str, str, str]]) -> None:
        """Adds entries that flow like words. Each is a sign, its colour and a name."""
        x = 0.0
        for sign, colour, name in entries:
            indent = ems(sign) + 0.4
            name = self.fitted(name, INNER - 3)
            if x and x + indent + ems(name) > INNER:
                x = 0
                self._y = self._y + 1.4
            self._texts.append((MARGIN + x, self._y + 1, sign, {"color": colour}))
            self._texts.append((MARGIN + x + indent, self._y + 1, name, {}))
            x += indent + ems(name) + 1.2
        self._y += 1.7

    def row(self, colour: str, name: str, figure: str) -> None:
        """Adds a line of a pie's legend, with `figure` at the right margin."""
        self._texts.append((WIDTH - MARGIN, self._y + 1, figure, {"ha": "right"}))
        self.legend([("■", colour, self.fitted(name, INNER - ems(figure) - 2.5))])

    def plot(self, left: float, height: float, below: float, right: float = 0) -> None:
        """Reserves the space for the plot, and `below` for the labels under it."""
        self._plot = MARGIN + left, self._y + 0.6, INNER - left - right, height
        self._y += 0.6 + height + below

    def scales(self) -> tuple[float, float]:
        """Returns the length of one unit of the plot, across and upright."""
        _, _, wide, high = self._plot
        return wide / abs(self.axes.viewLim.width), high / abs(self.axes.viewLim.height)

    def axis_titles(self, beside: str, below: str) -> None:
        """Names the axes of the plot, whose `left` must have left room for the title beside it."""
        left, top, wide, high = self._plot
        if beside:
            style = {"rotation": 90, "va": "center"}
            self._texts.append((MARGIN, top + high / 2, self.fitted(beside, high), style))
        if below:
            self._texts.append((left + wide / 2, self._y + 1, self.fitted(below, wide), {"ha": "center"}))
            self._y += AXIS_TITLE

    def png(self) -> bytes:
        height = self._y + MARGIN / 2
        self.figure.set_size_inches(WIDTH * POINTS / 72, height * POINTS / 72)
        left, top, wide, high = self._plot
        self.axes.set_position((left / WIDTH, 1 - (top + high) / height, wide / WIDTH, high / height))
        for x, y, text, style in self._texts:
            self.figure.text(x / WIDTH, 1 - y / height, text, **style)
        pixels, size = FigureCanvasAgg(self.figure).print_to_buffer()  # type: ignore[no-untyped-call]
        out = io.BytesIO()
        Image.frombytes("RGBA", size, pixels).convert("RGB").save(out, "PNG")
        return out.getvalue()


def as_png(chart: Chart) -> tuple[bytes, str]:
    """Returns the picture, and what the model should know about it."""
    with matplotlib.rc_context(STYLE):
        page = Page()
        page.title(chart.title)
        if chart.kind == "pie":
            _pie(page, chart)
        elif chart.kind == "bar":
            _bars(page, chart)
        elif chart.kind == "stacked_bar":
            _stacked_bars(page, chart)
        else:
            _lines_or_dots(page, chart)
        texts = [chart.title, chart.xlabel, chart.ylabel, *chart.series, *chart.labels]
        if signs := lettering.lacking("".join(texts)):
            page.notes.append(f"The font lacks signs such as {signs[:5]}: tell the user what they say.")
        if page.shortened:
            example = " ".join(page.shortened[0].split())
            page.notes.append(f"Texts that are too long lose their middle, as in {example!r}.")
        return page.png(), " ".join([*chart.notes, *page.notes])


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _legend(page: Page, chart: Chart, sign: str, second_sign: str) -> None:
    """Names the series, unless the title does.

    Once the colours run out, they come again with `second_sign`.
    """
    signs = [sign] * len(COLOURS) + [second_sign] * len(COLOURS)
    if list(chart.series) not in ([""], [chart.title]):
        page.legend([(signs[n], _colour(n), name) for n, name in enumerate(chart.series)])


def _mark_value_axis(axis: Any, most: int) -> float:
    """Marks the axis of the values, and gives the width of its widest number."""
    low, high = axis.get_view_interval()
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=2 <= high - low < 20)
    places = [place for place in locator.tick_values(low, high) if low <= place <= high]
    texts = lettering.ticks(places)
    axis.set_ticks(places, texts)
    axis.grid(True)
    return max(map(ems, texts), default=0)


def _lay_out_axes(page: Page, chart: Chart, places: Sequence[float], timed: bool = False) -> None:
    left = _mark_value_axis(page.axes.yaxis, 6) + 0.5
    if chart.ylabel:
        left += AXIS_TITLE
    shown = label_x(page.axes, chart, places, timed, INNER - left, left)
    label_lines = max((text.count("\n") + 1 for text in shown), default=1)
    page.plot(left, PLOT_HEIGHT, 0.8 + LINE * label_lines)
    page.axis_titles(chart.ylabel, chart.xlabel)
    all_labels = "".join(chart.labels)
    page.shortened += [text for text in shown if lettering.is_shortened(text, all_labels)]
    if isinstance(places, range) and len(shown) < len(places) and not _are_ordered(chart.labels):
        page.notes.append("Only some of the labels fit. A chart of fewer would name each.")


def _are_ordered(labels: Sequence[str]) -> bool:
    """Whether the labels are many dates or numbers, so that a reader can infer those that are left out."""
    return len(labels) > 8 and all(re.fullmatch(r"[-\d.:/ TQW]+", label) for label in labels)


def _note_flat_series(page: Page, chart: Chart) -> None:
    """Tells the model of a small series that is lost beside a large one, since all share one axis."""
    known = {name: [v for v in values if not math.isnan(v)] for name, values in chart.series.items()}
    origin = [0.0] if chart.kind in BARS else []
    every = [value for values in known.values() for value in values] + origin
    least = FLAT * (max(every) - min(every))
    flat = []
    for name, values in known.items():
        if not any(values):
            continue
        spread = max(values + origin) - min(values + origin)
        if max(map(abs, values)) < least or 0 < spread < least:
            flat.append(repr(name))
    if flat:
        page.notes.append(
            f"All series share one axis, on which {', '.join(flat)} cannot be read: it looks flat. "
            "Give it a chart of its own, or tell the user."
        )


def _bars(page: Page, chart: Chart) -> None:
    """Draws a group of bars for each label. They lie flat if the labels would not fit under them."""
    groups = len(chart.labels)
    slot = (INNER - 3) / groups  # the width of a group of upright bars
    horizontal = _needs_horizontal_bars(chart, slot)
    _legend(page, chart, "■", "▨")
    known = [value for values in chart.series.values() for value in values if not math.isnan(value)]
    texts = dict(zip(known, lettering.distinct(known), strict=True))
    widest_text = max(map(ems, texts.values())) * SMALL
    thickness = 0.8 / len(chart.series)
    space_for_text = slot if len(chart.series) == 1 else slot * thickness
    writes_values = horizontal or widest_text < space_for_text - 0.15
    for number, values in enumerate(chart.series.values()):
        places = [group - 0.4 + (number + 0.5) * thickness for group in range(groups)]
        _draw_bars(page.axes, places, [0] * groups, values, thickness, horizontal, number)
        for place, value in zip(places, values, strict=True):
            if writes_values and value in texts:
                _write_value(page.axes, place, value, texts[value], horizontal)
    if horizontal:
        _lay_out_horizontal_bars(page, chart, known, widest_text)
    else:
        _lay_out_upright_bars(page, chart, known)
    _note_flat_series(page, chart)


def _stacked_bars(page: Page, chart: Chart) -> None:
    """Draws one bar for each label, with its sum at the end. Negative values stack away from the others."""
    places = range(len(chart.labels))
    slot = (INNER - 3) / len(places)
    horizontal = _needs_horizontal_bars(chart, slot)
    _legend(page, chart, "■", "▨")
    ends: dict[tuple[int, bool], float] = {}  # by the place, and whether it is the negative end
    parts = []
    for number, values in enumerate(chart.series.values()):
        bases = [ends.get((place, value < 0), 0) for place, value in enumerate(values)]
        _draw_bars(page.axes, places, bases, values, 0.8, horizontal, number)
        for place, value in enumerate(values):
            if not math.isnan(value):
                ends[place, value < 0] = bases[place] + value
                parts.append((place, bases[place], value))
    sums = list(ends.values())
    texts = lettering.distinct(sums)
    widest_text = max(map(ems, texts)) * SMALL
    if horizontal or widest_text < slot - 0.15:
        for (place, _), end, text in zip(ends, sums, texts, strict=True):
            _write_value(page.axes, place, end, text, horizontal)
    if horizontal:
        _lay_out_horizontal_bars(page, chart, sums, widest_text)
    else:
        _lay_out_upright_bars(page, chart, sums)
    if len(chart.series) > 1:
        _write_parts(page, parts, horizontal)
    _note_flat_series(page, chart)


def _write_parts(page: Page, parts: list[tuple[int, float, float]], horizontal: bool) -> None:
    """Writes each value of a stack that fits within its part. A part is a place, a base and a value."""
    x_scale, y_scale = page.scales()
    texts = lettering.distinct([value for _, _, value in parts])
    for (place, base, value), text in zip(parts, texts, strict=True):
        middle = base + value / 2
        x, y = (middle, place) if horizontal else (place, middle)
        width, height = (abs(value), 0.8) if horizontal else (0.8, abs(value))
        if ems(text) * SMALL + 0.3 < width * x_scale and height * y_scale > LINE * SMALL:
            page.axes.text(x, y, text, color="white", size=POINTS * SMALL, ha="center", va="center_baseline")


def _bars_in_a_group(chart: Chart) -> int:
    return 1 if chart.kind == "stacked_bar" else len(chart.series)


def _needs_horizontal_bars(chart: Chart, slot: float) -> bool:
    groups = len(chart.labels)
    if _are_ordered(chart.labels) or groups > MAX_ROWS or groups * _bars_in_a_group(chart) > MAX_ROW_BARS:
        return False
    has_long_word = any(ems(word) > slot - 0.4 for label in chart.labels for word in label.split())
    return has_long_word or any(ems(label) > 1.6 * slot for label in chart.labels)


def _bar_range(values: list[float]) -> tuple[float, float]:
    """Returns the ends of an axis that holds the values and zero."""
    if not any(values):
        return 0, 1
    return min(0, *values), max(0, *values)


def _lay_out_horizontal_bars(page: Page, chart: Chart, values: list[float], widest_text: float) -> None:
    axes = page.axes
    groups = len(chart.labels)
    axes.axvline(0, color=GREY, linewidth=1)
    names = [page.fitted(label, INNER * 0.42, 2) for label in chart.labels]
    left = max(map(ems, names)) + 0.6
    if chart.xlabel:
        left += AXIS_TITLE
    # Each side to which bars point needs space for their values.
    points_left = min(values) < 0
    points_right = max(values) >= 0
    sides = 2 if points_left and points_right else 1
    text_width = widest_text + 0.5
    low, high = _bar_range(values)
    padding = (high - low) * text_width / max(INNER - left - sides * text_width, 4)
    if points_left:
        low -= padding
    if points_right:
        high += padding
    axes.set(xlim=(low, high), xticks=[])
    axes.set_ylim(groups - 0.5, -0.5)
    axes.set_yticks(range(groups), names)
    axes.spines["bottom"].set_visible(False)
    name_lines = max(name.count("\n") + 1 for name in names)
    group_height = max(1.6 * name_lines, 1.15 * _bars_in_a_group(chart) + 0.3, min(3, 14 / groups))
    page.plot(left, groups * group_height, 0.4)
    page.axis_titles(chart.xlabel, chart.ylabel)


def _lay_out_upright_bars(page: Page, chart: Chart, values: list[float]) -> None:
    groups = len(chart.labels)
    page.axes.axhline(0, color=GREY, linewidth=1)
    low, high = _bar_range(values)
    padding = (high - low) * 0.09
    if low < 0:
        low -= padding
    side = max(0.6, 2 - groups / 2)
    page.axes.set(ylim=(low, high + padding), xlim=(-side, groups - 1 + side))
    _lay_out_axes(page, chart, range(groups))


def _draw_bars(
    axes: Any,
    places: Sequence[float],
    bases: Sequence[float],
    values: Sequence[float],
    thickness: float,
    horizontal: bool,
    number: int,
) -> None:
    """Draws one series as one collection, since hundreds of separate bars take seconds."""
    half = thickness / 2
    boxes = []
    for place, base, value in zip(places, bases, values, strict=True):
        if math.isnan(value):
            continue
        end = base + value
        corners = [(place - half, base), (place - half, end), (place + half, end), (place + half, base)]
        if horizontal:
            corners = [(y, x) for x, y in corners]
        boxes.append(corners)
    hatch = "////" if number >= len(COLOURS) else None
    bars = PolyCollection(boxes, facecolor=_colour(number), linewidth=0, hatch=hatch, snap=len(boxes) < 100)
    axes.add_collection(bars, autolim=False)


def _write_value(axes: Any, place: float, value: float, text: str, horizontal: bool) -> None:
    away = -3 if value < 0 else 3
    style = {"textcoords": "offset points", "size": POINTS * SMALL}
    if horizontal:
        side = "right" if value < 0 else "left"
        axes.annotate(text, (value, place), (away, 0), ha=side, va="center_baseline", **style)
    else:
        side = "top" if value < 0 else "bottom"
        axes.annotate(text, (place, value), (0, away), ha="center", va=side, **style)


def _lines_or_dots(page: Page, chart: Chart) -> None:
    places, timed, note = places_of(chart)
    if note:
        page.notes.append(note)
    if chart.kind == "line":
        _legend(page, chart, "━━", "╸╸")
        draw_series = _draw_line
    else:
        _legend(page, chart, "●", "▲")
        draw_series = _draw_dots
    point_count = len(chart.labels) * len(chart.series)
    for number, values in enumerate(chart.series.values()):
        points = sorted(zip(places, values, strict=True), key=lambda point: point[0])
        xs, ys = zip(*points, strict=True)
        draw_series(page.axes, xs, ys, number, point_count)
    _lay_out_axes(page, chart, places, timed)
    _note_flat_series(page, chart)


def _draw_line(axes: Any, xs: Sequence[float], ys: Sequence[float], number: int, point_count: int) -> None:
    if len(ys) <= MAX_MARKED and point_count <= 100:
        marked = [True] * len(ys)
    else:
        # A point between two gaps has no line to show it.
        gaps = [True, *map(math.isnan, ys), True]
        marked = [gaps[n] and gaps[n + 2] for n in range(len(ys))]
    dashes = "--" if number >= len(COLOURS) else "-"
    width = 2.2 if point_count <= 150 else 1.3
    axes.plot(xs, ys, dashes, color=_colour(number), marker="o", markevery=marked, ms=4.5, lw=width)


def _draw_dots(axes: Any, xs: Sequence[float], ys: Sequence[float], number: int, point_count: int) -> None:
    if point_count <= 60:
        size = 8
    elif point_count <= 2_000:
        size = 5
    else:
        size = 2
    opacity = 0.85 if point_count <= 60 else 0.6
    shape = "^" if number >= len(COLOURS) else "o"
    axes.plot(xs, ys, shape, color=_colour(number), mew=0, ms=size, alpha=opacity)


def _pie(page: Page, chart: Chart) -> None:
    [(name, values)] = chart.series.items()
    if not chart.title:
        page.title(name)
    slices = [(value, label) for value, label in zip(values, chart.labels, strict=True) if value >= 0]
    slices.sort(key=lambda pair: pair[0], reverse=True)
    if len(slices) < len(values):
        page.notes.append("Labels that have no value are left out.")
    colours = COLOURS[: len(slices)]
    if len(slices) > MAX_SLICES + 1:
        rest = slices[MAX_SLICES:]
        slices = slices[:MAX_SLICES]
        slices.append((sum(value for value, _ in rest), f"… (+{len(rest)})"))
        colours[-1] = GREY
        page.notes.append(f"The {len(rest)} smallest slices are drawn as one.")
    sizes = [value for value, _ in slices]
    shares = [size / sum(sizes) for size in sizes]
    page.axes.pie(
        shares,
        labels=[f"{share:.0%}" if share >= 0.045 else "" for share in shares],
        labeldistance=0.72,
        colors=colours,
        startangle=90,
        counterclock=False,
        wedgeprops={"edgecolor": "white", "linewidth": 1.5, "width": 0.56},
        textprops={"color": "white", "ha": "center"},
    )
    page.axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02))
    page.plot(0, PLOT_HEIGHT, 0.8)
    written_sizes = lettering.distinct(sizes)
    for (_, label), colour, share, size in zip(slices, colours, shares, written_sizes, strict=True):
        page.row(colour, label, f"{size}  ·  {share:.1%}")
