"""Finds the rows that name a table's columns."""

import re
from itertools import pairwise
from statistics import median_low, mode
from typing import Any, Literal

from agent.documents.tables.conversion import is_number
from agent.documents.tables.grid import Sheet, text_of
from agent.documents.tables.vocabulary import DATE, NO_VALUE, YEAR
from agent.text.numerals import spelling

SAMPLE_ROWS = 60  # a header is judged by this many rows under it
MAX_ROWS = 8

Kind = Literal["year", "date", "number", "text", ""]


def find(sheet: Sheet, lines: list[int], columns: range) -> tuple[int, int]:
    """Give the header's start and end among the lines. They are equal if the table has none."""
    lines = lines[: 2 * SAMPLE_ROWS]
    start = _past_preamble(sheet, lines, columns)
    if not _names_columns(sheet, lines[start], lines[start + 1 :][:SAMPLE_ROWS], columns):
        # A header that names few columns is not full, and headings may come between it and the data.
        label = sheet.filled(lines[start], columns)[:1]
        above = [n for n in range(max(0, start - 4), start) if sheet.filled(lines[n], columns) != label]
        if not above or not _may_name(sheet, lines[above[-1]], columns):
            return start, start
        start = above[-1]
    end = start + 1
    while end - start < MAX_ROWS and _is_lower_part(sheet, lines[start:end], lines[end:], columns):
        end += 1
    while (
        end - start < MAX_ROWS
        and start
        and _is_upper_part(sheet, lines[start - 1], lines[start:end], columns)
    ):
        start -= 1
    return start, end


def names(sheet: Sheet, rows: list[int], columns: range) -> dict[int, str]:
    """Give each column's name, with the header's rows joined, as in "2026 Actual"."""
    parts: dict[int, list[str]] = {c: [] for c in columns}
    for n, row in enumerate(rows):
        merged = any((row, c) in sheet.merges for c in columns)
        for c, next_name in pairwise([*sheet.filled(row, columns), columns.stop]):
            text = " ".join(text_of(sheet.at(row, c)).split())
            end = min(sheet.merge_end(row, c)[1] + 1, next_name)
            # Without merged cells, a name stands for the gap to its right, as far as names are under it.
            if not merged and any(sheet.column(rows[n + 1 :], c)):
                while end < next_name and any(sheet.column(rows[n + 1 :], end)):
                    end += 1
            for covered in range(c, end):
                if text not in parts[covered][-1:]:
                    parts[covered].append(text)
    return {c: " ".join(texts) for c, texts in parts.items()}


def kind_of(cell: Any) -> Kind:
    if YEAR.fullmatch(text_of(cell)):
        return "year"
    if DATE.fullmatch(str(cell)):
        return "date"
    return "number" if is_number(cell) else "text"


def usual_kind(sheet: Sheet, rows: list[int], column: int) -> Kind:
    """It is empty for a column that has no values."""
    cells = [cell for cell in sheet.column(rows, column) if not NO_VALUE.fullmatch(str(cell))]
    return mode(map(kind_of, cells)) if cells else ""


def is_wording(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether the row has no number but years."""
    return "number" not in map(kind_of, sheet.cells(row, columns))


def is_fact(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether the row is like "Customer:, Ann, Date:, 1 May"."""
    keys = [str(cell).endswith((":", "：")) for cell in sheet.cells(row, columns)]
    return keys[:2] == [True, False]


def names_over_numbers(sheet: Sheet, row: int, below: list[int], columns: range) -> int:
    """Count the row's words that stand above numbers, and its years that stand above anything else."""
    count = 0
    for c in sheet.filled(row, columns):
        kind = usual_kind(sheet, [row], c)
        if kind == "year":
            count += usual_kind(sheet, below, c) != "year"
        elif kind in ("text", "date"):
            count += usual_kind(sheet, below, c) in ("number", "year")
    return count


def _may_name(sheet: Sheet, row: int, columns: range) -> bool:
    return is_wording(sheet, row, columns) and not is_fact(sheet, row, columns)


def _past_preamble(sheet: Sheet, lines: list[int], columns: range) -> int:
    """Give the first line that is about as full as the rest, or a later one that is plainly the header."""
    filled = [sheet.filled(row, columns) for row in lines]
    widths = list(map(len, filled))
    left = min(cells[0] for cells in filled)
    # A header's corner may be empty.
    counts = [len(cells) + (len(cells) > 1 and cells[0] > left) for cells in filled]
    usual = median_low([count for count in counts if count > 1] or [1])
    full = [n for n, count in enumerate(counts) if count > usual / 2]
    start = next((n for n in full[:10] if not is_fact(sheet, lines[n], columns)), full[0])
    # A header has no amount, day or account number in it, and is no comment.
    unfit = re.search(r"^# |\d{5}|\d[-./]\d", sheet.line(lines[start], columns))
    for n in range(start + 1, len(lines) - 1):
        before = max(widths[:n])
        wider = widths[n] > before and (n < start + 6 or before <= 2)
        if wider or (unfit and n == start + 1):
            cells = sheet.cells(lines[n], columns)
            whole = len(set(cells)) == len(cells) and is_wording(sheet, lines[n], columns)
            named = names_over_numbers(sheet, lines[n], lines[n + 1 : n + 6], columns)
            if whole and named > (0 if wider else 1):
                return n
    return start


def _names_columns(sheet: Sheet, row: int, below: list[int], columns: range) -> bool:
    """Whether a table's first row is a header, and not its first data."""
    if row in sheet.heads or (below and sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns)):
        return True
    kinds = {c: kind_of(sheet.at(row, c)) for c in sheet.filled(row, columns)}
    shared = [kind for c, kind in kinds.items() if kind != "text" and kind == usual_kind(sheet, below, c)]
    numeric = [c for c, kind in kinds.items() if kind == "number"]
    named = names_over_numbers(sheet, row, below, columns)
    if "date" in shared:
        return False
    if not numeric:
        return named > 0 or "year" not in shared
    if not below:
        return False
    if len(numeric) > 3 and all(str(sheet.at(row, c)) == str(c) for c in numeric):
        return True  # a program numbered the columns from 0
    has_cents = any(re.search(r"[.,]\d\d\b", text_of(sheet.at(row, c))) for c in numeric)
    recurs = any(sheet.at(row, c) == sheet.at(below[0], c) for c in kinds if c not in numeric)
    if columns.start in numeric or recurs or (has_cents and named <= len(numeric)):
        return False
    if named >= len(numeric):
        return True
    steps = _steps(sheet, row, numeric)
    if not steps or min(steps) <= 0:
        return False
    rates = "%" in sheet.line(row, columns) and "%" not in sheet.line(below[0], columns)
    even = len(steps) > 1 and len(set(steps)) == 1 and _steps(sheet, below[0], numeric) != steps
    return named > 0 or columns.start not in kinds or rates or even


def _steps(sheet: Sheet, row: int, columns: list[int]) -> list[float]:
    """Give the step from each number to the next, since sizes and hours go up along a header."""
    texts = (str(sheet.at(row, c)).replace(":", ".").removeprefix("0") or "0" for c in columns)
    numbers = [read.value(".") for read in map(spelling, texts) if read]
    return [round(after - before, 6) for before, after in pairwise(numbers)]


def _is_upper_part(sheet: Sheet, row: int, head: list[int], columns: range) -> bool:
    """Whether the row names groups of the header's columns, as a title does not."""
    if row < head[0] - 2 or not _may_name(sheet, row, columns):
        return False
    own = sheet.filled(row, columns)
    adjacent = row == head[0] - 1
    indented = own[0] > min(sheet.filled(line, columns)[0] for line in head)
    if any((row, c) in sheet.merges for c in own):
        return len(own) > 1 or (adjacent and own[0] > columns.start)
    labels = [name for name in names(sheet, head, columns).values() if name]
    return len(own) > 1 and ((adjacent and indented) or len(set(labels)) < len(labels))


def _is_lower_part(sheet: Sheet, head: list[int], lines: list[int], columns: range) -> bool:
    """Whether the first of the lines divides the header's columns further."""
    if len(lines) < 2:
        return False
    row, *below = lines[:SAMPLE_ROWS]
    own = sheet.filled(row, columns)
    above = {c for line in head for c in sheet.filled(line, columns)}
    reach = max(sheet.merge_end(line, c)[0] for line in head for c in above)
    if reach >= row or (row in sheet.heads and lines[-1] not in sheet.heads):
        return True
    across = any(sheet.merge_end(head[-1], c)[1] > c for c in above)
    if across and len(own) > 1 and own[0] > min(above):
        return True
    upper = sheet.cells(head[-1], columns)
    grouped = across or len(set(upper)) < len(upper) or not above.issuperset(own[1:])
    return grouped and is_wording(sheet, row, columns) and names_over_numbers(sheet, row, below, columns) > 1
