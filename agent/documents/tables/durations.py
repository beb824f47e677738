"""Lengths of time, as hours. A time of day is spelled the same, and stays text."""

import re
from collections.abc import Sequence
from math import isclose
from typing import Any

from agent.documents.tables import words
from agent.documents.tables.grid import Column, Duration, plain

CLOCK = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
SPAN = re.compile(
    r"(?:(\d+) ?(?:d|days?|д|天),? ?)?(?:(\d+(?:[.,]\d+)?) ?(?:h|hrs?|hours?|std|ч|小[时時]|時間)\.? ?)?"
    r"(?:(\d+) ?(?:m|mins?|minutes?|мин|分[钟鐘]?|(?<=h\d\d)$)\.? ?)?(?:(\d+) ?(?:s|secs?|с|сек|秒))?",
    re.IGNORECASE,
)


def durations(name: str, cells: Sequence[Any]) -> Column | None:
    texts = [cell for cell in cells if cell not in ("", 0)]
    if not any(isinstance(text, str) and hours_of(text) is not None for text in texts[:20]):
        return None
    hours = {
        text: span for text in set(texts) if isinstance(text, str) and (span := hours_of(text)) is not None
    }
    spans = [hours[text] for text in texts if text in hours]
    clocks = [text for text in hours if ":" in text]
    if len(spans) * 2 <= len(texts) or all(re.fullmatch(r"[\d ]+[mMdDSс]", text) for text in hours):
        return None
    if len(clocks) == len(hours) and not (
        words.DURATION.search(name)
        or any(isinstance(text, Duration) for text in texts)
        or not 0 <= min(spans) <= max(spans) <= 24
        or (max(spans) < 5 and spans != sorted(spans) and not words.MOMENT.search(name))
        or (len(spans) > 2 and isclose(sum(spans[:-1]), spans[-1]))
    ):
        return None  # times of day
    short = next((text for text in clocks if text.count(":") == 1), "")
    told = (
        f"durations: {short} is {hours[short]:g}, in hours if that is h:mm, in minutes if m:ss"
        if short
        else ""
    )
    values = [None if cell == "" else hours.get(cell, cell) for cell in cells]
    return Column(name, list(cells), values, told or "durations, in hours")


def hours_of(text: str) -> float | None:
    if clock := CLOCK.fullmatch(text):
        sign, hours, minutes, seconds = clock.groups("0")
        return plain((int(hours) + int(minutes) / 60 + float(seconds) / 3600) * (-1 if sign else 1))
    if (span := SPAN.fullmatch(text.removeprefix("PT"))) and any(span.groups()):
        d, h, m, s = (float(part.replace(",", ".")) for part in span.groups("0"))
        return plain(d * 24 + h + m / 60 + s / 3600)
    return None
