"""A sheet as its reader sees it, whatever format it came in."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, repeat
from operator import itemgetter
from typing import Any

Place = tuple[int, int]  # row and column, from 0
STRUCK = "struck out"
RAISED = str.maketrans("0123456789+-−()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ⁿ")
ONES = str.maketrans("023456789", "1" * 9)
LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Label(str):
    """Text that is no number, whatever it looks like."""


class Duration(str):
    """As h:mm:ss, and known to be no time of day."""


class Figure(float):
    """A number whose format says more than its value."""

    __slots__ = ("shown", "unit")
    shown: str
    unit: str


@dataclass(slots=True)
class Sheet:
    name: str
    rows: list[list[Any]] = field(default_factory=list)  # an empty cell is ""
    merges: dict[Place, Place] = field(default_factory=dict)  # from the first cell to the last
    marks: dict[Place, tuple[str, ...]] = field(default_factory=dict)  # colours and strike-outs
    notes: dict[Place, str] = field(default_factory=dict)  # comments and links
    bold: set[Place] = field(default_factory=set)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    heads: set[int] = field(default_factory=set)  # rows that the file declares to be headers
    sums: set[Place] = field(default_factory=set)  # cells with a formula that sums up other rows
    remarks: list[str] = field(default_factory=list)  # sentences for the model
    asides: str = ""  # lines of text that are in no cell
    decimal: str = ""  # the mark that the kind of file suggests
    records: bool = False  # one header and then data, so there is no layout to find
    raw: str = ""  # as JSON, the cells as the file has them

    def keep_raw(self) -> None:
        """Call it before a cell is changed."""
        self.raw = self.raw or as_json(self.rows)

    def note(self, place: Place, kind: str, text: str) -> None:
        text = " ".join(text.split())
        if text:
            self.notes[place] = f"{self.notes.get(place, '')} [{kind}: {text}]"

    def filled(self, row: int, columns: range) -> list[int]:
        cells = self.rows[row]
        return [c for c in range(columns.start, min(columns.stop, len(cells))) if cells[c] != ""]

    def cells(self, row: int, columns: range) -> list[Any]:
        return [cell for cell in self.rows[row][columns.start : columns.stop] if cell != ""]

    def at(self, row: int, column: int) -> Any:
        return self.rows[row][column] if row < len(self.rows) and column < len(self.rows[row]) else ""

    def column(self, rows: list[int], column: int) -> list[Any]:
        try:
            return list(map(itemgetter(column), map(self.rows.__getitem__, rows)))
        except IndexError:
            return [self.at(row, column) for row in rows]

    def line(self, row: int, columns: range) -> str:
        return " ".join(map(text_of, self.cells(row, columns)))

    def lines(self, rows: list[int], columns: range) -> set[str]:
        return {self.line(row, columns) for row in rows}

    def are_alike(self, row: int, other: int, columns: range) -> bool:
        return all(str(self.at(row, c)).casefold() == str(self.at(other, c)).casefold() for c in columns)

    def merge_end(self, row: int, column: int) -> Place:
        """Give the last cell of the merge that begins here, or else this cell."""
        return self.merges.get((row, column), (row, column))

    def is_bold(self, row: int, columns: range) -> bool:
        filled = self.filled(row, columns)
        return sum((row, c) in self.bold for c in filled) * 2 > len(filled)


@dataclass(slots=True, eq=False)
class Block:
    """One table, by the sheet's rows."""

    columns: range
    above: list[int]
    head: list[int]
    body: list[int]
    below: list[int] = field(default_factory=list)
    gaps: set[int] = field(default_factory=set)  # rows that follow an empty one
    joined: bool = False  # it is many titled parts


@dataclass
class Column:
    name: str
    shown: list[Any]
    values: list[Any]
    told: str = ""  # how to take the values
    doubt: str = ""  # why numbers are left as text
    converted: dict[str, float] = field(default_factory=dict)  # examples of what may be misread
    figures: list[Any] | None = None  # if it is left as text, one reading, by which to find totals

    @cached_property
    def types(self) -> set[type]:
        """These are the types of its values. They are worked out once."""
        return set(map(type, self.values))


def styled(text: str, *, raised: bool = False, lowered: bool = False, struck: bool = False) -> str:
    """Write a part of a cell in plain characters that keep its meaning: 10⁶ is not 106."""
    if not text.strip():
        return text
    if raised:
        high = text.translate(RAISED)
        text = f"^({text})" if set(text.strip()) & set(high) else high
    elif lowered:
        text = text.translate(LOWERED)
    return f"~~{text}~~" if struck else text


def shapes(texts: Iterable[str]) -> set[str]:
    """Give the texts with each digit as 1. A long column has few shapes, so they are quick to search."""
    return set("\0".join(texts).translate(ONES).split("\0"))


def as_json(rows: Sequence[Sequence[Any]]) -> str:
    return json.dumps(rows, ensure_ascii=False, check_circular=False, separators=(",", ":"), default=str)


def text_of(cell: Any) -> str:
    return cell.shown if isinstance(cell, Figure) else str(cell)


def is_amount(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def numbers_in(cells: list[Any]) -> list[float]:
    return list(filter(is_amount, cells))


def texts_in(cells: Sequence[Any]) -> list[str]:
    return list(compress(cells, map(isinstance, cells, repeat(str))))


def plain(number: float) -> float:
    """Round to the digits that Excel keeps."""
    return int(number) if number.is_integer() else float(f"{number:.15g}")
