"""Words that have only a place on a page, as lines and as tables that keep each figure in its column."""

import re
from dataclasses import dataclass

from agent.documents.marks import OPEN, marked

Box = tuple[float, float, float, float]  # left, bottom, right, top
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufe70-\ufefc]")
GAP = 0.8  # between columns, in heights of the text
PROSE_WORDS = 5
MAX_COLUMNS = 60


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
    if 0.4 * height < own < 0.86 * height and word.left - cell.right < 0.2 * height:
        rise = (word.bottom - cell.bottom - 0.2 * (height - own)) / height  # of the baseline
        words = marked(words, "raised" if rise > 0.15 else "lowered" if rise < -0.07 else None)
    if words == word.text and (
        len(words) > 2 or (own > height and len(cell.text) < 3)
    ):  # the line's own type
        cell.bottom, cell.top = word.bottom, word.top
    apart = word.spaced and (words == word.text or word.left - cell.right > 0.12 * height)
    cell.text += " " + words if apart else words
    cell.left, cell.right = min(cell.left, word.left), max(cell.right, word.right)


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
    grid = [[""] * len(columns) for _ in rows]
    for cells, row in zip(grid, rows, strict=True):
        for cell in row:
            shares = [min(cell.right, right) - max(cell.left, left) for left, right in columns]
            n = shares.index(max(shares))
            cells[n] = f"{cells[n]} {cell.text}".strip()
    spans = [(cell.left, cell.right) for row in rows if len(row) > 1 for cell in row]
    for n in reversed(range(len(columns) - 1)):
        bridged = any(left < columns[n][1] and right > columns[n + 1][0] for left, right in spans)
        if _are_one([cells[n] for cells in grid], [cells[n + 1] for cells in grid], bridged):
            for cells in grid:
                cells[n : n + 2] = [cells[n] + cells[n + 1]]
    return [
        row[0].text if len(row) == 1 and cells[0] else f"| {' | '.join(cells)} |"
        for row, cells in zip(rows, grid, strict=True)
    ]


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


def _are_one(own: list[str], following: list[str], bridged: bool) -> bool:
    """Whether two columns are only the left and the right of one, as under a heading that is set left."""
    if any(a and b for a, b in zip(own, following, strict=True)):
        return False
    first = next((row for row, cell in enumerate(own) if cell), 0)
    return bridged or (sum(map(bool, own)) == 1 and not any(following[:first]) and not _has_digit(own[first]))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
