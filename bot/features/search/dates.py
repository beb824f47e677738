"""A span of dates, as models write one."""

import re
from calendar import monthrange
from datetime import date

from agent import ToolError

BETWEEN = re.compile(r"\.{2,}|[…–—/,]|\bto\b|\s-\s")
PERIOD = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ]\d\d:[\d:.+Z-]*)?)?)?")


def span(dates: str) -> tuple[date | None, date | None]:
    """Return the first and the last day. Each end may be a day, a month or a year, or be left out.

    Raises ToolError.
    """
    ends = [end.strip() for end in BETWEEN.split(dates, maxsplit=1)]
    try:
        since, _ = _days(ends[0])
        _, until = _days(ends[-1])
    except ValueError:
        raise ToolError(
            "Write dates as 2026-03-01..2026-03-31, with either end left out, or one day."
        ) from None
    if since and until and since > until:
        raise ToolError("Give the earlier date first.")
    return since, until


def _days(period: str) -> tuple[date | None, date | None]:
    if not period:
        return None, None
    found = PERIOD.fullmatch(period)
    if not found:
        raise ValueError(period)
    year, month, day = found.groups()
    first = date(int(year), int(month or 1), int(day or 1))
    last_month = int(month or 12)
    return first, date(first.year, last_month, int(day or monthrange(first.year, last_month)[1]))
