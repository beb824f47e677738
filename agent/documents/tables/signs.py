"""What sets a row apart from the data around it. A sign says where to try arithmetic, and proves nothing."""

from collections.abc import Sequence
from itertools import pairwise
from types import NoneType
from typing import Any

from agent.documents.tables import vocabulary
from agent.documents.tables.grid import Column, is_amount, numbers_in, shapes, texts_in

MAX_UNMARKED_ROWS = 500  # a longer table is an export, whose totals have some sign


class Signs:
    def __init__(self, columns: Sequence[Column], skipped: int, bold: set[int]) -> None:
        """The first `skipped` rows are no part of it."""
        self.columns = [(column.figures or column.values)[skipped:] for column in columns]
        self.rows = list(zip(*self.columns, strict=True))
        self.size = len(self.rows)
        self.types = [set(map(type, cells)) for cells in self.columns]
        self.amounts = [c for c, column in enumerate(columns) if self._holds_amounts(c, column.name)]
        self.labels = [c for c in range(len(columns)) if c not in self.amounts]
        self.named: dict[int, str] = {}  # rows with a word for a total in them
        self.others: dict[int, str] = {}  # rows named as another kind of summary
        # The columns that data fills and the row does not. Item 2 above 2.1 lacks a part of its number.
        codes = pairwise(str(row[0]).rstrip(".") for row in self.rows[:MAX_UNMARKED_ROWS])
        self.holes: dict[int, tuple[int, ...]] = {n: (-1,) for n, (a, b) in enumerate(codes) if b == f"{a}.1"}
        self.bold = bold if len(bold) < self.size * 0.7 else set()
        for cells, types in zip(self.columns, self.types, strict=True):
            if not types <= {int, float, NoneType}:
                self._read_names(cells)
        for c, cells in enumerate(self.columns):
            self._find_holes(c, cells)

    def _holds_amounts(self, c: int, name: str) -> bool:
        """Years and ids add up only by chance."""
        if not {int, float} & self.types[c] or vocabulary.is_identifier(name):
            return False
        numbers = numbers_in(self.columns[c][:MAX_UNMARKED_ROWS])
        counts_rows = c == 0 and len(numbers) > 1 and all(b == a + 1 for a, b in pairwise(numbers))
        return not counts_rows and not all(vocabulary.YEAR.fullmatch(str(number)) for number in numbers)

    def _read_names(self, cells: list[Any]) -> None:
        if not any(map(_kind, shapes(texts := texts_in(list(set(cells)))))):
            return
        kinds = {text: kind for text in texts if (kind := _kind(text))}
        for n, cell in enumerate(cells):
            if kinds.get(cell) == "other":
                self.others[n] = vocabulary.bare(cell)
            elif cell in kinds and not self.is_exact(n):
                self.named[n] = vocabulary.bare(cell)

    def _find_holes(self, c: int, cells: list[Any]) -> None:
        empty = [n for n, cell in enumerate(cells) if cell is None] if NoneType in self.types[c] else []
        if c == 0 and c in self.amounts and str in self.types[c]:
            empty += [n for n, cell in enumerate(cells) if type(cell) is str]
        unnamed = sum(n not in self.named and n not in self.others for n in empty)
        if c in self.amounts and c > 0:
            # Debit and credit have gaps anywhere. An invoice's quantities end where its sums begin.
            closing = empty == list(range(self.size - len(empty), self.size))
            counts = (closing or not unnamed) and self.size - len(empty) > 1
        else:
            counts = unnamed <= self.size - len(empty)
        for n in empty if counts else ():
            self.holes[n] = (*self.holes.get(n, ()), c)

    def figures(self, n: int) -> dict[int, float]:
        """A row's amounts, by column."""
        return {c: self.rows[n][c] for c in self.amounts if is_amount(self.rows[n][c])}

    def label(self, n: int) -> str:
        return vocabulary.bare(" ".join(texts_in(self.rows[n])))

    def is_exact(self, n: int) -> bool:
        """Whether its name is a word for a total and nothing more."""
        return n in self.named and bool(vocabulary.TOTAL.fullmatch(self.named[n]))

    def is_unlike(self, n: int) -> bool:
        return n in self.bold or (n in self.holes and not self.is_dated(n))

    def is_dated(self, n: int) -> bool:
        """As a payment to Total Wine is."""
        return any(vocabulary.DATE.fullmatch(str(self.rows[n][c])) for c in self.labels)


def _kind(text: str) -> str:
    name = vocabulary.bare(text) if len(text) < 80 else ""
    if vocabulary.OF_WHICH.match(name) or (
        vocabulary.BALANCE.match(name) and not vocabulary.TOTAL.fullmatch(name)
    ):
        return "other"
    if vocabulary.TOTAL.search(name) or vocabulary.ALL.match(name):
        return "total"
    return (
        "other"
        if vocabulary.MEAN.match(name) or any(word.fullmatch(name) for word in vocabulary.STATISTICS)
        else ""
    )
