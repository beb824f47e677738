"""What a model means by a piece of text: a structure, a number or a date. What is doubtful stays text."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from agent.text import numerals
from agent.text.literals import FAULTS

EXACT_DIGITS = 15  # a spreadsheet rounds away any more
UNIT = re.compile(rf"{numerals.MONEY}|%|")  # what a cell's format can show
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
DOTTED_DATE = re.compile(r"(\d\d)\.(\d\d)\.(\d{4})")  # always day first, unlike one with slashes


class Figure(NamedTuple):
    value: int | float
    decimals: int
    before: str  # a currency
    after: str  # a currency, or %
    sign: str = ""  # as it was written, such as + or ()


def decoded(value: Any) -> Any:
    """Give the list or dict that a text spells in JSON or Python. Anything else comes back as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for read in (json.loads, ast.literal_eval, _json_lines):
            with suppress(*FAULTS):
                found = read(value.strip())
                if isinstance(found, list | tuple | dict):
                    return found
    return value


def _json_lines(text: str) -> list[Any]:
    return [json.loads(line.rstrip(", ")) for line in text.splitlines() if line.strip()]


def unbolded(text: str) -> str:
    """Strip Markdown's stars from round the whole text."""
    return re.sub(r"^\*\*([^*]+)\*\*$", r"\1", text)


def spellings(texts: Sequence[str]) -> dict[str, numerals.Spelling]:
    """Parse the texts that lose nothing as numbers, unlike 120* or 5 DR."""
    bare = {text: unbolded(text.strip()) for text in texts}
    found = numerals.spellings(bare.values())
    kept = {own: read for own, read in found.items() if _loses_nothing(own, read)}
    return {text: kept[own] for text, own in bare.items() if own in kept}


def _loses_nothing(text: str, read: numerals.Spelling) -> bool:
    if read.side or read.scale or read.noted or numerals.CODE.fullmatch(text):
        return False
    return bool(UNIT.fullmatch(read.after))


def figures(texts: Sequence[str], table_mark: str = "") -> dict[str, Figure]:
    """Read the numbers under the decimal mark that suits most. A lone 1,234 stays text."""
    found = spellings(texts)
    mark = numerals.fitting_marks(found.values())
    if len(mark) > 1:
        unsure = numerals.two_way(found.values())
        has_commas = any("," in read.digits for read in unsure)
        mark = table_mark or (numerals.likely_mark(found.values(), "") if has_commas else ".")
        if not mark:
            found = {text: read for text, read in found.items() if read not in unsure}
    return {text: _figure(text, read, mark or ".") for text, read in found.items()}


def _figure(text: str, read: numerals.Spelling, mark: str) -> Figure:
    fraction = read.plain(mark).partition(".")[2]
    before = f"{read.before} " if read.before and f"{read.before} " in text else read.before
    after = f" {read.after}" if read.after and f" {read.after}" in text else read.after
    return Figure(read.value(mark), len(fraction) if fraction.isdigit() else 0, before, after, read.sign)


def moment(text: str) -> date | None:
    """Read a date, or a time on a date. One with a zone has no place in a sheet."""
    with suppress(ValueError):
        if iso := ISO_DATE.fullmatch(text):
            return datetime.fromisoformat(text) if iso[1] else date.fromisoformat(text)
        if dotted := DOTTED_DATE.fullmatch(text):
            return date(int(dotted[3]), int(dotted[2]), int(dotted[1]))
    return None
