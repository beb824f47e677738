"""Excel's number formats, as far as they change what a number means."""

import operator
import re
from datetime import date, time, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from agent.documents.tables.grid import Figure, Label

BUILT_IN = {2: "0.00", 9: "0%", 10: "0.00%", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0"}
BUILT_IN |= dict.fromkeys([*range(27, 32), 36, *range(50, 55), 57, 58], "yyyy-mm-dd")  # East Asian dates
TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
FRACTION = re.compile(r"(?:[#0]+(?:\\? |\" \"))?\?+/[?\d]+")  # given as a decimal
CONDITION = re.compile(r"\[([<>=]+)(-?\d+\.?\d*)\]")
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


class Section(NamedTuple):
    before: str
    digits: str  # the placeholders, and what stands between them
    after: str
    scale: float
    condition: tuple[str, float] | None


def shown(value: Any, code: str) -> Any:
    """Give the value, carrying its looks if they say more than it does."""
    if isinstance(value, time) and re.match(r"[^hH]*m+:s", code):
        return timedelta(
            hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond
        )
    if type(value) not in (int, float):
        return value
    if code == ";;;":
        return figure(value, f"{value:.15g} [hidden]", "")
    if code == BUILT_IN[27]:
        return date(1899, 12, 30) + timedelta(days=value)
    sections = _sections(code)
    if not sections:
        return value
    section = _choose(sections, value)
    before, digits, after = section[:3]
    if not value and "0" not in digits and before.strip() in ("-", "–"):
        return value  # an accountant's zero
    if not digits and not (before + after).strip(" -–"):
        return value
    if not digits:
        return figure(value, f"{before}{after} ({value:g})", "")
    groups_thousands = re.search(r"#[\s'’.][#0]{3}$", digits)
    is_code = re.fullmatch(r"00+|[0#]+([^0#?.,]+[0#]+)+", digits) and not groups_thousands
    if is_code and value >= 0 and value == int(value):
        return Label(before + _padded(int(value), digits) + after)
    number = abs(value) * section.scale
    text = f"{number:.{digits.partition('.')[2].count('0')}f}"
    if abs(float(text) - number) > number * 1e-12:
        text = f"{number:.10g}"  # rounding would lose what a sum needs
    if value < 0:
        before = "-" + before.replace("-", "").replace("(", "")
        after = after.replace("-", "").replace(")", "")
    text = f"{before}{text}{after}".strip()
    return figure(value, text, unit_of(before + after) if section.scale >= 1 else "")


def figure(value: float, text: str, unit: str) -> Figure:
    made = Figure(value)
    made.shown = text
    made.unit = unit
    return made


@lru_cache(maxsize=1024)
def unit_of(text: str) -> str:
    """Give what is left without the number and its sign."""
    return re.sub(r"[-+−–()\d.,'’\s▲▼△↑↓]|\b[CD][Rr]\b", "", text)


def _padded(number: int, pattern: str) -> str:
    digits = list(str(number))
    text = ""
    for mark in reversed(pattern):
        if mark in "0#" and digits:
            text = digits.pop() + text
        elif mark != "#":
            text = mark + text
    return "".join(digits) + text


def _choose(sections: tuple[Section, ...], value: float) -> Section:
    if any(section.condition for section in sections):
        for section in sections:
            if not section.condition:
                return section
            sign, limit = section.condition
            if COMPARE.get(sign, operator.ne)(value, limit):
                return section
    if value < 0 and len(sections) > 1:
        return sections[1]
    return sections[2] if value == 0 and len(sections) > 2 else sections[0]


@lru_cache(maxsize=1024)
def _sections(code: str) -> tuple[Section, ...]:
    """There are none for a format that adds nothing, such as a date or digits alone."""
    parts: list[list[str]] = [[]]
    for token in TOKEN.findall(FRACTION.sub("#", code)):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    if any(token in ("y", "d", "h", "s", "/", "E", "@") for token in parts[0]):
        return ()
    sections = tuple(_section(tokens) for tokens in parts[:3] if "@" not in tokens)
    telling = any(
        unit_of(s.before + s.after)
        or s.scale != 1
        or re.fullmatch(r"0+\.0+|00+|.*[0#][^0#?.,]+[0#]+", s.digits)
        for s in sections
    )
    return sections if telling else ()


def _section(tokens: list[str]) -> Section:
    tokens = ["#" if token.lower() == "general" else token for token in tokens]
    places = [n for n, token in enumerate(tokens) if token in "0#?"]
    start = min(places, default=0)
    end = max(places, default=-1) + 1
    if start > 0 and tokens[start - 1] == ".":
        start -= 1
    scale = 100.0 if "%" in tokens else 1.0
    while tokens[end : end + 1] in ([","], ["."]):
        scale /= 1000 if tokens.pop(end) == "," else 1
    point = next((n for n in range(start, end) if tokens[n] in ('"."', "\\.") and end - n != 4), 0)
    if point:
        tokens[point] = "."  # a point that is only drawn, as in 0"."0,"万"
        scale /= 10 ** (end - point - 1)
    condition = next(filter(None, map(CONDITION.fullmatch, tokens)), None)
    before, digits, after = (
        "".join(map(_literal, part)) for part in (tokens[:start], tokens[start:end], tokens[end:])
    )
    return Section(
        before.lstrip(), digits, after.rstrip(), scale, condition and (condition[1], float(condition[2]))
    )


def _literal(token: str) -> str:
    if len(token) == 1:
        return token
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1]}.get(token[0], "")
