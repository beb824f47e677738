"""Which rows are worked out from other rows. Only a formula or arithmetic that comes out is proof."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from agent.documents.tables import vocabulary
from agent.documents.tables.grid import is_amount, numbers_in
from agent.documents.tables.signs import MAX_UNMARKED_ROWS, Signs

LEVELS = 40  # how many earlier totals a later one may reach back over, besides to the top
FOOT = 8  # rows at the end, where summaries gather
BEYOND_CHANCE = 7  # digits that agree, as in four columns of three
CENT = 0.0051


class Match(NamedTuple):
    rows: int  # how many it is the sum of
    columns: int  # in how many columns
    odds: int  # against its being chance
    digits: int  # that agree in all columns, without the first of each


class Totals:
    """`breaks` are the rows that follow a gap or a heading, and `formulas` those that say what they are."""

    def __init__(self, signs: Signs, breaks: set[int], formulas: set[int]) -> None:
        self.signs = signs
        self.breaks = breaks
        self.last = signs.size - 1
        self.rows = set(formulas) if len(formulas) < signs.size * 0.7 else set()
        self.leading: set[int] = set()  # of those, the ones that head their parts, as in a pivot table
        self.doubtful = {*signs.bold, *signs.others, *signs.named}  # like totals, but kept as data
        downward = range(signs.size)
        if signs.size > 1 and signs.amounts:
            self._by_sums(downward)
            self._by_sums(downward[::-1])  # a total may stand above its parts
            if self.leading:
                self._by_sums(downward)  # for the total of those
            self._by_sides()
            for order in downward, downward[::-1]:
                self._by_pattern(order)
            self._balances()
            self._differences()
            self._statistics()
        if self.rows and not self.leading and (end := max(self.rows)) > max(0, self.last - FOOT):
            # No total covers these, so they may be worked out from it. Words alone are a remark on it.
            for n in range(end, signs.size):
                is_remark = not signs.figures(n) and len(set(signs.rows[n]) - {None}) == 1
                (self.rows if is_remark else self.doubtful).add(n)
        looks = {signs.holes[n] for n in self.rows if n in signs.holes}
        self.doubtful |= {n for n, holes in signs.holes.items() if holes in looks}
        self.doubtful = set(filter(signs.figures, self.doubtful - self.rows))
        # Named as the one total of the table, which it is not.
        claims = {n for n in self.doubtful if signs.is_exact(n)}
        self.unequal = claims - dict(self._matches(downward, claims)).keys() if len(claims) == 1 else set()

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
                covered = order[: max(map(order.index, proven))]
                self.rows |= {n for n in covered if vocabulary.OF_WHICH.match(signs.others.get(n, ""))}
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
            is_digit = not match.digits and max(map(abs, signs.figures(n).values())) < 10
            if sure and match.rows > 1 and (named or n in signs.bold or not is_digit):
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
        self.doubtful |= {n for n, size in matches.items() if size > 1}

    def _by_pattern(self, order: range) -> None:
        """With no sign at all, as quarters stand among months: every group of rows ends in its sum."""
        signs = self.signs
        if signs.size > MAX_UNMARKED_ROWS or not signs.labels or signs.is_dated(0):
            return
        # Across a row of zeros, a row that comes twice would pass for a sum.
        blank = {n for n in order if not any(signs.figures(n).values())} - self.rows
        matches = dict(self._matches(order, set(order) - self.rows - blank, blank, least=2))
        # Above zero if some rows are in two sums, as under a total of totals.
        twice = (
            sum(match.rows for match in matches.values()) + len(matches) + len(self.rows | blank) - signs.size
        )
        ends = next((n for n in reversed(order) if n not in self.rows), None) in matches
        if twice >= 0 and ends:
            odds = sum(match.odds for match in matches.values()) + (twice > 0)
            # One such row is likelier to be data if it has many labels.
            needed = len(matches) + (len(signs.labels) if len(matches) == 1 else 1)
            (self.rows if odds > needed else self.doubtful).update(matches)
        self.rows |= {
            n for n, match in matches.items() if match.columns > 1 and match.digits >= BEYOND_CHANCE
        }

    def _matches(
        self, order: range, suspects: Collection[int], aside: Collection[int] = (), least: int = 1
    ) -> Iterator[tuple[int, Match]]:
        """The suspects that equal the sum of the rows since a point where a group may have begun."""
        signs = self.signs
        count = 0
        sums = [0.0] * len(signs.amounts)
        top = (count, sums)
        starts: list[tuple[int, list[float]]] = []
        reached = {0.0: top}  # where the first column had each sum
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
                if least > 1 and is_amount(first := row[signs.amounts[0]]):
                    points.append(reached.get(round(sums[0] - first, 6), top))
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
                reached[round(sums[0], 6)] = (count, sums)

    def _match(self, n: int, count: int, sums: list[float], base: list[float]) -> Match | None:
        signs = self.signs
        marked = n in signs.named or n in signs.bold
        equal = []
        others = 0
        for c, total, before in zip(signs.amounts, sums, base, strict=True):
            cell = signs.rows[n][c]
            if not is_amount(cell) or (cell == 0 == total - before and not signs.is_exact(n)):
                continue
            # Each part may have been rounded, but a sum that is only near proves nothing.
            rounding = count * _last_digit(cell) / 2 if marked or isinstance(cell, float) else 0
            if abs(total - before - cell) <= min(rounding, abs(cell) * 1e-3) + abs(cell) * 1e-9:
                equal.append(cell)
            else:
                others += c > 0  # the first may number the rows
        if not equal or (others and not any(equal)):
            return None
        lengths = [len(f"{abs(cell):.10g}".replace(".", "").strip("0")) for cell in set(equal)]
        digits = max(lengths)
        # A total's other numbers may be averages or shares.
        plainly = signs.is_exact(n) or n in signs.bold or not signs.label(n)
        excused = (digits > 2 or plainly) if len(equal) >= others else marked and digits + plainly > 3
        if others and not excused:
            return None
        small = max(map(abs, equal)) < 10 and digits < 2
        return Match(
            count, len(equal), len(equal) + (count > 2) + (digits > 2) - small, sum(lengths) - len(lengths)
        )

    def _balances(self) -> None:
        """A balance differs from the next one, or from the last of a running one, by the payments between."""
        signs = self.signs
        named = sorted(
            n for n, name in (signs.others | signs.named).items() if vocabulary.BALANCE.match(name)
        )
        for a, b in pairwise([*named, self.last] if named else []):
            first = {c: cell for c, cell in signs.figures(a).items() if cell}
            if len(first) > 1 or (b not in named and (a > 0 or len(signs.amounts) == 1)):
                continue  # a balance is one amount, and a running one has a column of its own
            first = first or signs.figures(a)
            changes = [abs(cell - first[c]) for c, cell in signs.figures(b).items() if c in first]
            rows = [signs.rows[n] for n in range(a + 1, b + 1) if self._is_data(n)]
            sums = [sum(numbers_in([row[c] for row in rows])) for c in signs.amounts]
            nets = [*sums, *(abs(paid) - abs(got) for paid, got in combinations(sums, 2))]
            nets += [net for c in signs.amounts for k in signs.labels for net in _nets_by_side(rows, c, k)]
            if any(net and abs(abs(net) - change) < CENT for net in nets for change in changes):
                self.rows |= {a, b}.intersection(named)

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
        """An average or the like under the data, in a row that has no other label."""
        signs = self.signs
        for n, name in sorted(signs.others.items()):
            if (
                n <= self.last - FOOT
                or name != signs.label(n)
                or any(map(self._is_data, range(n, signs.size)))
            ):
                continue
            data = [row for m, row in enumerate(signs.rows[:n]) if m not in self.rows]
            pairs = [(own, numbers_in([row[c] for row in data])) for c, own in signs.figures(n).items()]
            for word, statistic in vocabulary.STATISTICS.items():
                # Max is a name too, and some row is always the greatest.
                fits = word.fullmatch(name) and (word is vocabulary.MEAN or n - 1 in self.rows) and pairs
                if fits and all(len(cells) > 1 and _rounds_to(statistic(cells), own) for own, cells in pairs):
                    self.rows.add(n)

    def _is_data(self, n: int) -> bool:
        return n not in self.rows and n not in self.signs.others and not self.signs.is_exact(n)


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
