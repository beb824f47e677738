"""Converts a table's columns to numbers and hours, and notes each conversion that could be wrong."""

import re
from itertools import islice, pairwise
from math import isclose
from typing import Any

from agent.documents.tables.grid import Column, Duration, Figure, Label, is_amount, plain, shapes, texts_in
from agent.documents.tables.vocabulary import CLOCK, DURATION, NO_VALUE, SPAN, TOTAL, YEAR, is_identifier
from agent.text import numerals
from agent.text.numerals import Spelling

# Numbers as programs write them, each ended by a null. Three decimals could be thousands.
PLAIN_NUMBERS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{4,}|\.[0-9]{1,2})?)?\0)*+")
BARE_HOURS = re.compile(r"\d\d?([.,]\d\d?)?")
SAME_UNIT = {"USD": "$", "US$": "$", "GBP": "£", "￥": "¥"}
SAME_UNIT |= dict.fromkeys(["EUR", "Euro", "Euros", "euro", "euros"], "€")
SAME_UNIT |= dict.fromkeys(["RUB", "р", "руб", "рубль", "рубля", "рублей"], "₽")


def is_number(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(numerals.spelling(cell) or CLOCK.fullmatch(cell))
    return is_amount(cell)


def holds_amounts(column: Column, *, first: bool) -> bool:
    """Years, ids and the numbers of the rows, which stand first, are labels."""
    if is_identifier(column.name) or not (column.figures or {int, float} & column.types):
        return False
    numbers = list(islice(filter(is_amount, column.figures or column.values), 100))
    counts_rows = first and len(numbers) > 1 and all(b == a + 1 for a, b in pairwise(numbers))
    return not counts_rows and not all(YEAR.fullmatch(str(number)) for number in numbers)


def read_columns(named: dict[str, list[Any]], hint: str) -> list[Column]:
    """`hint` is the decimal mark that the kind of file suggests."""
    simple = {name: _simple(name, cells) for name, cells in named.items()}
    spelled = {name: _spellings(name, cells) for name, cells in named.items() if not simple[name]}
    marks = {name: numerals.fitting_marks(found.values()) for name, found in spelled.items()}
    for name, column in simple.items():
        if column and float in column.types and type(column.shown[0]) is str:
            marks[name] = "."
    if shared := numerals.shared_mark(mark for name, mark in marks.items() if not is_identifier(name)):
        marks = {name: shared if mark == ".," else mark for name, mark in marks.items()}
    return [
        simple[name] or _durations(name, cells) or _numbers(name, cells, spelled[name], marks[name], hint)
        for name, cells in named.items()
    ]


def _simple(name: str, cells: list[Any]) -> Column | None:
    """Read a column quickly if it has only words, or only numbers as programs write them."""
    kinds = set(map(type, cells))
    if kinds <= {int, float}:
        return Column(name, cells, list(cells))
    if kinds != {str}:
        return None
    distinct = dict.fromkeys(cells)
    text = "\0".join(distinct) + "\0"
    values: dict[str, Any]
    if PLAIN_NUMBERS.fullmatch(text):
        if "." in text and numerals.are_clauses(distinct, identifiers=is_identifier(name)):
            return None
        values = {cell: float(cell) if "." in cell else int(cell) for cell in distinct if cell}
        return Column(name, cells, list(map(values.get, cells)))
    if any(is_number(shape) or _hours(shape) is not None for shape in shapes(distinct)):
        return None
    return Column(name, cells, [cell or None for cell in cells])


def _durations(name: str, cells: list[Any]) -> Column | None:
    """Read lengths of time as hours. A time of day is spelled the same, and stays text."""
    filled = [cell for cell in cells if cell not in ("", 0)]
    if all(_hours(text) is None for text in texts_in(filled[:20])):
        return None
    hours = {text: span for text in set(texts_in(filled)) if (span := _hours(text)) is not None}
    if DURATION.search(name) and any(":" in text for text in hours):  # a timesheet has 8 beside 7:30
        bare = filter(BARE_HOURS.fullmatch, set(texts_in(filled)))
        hours |= {text: plain(float(text.replace(",", "."))) for text in bare}
    if sum(cell in hours for cell in filled) * 2 <= len(filled) or all(map(numerals.spelling, hours)):
        return None  # such as 50 SEK or 5 m
    # A letter for days or seconds may be anything, so only hours or minutes speak for themselves.
    has_units = any(units["hours"] or units["minutes"] for units in map(SPAN.fullmatch, hours) if units)
    no_time_of_day = any(":" in text and not 0 <= span <= 24 for text, span in hours.items())
    if not (DURATION.search(name) or has_units or no_time_of_day or Duration in map(type, filled)):
        return None
    told = "durations, in hours"
    if short := max((text for text in hours if text.count(":") == 1), default=""):
        told = f"durations: {short} is {hours[short]:g}, in hours if that is h:mm, in minutes if m:ss"
    return Column(name, cells, [None if cell == "" else hours.get(cell, cell) for cell in cells], told)


def _hours(text: str) -> float | None:
    span = CLOCK.fullmatch(text) or SPAN.fullmatch(text)
    if not span or not any(span.groups()):
        return None
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in span.groups("0"))
    length = plain(days * 24 + hours + minutes / 60 + seconds / 3600)
    return -length if text[0] in "-−" else length


def _spellings(name: str, cells: list[Any]) -> dict[str, Spelling]:
    """Parse the texts that are numbers. None are, in a column of words or labels."""
    texts = list(filter(None, texts_in(cells)))
    found = numerals.spellings(text for text in texts if type(text) is not Label)
    if not found or any(map(numerals.CODE.fullmatch, texts)):
        return {}
    if numerals.are_clauses(texts, identifiers=is_identifier(name)):
        return {}
    wordy = [text for text in texts if text not in found and not NO_VALUE.fullmatch(text)]
    numbers = sum(map(is_amount, cells)) + len(texts) - len(wordy)
    # An invoice names its totals in the column of prices.
    return found if sum(not TOTAL.search(text) for text in set(wordy)) <= numbers else {}


def _numbers(name: str, cells: list[Any], found: dict[str, Spelling], marks: str, hint: str) -> Column:
    """`marks` are the decimal marks that fit the column."""
    column = Column(name, [cell.shown if type(cell) is Figure else cell for cell in cells], [])
    figures = [cell for cell in cells if type(cell) is Figure]
    told = []
    unsure = numerals.two_way(found.values())
    if marks == ".," and unsure:
        marks = numerals.likely_mark(found.values(), hint)
        if marks:
            told.append(f"assuming that {unsure[0].digits} is {unsure[0].plain(marks)}")
        else:
            column.doubt = f"the mark in {unsure[0].digits} may be for decimals or thousands, so ask the user"
    units = {(read.before + read.after).rstrip(".") for read in found.values()} | {f.unit for f in figures}
    units = {SAME_UNIT.get(unit, unit) for unit in units} - {""}
    if len(units - {"%"}) > 1 or (found and len(units) > 1):
        column.doubt = f"it mixes units that do not add up: {sorted(units)[:5]}"
    if example := next(filter(_is_disguised, figures), None):
        told.append(f"{plain(example)} is shown as {example.shown}")
    elif units and sum(bool(read.before or read.after) for read in found.values()) * 2 >= len(found):
        told.append(f"in {min(units)}")
    # A statement that marks only its credits means them against its plain amounts, as Japan does ▲.
    sides = {read.side for read in found.values() if read.digits.strip("0.,")}
    minus = max(sides) if sides in ({"CR", ""}, {"▲", ""}) or "▼" in sides else "DR"
    if minus in sides:
        told.append(f"{minus} is negative")
    read_as: dict[Any, Any] = {text: read.value(marks[:1] or ".", minus) for text, read in found.items()}
    if found or any(map(is_amount, cells)):
        read_as |= dict.fromkeys("-–—")  # an accountant's dash
    read_as[""] = None
    column.values = [plain(cell) if type(cell) is Figure else read_as.get(cell, cell) for cell in cells]
    if column.doubt or (not found and _are_codes(name, cells, figures)):
        column.figures = column.values if column.doubt else None
        column.values = [None if cell == "" else str(cell) for cell in column.shown]
    else:
        column.told = ", ".join(told)
        column.converted = _examples(found, read_as)
    return column


def _are_codes(name: str, cells: list[Any], figures: list[Figure]) -> bool:
    """Whether a sheet's numbers stand among postcodes, or are clauses by their format."""
    if any(re.fullmatch(r"0\d+", text) for text in texts_in(cells)):
        return True
    labels = [figure.shown for figure in figures if not figure.unit]
    return is_identifier(name) and numerals.are_clauses(labels, identifiers=True)


def _examples(found: dict[str, Spelling], read_as: dict[str, float]) -> dict[str, float]:
    """Pick one of each kind of conversion that does more than drop a unit."""
    kinds: dict[object, str] = {}
    for text, read in found.items():
        odd_sign = bool(read.sign) and not text.startswith(("-", "+", "−"))
        respelled = re.fullmatch(r"[^.,]*,[^.,]*", read.digits) or numerals.two_way([read])
        if odd_sign or read.side or read.scale or read.noted or respelled:
            kinds.setdefault((odd_sign, read.side, read.scale, read.noted), text)
    return {text: read_as[text] for text in kinds.values() if text != str(read_as[text])}


def _is_disguised(figure: Figure) -> bool:
    """Whether its format adds a unit or a scale, and not only more zeros."""
    bare = re.fullmatch(r"-?\d+\.?\d*", figure.shown)
    return bool(figure) and not (bare and isclose(float(figure.shown), figure, rel_tol=0.1))
