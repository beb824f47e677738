"""Arranges words that have only a place on a page into lines, and into tables that keep their columns."""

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
    """Returns the words whose middle lies in the box."""
    left, bottom, right, top = (2 * side for side in box)
    return [
        word
        for word in words
        if bottom <= word.bottom + word.top <= top and left <= word.left + word.right <= right
    ]


def mark(words: list[Word], kind: str) -> None:
    for word in words:
        if OPEN[kind] not in word.text:
            word.text = marked(word.text, kind)


def text(words: list[Word]) -> str:
    """Lays the words out as text. They must come in the order in which the page draws them."""
    initials = "".join(word.text[:1] for word in words)
    if (
        len(RIGHT_TO_LEFT.findall(initials)) > len(words) / 2
    ):  # such a page is mirrored, and read as any other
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
    rows = [_join_near_cells(row) for row in rows]
    out = []
    start = 0
    while start < len(rows):
        end = _table_end(rows, start) if len(rows[start]) > 1 else start + 1
        out += _table(rows[start:end])
        start = end
    return "\n".join(out)


def _table_end(rows: list[Row], start: int) -> int:
    """Returns the row after a table.

    A table goes on over a few lines of one cell, unless a heading follows.
    """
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
    """Groups successive words into lines, and those that stand close together into cells."""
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
    """Appends a word to a cell. A smaller word that is off the line is marked as raised or lowered."""
    cell_height = cell.top - cell.bottom
    word_height = word.top - word.bottom
    gap = word.left - cell.right
    style = None
    is_smaller = 0.4 * cell_height < word_height < 0.86 * cell_height
    if is_smaller and gap < 0.2 * cell_height and not _follows_tall_script(cell, word):
        baseline_rise = (word.bottom - cell.bottom - 0.2 * (cell_height - word_height)) / cell_height
        if baseline_rise > 0.15:
            style = "raised"
        elif baseline_rise < -0.07:
            style = "lowered"
    if style:
        text = marked(word.text, style)
        apart = word.spaced and gap > 0.12 * cell_height
    else:
        text = word.text
        apart = word.spaced
        # The cell takes its height from a word that is likely to be in the line's own type.
        if len(text) > 2 or (word_height > cell_height and len(cell.text) < 3):
            cell.bottom = word.bottom
            cell.top = word.top
    cell.text += " " + text if apart else text
    cell.left = min(cell.left, word.left)
    cell.right = max(cell.right, word.right)


def _follows_tall_script(cell: Word, word: Word) -> bool:
    """Fonts for Arabic and Hebrew are tall, so a word of the same size would seem smaller beside them."""
    return word.spaced and bool(RIGHT_TO_LEFT.search(cell.text[-100:]))


def _join_near_cells(row: Row) -> Row:
    """Sorts a row from left to right, and joins close cells. A bullet or a label joins what follows it."""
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
        # Two columns are one if no row has a cell in both, and some cell reaches across the gap.
        if not members[n].keys().isdisjoint(members[n + 1]):
            continue
        gap_left = columns[n][1]
        gap_right = columns[n + 1][0]
        if any(left < gap_left and right > gap_right for left, right in spans):
            members[n] |= members.pop(n + 1)
    for n in reversed(_heading_pairs(members, rows)):
        members[n] |= members.pop(n + 1)
    lines = []
    for number, row in enumerate(rows):
        texts = [" ".join([cell.text for cell in column.get(number, ())]) for column in members]
        lines.append(row[0].text if len(row) == 1 and texts[0] else f"| {' | '.join(texts)} |")
    return lines


def _columns(rows: list[Row]) -> list[tuple[float, float]]:
    """Returns each column's left and right edge.

    The narrowest cells are placed first, so that a cell that spans several columns does not join them.
    """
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


def _heading_pairs(columns: list[Column], rows: list[Row]) -> list[int]:
    """Returns each n for which the columns n and n + 1 are a heading and its values, which do not overlap.

    A heading between two such columns could belong to either, so the pairs are chosen together: as many
    as can be, and then those that suit how the values are aligned.
    """
    own = [{n: cells[0] for n, cells in column.items() if len(rows[n]) > 1} for column in columns]
    # The best choice up to each column: its number of pairs, how many of them suit, and where they are.
    best: list[tuple[int, int, list[int]]] = [(0, 0, []), (0, 0, [])]
    for n, (left, right) in enumerate(pairwise(own)):
        choice = best[-1]
        heading_first = _is_heading_of(left, right)
        if heading_first or _is_heading_of(right, left):
            # The first column often has no heading, so it has the weakest claim to one.
            suits = not _is_left_aligned(right) if heading_first else n > 0 and _is_left_aligned(left)
            pairs, suited, places = best[-2]
            choice = max(choice, (pairs + 1, suited + suits, [*places, n]))
        best.append(choice)
    return best[-1][2]


def _is_heading_of(upper: dict[int, Word], lower: dict[int, Word]) -> bool:
    above = bool(upper and lower) and max(upper) < min(lower)
    return above and all(HEADING.fullmatch(cell.text) for cell in upper.values())


def _is_left_aligned(cells: dict[int, Word]) -> bool:
    """Whether the cells line up on the left. If all are equally wide, words are taken to, and figures not."""
    lefts = [cell.left for cell in cells.values()]
    rights = [cell.right for cell in cells.values()]
    left_spread = max(lefts) - min(lefts)
    right_spread = max(rights) - min(rights)
    if abs(right_spread - left_spread) > 1:
        return right_spread > left_spread
    return not any(_has_digit(cell.text) for cell in cells.values())


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
