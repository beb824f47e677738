"""A chart's fields, checked. It takes the shapes that small models send, and each error says what to mend."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from agent.errors import ToolError
from agent.text import well_formed
from agent.writers.typed_values import decoded, figures

# Only other names for the very same picture. A pie is drawn as a ring.
KINDS = {
    "bar": "(grouped|clustered)?(bar|column)",
    "line": "line|timeseries",
    "scatter": "scatter|point|xy",
    "pie": "pie|donut|doughnut",
}
MAX_TEXT_CHARS = 300  # more than any chart has room for
MAX_SERIES = 20
MAX_POINTS = 50_000  # of all series
MAX_BARS = 1_000
LARGEST = 1e100
GAP = re.compile(r"[-–—?]*|n/?a|nan|null|none", re.IGNORECASE)
NAME_KEYS, VALUE_KEYS = ("name", "label", "title"), ("data", "values", "numbers", "value", "y")
EXAMPLE = 'as in labels=["Jan", "Feb"], series={"Sales": [3, 5]}'


@dataclass(frozen=True)
class Chart:
    kind: str
    labels: list[str]
    series: dict[str, list[float]]  # a gap is NaN
    title: str = ""
    xs: list[float] | None = None  # where the labels lie, if they are numbers
    notes: tuple[str, ...] = ()  # for the model, on what it gave that is not drawn


def checked(kind: Any, labels: Any, series: Any, title: Any = "") -> Chart:
    kind = _kind(kind)
    notes: list[str] = []
    items = _items(labels)
    if not all(isinstance(label, str | int | float | None) for label in items):
        raise ToolError(f"labels must be a flat list, {EXAMPLE}.")
    given = [_plain(label) for label in items]
    labels, named = _aligned(given, _named(decoded(series), notes), notes)
    _check_count(len(named))
    if len(labels) * len(named) > (most := MAX_BARS if kind == "bar" else MAX_POINTS):
        raise ToolError(f"A {kind} chart takes {most} values. Sum them in groups, such as by month.")
    numbers = {name: _numbers(name, values) for name, values in named.items()}
    if all(math.isnan(value) for values in numbers.values() for value in values):
        raise ToolError(f"There are no numbers to draw. Give them {EXAMPLE}.")
    if kind == "pie":
        _check_shares(numbers)
    written = figures([value for values in named.values() for value in values if isinstance(value, str)])
    if measured := next((text for text, figure in written.items() if figure.before or figure.after), None):
        notes.append(f"Values such as {measured!r} are drawn without their unit, which a title can give.")
    read = figures(labels)
    xs = [float(read[label].value) for label in labels] if read.keys() == set(labels) else None
    if kind == "scatter" and not (given and xs) and sorted(map(str.lower, numbers)) == ["x", "y"]:
        xs = numbers.pop(min(numbers, key=str.lower))
        if any(map(math.isnan, xs)):
            raise ToolError("Each point needs an x. Leave out those that have none.")
        labels = [_plain(x) for x in xs]
    if not set(given) <= set(labels):
        notes.append(f"Your labels are not shown. The series gave their own, such as {labels[0]!r}.")
    return Chart(kind, labels, numbers, _plain(title), xs, tuple(notes))


def _kind(asked: Any) -> str:
    word = re.sub(r"[\s_-]", "", str(asked).lower())
    for kind, names in KINDS.items():
        if re.fullmatch(f"({names})s?(chart|plot|graph)?", word):
            return kind
    raise ToolError(
        f"The kind {str(asked)[:40]!r} cannot be drawn. The kinds are: {', '.join(KINDS)}. "
        "Bars are never stacked. For a histogram, count the values in each range and draw those as bars. "
        "If you draw another kind than the user asked for, tell them."
    )


def _plain(value: Any) -> str:
    text = "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
    return " ".join(well_formed(text[:MAX_TEXT_CHARS]).split())


def _items(value: Any) -> list[Any]:
    if isinstance(value := decoded(value), str):
        separator = ";" if ";" in value else ", " if ", " in value else "[,，\n]"
        return [item.strip() for item in re.split(separator, value.strip("[] "))] if value.strip() else []
    return list(value) if isinstance(value, list | tuple | dict) else [] if value is None else [value]


def _named(series: Any, notes: list[str]) -> dict[str, Any]:
    """From a dict, bare numbers, lists of them, or the objects of Chart.js and its like."""
    if isinstance(series, dict) and "datasets" in series:
        _note_unused(series.keys() - {"datasets"}, notes)
        series = series["datasets"]
    elif isinstance(series, dict) and _values_key(series) and len(series) > 1:
        series = [series]
    if isinstance(series, dict):
        pairs = list(series.items())
    elif (items := _items(series)) and all(isinstance(item, dict) for item in items):
        if all(item.keys() == {"x", "y"} for item in items):
            return {"": [[item["x"], item["y"]] for item in items]}
        if all(map(_values_key, items)):
            pairs = [(item.get(_name_key(item)), item[_values_key(item)]) for item in items]
            _note_unused((key for i in items for key in i.keys() - {_name_key(i), _values_key(i)}), notes)
        elif all(isinstance(value, list) for item in items for value in item.values()):
            pairs = [pair for item in items for pair in item.items()]
        else:
            keys = dict.fromkeys(key for item in items for key in item)
            _check_count(len(keys) - 1)  # one may hold the labels
            pairs = [(key, [item.get(key) for item in items]) for key in keys]
    elif items and all(isinstance(item, list | tuple) for item in items):
        pairs = [(number, item) for number, item in enumerate(items, 1)] if items[1:] else [("", items[0])]
    else:
        pairs = [("", items)]
    named: dict[str, Any] = {}
    for number, (name, values) in enumerate(pairs, 1):
        name = _plain(name)
        named[f"{name} ({number})" if name in named else name] = decoded(values)
    return named


def _check_count(series: int) -> None:
    if series > MAX_SERIES:
        raise ToolError(f"A chart takes {MAX_SERIES} series. Keep the largest, or draw several charts.")


def _note_unused(keys: Iterable[Any], notes: list[str]) -> None:
    if unused := sorted({_plain(key) for key in keys}):
        notes.append(
            f"A series has only a name and numbers, so these had no effect: {', '.join(unused[:10])}."
        )


def _name_key(item: dict[Any, Any]) -> str:
    return next((key for key in NAME_KEYS if item.get(key)), "")


def _values_key(item: dict[Any, Any]) -> str:
    """The key of the numbers, if this describes one series and is not several."""
    described = any(isinstance(item.get(key), str) for key in NAME_KEYS) or len(item) == 1
    return next((key for key in VALUE_KEYS if key in item and described), "")


def _aligned(
    labels: list[str], named: dict[str, Any], notes: list[str]
) -> tuple[list[str], dict[str, list[Any]]]:
    """One value for each label, in each series."""
    if named and all(isinstance(values, dict) for values in named.values()):
        keyed = {name: {_plain(key): v for key, v in values.items()} for name, values in named.items()}
        if set(labels) == set(keyed):  # by label first
            names = dict.fromkeys(key for values in keyed.values() for key in values)
            return labels, {name: [keyed[label].get(name) for label in labels] for name in names}
        keys = list(dict.fromkeys(key for values in keyed.values() for key in values))
        labels = labels if set(keys) <= set(labels) else keys
        return labels, {name: [values.get(label) for label in labels] for name, values in keyed.items()}
    lists = {name: _items(values) for name, values in named.items()}
    every = [value for values in lists.values() for value in values]
    if every and all(isinstance(value, list | tuple) and len(value) == 2 for value in every):  # x and y
        return _from_points(lists)
    if len(lists) > 1 and all(len(values) == 1 for values in lists.values()):  # a series for each label
        if set(labels) == set(lists):
            return labels, {"": [lists[label][0] for label in labels]}
        if len(labels) == len(lists):
            notes.append(
                "Each series has one number, so they are drawn as one, under your labels in their order."
            )
            return labels, {"": every}
        if len(labels) != 1:
            return list(lists), {"": every}
    labels = labels or [str(n + 1) for n in range(max(map(len, lists.values()), default=0))]
    for name, values in lists.items():
        if len(values) != len(labels):
            raise ToolError(
                f"There are {len(labels)} labels, but {_called(name)} has {len(values)} values. "
                f"Give one for each label, and null for a gap, {EXAMPLE}."
            )
    # Rows that were given whole repeat the labels.
    return labels, {n: v for n, v in lists.items() if len(lists) == 1 or not _repeats(v, labels)}


def _from_points(lists: dict[str, list[Any]]) -> tuple[list[str], dict[str, list[Any]]]:
    """Series share the label of an x that they have in common. Within one series, an x may come again."""
    _check_count(len(lists))
    keyed: dict[str, dict[tuple[str, int], Any]] = {name: {} for name in lists}
    for name, points in lists.items():
        seen: Counter[str] = Counter()
        for x, y in points:
            label = _plain(x)
            seen[label] += 1
            keyed[name][label, seen[label]] = y
    keys = list(dict.fromkeys(key for ys in keyed.values() for key in ys))
    return [label for label, _ in keys], {name: [ys.get(key) for key in keys] for name, ys in keyed.items()}


def _repeats(values: list[Any], labels: list[str]) -> bool:
    return values == labels and not figures(labels)


def _called(name: str) -> str:
    return f"the series {name!r}" if name else "series"


def _numbers(name: str, values: list[Any]) -> list[float]:
    read = figures([value for value in values if isinstance(value, str)])
    numbers = []
    for value in values:
        if isinstance(value, str) and value in read:
            value = read[value].value
        elif value is None or (isinstance(value, str) and GAP.fullmatch(value.strip())):
            value = math.nan
        if not isinstance(value, int | float) or abs(value) > LARGEST:
            raise ToolError(
                f"In {_called(name)}, {str(value)[:40]!r} is not a number that can be drawn. "
                "Give plain numbers such as 1234.5, and null for a gap."
            )
        numbers.append(float(value))
    return numbers


def _check_shares(series: dict[str, list[float]]) -> None:
    values, *others = series.values()
    if others:
        raise ToolError("A pie takes one series. Give only one, or use the kind bar.")
    if any(value < 0 for value in values) or not any(value > 0 for value in values):
        raise ToolError("A pie cannot show negative numbers, or only zeros. Use the kind bar.")
