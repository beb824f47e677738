"""The values of a table's columns, and what the model must know of how they were converted."""

import re
from collections.abc import Sequence
from itertools import islice
from math import isclose
from typing import Any

from agent.documents.tables import vocabulary
from agent.documents.tables.durations import CLOCK, durations, hours_of
from agent.documents.tables.grid import Column, Figure, Label, is_amount, plain, shapes, text_of
from agent.text import numerals
from agent.text.numerals import Spelling

PROGRAMS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{4,}|\.[0-9]{1,2})?)?\0)*+")
SAME_UNIT = {"USD": "$", "US$": "$", "GBP": "£", "￥": "¥"}
SAME_UNIT |= dict.fromkeys(["EUR", "Euro", "Euros", "euro", "euros"], "€")
SAME_UNIT |= dict.fromkeys(["RUB", "р", "руб", "рубль", "рубля", "рублей"], "₽")


def is_number(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(numerals.spelling(cell) or CLOCK.fullmatch(cell))
    return is_amount(cell)


def read_columns(named: dict[str, list[Any]], hint: str) -> list[Column]:
    """`hint` is the decimal mark that the kind of file suggests."""
    simple = {name: column for name, cells in named.items() if (column := _simple(name, cells))}
    spelled = {name: _spellings(name, cells) for name, cells in named.items() if name not in simple}
    marks = {name: numerals.fitting_marks(found.values()) for name, found in spelled.items()}
    for name, column in simple.items() if spelled else ():
        if float in map(type, column.values) and type(column.shown[0]) is str:
            marks[name] = "."
    if shared := numerals.shared_mark(
        mark for name, mark in marks.items() if not vocabulary.is_identifier(name)
    ):
        marks = {name: shared if mark == ".," else mark for name, mark in marks.items()}
    return [
        simple.get(name) or durations(name, cells) or _numbers(name, cells, spelled[name], marks[name], hint)
        for name, cells in named.items()
    ]


def _simple(name: str, cells: list[Any]) -> Column | None:
    """The quick way, for a column of only words, or of only numbers as programs write them."""
    kinds = set(map(type, cells))
    if kinds <= {int, float}:
        return Column(name, cells, list(cells))
    if kinds != {str}:
        return None
    if PROGRAMS.fullmatch(text := "\0".join(cells) + "\0"):
        if "." in text and numerals.are_clauses(
            dict.fromkeys(cells), identifiers=vocabulary.is_identifier(name)
        ):
            return None
        values = [(float(cell) if "." in cell else int(cell)) if cell else None for cell in cells]
        return Column(name, cells, values)
    if any(is_number(shape) or hours_of(shape) is not None for shape in shapes(set(cells))):
        return None
    return Column(name, cells, [cell or None for cell in cells])


def _spellings(name: str, cells: Sequence[Any]) -> dict[str, Spelling]:
    """Of the texts that are numbers. None are, in a column of words or labels."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    found = numerals.spellings(text for text in texts if type(text) is not Label)
    if not found or any(map(numerals.CODE.fullmatch, texts)):
        return {}
    if numerals.are_clauses(texts, identifiers=vocabulary.is_identifier(name)):
        return {}
    wordy = [text for text in texts if text not in found and not vocabulary.NO_VALUE.fullmatch(text)]
    numbers = sum(map(is_amount, cells)) + len(texts) - len(wordy)
    # An invoice names its totals in the column of prices.
    others = (text for text in set(wordy) if not vocabulary.TOTAL.search(text))
    return found if next(islice(others, numbers, None), None) is None else {}


def _numbers(name: str, cells: Sequence[Any], found: dict[str, Spelling], marks: str, hint: str) -> Column:
    column = Column(name, [cell.shown if type(cell) is Figure else cell for cell in cells], [])
    figures = [cell for cell in cells if type(cell) is Figure]
    told = []
    if marks == ".," and (unsure := numerals.two_way(found.values())):
        digits = unsure[0].digits
        if marks := numerals.likely_mark(found.values(), hint):
            told.append(f"assuming that {digits} is {unsure[0].plain(marks)}")
        else:
            column.doubt = f"the mark in {digits} may be for decimals or thousands, so ask the user"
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


def _are_codes(name: str, cells: Sequence[Any], figures: list[Figure]) -> bool:
    """Whether a sheet's numbers stand among postcodes, or are clauses by their format."""
    if any(isinstance(cell, str) and re.fullmatch(r"0\d+", cell) for cell in cells):
        return True
    labels = [text_of(figure) for figure in figures if not figure.unit]
    return vocabulary.is_identifier(name) and numerals.are_clauses(labels, identifiers=True)


def _examples(found: dict[str, Spelling], read_as: dict[str, float]) -> dict[str, float]:
    """One of each kind of conversion that does more than drop a unit."""
    kinds: dict[object, str] = {}
    for text, read in found.items():
        odd_sign = bool(read.sign) and not text.startswith(("-", "+", "−"))
        respelled = re.fullmatch(r"[^.,]*,[^.,]*", read.digits) or numerals.two_way([read])
        if odd_sign or read.side or read.scale or read.noted or respelled:
            kinds.setdefault((odd_sign, read.side, read.scale, read.noted), text)
    return {text: read_as[text] for text in kinds.values() if text != str(read_as[text])}


def _is_disguised(figure: Figure) -> bool:
    """Whether it has a unit or a scale, and not only more zeros."""
    bare = re.fullmatch(r"-?\d+\.?\d*", figure.shown)
    return bool(figure) and not (bare and isclose(float(figure.shown), figure, rel_tol=0.1))
