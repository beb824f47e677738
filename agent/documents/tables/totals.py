"""Which rows sum up other rows. A name alone, or a sum alone, can be chance; two such signs seldom are."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from agent.documents.tables import words
from agent.documents.tables.grid import is_amount

LEVELS = 40  # how many earlier totals a later one may reach back over, besides to the top


@dataclass(slots=True)
class Totals:
    rows: set[int] = field(default_factory=set)
    unequal: set[int] = field(default_factory=set)  # of those, the ones that are not the sum that they claim
    doubtful: set[int] = field(default_factory=set)  # like totals, but taken as data


@dataclass(frozen=True, slots=True)
class Match:
    rows: int  # how many it is the sum of
    columns: int  # in how many columns
    mostly: bool  # in at least half of those where it has a number


class Finder:
    """`breaks` are the rows that follow a gap or a heading, and `formulas` those that say what they are."""

    def __init__(
        self, columns: Sequence[list[Any]], bold: set[int], breaks: set[int], formulas: set[int]
    ) -> None:
        self.rows = list(zip(*columns, strict=True))
        self.size, self.breaks = len(self.rows), breaks
        self.bold = bold if len(bold) < self.size * 0.7 else set()
        self.found = Totals(set(formulas) if len(formulas) < self.size * 0.7 else set())
        self.amounts = [c for c, cells in enumerate(columns) if any(map(is_amount, cells))]
        self.labels = [c for c in range(len(columns)) if c not in self.amounts]
        self.named: dict[int, str] = {}  # rows with a word for a total in them
        self.others: dict[int, str] = {}  # rows named as another kind of summary
        for cells in columns:
            self._read_names(cells)
        # The columns that a row of data fills and this row does not.
        self.holes: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for c, cells in enumerate(columns):
            if c in self.labels or c == 0:
                empty = [
                    n
                    for n, cell in enumerate(cells)
                    if cell is None or (c in self.amounts and n in self.named and isinstance(cell, str))
                ]
                plain = [n for n in empty if n not in self.named and n not in self.others]
                if len(plain) * 2 <= self.size - len(empty) + len(plain):
                    for n in empty:
                        self.holes[n] += (c,)
        self.holes = dict(self.holes)

    def _read_names(self, cells: list[Any]) -> None:
        texts = {cell for cell in cells if isinstance(cell, str) and len(cell) < 80}
        names = {text: words.bare(text) if not text.isalnum() else text for text in texts}
        totals = {text for text, name in names.items() if words.TOTAL.search(name)}
        kinds = (words.MEAN, words.BALANCE, words.STATISTIC)
        others = {
            text
            for text, name in names.items()
            if any(kind.fullmatch(name) for kind in kinds) or words.OF_WHICH.match(name)
        }
        for n, cell in enumerate(cells if totals or others else ()):
            if cell in totals and not words.TOTAL.fullmatch(self.named.get(n, "")):
                self.named[n] = names[cell]
            elif cell in others:
                self.others[n] = names[cell]

    def find(self) -> Totals:
        if self.size > 1 and self.amounts:
            order = list(range(self.size))
            self._by_sums(order)
            self._by_sums(order[::-1])  # a total may stand above its parts
            self._at_an_end()
            self._by_names()
            self._by_differences()
        self.found.doubtful -= self.found.rows
        return self.found

    def _by_sums(self, order: list[int]) -> None:
        if not (suspects := {*self.named, *self.holes, *self.bold} - self.found.rows):
            return
        matches = dict(self._matches(order, suspects))
        # A look that totals share must be theirs: if most rows that have it are no sums, the rest are chance.
        looks = {
            n: (n in self.named, n in self.bold, self.holes.get(n)) for n in suspects if self._numbers(n)
        }
        having, summing = Counter(looks.values()), Counter(looks[n] for n in matches)
        proven = {looks[n] for n, match in matches.items() if match.rows > 1}
        for n, match in matches.items():
            look, name = looks[n], self.named.get(n, "")
            unlike = n in self.holes or n in self.bold
            shared = summing[look] * 3 >= having[look] * 2 and look in proven
            blank = not any(self.rows[n][c] for c in self.labels)
            if name and words.TOTAL.fullmatch(name):
                sure = match.rows > 1 or unlike or shared or n == self.size - 1
            elif name:
                backed = n == order[-1] or match.columns > 1 or summing[look] > 1 or self._names_a_group(n)
                sure = unlike or (backed and shared) or self._names_a_group(n)
            else:
                sure = shared and (
                    blank or n in self.bold or n == self.size - 1 or match.columns > 1 or summing[look] > 1
                )
            if sure:
                self.found.rows.add(n)
            elif name or shared:
                self.found.doubtful.add(n)

    def _matches(self, order: list[int], suspects: set[int]) -> Iterator[tuple[int, Match]]:
        """The suspects that equal the sum of the rows since a point where a group may have begun."""
        sums, count = [0.0] * len(self.amounts), 0
        top = (count, sums)
        starts: list[tuple[int, list[float]]] = []
        runs = dict.fromkeys(self.labels[:2], top)  # where each of the first labels last changed
        previous = None
        for n in order:
            row = self.rows[n]
            if previous is not None and max(n, previous) in self.breaks:
                starts.append((count, sums))
            match = None
            if n in suspects and self._numbers(n):
                points = [top, *starts[-LEVELS:], *(runs.values() if n in self.named else ())]
                fits = [self._match(n, count - since, sums, base) for since, base in points if since < count]
                match = max(filter(None, fits), key=lambda fit: (fit.columns, fit.rows), default=None)
                if match and (n in self.named or match.mostly):
                    yield n, match
                else:
                    match = None
            if match or n in self.found.rows or self._is_plainly_named(n):
                starts.append((count, sums))
            elif not words.OF_WHICH.match(self.others.get(n, "")):
                for c in runs:
                    if row[c] is not None and previous is not None and row[c] != self.rows[previous][c]:
                        runs[c] = (count, sums)
                count += 1
                sums = [
                    total + row[c] if is_amount(row[c]) else total
                    for total, c in zip(sums, self.amounts, strict=True)
                ]
            previous = n

    def _match(self, n: int, count: int, sums: list[float], base: list[float]) -> Match | None:
        row, equal = self.rows[n], 0
        for c, total, before in zip(self.amounts, sums, base, strict=True):
            if is_amount(row[c]) and row[c]:
                slack = abs(row[c]) * (1e-3 if n in self.named else 1e-9)
                if isinstance(row[c], float):  # each part may have been rounded
                    slack += min(count * 0.005, abs(row[c]) * 1e-3)
                equal += abs(total - before - row[c]) <= slack
        return Match(count, equal, equal * 2 >= self._numbers(n)) if equal else None

    def _numbers(self, n: int) -> int:
        return sum(is_amount(cell) and cell != 0 for cell in self.rows[n])

    def _is_plainly_named(self, n: int) -> bool:
        """Whether it is a total even if the figures do not add up."""
        if not (name := self.named.get(n)):
            return False
        unlike = n in self.holes or n in self.bold
        if words.TOTAL.fullmatch(name):
            return unlike or not words.NAME_TOO.fullmatch(name)
        return unlike and self._names_a_group(n)

    def _names_a_group(self, n: int) -> bool:
        """As "North total" does, under rows of North."""
        rest = words.TOTAL.sub("", self.named[n]).strip(" :-–").casefold()
        near = self.rows[max(0, n - 20) : n]
        return any(str(row[c]).casefold() == rest for row in near for c in {0, *self.labels})

    def _at_an_end(self) -> None:
        """A first or last row under any name, such as World, that is the sum of all the rest."""
        data = [n for n in range(self.size) if n not in self.found.rows]
        if len(data) < 3 or self.found.rows & {0, self.size - 1}:
            return
        sums: list[float] = [
            sum(cell for n in data if is_amount(cell := self.rows[n][c])) for c in self.amounts
        ]
        for n in (data[-1], data[0]):
            own = [self.rows[n][c] if is_amount(self.rows[n][c]) else 0 for c in self.amounts]
            if (match := self._match(n, len(data) - 1, sums, own)) and match.mostly:
                digits = max(len(f"{abs(cell):.10g}".replace(".", "").strip("0")) for cell in own)
                beyond_chance = match.columns + (match.rows > 2) + (digits > 2) > 2 or n in self.breaks
                sure = beyond_chance and len(self.labels) == 1
                (self.found.rows if sure else self.found.doubtful).add(n)
                return

    def _by_names(self) -> None:
        found = self.found
        named = {n for n in self.named if n not in found.rows and any(map(is_amount, self.rows[n]))}
        if len(named) * 2 > self.size:
            named = set()  # the totals are the table
        for n in sorted(named):
            exact, last = words.TOTAL.fullmatch(self.named[n]), n == self.size - 1
            closing = n - 1 in found.rows or last
            if exact and closing and self._nets_to_zero(n):
                found.rows.add(n)
            elif (
                self._is_plainly_named(n)
                or (closing and (n in self.holes or n in self.bold))
                or (exact and closing and self._is_near(n))
            ):
                found.rows.add(n)
                found.unequal.add(n)
            elif exact:
                found.doubtful.add(n)
        for n, name in sorted(self.others.items()) if len(self.others) < self.size * 0.7 else ():
            follows = n - 1 in found.rows and n > self.size - 8
            if words.STATISTIC.fullmatch(name):
                sure = follows
            else:
                sure = (
                    follows
                    or n in self.holes
                    or n in self.bold
                    or bool(words.OF_WHICH.match(name))
                    or self._is_mean(n)
                )
                found.doubtful.add(n)
            if sure:
                found.rows.add(n)

    def _above(self, n: int) -> Iterator[tuple[float, list[float]]]:
        """Each number of a row, with the data above it."""
        for c in self.amounts:
            cells = [
                row[c]
                for m, row in enumerate(self.rows[:n])
                if m not in self.found.rows and is_amount(row[c])
            ]
            if is_amount(self.rows[n][c]) and len(cells) > 1:
                yield self.rows[n][c], cells

    def _is_near(self, n: int) -> bool:
        """As a total is that was not kept up to date."""
        return any(max(cells) < own and 0.7 < own / (sum(cells) or 1) < 1.3 for own, cells in self._above(n))

    def _nets_to_zero(self, n: int) -> bool:
        return not self._numbers(n) and any(abs(sum(cells)) < 1e-6 for _, cells in self._above(n))

    def _by_differences(self) -> None:
        """A result, such as a profit, that is one total less the next."""
        totals = sorted(self.found.rows)
        for a, b in pairwise(totals):
            if (n := b + 1) < self.size and self._numbers(n):
                pairs = [(self.rows[a][c], self.rows[b][c], self.rows[n][c]) for c in self.amounts]
                equal = all(
                    abs(x - abs(y) - z) < 0.011 for x, y, z in pairs if all(map(is_amount, (x, y, z)))
                )
                named = any(words.RESULT.search(str(self.rows[n][c])) for c in self.labels)
                if equal and all(map(is_amount, pairs[-1])) and (named or n in self.bold or n in self.holes):
                    self.found.rows.add(n)

    def _is_mean(self, n: int) -> bool:
        if n < self.size - 8 or not words.MEAN.fullmatch(self.others[n]):
            return False
        return any(abs(sum(cells) / len(cells) - own) <= abs(own) / 50 for own, cells in self._above(n))
