"""Where on a sheet its tables are, among titles, notes and each other."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from agent.documents.tables import beside, header, notes, words
from agent.documents.tables.grid import Block, Sheet, shapes, texts_in
from agent.documents.tables.values import is_number

MAX_PARTS = 12  # more tables under one header are sections of one table


def blocks(sheet: Sheet) -> list[Block]:
    if sheet.records:
        return [Block(range(len(sheet.rows[0])), [], [0], list(range(1, len(sheet.rows))))]
    lines = [n for n, row in enumerate(sheet.rows) if row.count("") < len(row) and not _is_rule(row)]
    if not lines:
        return []
    columns = range(max(map(len, map(sheet.rows.__getitem__, lines))))
    return _stacked(sheet, lines, columns)


def _is_rule(row: list[Any]) -> bool:
    drawn = type(row[0]) is str and row[0][2:3] in ("-", "=", "_", "*", "`", "~")
    return drawn and all(words.RULE.fullmatch(str(cell)) for cell in row if cell != "")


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
    totalled = any(map(_is_total, shapes(texts_in(labels))))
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
    return type(label) is str and bool(words.TOTAL.match(label))


def _is_retitled(sheet: Sheet, old: Block, title: list[int]) -> bool:
    """Under a title of its own a header begins another table; otherwise a new page of the same."""
    own, known = ({sheet.line(line, old.columns) for line in lines} for lines in (title, old.above))
    return any(not words.PAGE.search(text) for text in own - known)


def _begins_table(sheet: Sheet, old: Block, title: list[int], new: list[int]) -> bool:
    columns, head, body, gaps = old.columns, old.head, old.body, old.gaps
    row, *below = new
    below = below[: next((n for n, line in enumerate(below) if line in gaps and n), len(below))]
    own = sheet.filled(row, columns)
    if not below or (not body and len(own) <= len(sheet.filled(head[-1], columns)) and row not in gaps):
        return False
    known = {c for line in old.above + head + body for c in sheet.filled(line, columns)}
    wider = len(set(own) - known) > 0 and len(known) <= 2 < len(own)
    if not header.is_wording(sheet, row, columns):
        return (
            (wider or bool(title))
            and header.find(sheet, [row, *below], columns) == (0, 1)
            and (wider or not header.over_numbers(sheet, row, below, columns))
        )
    if not wider and _has_data(sheet, row, body + below, own):
        return False
    if row in sheet.heads or (sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns)):
        return bool(body)
    years = [c for c in own if words.YEAR.fullmatch(str(sheet.at(row, c)))]
    if years and any(words.YEAR.fullmatch(str(sheet.at(line, years[0]))) for line in body[-1:] + below[:1]):
        return False
    if (
        set(own) <= known
        and not (title and title[0] in gaps)
        and _may_be_data(sheet, old, title, [row, *below])
    ):
        return False
    if len(years) > 1 or header.over_numbers(sheet, row, below, columns) or wider:
        return True
    was_counted = header.over_numbers(sheet, row, body, columns) and all(
        header.is_wording(sheet, line, columns) for line in below
    )
    narrower = bool(head) and all(sheet.filled(line, columns) == own for line in below) and len(below) > 1
    narrower = narrower and all(len(sheet.filled(line, columns)) > len(own) for line in head + body)
    return bool(was_counted or narrower or (title and title[0] in gaps and set(own) != known))


def _has_data(sheet: Sheet, row: int, others: list[int], own: list[int]) -> bool:
    """Whether it has a date, a word for no value, or a value that other rows have in that column."""
    texts = [str(sheet.at(row, c)) for c in own]
    if any(words.NO_VALUE.fullmatch(text) or words.DATE.fullmatch(text) for text in texts):
        return True
    return any(
        sheet.at(line, c) == sheet.at(row, c)
        for c in own[1:]
        for line in others
        if isinstance(sheet.at(row, c), str)
    )


def _may_be_data(sheet: Sheet, old: Block, title: list[int], new: list[int]) -> bool:
    """Whether its words could be such as "pending" among amounts, and its title a row that lacks them."""
    columns, (row, *below) = old.columns, new
    own = sheet.filled(row, columns)
    small = [any(str(sheet.at(line, c))[:1].islower() for c in own) for line in [*old.head[:1], row]]
    if small == [False, True]:
        return True
    if (
        not title
        or row in old.gaps
        or any(_is_total(sheet.at(line, columns.start)) for line in old.body[-1:])
    ):
        return False
    titled = len(sheet.rows[title[-1]]) == 1 or sheet.is_bold(title[-1], columns)
    named = (
        words.CORNER.search(str(sheet.at(row, own[0]))) or header.over_numbers(sheet, row, below, columns) > 1
    )
    return not titled and not named


def is_repeat(sheet: Sheet, row: int, head: int, columns: range) -> bool:
    return all(str(sheet.at(row, c)).casefold() == str(sheet.at(head, c)).casefold() for c in columns)
