"""Lengths of time, as hours. A time of day is spelled the same, and stays text."""

import re
from collections.abc import Sequence
from typing import Any

from agent.documents.tables import vocabulary
from agent.documents.tables.grid import Column, Duration, plain
from agent.text.numerals import spelling

CLOCK = re.compile(r"[-+−]?(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?h)?")
UNITS = (
    "d|days?|tage?|jours?|días?|д|дн[яей]*|день|天",
    "h|hrs?|hours?|std|stunden?|heures?|horas?|ч|час(?:а|ов)?|小[时時]|時間|시간",
    r"m|mins?|minut(?:e[sn]?|os?)|м|мин(?:ут[аы]?)?|分[钟鐘]?|분|(?<=h\d\d)$",
    "s|secs?|second(?:e?s)?|sek(?:unden?)?|с|сек(?:унд[аы]?)?|秒|초",
)
AMOUNT = r"\d+(?:[.,]\d+)?"
SPAN = re.compile(
    "[-+−]?(?:PT)?" + "".join(rf"(?:({AMOUNT}) ?(?:{unit})\.?,? ?)?" for unit in UNITS), re.IGNORECASE
)


def durations(name: str, cells: Sequence[Any]) -> Column | None:
    texts = [cell for cell in cells if cell not in ("", 0)]
    if not any(isinstance(text, str) and hours_of(text) is not None for text in texts[:20]):
        return None
    hours = {
        text: span for text in set(texts) if isinstance(text, str) and (span := hours_of(text)) is not None
    }
    if vocabulary.DURATION.search(name) and any(
        ":" in text for text in hours
    ):  # a timesheet's 8 beside its 7:30
        bare = (cell for cell in set(texts) if re.fullmatch(r"\d\d?([.,]\d\d?)?", str(cell)))
        hours |= {cell: plain(float(str(cell).replace(",", "."))) for cell in bare}
    spans = [hours[text] for text in texts if text in hours]
    clocks = [text for text in hours if ":" in str(text)]
    if len(spans) * 2 <= len(texts) or all(spelling(str(text)) for text in hours):
        return None  # such as 50 SEK or 5 m
    has_hours = any((units := SPAN.fullmatch(str(text))) and (units[2] or units[3]) for text in hours)
    if not (clocks or has_hours or vocabulary.DURATION.search(name)):
        return None  # alone, a letter for days or seconds may be anything
    if len(clocks) == len(hours) and not (
        vocabulary.DURATION.search(name)
        or any(isinstance(text, Duration) for text in texts)
        or not 0 <= min(spans) <= max(spans) <= 24
    ):
        return None  # times of day
    short = next((text for text in sorted(clocks, reverse=True) if text.count(":") == 1), "")
    told = (
        f"durations: {short} is {hours[short]:g}, in hours if that is h:mm, in minutes if m:ss"
        if short
        else ""
    )
    values = [None if cell == "" else hours.get(cell, cell) for cell in cells]
    return Column(name, list(cells), values, told or "durations, in hours")


def hours_of(text: str) -> float | None:
    if not (span := CLOCK.fullmatch(text) or SPAN.fullmatch(text)) or not any(span.groups()):
        return None
    d, h, m, s = (float(part.replace(",", ".")) for part in span.groups("0"))
    return plain((d * 24 + h + m / 60 + s / 3600) * (-1 if text[0] in "-−" else 1))
