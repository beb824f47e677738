"""Checks a chart's fields. It takes the shapes that small models send, and each error says what to mend."""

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
    "stacked_bar": "(stacked)+(bar|column)|(bar|column)stacked",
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
NAME_KEYS = ("name", "label", "title")
VALUE_KEYS = ("data", "values", "numbers", "value", "y")
BARS = ("bar", "stacked_bar")


@dataclass(frozen=True)
class Chart:
    kind: str
    labels: list[str]
    series: dict[str, list[float]]  # a gap is NaN
    title: str = ""
    xlabel: str = ""  # the title of the labels' axis
    ylabel: str = ""  # the title of the values' axis
    xs: list[float] | None = None  # where the labels lie, if they are numbers
    notes: tuple[str, ...] = ()  # for the model, on what it gave that is not drawn


def checked(
    kind: Any, labels: Any, series: Any, title: Any = "", xlabel: Any = "", ylabel: Any = ""
) -> Chart:
    kind = _kind(kind)
    if kind == "pie" and (xlabel or ylabel):
        raise ToolError("A pie has no axes. Leave out xlabel and ylabel.")
    notes: list[str] = []
    items = _as_list(labels)
    if not all(isinstance(label, str | int | float | None) for label in items):
        raise ToolError("labels must be a flat list of texts or numbers.")
    given = [_as_text(label) for label in items]
    labels, named = _aligned(given, _series_by_name(decoded(series), notes), notes)
    _check_count(len(named))
    most = MAX_BARS if kind in BARS else MAX_POINTS
    if len(labels) * len(named) > most:
        raise ToolError(f"A {kind} chart takes {most} values. Sum them in groups, such as by month.")
    numbers = {name: _numbers(name, values) for name, values in named.items()}
    if all(math.isnan(value) for values in numbers.values() for value in values):
        raise ToolError("There are no numbers to draw. Give each series a name, and values for the labels.")
    if kind == "pie":
        _check_shares(numbers)
    _note_units(named, notes)
    xs = _labels_as_numbers(labels)
    if kind == "scatter" and not (given and xs) and sorted(map(str.lower, numbers)) == ["x", "y"]:
        xs = numbers.pop(min(numbers, key=str.lower))
        if any(map(math.isnan, xs)):
            raise ToolError("Each point needs an x. Leave out those that have none.")
        labels = [_as_text(x) for x in xs]
    if not set(given) <= set(labels):
        notes.append(f"Your labels are not shown. The series gave their own, such as {labels[0]!r}.")
    return Chart(kind, labels, numbers, _as_text(title), _as_text(xlabel), _as_text(ylabel), xs, tuple(notes))


def _note_units(series: dict[str, list[Any]], notes: list[str]) -> None:
    texts = [value for values in series.values() for value in values if isinstance(value, str)]
    for text, figure in figures(texts).items():
        if figure.before or figure.after:
            notes.append(f"Values such as {text!r} are drawn without their unit, which ylabel can give.")
            return


def _labels_as_numbers(labels: list[str]) -> list[float] | None:
    read = figures(labels)
    if read.keys() != set(labels):
        return None
    return [float(read[label].value) for label in labels]


def _kind(asked: Any) -> str:
    word = re.sub(r"[\s_-]", "", str(asked).lower())
    for kind, names in KINDS.items():
        if re.fullmatch(f"({names})s?(chart|plot|graph)?", word):
            return kind
    raise ToolError(
        f"The kind {str(asked)[:40]!r} cannot be drawn. The kinds are: {', '.join(KINDS)}. "
        "Draw any other in run_python, if that has matplotlib. "
        "If you draw another kind than the user asked for, tell them."
    )


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return " ".join(well_formed(text[:MAX_TEXT_CHARS]).split())


def _as_list(value: Any) -> list[Any]:
    """Reads a list that may have come as JSON, as separated text or as a single value."""
    value = decoded(value)
    if value is None:
        return []
    if isinstance(value, list | tuple | dict):
        return list(value)
    if not isinstance(value, str):
        return [value]
    if not value.strip():
        return []
    if ";" in value:
        separator = ";"
    elif ", " in value:
        separator = ", "
    else:
        separator = "[,，\n]"
    return [item.strip() for item in re.split(separator, value.strip("[] "))]


def _series_by_name(series: Any, notes: list[str]) -> dict[str, Any]:
    """Gives each series a name of its own, by numbering a name that comes again."""
    named: dict[str, Any] = {}
    for number, (given_name, values) in enumerate(_names_and_values(series, notes), 1):
        name = _as_text(given_name)
        if name in named:
            name = f"{name} ({number})"
        named[name] = decoded(values)
    return named


def _names_and_values(series: Any, notes: list[str]) -> list[tuple[Any, Any]]:
    """Reads series from a dict, bare numbers, lists of them, or the objects of Chart.js and its like."""
    if isinstance(series, dict) and "datasets" in series:
        _note_unused(series.keys() - {"datasets"}, notes)
        series = series["datasets"]
    elif isinstance(series, dict) and _values_key(series) and len(series) > 1:
        series = [series]
    if isinstance(series, dict):
        return list(series.items())
    items = _as_list(series)
    if items and all(isinstance(item, dict) for item in items):
        return _from_objects(items, notes)
    if items and all(isinstance(item, list | tuple) for item in items):
        return list(enumerate(items, 1)) if len(items) > 1 else [("", items[0])]
    return [("", items)]


def _from_objects(items: list[dict[Any, Any]], notes: list[str]) -> list[tuple[Any, Any]]:
    if all(item.keys() == {"x", "y"} for item in items):  # each is a point
        return [("", [[item["x"], item["y"]] for item in items])]
    if all(map(_values_key, items)):  # each is a series, as {"name": "Sales", "data": [3, 5]}
        unused = (key for item in items for key in item.keys() - {_name_key(item), _values_key(item)})
        _note_unused(unused, notes)
        return [(item.get(_name_key(item)), item[_values_key(item)]) for item in items]
    if all(isinstance(value, list) for item in items for value in item.values()):  # as {"Sales": [3, 5]}
        return [pair for item in items for pair in item.items()]
    # Each is a row of a table.
    columns = dict.fromkeys(key for item in items for key in item)
    _check_count(len(columns) - 1)  # one may hold the labels
    return [(column, [item.get(column) for item in items]) for column in columns]


def _check_count(series: int) -> None:
    if series > MAX_SERIES:
        raise ToolError(f"A chart takes {MAX_SERIES} series. Keep the largest, or draw several charts.")


def _note_unused(keys: Iterable[Any], notes: list[str]) -> None:
    if unused := sorted({_as_text(key) for key in keys}):
        notes.append(
            f"A series has only a name and numbers, so these had no effect: {', '.join(unused[:10])}."
        )


def _name_key(item: dict[Any, Any]) -> str:
    return next((key for key in NAME_KEYS if item.get(key)), "")


def _values_key(item: dict[Any, Any]) -> str:
    """Returns the key that holds the numbers, if `item` describes one series. Otherwise it returns ""."""
    described = any(isinstance(item.get(key), str) for key in NAME_KEYS) or len(item) == 1
    return next((key for key in VALUE_KEYS if key in item and described), "")


def _aligned(
    labels: list[str], named: dict[str, Any], notes: list[str]
) -> tuple[list[str], dict[str, list[Any]]]:
    """Returns the labels, and the series with exactly one value for each label."""
    if named and all(isinstance(values, dict) for values in named.values()):
        return _from_dicts(labels, named)
    lists = {name: _as_list(values) for name, values in named.items()}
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
                f"There are {len(labels)} labels, but {_series_in_words(name)} has {len(values)} values. "
                "Give one for each label, and null for a gap."
            )
    # Rows that were given whole repeat the labels.
    if len(lists) > 1:
        lists = {name: values for name, values in lists.items() if not _repeats(values, labels)}
    return labels, lists


def _from_dicts(labels: list[str], named: dict[str, Any]) -> tuple[list[str], dict[str, list[Any]]]:
    """Reads {series: {label: value}}, or {label: {series: value}} if the outer keys are the labels."""
    outer = {name: {_as_text(key): value for key, value in inner.items()} for name, inner in named.items()}
    inner_keys = list(dict.fromkeys(key for inner in outer.values() for key in inner))
    if set(labels) == set(outer):
        return labels, {name: [outer[label].get(name) for label in labels] for name in inner_keys}
    if not set(inner_keys) <= set(labels):
        labels = inner_keys
    return labels, {name: [inner.get(label) for label in labels] for name, inner in outer.items()}


def _from_points(lists: dict[str, list[Any]]) -> tuple[list[str], dict[str, list[Any]]]:
    """Reads series of [x, y] pairs.

    Series share the label of an x that they have in common. Within one series, an x may come again.
    """
    _check_count(len(lists))
    keyed: dict[str, dict[tuple[str, int], Any]] = {name: {} for name in lists}
    for name, points in lists.items():
        seen: Counter[str] = Counter()
        for x, y in points:
            label = _as_text(x)
            seen[label] += 1
            keyed[name][label, seen[label]] = y
    keys = list(dict.fromkeys(key for ys in keyed.values() for key in ys))
    return [label for label, _ in keys], {name: [ys.get(key) for key in keys] for name, ys in keyed.items()}


def _repeats(values: list[Any], labels: list[str]) -> bool:
    return values == labels and not figures(labels)


def _series_in_words(name: str) -> str:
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
                f"In {_series_in_words(name)}, {str(value)[:40]!r} is not a number that can be drawn. "
                "Give plain numbers, with a point as the decimal mark, and null for a gap."
            )
        numbers.append(float(value))
    return numbers


def _check_shares(series: dict[str, list[float]]) -> None:
    values, *others = series.values()
    if others:
        raise ToolError("A pie takes one series. Give only one, or use the kind bar.")
    if any(value < 0 for value in values) or not any(value > 0 for value in values):
        raise ToolError("A pie cannot show negative numbers, or only zeros. Use the kind bar.")
