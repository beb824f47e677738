"""Which rows name a table's columns."""

import re
from itertools import pairwise, takewhile
from statistics import median_low
from typing import Any

from agent.documents.tables import words
from agent.documents.tables.grid import Sheet, text_of
from agent.documents.tables.values import MEASURE, is_number, spelling

SAMPLE_ROWS = 50  # what a header is judged by
MAX_ROWS = 4


def find(sheet: Sheet, lines: list[int], columns: range) -> tuple[int, int]:
    """The header's start and end among the lines. They are equal if the table has none."""
    start = _first_full(sheet, lines[:SAMPLE_ROWS], columns)
    start = _past_preamble(sheet, lines[:SAMPLE_ROWS], columns, start)
    if not _names_columns(sheet, lines[start], lines[start + 1 : start + SAMPLE_ROWS], columns):
        row = lines[start] - 1
        touches = start > 0 and lines[start - 1] == row and len(sheet.filled(row, columns)) > 1
        names_some = touches and is_wording(sheet, row, columns) and not is_fact(sheet, row, columns)
        if not names_some and (corner := _beside_corner(sheet, lines, columns, start)) is not None:
            return corner, corner + 1
        return start - names_some, start
    end = start + 1
    while end - start < MAX_ROWS and start and _is_above(sheet, lines[start - 1], lines[start], columns):
        start -= 1
    while end - start < MAX_ROWS and _is_below(
        sheet, lines[end - 1], lines[end : end + SAMPLE_ROWS], columns
    ):
        end += 1
    return start, end


def _beside_corner(sheet: Sheet, lines: list[int], columns: range, start: int) -> int | None:
    """A report's one column of amounts has a lone name, and headings may come between it and the data."""
    label, *amounts = sheet.filled(lines[start], columns)
    for n in reversed(range(max(0, start - 4), start)):
        if (own := sheet.filled(lines[n], columns)) != [label]:
            return n if own == amounts and is_wording(sheet, lines[n], columns) else None
    return None


def _first_full(sheet: Sheet, lines: list[int], columns: range) -> int:
    """The first line that is about as full as the others. Its corner may be empty."""
    filled = [sheet.filled(row, columns) for row in lines]
    left = min(cells[0] for cells in filled)
    counts = [len(cells) + (len(cells) > 1 and cells[0] > left) for cells in filled]
    usual = median_low([count for count in counts if count > 1] or [1])
    full = [n for n, count in enumerate(counts) if count > usual / 2 and count >= min(usual, 3)]
    declared = [n for n in range(full[0] + 1) if lines[n] in sheet.heads and counts[n] > 1]
    return (declared or [n for n in full[:10] if not is_fact(sheet, lines[n], columns)] or full)[0]


def _past_preamble(sheet: Sheet, lines: list[int], columns: range, start: int) -> int:
    """A later line is the header if it has names above numbers, and what comes before it cannot be."""
    widths = [len(sheet.filled(row, columns)) for row in lines]
    comments = len(list(takewhile(lambda row: str(sheet.at(row, columns.start)).startswith("#"), lines)))
    figures = not is_wording(sheet, lines[start], columns) and not any(_spans(sheet, lines[start], columns))
    for n in range(start + 1, len(lines) - 1):
        wider = widths[n] > max(widths[:n])
        after_facts = wider and max(widths[:n]) <= 2 < widths[n + 1]
        after_strays = n == comments or (wider and figures and n < start + 6)
        if (after_facts or after_strays) and is_wording(sheet, lines[n], columns):
            named = over_numbers(sheet, lines[n], lines[n + 1 : n + 6], columns)
            if named > (0 if after_facts else 1):
                return n
    return start


def names(sheet: Sheet, rows: list[int], columns: range) -> dict[int, str]:
    """By column, with the rows joined: "2026 Actual"."""
    parts: dict[int, list[str]] = {c: [] for c in columns}
    for row in rows:
        merged = any((row, c) in sheet.merges for c in columns)
        lower = [below for below in rows if below > row]
        text, until = "", -1
        for c in columns:
            if (cell := sheet.at(row, c)) != "":
                text = " ".join(text_of(cell).split())
                # Without merged cells, a name stands for the gap to its right, if it has names under it.
                spreads = not merged and any(sheet.at(below, c) != "" for below in lower)
                until = columns.stop if spreads else sheet.merges.get((row, c), (row, c))[1]
            elif not merged and not any(sheet.at(below, c) != "" for below in lower):
                until = -1
            if c <= until and text not in parts[c][-1:]:
                parts[c].append(text)
    return {c: " ".join(texts) for c, texts in parts.items()}


def is_wording(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether it has no number but years."""
    cells = _cells(sheet, row, columns)
    return not any(is_number(cell) and not words.YEAR.fullmatch(text_of(cell)) for cell in cells)


def numbers_columns(sheet: Sheet, rows: list[int], columns: range) -> bool:
    """Whether the first row is 1, 2, 3…, as in official forms, even above a column of words."""
    if not rows or len(own := sheet.filled(rows[0], columns)) < 3:
        return False
    if any(str(sheet.at(rows[0], c)).strip("()") != str(n) for n, c in enumerate(own, 1)):
        return False
    full = [row for row in rows[1:] if len(sheet.filled(row, columns)) > 1]
    return any(
        not any(map(is_number, cells)) and not all(words.NO_VALUE.fullmatch(str(cell)) for cell in cells)
        for cells in (sheet.column(full, c) for c in own)
    )


def is_fact(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether it is like "Customer:, Ann, Date:, 1 May", or "From, 1.3.26, To, 31.3.26"."""
    texts = list(map(str, _cells(sheet, row, columns)))
    if len(texts) < 2:
        return False
    if texts[0].endswith((":", "：")):
        return not texts[1].endswith((":", "："))
    keyed = all(words.FACT.fullmatch(key) or words.MOMENT.fullmatch(key) for key in texts[::2])
    return keyed and len(texts) > 3 and any(map(words.DATE.fullmatch, texts[1::2]))


def over_numbers(sheet: Sheet, row: int, below: list[int], columns: range) -> int:
    """How many of its cells are words above a column of numbers."""
    count = 0
    for c in sheet.filled(row, columns):
        cell = sheet.at(row, c)
        if not is_number(cell) and not words.NO_VALUE.fullmatch(str(cell)):
            under = [cell for line in below if (cell := sheet.at(line, c)) != ""]
            count += sum(map(is_number, under)) * 2 >= len(under) > 0
    return count


def _cells(sheet: Sheet, row: int, columns: range) -> list[Any]:
    return [sheet.rows[row][c] for c in sheet.filled(row, columns)]


def _names_columns(sheet: Sheet, row: int, below: list[int], columns: range) -> bool:
    numeric = [c for c in sheet.filled(row, columns) if is_number(sheet.at(row, c))]
    if not numeric or row in sheet.heads or over_numbers(sheet, row, below, columns):
        return True
    if below and sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns):
        return True
    if is_wording(sheet, row, columns):
        return not below or not all(words.YEAR.fullmatch(str(sheet.at(line, numeric[0]))) for line in below)
    left = min(sheet.filled(line, columns)[0] for line in [row, *below])
    corner = str(sheet.at(row, left))
    if not below or is_number(corner) or words.DATE.fullmatch(corner):
        return False
    if words.CORNER.fullmatch(corner):
        return True
    steps = _steps(sheet, row, numeric)
    if not steps or min(steps) <= 0:
        return False
    if _measures(sheet, [row], numeric) - _measures(sheet, below, numeric):
        return True  # 5%, 10% and 20% above amounts
    even = len(steps) > 1 and len(set(steps)) == 1
    return not corner or (even and all(_steps(sheet, line, numeric) != steps for line in below[:1]))


def _measures(sheet: Sheet, rows: list[int], columns: list[int]) -> set[str]:
    """Money is not among them, as accounts put its sign on the first row only."""
    spelled = (spelling(text_of(sheet.at(row, c))) for row in rows for c in columns)
    return {read.after for read in spelled if read and re.fullmatch(MEASURE, read.after)}


def _steps(sheet: Sheet, row: int, columns: list[int]) -> list[float]:
    """From each number to the next, as sizes and days go up."""
    spelled = [spelling(str(sheet.at(row, c)).replace(":", ".").removeprefix("0") or "0") for c in columns]
    try:
        numbers = [float(read.digits.replace(",", ".")) for read in spelled if read]
    except ValueError:
        return []
    return [round(b - a, 6) for a, b in pairwise(numbers)]


def _spans(sheet: Sheet, row: int, columns: range) -> tuple[list[int], bool]:
    """Where its cells are merged across, and whether any is merged down."""
    ends = {c: sheet.merges[row, c] for c in sheet.filled(row, columns) if (row, c) in sheet.merges}
    return [c for c, end in ends.items() if end[1] > c], any(end[0] > row for end in ends.values())


def _is_above(sheet: Sheet, row: int, header: int, columns: range) -> bool:
    """Whether it names groups of the header's columns, as a title does not."""
    own, under = sheet.filled(row, columns), sheet.filled(header, columns)
    if row != header - 1 or is_fact(sheet, row, columns) or not is_wording(sheet, row, columns):
        return False
    across, down = _spans(sheet, row, columns)
    if len(own) == 1 and own[0] <= under[0] and not (across and own[0] == under[0] > columns.start):
        return False
    cells = _cells(sheet, header, columns)
    return bool(across) or down or (len(own) > 1 and (len(set(cells)) < len(cells) or own[0] < under[0]))


def _is_below(sheet: Sheet, header: int, lines: list[int], columns: range) -> bool:
    """Whether the first of the lines divides the header's columns further."""
    if len(lines) < 2:
        return False
    row = lines[0]
    own, above = sheet.filled(row, columns), sheet.filled(header, columns)
    across, down = _spans(sheet, header, columns)
    cornered = own[0] > above[0]
    if len(own) > 1 and (
        down or (row in sheet.heads and lines[-1] not in sheet.heads) or (across and cornered)
    ):
        return True
    if len(own) < 2 or not is_wording(sheet, row, columns):
        return False
    cells, upper = _cells(sheet, row, columns), _cells(sheet, header, columns)
    years = sum(bool(words.YEAR.fullmatch(text_of(cell))) for cell in cells)
    if years and any(is_wording(sheet, line, columns) for line in lines[1:3]):
        return False
    grouped = bool(across) or len(set(upper)) < len(upper) or bool(set(own) - set(above) - {own[0]})
    named = over_numbers(sheet, row, lines[1:], columns) + years
    return named > 1 and (grouped or (cornered and years == len(cells)))
