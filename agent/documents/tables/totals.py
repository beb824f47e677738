"""Which rows sum up other rows. A name alone, or a sum alone, can be chance; two such signs seldom are."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from agent.documents.tables import words
from agent.documents.tables.grid import is_amount, numbers_in
from agent.documents.tables.signs import Signs

LEVELS = 40  # how many earlier totals a later one may reach back over, besides to the top
FOOT = 8  # rows at the end, where summaries gather
MAX_UNMARKED_ROWS = 500  # a longer table is an export, whose totals have some sign


class Match(NamedTuple):
    rows: int  # how many it is the sum of
    columns: int  # in how many columns
    odds: int  # against its being chance


class Totals:
    """`breaks` are the rows that follow a gap or a heading, and `formulas` those that say what they are."""

    def __init__(self, signs: Signs, breaks: set[int], formulas: set[int]) -> None:
        self.signs, self.breaks, self.last = signs, breaks, signs.size - 1
        self.rows = set(formulas) if len(formulas) < signs.size * 0.7 else set()
        self.unequal: set[int] = set()  # of those, the ones that are not the sum that they claim
        self.leading: set[int] = set()  # and those that head their parts, as in a pivot table
        self.doubtful: set[int] = set()  # like totals, but taken as data
        if signs.size > 1 and signs.amounts:
            both_ways = (range(signs.size), range(self.last, -1, -1))  # a total may stand above its parts
            for order in both_ways:
                self._by_sums(order)
            for order in both_ways:
                self._by_pattern(order)
            self._at_an_end()
            self._by_names()
            self._by_differences()
            self._other_summaries()
            if self.rows and not self.leading and (end := max(self.rows)) > self.last - FOOT and end:
                # No total covers these, so they may be worked out from it.
                self.doubtful |= {n for n in range(end + 1, signs.size) if signs.numbers(n)}
        self.doubtful -= self.rows

    def _by_sums(self, order: range) -> None:
        signs = self.signs
        if not (suspects := {*signs.named, *signs.holes, *signs.bold} - self.rows):
            return
        matches = dict(self._matches(order, suspects))
        # A look that totals share must be theirs: if most rows with it are no sums, the rest are chance.
        looks = {
            n: (n in signs.named, n in signs.bold, signs.holes.get(n)) for n in suspects if signs.numbers(n)
        }
        having, summing = Counter(looks.values()), Counter(looks[n] for n in matches)
        proven = {looks[n] for n, match in matches.items() if match.rows > 1}
        # An invoice ends in a run of rows that are unlike all before.
        odd = [n for n in sorted({*signs.holes, *signs.bold}) if signs.is_unlike(n)]
        foot = odd[0] if odd and odd[0] + len(odd) == signs.size else signs.size
        for n, match in matches.items():
            look, unlike = looks[n], signs.is_unlike(n)
            shared = summing[look] * 3 >= having[look] * 2 and look in proven
            backed = match.columns > 1 or summing[look] > 1 or (n == self.last and not signs.is_dated(n))
            if signs.is_exact(n):
                sure = match.rows > 1 or unlike or shared or n == self.last
            elif n in signs.named:
                closes = match.rows > 1 and order.step > 0 and n + 1 in self.breaks and not signs.is_dated(n)
                backed = backed or closes or n == order[-1] == 0
                sure = unlike or signs.names_a_group(n) or (shared and backed)
            else:
                in_foot = n >= foot > self.last - FOOT
                blank = not signs.label(n)
                sure = (shared and (backed or blank or n in signs.bold)) or (
                    match.rows > 1 and (in_foot or (blank and n == self.last))
                )
            if sure:
                self.rows.add(n)
                if order.step < 0 and n not in signs.named:
                    self.leading.add(n)
            elif shared or n in signs.named:
                self.doubtful.add(n)

    def _by_pattern(self, order: range) -> None:
        """With no sign at all, as quarters stand among months: every group of rows ends in its sum."""
        signs = self.signs
        if signs.size > MAX_UNMARKED_ROWS or not signs.labels or signs.is_dated(0):
            return
        matches = dict(self._matches(order, set(order) - self.rows, least=2))
        # Above zero if some rows are in two sums, as under a total of totals.
        twice = sum(match.rows for match in matches.values()) + len(matches) + len(self.rows) - signs.size
        ends = next((n for n in reversed(order) if n not in self.rows), None) in matches
        if len(matches) > 1 and twice >= 0 and ends:
            odds = sum(match.odds for match in matches.values()) + (twice > 0)
            (self.rows if odds > len(matches) + 1 else self.doubtful).update(matches)

    def _at_an_end(self) -> None:
        """A first or last row under any name, such as World, that is the sum of all the rest."""
        signs = self.signs
        data = [n for n in range(signs.size) if n not in self.rows]
        if len(data) < 3 or self.rows & {0, self.last}:
            return
        rows = [signs.rows[n] for n in data] if self.rows else signs.rows
        sums = [sum(numbers_in(list(map(itemgetter(c), rows)))) for c in signs.amounts]
        for n in (data[-1], data[0]):
            own = [signs.rows[n][c] if is_amount(signs.rows[n][c]) else 0 for c in signs.amounts]
            if (match := self._match(n, len(data) - 1, sums, own)) and (
                match.odds or words.ALL.search(signs.label(n))
            ):
                unlikely = (
                    match.odds > 1 + max(1, len(signs.labels)) or n in self.breaks
                ) and not signs.is_dated(n)
                (self.rows if unlikely or words.ALL.search(signs.label(n)) else self.doubtful).add(n)
                return

    def _matches(
        self, order: range, suspects: Collection[int], least: int = 1
    ) -> Iterator[tuple[int, Match]]:
        """The suspects that equal the sum of the rows since a point where a group may have begun."""
        signs = self.signs
        sums, count = [0.0] * len(signs.amounts), 0
        top = (count, sums)
        starts: list[tuple[int, list[float]]] = []
        runs = dict.fromkeys(signs.labels[:2], top)  # where each of the first labels last changed
        for n in order:
            row, previous = signs.rows[n], n - order.step
            if max(n, previous) in self.breaks:
                starts.append((count, sums))
            match = None
            if n in suspects and signs.numbers(n):
                # The more places that are tried, the more likely is a sum by chance.
                points = (
                    [top, *starts[-LEVELS:], *runs.values()]
                    if n in signs.named
                    else [top, *starts[-(LEVELS if n in signs.bold else 3) :]]
                )
                fits = [
                    self._match(n, count - since, sums, base)
                    for since, base in points
                    if since + least <= count
                ]
                if match := max(filter(None, fits), key=lambda fit: (fit.columns, fit.rows), default=None):
                    yield n, match
            if match or n in self.rows or signs.is_plainly_named(n):
                starts.append((count, sums))
            elif not (n in signs.others and words.OF_WHICH.match(signs.others[n])):
                for c in runs:
                    if row[c] is not None and previous in order and row[c] != signs.rows[previous][c]:
                        runs[c] = (count, sums)
                count += 1
                sums = [
                    total + row[c] if type(row[c]) in (int, float) else total
                    for total, c in zip(sums, signs.amounts, strict=True)
                ]

    def _match(self, n: int, count: int, sums: list[float], base: list[float]) -> Match | None:
        signs, equal, others = self.signs, [], 0
        for c, total, before in zip(signs.amounts, sums, base, strict=True):
            if (cell := signs.rows[n][c]) and is_amount(cell):
                slack = abs(cell) * (1e-3 if n in signs.named else 1e-9)
                if isinstance(cell, float):  # each part may have been rounded
                    slack += min(count * 0.005, abs(cell) * 1e-3)
                if abs(total - before - cell) <= slack:
                    equal.append(cell)
                else:
                    others += c > 0  # the first may number the rows
        if not equal:
            return None
        digits = max(len(f"{abs(cell):.10g}".replace(".", "").strip("0")) for cell in equal)
        # A total's other numbers may be averages or shares.
        excused = len(equal) >= others and (digits > 2 or n in signs.bold or not signs.label(n))
        if others and not excused and n not in signs.named:
            return None
        return Match(
            count,
            len(equal),
            len(equal) + (count > 2) + (digits > 2) - (max(map(abs, equal)) < 10 and digits < 2),
        )

    def _by_names(self) -> None:
        signs = self.signs
        named = [n for n in sorted(signs.named) if n not in self.rows and any(map(is_amount, signs.rows[n]))]
        if not named or len(named) * 2 > signs.size:  # then the totals are the table
            return
        equal = dict(self._matches(range(signs.size), named))  # now that totals above their parts are known
        for n in named:
            exact, closing = signs.is_exact(n), n - 1 in self.rows or n == self.last
            above = list(self._above(n)) if exact and closing else []
            outdated = any(max(cells) < own and 0.7 < own / (sum(cells) or 1) < 1.3 for own, cells in above)
            if not signs.numbers(n) and any(abs(sum(cells)) < 1e-6 for _, cells in above):
                self.rows.add(n)
            elif signs.is_plainly_named(n) or (closing and signs.is_unlike(n)) or outdated:
                self.rows.add(n)
                self.unequal |= {n} - equal.keys()
            elif exact or signs.is_unlike(n):
                self.doubtful.add(n)

    def _by_differences(self) -> None:
        """A result, such as a profit, that is one total less the next."""
        signs = self.signs
        for a, b in pairwise(sorted(self.rows)):
            if (n := b + 1) <= self.last and (words.RESULT.search(signs.label(n)) or signs.is_unlike(n)):
                cells = [[signs.rows[m][c] for m in (a, b, n)] for c in signs.amounts]
                errors = [abs(x - abs(y) - z) for x, y, z in cells if all(map(is_amount, (x, y, z)))]
                if errors and max(errors) < 0.011:
                    self.rows.add(n)

    def _other_summaries(self) -> None:
        signs = self.signs
        balances = {n for n, name in (signs.others | signs.named).items() if words.BALANCE.fullmatch(name)}
        if {0, self.last} <= balances and signs.size > 2:
            self.rows |= {0, self.last}
        foot = range(max(1, signs.size - FOOT), signs.size)
        others = signs.others if len(signs.others) < signs.size * 0.7 else {}
        for n in sorted({*others, *foot}):
            name = others.get(n, "")
            if n in foot and n - 1 in self.rows and (name or words.AFTERWORD.search(signs.label(n))):
                self.rows.add(n)
            elif name and not words.STATISTIC.fullmatch(name):
                mean = n in foot and words.MEAN.fullmatch(name) and self._is_mean(n)
                sure = mean or n in signs.holes or n in signs.bold or words.OF_WHICH.match(name)
                (self.rows if sure else self.doubtful).add(n)

    def _above(self, n: int) -> Iterator[tuple[float, list[float]]]:
        """Each number of a row at the foot, with the data above it."""
        rows = self.signs.rows
        for c in self.signs.amounts if n > self.last - FOOT else ():
            cells = [row[c] for m, row in enumerate(rows[:n]) if m not in self.rows and is_amount(row[c])]
            if is_amount(rows[n][c]) and len(cells) > 1:
                yield rows[n][c], cells

    def _is_mean(self, n: int) -> bool:
        return any(abs(sum(cells) / len(cells) - own) <= abs(own) / 50 for own, cells in self._above(n))
