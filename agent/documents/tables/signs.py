"""What sets a row apart from the data around it, before any arithmetic."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from agent.documents.tables import words
from agent.documents.tables.grid import is_amount, shapes, texts_in

SUMMARIES = (words.MEAN, words.BALANCE, words.STATISTIC)


class Signs:
    def __init__(self, columns: Sequence[list[Any]], bold: set[int]) -> None:
        self.rows = list(zip(*columns, strict=True))
        self.size = len(self.rows)
        self.amounts = [c for c, cells in enumerate(columns) if {int, float} & set(map(type, cells))]
        self.labels = [c for c in range(len(columns)) if c not in self.amounts]
        self.named: dict[int, str] = {}  # rows with a word for a total in them
        self.others: dict[int, str] = {}  # rows named as another kind of summary
        self.holes: dict[int, tuple[int, ...]] = {}  # the columns that data fills and the row does not
        self.bold = (bold if len(bold) < self.size * 0.7 else set()) | self._parents(columns)
        for cells in columns:
            self._read_names(cells)
        for c, cells in enumerate(columns):
            self._find_holes(c, cells)

    def _parents(self, columns: Sequence[list[Any]]) -> set[int]:
        """Item 2 above 2.1 stands out as a bold row does."""
        if not columns or self.size > 5000:
            return set()
        codes = [str(cell).rstrip(".") for cell in columns[0]]
        return {n for n, (code, after) in enumerate(pairwise(codes)) if after == f"{code}.1"}

    def _read_names(self, cells: list[Any]) -> None:
        if not any(map(_kind, shapes(texts := texts_in(cells)))):
            return
        kinds = {text: kind for text in set(texts) if (kind := _kind(text))}
        for n, cell in enumerate(cells):
            if kinds.get(cell) == "other":
                self.others[n] = words.bare(cell)
            elif cell in kinds and not self.is_exact(n):
                self.named[n] = words.bare(cell)

    def _find_holes(self, c: int, cells: list[Any]) -> None:
        empty = [n for n, cell in enumerate(cells) if cell is None] if None in cells else []
        if c in self.amounts and str in map(type, cells):
            empty += [n for n in (self.named if c else range(self.size)) if type(cells[n]) is str]
        unnamed = sum(n not in self.named and n not in self.others for n in empty)
        if c in self.amounts and c > 0:
            # Debit and credit have gaps anywhere. An invoice's quantities end where its sums begin.
            closing = sorted(empty) == list(range(self.size - len(empty), self.size))
            counts = (closing or not unnamed) and self.size - len(empty) > 1
        else:
            counts = unnamed <= self.size - len(empty)
        for n in empty if counts else ():
            self.holes[n] = (*self.holes.get(n, ()), c)

    def numbers(self, n: int) -> int:
        return sum(is_amount(cell) and cell != 0 for cell in self.rows[n])

    def label(self, n: int) -> str:
        return words.bare(" ".join(cell for cell in self.rows[n] if isinstance(cell, str)))

    def is_exact(self, n: int) -> bool:
        """Whether its name is a word for a total and nothing more."""
        return n in self.named and bool(words.TOTAL.fullmatch(self.named[n]))

    def is_unlike(self, n: int) -> bool:
        return n in self.bold or (n in self.holes and not self.is_dated(n))

    def is_dated(self, n: int) -> bool:
        """As a payment to Total Wine is."""
        return any(words.DATE.fullmatch(str(self.rows[n][c])) for c in self.labels)

    def is_plainly_named(self, n: int) -> bool:
        """Whether it is a total even if the figures do not add up."""
        if n not in self.named:
            return False
        if self.is_exact(n):
            return self.is_unlike(n) or not words.NAME_TOO.fullmatch(self.named[n])
        return self.is_unlike(n) and self.names_a_group(n)

    def names_a_group(self, n: int) -> bool:
        """As "North total" does, under rows of North."""
        rest = words.TOTAL.sub("", self.named[n]).strip(" :-–").casefold()
        near = self.rows[max(0, n - 20) : n]
        return any(str(row[c]).casefold() == rest for row in near for c in {0, *self.labels})


def _kind(text: str) -> str:
    name = words.bare(text) if len(text) < 80 else ""
    if words.TOTAL.search(name):
        return "total"
    return "other" if words.OF_WHICH.match(name) or any(kind.fullmatch(name) for kind in SUMMARIES) else ""
