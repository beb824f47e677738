"""Rewrites the data of Office charts, with a text for every point. anydoc lists only the values that are
there, so a gap would shift those after it.
"""

import re
from datetime import date, timedelta

from agent.documents.xml_package import Element, Package, child, local, namespace

MAX_POINTS = 100_000
DAY_ZERO = date(1899, 12, 30)


def amend(package: Package) -> None:
    for name in package.parts:
        if re.search(r"(^|/)charts/[^/]+\.xml$", name):
            for series in package.xml(name).iter("{*}ser"):
                _amend(series)


def _amend(series: Element) -> None:
    found = {local(each): each for each in series}
    axes = {
        name: _values(found[name]) for name in ("cat", "val", "xVal", "yVal", "bubbleSize") if name in found
    }
    if "yVal" in axes:  # each series of a scatter chart has places of its own
        axes = {"val": [f"({', '.join(point)})" for point in zip(*axes.values(), strict=False)]}
    axes.setdefault("cat", [str(n) for n, _ in enumerate(axes.get("val", []), 1)])
    for name in axes.keys() & {"cat", "val"}:
        if name in found:
            series.remove(found[name])
        holder = child(series, namespace(series) + name)
        for value in axes[name]:
            child(holder, f"{namespace(series)}v", text=value)


def _formatted(value: str, code: str) -> str:
    from agent.documents.sheets.number_formats import shown

    try:
        return str(getattr(shown(float(value), code), "shown", value))
    except ValueError:
        return value


def _values(axis: Element) -> list[str]:
    """Returns an axis's values as text.

    Categories may have several levels, in which a name holds until the next.
    """
    levels = [_points(level) for level in list(axis.iter("{*}lvl")) or [axis]]
    code = axis.findtext(".//{*}formatCode") or "General"
    dated = re.search(r"yy|d.m|m.d", code)
    values = []
    outer = [""] * (len(levels) - 1)
    point_count = max(levels[0], default=-1) + 1
    for n in range(min(point_count, MAX_POINTS)):
        outer = [level.get(n, name) for level, name in zip(levels[1:], outer, strict=True)]
        value = levels[0].get(n, "")
        if dated and re.fullmatch(r"\d{1,5}(\.0)?", value):
            value = str(DAY_ZERO + timedelta(float(value)))
        elif code != "General":
            value = _formatted(value, code)
        values.append(" ".join([*reversed(outer), value]))
    return values


def _points(level: Element) -> dict[int, str]:
    points = enumerate(level.iter("{*}pt"))
    return {int(point.get("idx", n)): point.findtext("{*}v") or "" for n, point in points}
