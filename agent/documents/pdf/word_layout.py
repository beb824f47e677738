"""Words that have only a place on a page, as lines and as tables that keep each figure in its column."""

import re
from dataclasses import dataclass
from itertools import pairwise

from agent.documents.text_styles import OPEN, marked

Box = tuple[float, float, float, float]  # left, bottom, right, top
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufe70-\ufefc]")
GAP = 0.8  # between columns, in heights of the text
PROSE_WORDS = 5
MAX_COLUMNS = 60
# What cannot be an amount: it has no digits, is a year, or is like Q1 and Week 12.
HEADING = re.compile(r"\D*((19|20)\d\d\D*)?|[^\W\d](?!.*\d[.,]\d).*")


@dataclass(slots=True)
class Word:
    text: str
    left: float
    bottom: float
    right: float
    top: float
    spaced: bool = True  # from the word before it

    @property
    def box(self) -> Box:
        return self.left, self.bottom, self.right, self.top

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def level_with(self, other: "Word") -> bool:
        shared = min(self.top, other.top) - max(self.bottom, other.bottom)
        return shared > 0.5 * min(self.top - self.bottom, other.top - other.bottom)


Row = list[Word]  # its cells, each a run of words
Column = dict[int, list[Word]]  # its cells, by the number of their row


def under(words: list[Word], box: Box) -> list[Word]:
    left, bottom, right, top = (2 * side for side in box)
    return [
        word
        for word in words
        if bottom <= word.bottom + word.top <= top and left <= word.left + word.right <= right
    ]


def mark(words: list[Word], kind: str) -> None:
    for word in words:
        word.text = word.text if OPEN[kind] in word.text else marked(word.text, kind)


def text(words: list[Word]) -> str:
    """`words` are in the order in which the page draws them."""
    if len(RIGHT_TO_LEFT.findall("".join(word.text[:1] for word in words))) > len(words) / 2:
        for word in words:
            word.left, word.right = -word.right, -word.left
    lines = _lines(words)
    rows: list[Row] = []
    for line in sorted(lines, key=lambda line: -line[0].middle):
        if rows and rows[-1][0].middle - line[0].middle < 0.6 * min(rows[-1][0].height, line[0].height):
            rows[-1] += line
        else:
            rows.append(list(line))
    side_by_side = sum(sum(map(_is_prose, row)) > 1 for row in rows)
    if side_by_side > max(2, len(rows) / 5):  # columns of prose are read one after the other
        rows = lines
    rows = [_joined(row) for row in rows]
    out, start = [], 0
    while start < len(rows):
        end = _table_end(rows, start) if len(rows[start]) > 1 else start + 1
        out += _table(rows[start:end])
        start = end
    return "\n".join(out)


def _table_end(rows: list[Row], start: int) -> int:
    """It goes on over a few lines of one cell, unless a new heading follows them."""
    end = start + 1
    while ahead := [n for n in range(end, min(end + 6, len(rows))) if len(rows[n]) > 1]:
        row = rows[ahead[0]]
        if ahead[0] > end and len(row) > 2 and not any(_has_digit(cell.text) for cell in row):
            break
        end = ahead[0] + 1
    return end


def _is_prose(cell: Word) -> bool:
    return cell.text.count(" ") >= PROSE_WORDS - 1 or (not cell.text.isascii() and len(cell.text) > 20)


def _lines(words: list[Word]) -> list[Row]:
    lines: list[Row] = []
    for word in words:
        cell = lines[-1][-1] if lines else None
        if cell is None or not cell.level_with(word):
            lines.append([word])
        elif max(word.left - cell.right, cell.left - word.right) > GAP * max(cell.height, word.height):
            lines[-1].append(word)
        else:
            _extend(cell, word)
    return lines


def _extend(cell: Word, word: Word) -> None:
    """A smaller word that is off the line is raised or lowered."""
    height, own, words = cell.top - cell.bottom, word.top - word.bottom, word.text
    smaller = 0.4 * height < own < 0.86 * height and not _follows_tall_script(cell, word)
    if smaller and word.left - cell.right < 0.2 * height:
        rise = (word.bottom - cell.bottom - 0.2 * (height - own)) / height  # of the baseline
        words = marked(words, "raised" if rise > 0.15 else "lowered" if rise < -0.07 else None)
    if words == word.text and (
        len(words) > 2 or (own > height and len(cell.text) < 3)
    ):  # the line's own type
        cell.bottom, cell.top = word.bottom, word.top
    apart = word.spaced and (words == word.text or word.left - cell.right > 0.12 * height)
    cell.text += " " + words if apart else words
    cell.left, cell.right = min(cell.left, word.left), max(cell.right, word.right)


def _follows_tall_script(cell: Word, word: Word) -> bool:
    """Fonts for Arabic and Hebrew are tall, so a word of the same size would seem smaller beside them."""
    return word.spaced and bool(RIGHT_TO_LEFT.search(cell.text[-100:]))


def _joined(row: Row) -> Row:
    """From left to right. A bullet, a label or a box stays with what it stands before."""
    cells: Row = []
    for cell in sorted(row, key=lambda cell: cell.left):
        last = cells[-1] if cells else None
        leads = last and (last.text in "•◦▪" or (last.text.endswith(":") and len(row) == 2))
        if last and (leads or cell.left - last.right < GAP * min(cell.height, last.height)):
            _extend(last, cell)
        else:
            cells.append(cell)
    return cells


def _table(rows: list[Row]) -> list[str]:
    columns = _columns(rows) if len(rows) > 1 else []
    if not 1 < len(columns) <= MAX_COLUMNS:
        return [" | ".join(cell.text for cell in row) for row in rows]
    members: list[Column] = [{} for _ in columns]
    for number, row in enumerate(rows):
        for cell in row:
            shares = [min(cell.right, right) - max(cell.left, left) for left, right in columns]
            members[shares.index(max(shares))].setdefault(number, []).append(cell)
    spans = [(cell.left, cell.right) for row in rows if len(row) > 1 for cell in row]
    for n in reversed(range(len(columns) - 1)):
        if members[n].keys().isdisjoint(members[n + 1]) and any(
            left < columns[n][1] and right > columns[n + 1][0] for left, right in spans
        ):
            members[n] |= members.pop(n + 1)
    for n in reversed(_parted(members, rows)):
        members[n] |= members.pop(n + 1)
    lines = []
    for number, row in enumerate(rows):
        texts = [" ".join([cell.text for cell in column.get(number, ())]) for column in members]
        lines.append(row[0].text if len(row) == 1 and texts[0] else f"| {' | '.join(texts)} |")
    return lines


def _columns(rows: list[Row]) -> list[tuple[float, float]]:
    """The narrowest cells say where they are, so that one that spans several joins none."""
    columns: list[tuple[float, float]] = []
    cells = (cell for row in rows if len(row) > 1 for cell in row)
    for cell in sorted(cells, key=lambda cell: cell.right - cell.left):
        met = [n for n, (left, right) in enumerate(columns) if cell.left < right and left < cell.right]
        if not met and len(columns) <= MAX_COLUMNS:
            columns.append((cell.left, cell.right))
        elif len(met) == 1:
            left, right = columns[met[0]]
            columns[met[0]] = min(left, cell.left), max(right, cell.right)
    return sorted(columns)


def _parted(columns: list[Column], rows: list[Row]) -> list[int]:
    """Each n for which the columns n and n + 1 are a heading and its values, which do not overlap.

    A heading between two such columns could belong to either, so the pairs are chosen together: as many
    as can be, and then those that suit how the values are aligned.
    """
    own = [{n: cells[0] for n, cells in column.items() if len(rows[n]) > 1} for column in columns]
    best: list[tuple[int, int, list[int]]] = [(0, 0, [])] * 2  # of the columns so far: pairs, suited, places
    for n, (left, right) in enumerate(pairwise(own)):
        choice = best[-1]
        heading_first = _heads(left, right)
        if heading_first or _heads(right, left):
            # The first column often has no heading, so it has the weakest claim to one.
            suits = not _is_set_left(right) if heading_first else n > 0 and _is_set_left(left)
            pairs, suited, places = best[-2]
            choice = max(choice, (pairs + 1, suited + suits, [*places, n]))
        best.append(choice)
    return best[-1][2]


def _heads(upper: dict[int, Word], lower: dict[int, Word]) -> bool:
    above = bool(upper and lower) and max(upper) < min(lower)
    return above and all(HEADING.fullmatch(cell.text) for cell in upper.values())


def _is_set_left(cells: dict[int, Word]) -> bool:
    """Where all are equally wide, words are taken to be set left and figures right."""
    lefts = [cell.left for cell in cells.values()]
    rights = [cell.right for cell in cells.values()]
    lean = (max(rights) - min(rights)) - (max(lefts) - min(lefts))
    return lean > 0 if abs(lean) > 1 else not any(_has_digit(cell.text) for cell in cells.values())


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
