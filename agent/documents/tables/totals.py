"""Finds the rows that are worked out from other rows. Only a formula or arithmetic is proof."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import combinations, pairwise
from statistics import fmean
from types import NoneType
from typing import Any, NamedTuple

from agent.documents.tables.conversion import holds_amounts
from agent.documents.tables.grid import Column, is_amount, numbers_in, shapes, texts_in
from agent.documents.tables.vocabulary import (
    ALL,
    AVERAGE,
    BALANCE,
    DATE,
    OF_WHICH,
    TOTAL,
    bare,
    is_identifier,
)

MAX_UNMARKED_ROWS = 500  # a longer table is an export, whose totals have some sign
LEVELS = 40  # how many earlier totals a later one may reach back over, besides to the top
FOOT = 8  # rows at the end, where summaries gather
BEYOND_CHANCE = 7  # digits that agree, as in four columns of three
CENT = 0.0051


class Signs:
    """What sets rows apart from the data around them. A sign only says where to try arithmetic."""

    def __init__(self, columns: list[Column], skipped: int, bold: set[int]) -> None:
        """The first `skipped` rows are no part of the table."""
        values = [(column.figures or column.values)[skipped:] for column in columns]
        self.rows = list(zip(*values, strict=True))
        self.amounts = [c for c, column in enumerate(columns) if holds_amounts(column, first=c == 0)]
        self.labels = [c for c in range(len(columns)) if c not in self.amounts]
        self.bold = bold
        self.parents: set[int] = set()  # rows numbered as 1 is above 1.1
        if columns and 0 in self.labels and is_identifier(columns[0].name):
            numbers = pairwise(map(str, columns[0].shown[skipped:]))
            self.parents = {n for n, (own, below) in enumerate(numbers) if below.startswith(f"{own}.")}
        self.named: dict[int, str] = {}  # rows with a word for a total in them
        self.summaries: dict[int, str] = {}  # rows named as a balance, an average or "of which"
        self.holes: dict[int, tuple[int, ...]] = {}  # the columns that data fills and the row does not
        for column, cells in zip(columns, values, strict=True):
            if not column.types <= {int, float, NoneType}:
                self._read_names(cells)
        for c, column in enumerate(columns):
            if NoneType in column.types:
                self._find_holes(c, values[c])

    def _read_names(self, cells: list[Any]) -> None:
        texts = [text for text in texts_in(list(set(cells))) if len(text) < 80]
        if not any(_names_summary(name) or _names_total(name) for name in map(bare, shapes(texts))):
            return
        names = {text: bare(text) for text in texts}
        summaries = {text for text in texts if _names_summary(names[text])}
        totals = {text for text in texts if _names_total(names[text])}
        for n, cell in enumerate(cells):
            if cell in summaries:
                self.summaries[n] = names[cell]
            elif cell in totals and not self.is_only_total(n):
                self.named[n] = names[cell]

    def _find_holes(self, c: int, cells: list[Any]) -> None:
        empty = [n for n, cell in enumerate(cells) if cell is None]
        unnamed = sum(n not in self.named for n in empty)
        if c in self.amounts:
            # Debit and credit have gaps anywhere. An invoice's quantities end where its sums begin.
            telling = not unnamed or empty[0] == len(cells) - len(empty)
        else:
            telling = unnamed <= len(cells) - len(empty)
        if telling:
            for n in empty:
                self.holes[n] = (*self.holes.get(n, ()), c)

    def figures(self, n: int) -> dict[int, float]:
        """Give a row's amounts, by column."""
        return {c: self.rows[n][c] for c in self.amounts if is_amount(self.rows[n][c])}

    def label(self, n: int) -> str:
        return bare(" ".join(texts_in(self.rows[n])))

    def is_only_total(self, n: int) -> bool:
        """Whether the row's name is a word for a total and nothing more."""
        return n in self.named and bool(TOTAL.fullmatch(self.named[n]))

    def is_lone_text(self, n: int) -> bool:
        return not self.figures(n) and len(set(self.rows[n]) - {None}) == 1

    def is_dated(self, n: int) -> bool:
        """Whether the row has a date, as a payment to Total Wine has."""
        return any(DATE.fullmatch(str(self.rows[n][c])) for c in self.labels)


class Match(NamedTuple):
    """A row that equals a sum."""

    columns: int  # in how many columns
    rows: int  # of how many rows
    odds: int  # against its being chance
    digits: int  # that agree in all columns, without the first of each


class Totals:
    """`breaks` are the rows that follow a gap or a heading, and `formulas` those that say what they are."""

    def __init__(self, signs: Signs, breaks: set[int], formulas: set[int]) -> None:
        self.signs = signs
        self.breaks = breaks
        self.size = len(signs.rows)
        self.proven = set(formulas) if len(formulas) < self.size * 0.7 else set()
        self.leading: set[int] = set()  # of those, the ones that head their parts, as in a pivot table
        self.doubtful = {*signs.bold, *signs.summaries, *signs.named, *signs.parents}  # kept as data
        self.remarks: set[int] = set()  # words alone under the last total
        downward = range(self.size)
        if signs.amounts:
            self._find_marked_sums(downward)
            self.leading = self._find_marked_sums(downward[::-1]) - signs.named.keys()
            if self.leading:
                self._find_marked_sums(downward)  # the total of those that lead
            self._find_turnover()
            self._find_unmarked_sums(downward)
            self._find_unmarked_sums(downward[::-1])
            self._find_balances()
            self._find_differences()
            self._find_average()
        if self.proven and not self.leading and max(self.proven) > max(0, self.size - FOOT):
            below = downward[max(self.proven) + 1 :]  # no total covers these
            self.doubtful.update(below)
            self.remarks = set(filter(signs.is_lone_text, below))
        proven_holes = {signs.holes.get(n) for n in self.proven}
        self.doubtful |= {n for n, holes in signs.holes.items() if holes in proven_holes}
        self.doubtful = set(filter(signs.figures, self.doubtful - self.proven))
        claims = set(filter(signs.is_only_total, self.doubtful))
        # This row is named as the one total of the table, which it is not.
        self.unequal = claims if len(claims) == 1 and not self._matches(downward, claims) else set()

    def _marked(self) -> set[int]:
        signs = self.signs
        marked = {*signs.named, *signs.holes, *signs.bold, *signs.parents}
        return set(filter(signs.figures, marked - self.proven - signs.summaries.keys()))

    def _find_marked_sums(self, order: range) -> set[int]:
        """Prove the rows that have a sign and are the sum of rows before them in this order."""
        summaries = self.signs.summaries
        suspects = self._marked()
        found = self._beyond_doubt(suspects, self._matches(order, suspects))
        if summaries:
            # Rows such as "of which" are no data if the totals come out only without them.
            without = self._beyond_doubt(suspects, self._matches(order, suspects, summaries))
            if len(without) > len(found):
                found = without
                covered = order[: max(map(order.index, found))]
                self.proven |= {n for n in covered if OF_WHICH.match(summaries.get(n, ""))}
        self.proven |= found
        return found

    def _beyond_doubt(self, suspects: set[int], matches: dict[int, Match]) -> set[int]:
        """Keep the matches that are no chance. If most rows of one look are no sums, neither are the rest."""
        signs = self.signs
        looks: dict[int, object] = {
            n: (n in signs.named, n in signs.bold, signs.holes.get(n)) for n in suspects
        }
        names = Counter(signs.named.values())
        looks |= {n: name for n, name in signs.named.items() if n in suspects and names[name] > 2}
        having = Counter(looks.values())
        summing = Counter(looks[n] for n in matches)
        usual = {n for n in matches if summing[looks[n]] * 2 >= having[looks[n]]}
        found = set()
        for n in usual:
            at_an_end = (n in (0, self.size - 1) or n + 1 in self.breaks) and not signs.is_dated(n)
            striking = signs.is_only_total(n) or n in signs.bold or (n in signs.named and n in signs.holes)
            repeated = matches[n].columns > 1 or summing[looks[n]] > 1
            small = max(map(abs, signs.figures(n).values())) < 10  # one digit agrees too easily
            if matches[n].rows > 1 and (striking or (not small and (at_an_end or repeated))):
                found.add(n)
        self.doubtful |= {n for n in usual if matches[n].rows > 1 or matches[n].columns > 1}
        # A group of one row has a subtotal too, which only its like can prove.
        proven_looks = {looks[n] for n in found}
        found |= {n for n in usual if looks[n] in proven_looks}
        return found | {n for n in matches if found and n in signs.named and n in signs.holes}

    def _find_turnover(self) -> None:
        """Prove a statement's turnover: the sums of what went out and came in, by sign or by a label."""
        signs = self.signs
        marked = {n for n in self._marked() if n < FOOT or n >= self.size - FOOT}
        if not marked and self.size > MAX_UNMARKED_ROWS:
            return
        data = [n for n in range(self.size) if self._is_data(n) and signs.figures(n)]
        suspects = marked or set(data[-2:])
        payments = [signs.rows[n] for n in data if n not in suspects]
        sizes = {}
        for n in suspects:
            c, own = next(iter(signs.figures(n).items()))
            groups = [[row[c] for row in payments if row[k] == signs.rows[n][k]] for k in signs.labels]
            cells = numbers_in([row[c] for row in payments])
            groups += [[cell for cell in cells if cell < 0], [cell for cell in cells if cell > 0]]
            for group in map(numbers_in, groups):
                if own and abs(abs(sum(group)) - abs(own)) < CENT:
                    sizes[n] = len(group)
        if len(sizes) > 1 and max(sizes.values()) > 1:
            verdict = self.proven if marked or signs.summaries else self.doubtful
            verdict.update(sizes)

    def _find_unmarked_sums(self, order: range) -> None:
        """Prove sums that agree in many digits, or that end every group, as quarters do among months."""
        signs = self.signs
        if self.size > MAX_UNMARKED_ROWS or not signs.labels or signs.is_dated(0):
            return
        # Across a row of zeros, a row that comes twice would pass for a sum.
        blank = {n for n in order if not any(signs.figures(n).values())} - self.proven
        matches = self._matches(order, set(order) - self.proven - blank, blank, anywhere=True)
        covered = sum(match.rows + 1 for match in matches.values()) + len(self.proven | blank)
        last = next((n for n in reversed(order) if n not in self.proven), None)
        if covered >= self.size and last in matches:
            odds = sum(match.odds for match in matches.values()) + (covered > self.size)
            # One such row is likelier to be data if it has many labels.
            needed = len(matches) + (len(signs.labels) if len(matches) == 1 else 1)
            verdict = self.proven if odds > needed else self.doubtful
            verdict.update(matches)
        self.proven |= {
            n for n, match in matches.items() if match.columns > 1 and match.digits >= BEYOND_CHANCE
        }

    def _matches(
        self, order: range, suspects: set[int], aside: Collection[int] = (), *, anywhere: bool = False
    ) -> dict[int, Match]:
        """Find the suspects that equal the sum of the rows since a point where a group may have begun.

        The rows in `aside` are not added. With `anywhere`, any two or more rows in a run are a group.
        """
        if not suspects:
            return {}
        signs = self.signs
        matches = {}
        sums = [[0.0] * len(signs.amounts)]  # of no row, of the first, of the first two, and so on
        starts: list[int] = []  # these and the next two are places in `sums`
        reached: dict[float, int] = {}  # where the first column had each sum
        runs = dict.fromkeys(signs.labels[:3], 0)  # where each of the first labels last changed
        for n in order:
            row = signs.rows[n]
            previous = n - order.step
            count = len(sums) - 1
            if max(n, previous) in self.breaks:
                starts.append(count)
            if n in suspects:
                # The more places that are tried, the more likely is a sum by chance.
                depth = LEVELS if n in signs.named or n in signs.bold else 3
                points = [0, *starts[-depth:]]
                if n in signs.named:
                    points += runs.values()
                if anywhere and is_amount(row[signs.amounts[0]]):
                    points.append(reached.get(round(sums[-1][0] - row[signs.amounts[0]], 6), 0))
                least = 2 if anywhere else 1
                fits = [
                    self._match(n, count - at, sums[-1], sums[at]) for at in points if count - at >= least
                ]
                if any(fits):
                    matches[n] = max(filter(None, fits))
            if n in matches or n in self.proven or signs.is_only_total(n):
                starts.append(count)
            elif n not in aside:
                for c in runs:
                    if previous in order and row[c] not in (None, signs.rows[previous][c]):
                        runs[c] = count
                figures = signs.figures(n)
                sums.append(
                    [total + figures.get(c, 0) for total, c in zip(sums[-1], signs.amounts, strict=True)]
                )
                reached[round(sums[-1][0], 6)] = count + 1
        return matches

    def _match(self, n: int, count: int, sums: list[float], base: list[float]) -> Match | None:
        """Compare a row with the `count` rows that lead from `base` to `sums`."""
        signs = self.signs
        marked = n in signs.named or n in signs.bold
        equal = []
        unequal = 0
        for c, total, before in zip(signs.amounts, sums, base, strict=True):
            cell = signs.rows[n][c]
            if not is_amount(cell) or (cell == 0 == total - before and not signs.is_only_total(n)):
                continue
            # Each part may have been rounded, but a sum that is only near proves nothing.
            rounding = count * _last_digit(cell) / 2 if marked else 0
            if abs(total - before - cell) <= min(rounding, abs(cell) * 1e-3) + abs(cell) * 1e-9:
                equal.append(cell)
            else:
                unequal += 1
        if not equal or (unequal and not any(equal)):
            return None
        lengths = [len(f"{abs(cell):.10g}".replace(".", "").strip("0")) for cell in set(equal)]
        digits = max(lengths)
        # A total's other numbers may be averages or shares.
        plainly = signs.is_only_total(n) or n in signs.bold
        if unequal > len(equal) and not (marked and digits + plainly > 3):
            return None
        if unequal and digits <= 2 and not plainly:
            return None
        odds = len(equal) + (count > 2) + (digits > 2) - (max(map(abs, equal)) < 10)
        return Match(len(equal), count, odds, sum(lengths) - len(lengths))

    def _find_balances(self) -> None:
        """Prove a balance that differs from the next, or from the last row, by the payments between."""
        signs = self.signs
        named = sorted(n for n, name in (signs.summaries | signs.named).items() if BALANCE.match(name))
        for start, end in pairwise([*named, self.size - 1]):
            opening = signs.figures(start)
            if sum(map(bool, opening.values())) > 1 or (end not in named and start > 0):
                continue  # a balance is one amount, and only an opening one starts a running balance
            changes = [abs(cell - opening[c]) for c, cell in signs.figures(end).items() if c in opening]
            rows = [signs.rows[n] for n in range(start + 1, end + 1) if self._is_data(n)]
            sums = [sum(numbers_in([row[c] for row in rows])) for c in signs.amounts]
            nets = sums + [abs(paid) - abs(got) for paid, got in combinations(sums, 2)]
            nets += [_net_of_sides(rows, c, k) for c in signs.amounts for k in signs.labels]
            if any(net and abs(abs(net) - change) < CENT for net in nets for change in changes):
                self.proven |= {start, end}.intersection(named)

    def _find_differences(self) -> None:
        """Prove a result, such as a profit, that follows two totals and is the first less the second."""
        for first, second in pairwise(sorted(self.proven - {self.size - 1})):
            gross, costs, net = map(self.signs.figures, (first, second, second + 1))
            errors = [abs(gross[c] - abs(costs[c]) - net[c]) for c in net if c in gross and c in costs]
            if errors and max(errors) < 2 * CENT:
                self.proven.add(second + 1)

    def _find_average(self) -> None:
        """Prove an average under the data, in a row that has no other label."""
        signs = self.signs
        for n in range(self.size)[-FOOT:]:
            after_data = n - 1 in self.proven or not any(map(self._is_data, range(n, self.size)))
            if not after_data or not AVERAGE.fullmatch(signs.label(n)):
                continue
            data = [signs.rows[m] for m in range(n) if self._is_data(m)]
            fits = [
                _is_mean(own, numbers_in([row[c] for row in data])) for c, own in signs.figures(n).items()
            ]
            if fits and all(fits):
                self.proven.add(n)

    def _is_data(self, n: int) -> bool:
        return n not in self.proven and n not in self.signs.summaries and not self.signs.is_only_total(n)


def _names_total(name: str) -> bool:
    return bool(TOTAL.search(name) or ALL.match(name))


def _names_summary(name: str) -> bool:
    return bool(OF_WHICH.match(name) or AVERAGE.match(name) or BALANCE.match(name)) and not TOTAL.fullmatch(
        name
    )


def _net_of_sides(rows: list[tuple[Any, ...]], amounts: int, sides: int) -> float:
    """Give credits less debits if the column `sides` tells two sides apart, and otherwise 0."""
    sums: dict[Any, float] = defaultdict(float)
    for row in rows:
        sums[row[sides]] += row[amounts] if is_amount(row[amounts]) else 0
    return max(sums.values()) - min(sums.values()) if len(sums) == 2 else 0


def _last_digit(number: float) -> float:
    """Give what one in the number's last place is worth."""
    return 10.0 ** -len(repr(number).partition(".")[2])


def _is_mean(shown: float, parts: list[float]) -> bool:
    return len(parts) > 1 and abs(fmean(parts) - shown) <= _last_digit(shown) / 2 + abs(shown) * 1e-9
