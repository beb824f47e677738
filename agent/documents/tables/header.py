"""Which rows name a table's columns."""

import re
from itertools import pairwise, takewhile
from statistics import median_low, mode
from typing import Any

from agent.documents.tables import vocabulary
from agent.documents.tables.conversion import is_number
from agent.documents.tables.grid import Sheet, text_of
from agent.text.numerals import spelling

SAMPLE_ROWS = 60  # what a header is judged by
MAX_ROWS = 8


def find(sheet: Sheet, lines: list[int], columns: range) -> tuple[int, int]:
    """The header's start and end among the lines. They are equal if the table has none."""
    lines = lines[: 2 * SAMPLE_ROWS]
    start = _past_preamble(sheet, lines, columns, _first_full(sheet, lines, columns))
    end = start + 1
    if not _names_columns(sheet, lines[start], lines[end : end + SAMPLE_ROWS], columns):
        # A header that names few columns is not full, and headings may come between it and the data.
        label = sheet.filled(lines[start], columns)[:1]
        above = [n for n in range(max(0, start - 4), start) if sheet.filled(lines[n], columns) != label]
        if not above or is_fact(sheet, lines[above[-1]], columns):
            return start, start
        if not is_wording(sheet, lines[above[-1]], columns):
            return start, start
        start = above[-1]
        end = start + 1
    while end - start < MAX_ROWS and _is_below(sheet, lines[start:end], lines[end:], columns):
        end += 1
    while end - start < MAX_ROWS and start and _is_above(sheet, lines[start - 1], lines[start:end], columns):
        start -= 1
    return start, end


def _first_full(sheet: Sheet, lines: list[int], columns: range) -> int:
    """The first line that is about as full as the others. Its corner may be empty."""
    filled = [sheet.filled(row, columns) for row in lines]
    left = min(cells[0] for cells in filled)
    counts = [len(cells) + (len(cells) > 1 and cells[0] > left) for cells in filled]
    usual = median_low([count for count in counts if count > 1] or [1])
    full = [n for n, count in enumerate(counts) if count > usual / 2 and count >= min(usual, 3)]
    if counts[0] == len(columns) and counts.count(1) * 2 > len(counts):
        return 0
    declared = [n for n in range(full[0] + 1) if lines[n] in sheet.heads and counts[n] > 1]
    return (declared or [n for n in full[:10] if not is_fact(sheet, lines[n], columns)] or full)[0]


def _past_preamble(sheet: Sheet, lines: list[int], columns: range, start: int) -> int:
    """A later line is the header if it has distinct names above numbers, and what is before it cannot be."""
    widths = [len(sheet.filled(row, columns)) for row in lines]
    comments = len(list(takewhile(lambda row: str(sheet.at(row, columns.start)).startswith("#"), lines)))
    for n in range(start + 1, len(lines) - 1):
        before = max(widths[:n])
        after_facts = before <= 2 < min(widths[n : n + 2])
        after_figures = n == start + 1 and {"number", "date"} & set(
            map(kind_of, _cells(sheet, lines[start], columns))
        )
        after_strays = n < start + 6 and widths[n] > before and not any(_spans(sheet, lines[start], columns))
        if after_facts or after_strays or after_figures or n == comments:
            cells = _cells(sheet, lines[n], columns)
            whole = len(set(cells)) == len(cells) and widths[n] >= max(widths[n : n + 6])
            if (whole or after_facts or n == comments) and is_wording(sheet, lines[n], columns):
                named = over_numbers(sheet, lines[n], lines[n + 1 : n + 6], columns)
                if named > (0 if after_facts or widths[n] > before else 1):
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


def kind_of(cell: Any) -> str:
    if vocabulary.YEAR.fullmatch(text_of(cell)):
        return "year"
    return "date" if vocabulary.DATE.fullmatch(str(cell)) else "number" if is_number(cell) else "text"


def usual_kind(sheet: Sheet, rows: list[int], column: int) -> str:
    """Empty for a column that has no values."""
    cells = [cell for cell in sheet.column(rows, column) if not vocabulary.NO_VALUE.fullmatch(str(cell))]
    return mode(map(kind_of, cells)) if cells else ""


def is_wording(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether it has no number but years."""
    return "number" not in map(kind_of, _cells(sheet, row, columns))


def numbers_columns(sheet: Sheet, rows: list[int], columns: range) -> bool:
    """Whether the first row is 1, 2, 3…, as in official forms, even above a column of words."""
    if not rows or len(own := sheet.filled(rows[0], columns)) < 3:
        return False
    counts = all(str(sheet.at(rows[0], c)).strip("()") == str(n) for n, c in enumerate(own, 1))
    return counts and any(usual_kind(sheet, rows[1:], c) in ("text", "date") for c in own)


def is_fact(sheet: Sheet, row: int, columns: range) -> bool:
    """Whether it is like "Customer:, Ann, Date:, 1 May"."""
    keys = [str(cell).endswith((":", "：")) for cell in _cells(sheet, row, columns)]
    return keys[:2] == [True, False]


def over_numbers(sheet: Sheet, row: int, below: list[int], columns: range) -> int:
    """How many of its cells are words above a column of numbers."""
    count = 0
    for c in sheet.filled(row, columns):
        cell = sheet.at(row, c)
        if not is_number(cell) and not vocabulary.NO_VALUE.fullmatch(str(cell)):
            under = [cell for cell in sheet.column(below, c) if not vocabulary.NO_VALUE.fullmatch(str(cell))]
            count += sum(map(is_number, under)) * 2 >= len(under) > 0
    return count


def _cells(sheet: Sheet, row: int, columns: range) -> list[Any]:
    return [sheet.rows[row][c] for c in sheet.filled(row, columns)]


def _names_columns(sheet: Sheet, row: int, below: list[int], columns: range) -> bool:
    if row in sheet.heads or (below and sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns)):
        return True
    kinds = {c: kind_of(sheet.at(row, c)) for c in sheet.filled(row, columns)}
    # The kinds of value that it shares with the rows under it.
    alike = [kind for c, kind in kinds.items() if kind != "text" and kind == usual_kind(sheet, below, c)]
    numeric = [c for c, kind in kinds.items() if kind == "number"]
    if "date" in alike:
        return False
    named = over_numbers(sheet, row, below, columns)
    if not numeric:
        return named > 0 or "year" not in alike or list(kinds.values()).count("year") > 2 * len(alike)
    left = min(sheet.filled(line, columns)[0] for line in [row, *below])
    has_cents = any(re.search(r"[.,]\d\d\b", text_of(sheet.at(row, c))) for c in numeric)
    if below and len(numeric) > 3 and [str(sheet.at(row, c)) for c in numeric] == list(map(str, numeric)):
        return True  # a program numbered the columns from 0
    if not below or left in numeric or (has_cents and named <= len(numeric)):
        return False
    if named >= len(numeric):
        return True
    steps = _steps(sheet, row, numeric)
    if not steps or min(steps) <= 0:
        return False
    rates = "%" in sheet.line(row, columns) and "%" not in sheet.line(below[0], columns)
    if named or left not in kinds or rates:
        return True
    return len(steps) > 1 and len(set(steps)) == 1 and _steps(sheet, below[0], numeric) != steps


def _steps(sheet: Sheet, row: int, columns: list[int]) -> list[float]:
    """From each number to the next, as sizes and days go up."""
    spelled = [spelling(str(sheet.at(row, c)).replace(":", ".").removeprefix("0") or "0") for c in columns]
    numbers = [read.value(".") for read in spelled if read]
    return [round(b - a, 6) for a, b in pairwise(numbers)]


def _spans(sheet: Sheet, row: int, columns: range) -> tuple[list[int], bool]:
    """Where its cells are merged across, and whether any is merged down."""
    ends = {c: sheet.merges[row, c] for c in sheet.filled(row, columns) if (row, c) in sheet.merges}
    return [c for c, end in ends.items() if end[1] > c], any(end[0] > row for end in ends.values())


def _is_above(sheet: Sheet, row: int, head: list[int], columns: range) -> bool:
    """Whether it names groups of the header's columns, as a title does not."""
    if row < head[0] - 2 or is_fact(sheet, row, columns) or not is_wording(sheet, row, columns):
        return False
    own = sheet.filled(row, columns)
    under = sorted({c for line in head for c in sheet.filled(line, columns)})
    across, down = _spans(sheet, row, columns)
    if len(own) == 1 and own[0] <= under[0] and not (down or (across and own[0] == under[0] > columns.start)):
        return False
    if down or (across and len(own) > 1):
        return True
    labels = [name for name in names(sheet, head, columns).values() if name]
    needed = len(set(labels)) < len(labels) or own[0] < under[0]
    if row < head[0] - 1:
        return len(own) > 1 and len(set(labels)) < len(labels) and own[-1] > under[1]
    return bool(across) or (len(own) > 1 and (needed or own[0] > under[0]))


def _is_below(sheet: Sheet, head: list[int], lines: list[int], columns: range) -> bool:
    """Whether the first of the lines divides the header's columns further."""
    if len(lines) < 2:
        return False
    row, *below = lines[:SAMPLE_ROWS]
    own = sheet.filled(row, columns)
    above = sorted({c for line in head for c in sheet.filled(line, columns)})
    reach = max(sheet.merges.get((line, c), (line, c))[0] for line in head for c in above)
    if reach >= row or (row in sheet.heads and lines[-1] not in sheet.heads):
        return True
    across = _spans(sheet, head[-1], columns)[0]
    cornered = own[0] > min(sheet.filled(line, columns)[0] for line in below)
    if len(own) > 1 and across and cornered and own[0] > above[0]:
        return True
    if len(own) < 2 or not is_wording(sheet, row, columns):
        return False
    years = [c for c in own if kind_of(sheet.at(row, c)) == "year"]
    if any(usual_kind(sheet, below, c) == "year" for c in years):
        return False
    upper = _cells(sheet, head[-1], columns)
    grouped = bool(across) or len(set(upper)) < len(upper) or bool(set(own) - set(above) - {own[0]})
    named = over_numbers(sheet, row, below, columns) + len(years)
    return named > 1 and (grouped or (cornered and len(years) == len(own)))
