"""Where on a sheet its tables are, among titles, notes and each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from agent.documents.tables import beside, header, words
from agent.documents.tables.grid import Sheet, text_of
from agent.documents.tables.values import is_number

MAX_NOTE_ROWS = 20
MAX_PARTS = 12  # more tables under one header are sections of one table


@dataclass(slots=True, eq=False)
class Block:
    """One table, by the sheet's rows."""

    columns: range
    above: list[int]
    head: list[int]
    body: list[int]
    below: list[int] = field(default_factory=list)
    gaps: set[int] = field(default_factory=set)  # rows that follow an empty one
    joined: bool = False  # it is many titled parts


def blocks(sheet: Sheet) -> list[Block]:
    lines = [n for n, row in enumerate(sheet.rows) if row.count("") < len(row) and not _is_rule(row)]
    if not lines:
        return []
    columns = range(max(len(sheet.rows[n]) for n in lines))
    if sheet.records:
        return [Block(columns, [], lines[:1], lines[1:])]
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
        if end - start < len(lines) and len(beside.parts_of(sheet, own, columns)) > 1:
            found += _stacked(sheet, own, columns)
        else:
            first, last = header.find(sheet, own, columns)
            found.append(Block(columns, own[:first], own[first:last], own[last:], gaps=gaps, joined=joined))
    found = _without_facts(sheet, found)
    for block in found:
        _cut_notes(sheet, block)
    return found


def _within(sheet: Sheet, lines: list[int], columns: range) -> list[int]:
    return [row for row in lines if sheet.filled(row, columns)]


def _starts(sheet: Sheet, lines: list[int], columns: range, gaps: set[int]) -> Iterator[tuple[int, bool]]:
    """Where among the lines each table begins, with its title, and whether under the last one's header."""
    start = 0
    yield start, False
    widths = [len(cells := sheet.rows[row][columns.start : columns.stop]) - cells.count("") for row in lines]
    for n in range(1, len(lines)):
        row, before = lines[n], lines[n - 1]
        if widths[n] < 2 or not (
            row in gaps
            or widths[n - 1] == 1
            or row in sheet.heads
            or _is_total(sheet.at(before, columns.start))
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
    own, known = ({line_text(sheet, line, old.columns) for line in lines} for lines in (title, old.above))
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
    cells = [(c, str(sheet.at(row, c))) for c in own]
    if not wider and any(
        words.NO_VALUE.fullmatch(text)
        or words.DATE.fullmatch(text)
        or (c > own[0] and any(sheet.at(line, c) == text for line in body + below))
        for c, text in cells
    ):
        return False
    if row in sheet.heads or (sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns)):
        return bool(body)
    years = [c for c, text in cells if words.YEAR.fullmatch(text)]
    if years and any(words.YEAR.fullmatch(str(sheet.at(line, years[0]))) for line in body[-1:] + below[:1]):
        return False
    # A word such as "pending" among amounts is not written like the names of the columns.
    capitals = bool(head) and all(not str(sheet.at(head[0], c))[:1].islower() for c in own)
    if capitals and set(own) <= known and any(text[0].islower() for _, text in cells) and not title:
        return False
    if len(years) > 1 or header.over_numbers(sheet, row, below, columns) or wider:
        return True
    was_counted = header.over_numbers(sheet, row, body, columns) and all(
        header.is_wording(sheet, line, columns) for line in below
    )
    narrower = bool(head) and all(sheet.filled(line, columns) == own for line in below) and len(below) > 1
    narrower = narrower and all(len(sheet.filled(line, columns)) > len(own) for line in head + body)
    return bool(was_counted or narrower or (title and title[0] in gaps and set(own) != known))


def is_repeat(sheet: Sheet, row: int, head: int, columns: range) -> bool:
    return all(str(sheet.at(row, c)).casefold() == str(sheet.at(head, c)).casefold() for c in columns)


def line_text(sheet: Sheet, row: int, columns: range) -> str:
    return " ".join(text_of(sheet.rows[row][c]) for c in sheet.filled(row, columns))


def _width(sheet: Sheet, block: Block) -> int:
    return max(len(sheet.filled(row, block.columns)) for row in block.head + block.body[:20])


def _without_facts(sheet: Sheet, found: list[Block]) -> list[Block]:
    """A list of facts, such as a statement's account and period, is text beside a table."""
    main = max(
        found, key=lambda block: (min(_width(sheet, block), 3), not _are_facts(sheet, block), len(block.body))
    )
    kept: list[Block] = []
    loose: list[int] = []
    for block in found:
        leads = main not in kept and _width(sheet, block) <= 2 < _width(sheet, main)
        if block is not main and block.columns == main.columns and _are_facts(sheet, block, leads=leads):
            loose += block.above + block.head + block.body + block.below
        else:
            block.above, loose = loose + block.above, []
            kept.append(block)
    kept[-1].below += loose
    return kept


def _are_facts(sheet: Sheet, block: Block, *, leads: bool = False) -> bool:
    """`leads` is for a narrow block above a wider table."""
    rows = block.head + block.body
    if len(rows) > MAX_NOTE_ROWS:
        return False
    if len(rows) < 2 or all(header.is_fact(sheet, row, block.columns) for row in rows):
        return True
    if _width(sheet, block) > 2:
        return False
    named = sum(_is_keyed(sheet, row, block.columns) for row in block.body or rows)
    if named * 2 >= len(block.body):
        return True
    counted = [not header.is_wording(sheet, row, block.columns) for row in block.body]
    if leads and not all(counted) and not sheet.is_bold(rows[0], block.columns) and counted.count(True) < 3:
        return True
    return _is_keyed(sheet, rows[0], block.columns) and not (block.head and len(counted) > 1 and all(counted))


def _is_keyed(sheet: Sheet, row: int, columns: range) -> bool:
    key = str(sheet.rows[row][sheet.filled(row, columns)[0]])
    if words.TOTAL.search(key):
        return False
    return key.endswith((":", "：")) or any(
        kind.match(key) for kind in (words.FACT, words.BALANCE, words.NOTE)
    )


def _cut_notes(sheet: Sheet, block: Block) -> None:
    """Move what follows the last row of data out of the body."""
    body, columns = block.body, block.columns
    if (width := _width(sheet, block)) < 2:
        return
    cut = len(body)
    for n in range(len(body) - 1, max(0, len(body) - 100), -1):
        row, own = body[n], sheet.filled(body[n], columns)
        worded = not any(is_number(sheet.at(row, c)) for c in own)
        keyed = len(own) <= 2 and _is_keyed(sheet, row, columns)
        set_off = row in block.gaps or bool(words.TOTAL.search(line_text(sheet, body[n - 1], columns)))
        if len(own) == 1 and worded:
            if set_off or is_prose(sheet, row, own[0]) or _is_wordier(sheet, row, own[0], body[:n][-50:]):
                cut = n
        elif (keyed and (worded or len(own) < width)) or (worded and len(own) * 2 <= width):
            if set_off and (
                keyed or (row in block.gaps and header.over_numbers(sheet, row, body[:n][-20:], columns))
            ):
                cut = n
        else:
            break
    block.body, block.below = body[:cut], body[cut:] + block.below


def _is_wordier(sheet: Sheet, row: int, column: int, above: list[int]) -> bool:
    full = [line for line in above if sheet.rows[line].count("") + 1 < len(sheet.rows[line])]
    spaces = max((str(sheet.at(line, column)).count(" ") for line in full), default=0)
    # A line of text in a CSV file has no delimiters after it.
    return str(sheet.at(row, column)).count(" ") > spaces + (1 if len(sheet.rows[row]) == 1 else 2)


def is_prose(sheet: Sheet, row: int, column: int) -> bool:
    """Whether a row's only cell is a remark, and not the name of something whose figures are missing."""
    text = str(sheet.at(row, column))
    if (
        sheet.merges.get((row, column), (row, column))[1] > column
        or words.NOTE.match(text)
        or words.PAGE.match(text)
    ):
        return True
    return (
        text.startswith(tuple("*†#※¹²³"))
        or text.endswith("。")
        or text.count(" ") > (1 if text[-1] == "." else 5)
        or ": " in text
    )
