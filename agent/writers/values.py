"""What a model means by a piece of text: a structure, a number or a date. What is doubtful stays text."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from agent.literals import FAULTS

EXACT_DIGITS = 15  # a spreadsheet rounds away any more
# A number, by its decimal mark.
NUMBER = {
    mark: re.compile(
        rf"(?P<sign>[-−]?)(?P<before>[$€£¥₽₹]?)"
        rf"(?P<whole>0|[1-9]\d*|[1-9]\d?\d?(?:[{other} \xa0\u202f]\d{{3}})+)"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<power>e[-+]\d\d?)?(?P<after>\s?[%$€£¥₽₹])?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
DOTTED_DATE = re.compile(r"(\d\d)\.(\d\d)\.(\d{4})")  # always day first, unlike one with slashes


class Figure(NamedTuple):
    value: int | float
    decimals: int
    before: str  # a currency
    after: str  # a currency, or %


def decoded(value: Any) -> Any:
    """The list or dict that a text spells in JSON or Python. Anything else comes back as it is."""
    if isinstance(value, str) and (text := value.strip()).startswith(("[", "{")):
        for read in (json.loads, ast.literal_eval, _json_lines):
            with suppress(*FAULTS):
                if isinstance(found := read(text), list | tuple | dict):
                    return found
    return value


def _json_lines(text: str) -> list[Any]:
    return [json.loads(line.rstrip(", ")) for line in text.splitlines() if line.strip()]


def figures(texts: Sequence[str]) -> dict[str, Figure]:
    """Those that are numbers, under the decimal mark that suits most. A lone 1,234 could be either."""
    point, comma = ({t: m for t in texts if (m := NUMBER[mark].fullmatch(t.strip()))} for mark in ".,")
    if len(point) == len(comma):
        point = {text: match for text, match in point.items() if "," not in text or text not in comma}
        comma = {}
    return {text: _figure(match) for text, match in max(point, comma, key=len).items() if len(text) < 40}


def _figure(match: re.Match[str]) -> Figure:
    whole = "-" * bool(match["sign"]) + re.sub(r"\D", "", match["whole"])
    fraction, power = match["fraction"] or "", match["power"] or ""
    value = float(f"{whole}.{fraction}{power}") if fraction or power else int(whole)
    return Figure(value, 0 if power else len(fraction), match["before"], match["after"] or "")


def moment(text: str) -> date | None:
    """A date, or a time on a date. One with a zone has no place in a sheet."""
    with suppress(ValueError):
        if iso := ISO_DATE.fullmatch(text):
            return datetime.fromisoformat(text) if iso[1] else date.fromisoformat(text)
        if dotted := DOTTED_DATE.fullmatch(text):
            return date(int(dotted[3]), int(dotted[2]), int(dotted[1]))
    return None
