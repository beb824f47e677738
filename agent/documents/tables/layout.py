"""Where on a sheet its tables are, among titles, notes and each other."""

from collections.abc import Iterator
from itertools import pairwise

from agent.documents.tables import beside, header, notes, vocabulary
from agent.documents.tables.conversion import is_number
from agent.documents.tables.grid import Block, Sheet, shapes, texts_in

MAX_PARTS = 12  # more tables under one header are sections of one table


def blocks(sheet: Sheet) -> list[Block]:
    if sheet.records:
        return [Block(range(len(sheet.rows[0])), [], [0], list(range(1, len(sheet.rows))))]
    lines = [n for n, row in enumerate(sheet.rows) if any(row) or 0 in row]
    if any(map(vocabulary.RULE.fullmatch, set(texts_in(sheet.column(lines, 0))))):
        lines = [
            n
            for n in lines
            if not all(vocabulary.RULE.fullmatch(str(cell)) for cell in sheet.rows[n] if cell != "")
        ]
    if not lines:
        return []
    columns = range(max(map(len, map(sheet.rows.__getitem__, lines))))
    return _stacked(sheet, lines, columns)


def _stacked(sheet: Sheet, lines: list[int], columns: range, *, divide: bool = True) -> list[Block]:
    gaps = {b for a, b in pairwise(lines) if b > a + 1}
    if len(gaps) > 0.8 * (len(lines) - 1) > 1:  # double spaced
        gaps = {b for a, b in pairwise(lines) if b > a + 2}
    if divide and len(parts := beside.parts_of(sheet, lines, columns)) > 1:
        return [
            block
            for part in parts
            for block in _stacked(sheet, _within(sheet, lines, part), part, divide=False)
        ]
    found: list[Block] = []
    starts = dict(_starts(sheet, lines, columns, gaps))
    if joined := sum(starts.values()) >= MAX_PARTS:
        starts = {start: False for start, again in starts.items() if not again}
    for start, end in pairwise([*starts, len(lines)]):
        own = lines[start:end]
        if 2 < end - start < len(lines) and len(beside.parts_of(sheet, own, columns)) > 1:
            found += _stacked(sheet, own, columns)
        else:
            first, last = header.find(sheet, own, columns)
            found.append(Block(columns, own[:first], own[first:last], own[last:], gaps=gaps, joined=joined))
    found = notes.without_facts(sheet, found)
    for block in found:
        notes.cut(sheet, block)
    return found


def _within(sheet: Sheet, lines: list[int], columns: range) -> list[int]:
    return [row for row in lines if sheet.filled(row, columns)]


def _starts(sheet: Sheet, lines: list[int], columns: range, gaps: set[int]) -> Iterator[tuple[int, bool]]:
    """Where among the lines each table begins, with its title, and whether under the last one's header."""
    start = 0
    yield start, False
    widths = [len(cells := sheet.rows[row][columns.start : columns.stop]) - cells.count("") for row in lines]
    labels = sheet.column(lines, columns.start)
    totalled = any(map(_is_total, shapes(set(texts_in(labels)))))
    corner = next((label for label, width in zip(labels, widths, strict=True) if width > 1), "")
    # A later header may begin as the first does.
    cornered = bool(corner) and not is_number(corner) and labels.count(corner) <= MAX_PARTS
    for n, row in enumerate(lines[1:], 1):
        if widths[n] < 2 or not (
            row in gaps
            or widths[n - 1] == 1
            or row in sheet.heads
            or (totalled and _is_total(labels[n - 1]))
            or (cornered and labels[n] == corner)
        ):
            continue
        top = n
        while top > start and widths[top - 1] == 1 and n - top < 4 and (top == n or lines[top] not in gaps):
            top -= 1
        old = lines[start : min(top, start + header.SAMPLE_ROWS)]
        if not any(width > 1 for width in widths[start : start + len(old)]):
            continue
        title = lines[top:n]
        if (
            not title
            and widths[n] <= max(widths[start : start + len(old)])
            and not header.is_wording(sheet, row, columns)
        ):
            continue
        first, last = header.find(sheet, old, columns)
        known = Block(columns, old[:first], old[first:last], old[last:], gaps=gaps)
        again = any(is_repeat(sheet, row, line, columns) for line in known.head)
        if (
            _is_retitled(sheet, known, title)
            if again
            else _begins_table(sheet, known, title, lines[n : n + 6])
        ):
            yield (start := top), again


def _is_total(label: object) -> bool:
    return type(label) is str and bool(vocabulary.TOTAL.match(label))


def _is_retitled(sheet: Sheet, old: Block, title: list[int]) -> bool:
    """Under a title of its own a header begins another table; otherwise a new page of the same."""
    own, known = ({sheet.line(line, old.columns) for line in lines} for lines in (title, old.above))
    return any(not vocabulary.PAGE.search(text) for text in own - known)


def _begins_table(sheet: Sheet, old: Block, title: list[int], new: list[int]) -> bool:
    """Whether the first of the new rows is a header, and could be no row of the old table."""
    columns = old.columns
    row, *below = new
    below = below[: next((n for n, line in enumerate(below) if line in old.gaps and n), len(below))]
    own = sheet.filled(row, columns)
    if not below or (not old.body and row not in old.gaps):
        return False
    known = {c for line in old.above + old.head + old.body for c in sheet.filled(line, columns)}
    if len(known) <= 2 < len(own):
        return header.find(sheet, [row, *below], columns)[1] > 0
    if not header.is_wording(sheet, row, columns) or _has_data(sheet, row, old.body + below, own):
        return False
    small = [any(str(sheet.at(line, c))[:1].islower() for c in own) for line in [*old.head[:1], row]]
    if small == [False, True] and not title:
        return False  # such as "pending" among amounts
    if row in sheet.heads or (sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns)):
        return bool(old.body)
    years = [c for c in own if header.kind_of(sheet.at(row, c)) == "year"]
    if any(header.usual_kind(sheet, old.body[-1:] + below[:1], c) == "year" for c in years):
        return False
    named = header.over_numbers(sheet, row, below, columns) + len(years)
    titled = bool(title) and len(sheet.rows[title[-1]]) == 1
    if titled or (title or [row])[0] in old.gaps:
        if named:
            return True
        # A table of words: it has them where the old one had numbers, or it has other columns.
        filled = {c for line in below for c in sheet.filled(line, columns)}
        worded = all(header.is_wording(sheet, line, columns) for line in below)
        others = all(sheet.filled(line, columns) != own for line in old.head + old.body)
        return (
            filled == set(own)
            and worded
            and (others or header.over_numbers(sheet, row, old.body, columns) > 0)
        )
    after_total = any(_is_total(sheet.at(line, columns.start)) for line in old.body[-1:])
    return named > (0 if after_total else 1)


def _has_data(sheet: Sheet, row: int, others: list[int], own: list[int]) -> bool:
    """Whether it has a word for no value, or a date or a text such as other rows have in that column."""
    for c in own:
        cell = sheet.at(row, c)
        if vocabulary.NO_VALUE.fullmatch(str(cell)) or (
            c != own[0] and cell in texts_in(sheet.column(others, c))
        ):
            return True
        if header.kind_of(cell) == "date" == header.usual_kind(sheet, others, c):
            return True
    return False


def is_repeat(sheet: Sheet, row: int, head: int, columns: range) -> bool:
    return all(str(sheet.at(row, c)).casefold() == str(sheet.at(head, c)).casefold() for c in columns)
