"""Which rows are worked out from other rows. Only a formula or arithmetic that comes out is proof."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from agent.documents.tables import words
from agent.documents.tables.grid import is_amount, numbers_in
from agent.documents.tables.signs import Signs

LEVELS = 40  # how many earlier totals a later one may reach back over, besides to the top
FOOT = 8  # rows at the end, where summaries gather
MAX_UNMARKED_ROWS = 500  # a longer table is an export, whose totals have some sign
CENT = 0.0051


class Match(NamedTuple):
    rows: int  # how many it is the sum of
    columns: int  # in how many columns
    odds: int  # against its being chance


class Totals:
    """`breaks` are the rows that follow a gap or a heading, and `formulas` those that say what they are."""

    def __init__(self, signs: Signs, breaks: set[int], formulas: set[int]) -> None:
        self.signs = signs
        self.breaks = breaks
        self.last = signs.size - 1
        self.rows = set(formulas) if len(formulas) < signs.size * 0.7 else set()
        self.leading: set[int] = set()  # of those, the ones that head their parts, as in a pivot table
        self.doubtful = {*signs.named, *signs.others, *signs.bold}  # like totals, but kept as data
        if signs.size > 1 and signs.amounts:
            downward = range(signs.size)
            self._by_sums(downward)
            self._by_sums(downward[::-1])  # a total may stand above its parts
            if self.leading:
                self._by_sums(downward)  # for the total of those
            self._by_sides()
            for order in downward, downward[::-1]:
                self._by_pattern(order)
            self._at_an_end()
            self._balances()
            self._differences()
            self._statistics()
        if self.rows and not self.leading and (end := max(self.rows)) > max(0, self.last - FOOT):
            # No total covers these, so they may be worked out from it. Words alone are a remark on it.
            for n in range(end, signs.size):
                is_remark = not signs.figures(n) and len(set(signs.rows[n]) - {None}) == 1
                (self.rows if is_remark else self.doubtful).add(n)
        self.doubtful = {n for n in self.doubtful - self.rows if signs.figures(n)}
        # Named as the total of the table, which it is not.
        self.unequal = {n for n in self.doubtful if n >= self.last - FOOT and signs.is_exact(n)}

    def _by_sums(self, order: range) -> None:
        signs = self.signs
        if not (suspects := {*signs.named, *signs.holes, *signs.bold} - self.rows - signs.others.keys()):
            return
        proven = self._proven(suspects, dict(self._matches(order, suspects)))
        if signs.others:
            # Rows such as "of which" are no data if the totals come out only without them.
            without = self._proven(suspects, dict(self._matches(order, suspects, signs.others)))
            if len(without) > len(proven):
                proven = without
                self.rows |= {n for n, name in signs.others.items() if words.OF_WHICH.match(name)}
        self.rows |= proven
        if order.step < 0:
            self.leading |= proven - signs.named.keys()

    def _proven(self, suspects: set[int], matches: dict[int, Match]) -> set[int]:
        """The matches that are no chance. If most rows of the same look are no sums, neither are the rest."""
        signs = self.signs
        names = Counter(signs.named.values())
        looks: dict[int, object] = {}
        for n in filter(signs.figures, suspects):
            is_series = n in signs.named and names[signs.named[n]] > 2
            looks[n] = (
                signs.named[n] if is_series else (n in signs.named, n in signs.bold, signs.holes.get(n))
            )
        having = Counter(looks.values())
        summing = Counter(looks[n] for n in matches)
        proven = set()
        for n, match in matches.items():
            named = n in signs.named
            at_an_end = (n in (0, self.last) or n + 1 in self.breaks) and not signs.is_dated(n)
            striking = n in signs.bold or not signs.label(n) or (named and signs.is_unlike(n))
            if summing[looks[n]] * 2 >= having[looks[n]]:
                sure = (
                    signs.is_exact(n) or striking or at_an_end or match.columns > 1 or summing[looks[n]] > 1
                )
            else:
                sure = named and names[signs.named[n]] <= 2 and (signs.is_exact(n) or match.odds > 3)
            if sure and match.rows > 1:
                proven.add(n)
            elif named or sure:
                self.doubtful.add(n)
        # A group of one row has a subtotal too, which only its like can prove.
        kinds = {looks[n] for n in proven}
        alike = {n for n in matches if looks[n] in kinds and summing[looks[n]] * 2 >= having[looks[n]]}
        return proven | alike | {n for n in matches if proven and n in signs.named and signs.is_unlike(n)}

    def _by_sides(self) -> None:
        """A statement's turnover: the sum of what went out or came in, by its sign or by a label."""
        signs = self.signs
        ends = {*range(min(FOOT, signs.size)), *range(max(0, signs.size - FOOT), signs.size)}
        suspects = ends & {*signs.named, *signs.holes, *signs.bold} - self.rows - signs.others.keys()
        # Such a row may have no sign but that it stands by a balance.
        suspects |= {m for n in ends & signs.others.keys() for m in range(n - 2, n) if m in ends and m > 1}
        if not (suspects := set(filter(signs.figures, suspects - self.rows - signs.others.keys()))):
            return
        data = [row for n, row in enumerate(signs.rows) if self._is_data(n) and n not in suspects]
        matches = {}
        for n in suspects:
            c, own = next(iter(signs.figures(n).items()))
            groups = [[row[c] for row in data if row[k] == signs.rows[n][k]] for k in signs.labels]
            cells = numbers_in([row[c] for row in data])
            groups += [[cell for cell in cells if cell < 0], [cell for cell in cells if cell > 0]]
            for group in map(numbers_in, groups):
                if own and abs(abs(sum(group)) - abs(own)) < CENT:
                    matches[n] = len(group)
        if len(matches) > 1 and max(matches.values()) > 1:
            self.rows |= matches.keys()
        self.doubtful |= matches.keys()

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
        """A first or last row under any name, such as a country's, that is the sum of all the rest."""
        signs = self.signs
        if signs.size - len(self.rows) < 3 or self.rows & {0, self.last}:
            return
        sums = [sum(self._parts(c, range(signs.size))) for c in signs.amounts]
        for n in self.last, 0:
            own = [signs.figures(n).get(c, 0) for c in signs.amounts]
            if (match := self._match(n, signs.size - len(self.rows) - 1, sums, own)) and match.odds:
                unlikely = match.odds > 1 + max(1, len(signs.labels)) or n in self.breaks
                (self.rows if unlikely and not signs.is_dated(n) else self.doubtful).add(n)
                return

    def _matches(
        self, order: range, suspects: Collection[int], aside: Collection[int] = (), least: int = 1
    ) -> Iterator[tuple[int, Match]]:
        """The suspects that equal the sum of the rows since a point where a group may have begun."""
        signs = self.signs
        count = 0
        sums = [0.0] * len(signs.amounts)
        top = (count, sums)
        starts: list[tuple[int, list[float]]] = []
        runs = dict.fromkeys(signs.labels[:3], top)  # where each of the first labels last changed
        for n in order:
            row = signs.rows[n]
            previous = n - order.step
            if max(n, previous) in self.breaks:
                starts.append((count, sums))
            match = None
            if n in suspects and signs.figures(n):
                # The more places that are tried, the more likely is a sum by chance.
                points = [top, *starts[-LEVELS if n in signs.named or n in signs.bold else -3 :]]
                points += runs.values() if n in signs.named else ()
                fits = (self._match(n, count - at, sums, base) for at, base in points if at + least <= count)
                if match := max(filter(None, fits), key=lambda fit: (fit.columns, fit.rows), default=None):
                    yield n, match
            if match or n in self.rows or signs.is_exact(n):
                starts.append((count, sums))
            elif n not in aside:
                for c in runs:
                    if row[c] is not None and previous in order and row[c] != signs.rows[previous][c]:
                        runs[c] = (count, sums)
                count += 1
                sums = [
                    total + row[c] if type(row[c]) in (int, float) else total
                    for total, c in zip(sums, signs.amounts, strict=True)
                ]

    def _match(self, n: int, count: int, sums: list[float], base: list[float]) -> Match | None:
        signs = self.signs
        marked = n in signs.named or n in signs.bold
        equal = []
        others = 0
        for c, total, before in zip(signs.amounts, sums, base, strict=True):
            cell = signs.rows[n][c]
            if not is_amount(cell) or (cell == 0 and not (signs.is_exact(n) and total == before)):
                continue
            # Each part may have been rounded, but a sum that is only near proves nothing.
            rounding = count * _last_digit(cell) / 2 if marked or isinstance(cell, float) else 0
            if abs(total - before - cell) <= min(rounding, abs(cell) * 1e-3) + abs(cell) * 1e-9:
                equal.append(cell)
            else:
                others += c > 0  # the first may number the rows
        if not equal or (others and not any(equal)):
            return None
        digits = max(len(f"{abs(cell):.10g}".replace(".", "").strip("0")) for cell in equal)
        # A total's other numbers may be averages or shares.
        excused = len(equal) >= others and (digits > 2 or marked or not signs.label(n))
        if others and not excused and not (signs.is_exact(n) or (marked and digits > 2)):
            return None
        small = max(map(abs, equal)) < 10 and digits < 2
        return Match(count, len(equal), len(equal) + (count > 2) + (digits > 2) - small)

    def _balances(self) -> None:
        """Two balances, or one and the end of a running balance, differ by the payments between them."""
        signs = self.signs
        if not (
            named := {n for n, name in (signs.others | signs.named).items() if words.BALANCE.match(name)}
        ):
            return
        data = [n for n in range(signs.size) if self._is_data(n)]
        spans = list(pairwise(sorted(named)))
        if data and min(named) < data[0]:
            spans.append((min(named), data[-1]))
        if data and max(named) > data[-1]:
            spans += [(data[0], max(named)), (-1, max(named))]
        for a, b in spans:
            if self._is_carried(a, b):
                self.rows |= {a, b} & named

    def _is_carried(self, a: int, b: int) -> bool:
        """`a` is -1 for an account that begins with nothing."""
        signs = self.signs
        first = signs.figures(a) if a >= 0 else dict.fromkeys(signs.amounts, 0)
        changes = [abs(cell - first[c]) for c, cell in signs.figures(b).items() if c in first]
        for span in range(a + 1, b + 1), range(max(a, 0), b):  # the newest may come first
            rows = [signs.rows[n] for n in span if self._is_data(n)]
            sums = [sum(numbers_in([row[c] for row in rows])) for c in signs.amounts]
            nets = [*sums, *(abs(paid) - abs(got) for paid, got in combinations(sums, 2))]
            nets += [net for c in signs.amounts for k in signs.labels for net in _nets_by_side(rows, c, k)]
            if any(net and abs(abs(net) - change) < CENT for net in nets for change in changes):
                return len(rows) + (a >= 0) > 1
        return False

    def _differences(self) -> None:
        """A result, such as a profit, that is one total less the next."""
        signs = self.signs
        for a, b in pairwise(sorted(self.rows)):
            n = b + 1
            if n == self.last or (n < self.last and (n + 1 in self.breaks or signs.is_unlike(n))):
                gross, costs, net = map(signs.figures, (a, b, n))
                errors = [abs(gross[c] - abs(costs[c]) - net[c]) for c in net if c in gross and c in costs]
                if errors and max(errors) < 2 * CENT:
                    self.rows.add(n)

    def _statistics(self) -> None:
        """An average or the like at the foot, in a row that has no other label."""
        signs = self.signs
        end = signs.size
        while end and not self._is_data(end - 1):
            end -= 1
        for n in range(end, signs.size):
            name = signs.others.get(n, "")
            for word, statistic in words.STATISTICS.items():
                # Max is a name too, and some row is always the greatest.
                in_place = word is words.MEAN or n - 1 in self.rows or signs.is_unlike(n)
                if word.fullmatch(name) and name == signs.label(n) and in_place and signs.figures(n):
                    pairs = [(own, self._parts(c, range(end))) for c, own in signs.figures(n).items()]
                    if all(len(cells) > 1 and _rounds_to(statistic(cells), own) for own, cells in pairs):
                        self.rows.add(n)

    def _is_data(self, n: int) -> bool:
        return n not in self.rows and n not in self.signs.others and not self.signs.is_exact(n)

    def _parts(self, c: int, span: range) -> list[float]:
        cells = self.signs.columns[c][span.start : span.stop]
        return numbers_in(
            [cell for n, cell in enumerate(cells) if n not in self.rows] if self.rows else cells
        )


def _nets_by_side(rows: list[tuple[Any, ...]], amounts: int, sides: int) -> list[float]:
    """Credits less debits, if that column tells two sides apart."""
    sums: dict[Any, float] = defaultdict(float)
    for row in rows:
        sums[row[sides]] += row[amounts] if is_amount(row[amounts]) else 0
    return [max(sums.values()) - min(sums.values())] if len(sums) == 2 else []


def _last_digit(number: float) -> float:
    """What one in its last place is worth."""
    return 10.0 ** -len(repr(number).partition(".")[2])


def _rounds_to(exact: float, shown: float) -> bool:
    return abs(exact - shown) <= _last_digit(shown) / 2 + abs(shown) * 1e-9
