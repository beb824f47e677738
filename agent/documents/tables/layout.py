"""Finds the tables on a sheet, among titles, footnotes, lists of facts and each other."""

from itertools import pairwise

from agent.documents.tables import header
from agent.documents.tables.conversion import is_number
from agent.documents.tables.grid import Block, Sheet, shapes, texts_in
from agent.documents.tables.vocabulary import DRAWN_LINE, FOOTNOTE, NO_VALUE, PAGE, TOTAL

MAX_PARTS = 12  # more tables under one header are sections of one table
MAX_TITLE_ROWS = 4
MAX_FACTS = 20


def blocks(sheet: Sheet) -> list[Block]:
    if sheet.records:
        return [Block(range(len(sheet.rows[0])), [], [0], list(range(1, len(sheet.rows))))]
    lines = [n for n, row in enumerate(sheet.rows) if any(row) or 0 in row]
    if any(map(DRAWN_LINE.fullmatch, shapes(texts_in(sheet.column(lines, 0))))):
        lines = [n for n in lines if not DRAWN_LINE.fullmatch("".join(map(str, sheet.rows[n])))]
    if not lines:
        return []
    parts = _side_by_side(sheet, lines)
    if len(parts) == 1:
        return _stacked(sheet, lines, parts[0])
    found = []
    for part in parts:
        found += _stacked(sheet, [row for row in lines if sheet.filled(row, part)], part)
    return found


def _side_by_side(sheet: Sheet, lines: list[int]) -> list[range]:
    """Divide the sheet at its empty columns, except those that only space out one table."""
    width = max(map(len, sheet.rows))
    used = [c for c in range(width) if any(sheet.at(row, c) != "" for row in lines)]
    edges = [c for before, c in pairwise(used) if c > before + 1]
    starts = [0]
    for edge, end in pairwise([*edges, width]):
        left = range(max(starts[-1], used[0]), edge)
        if _are_apart(sheet, lines[:500], left, range(edge, end)):
            starts.append(edge)
    return [range(start, end) for start, end in pairwise([used[0], *starts[1:], width])]


def _are_apart(sheet: Sheet, lines: list[int], left: range, right: range) -> bool:
    """Two tables each have a header and labels of their own."""
    left_rows = [row for row in lines if len(sheet.filled(row, left)) > 1]
    right_rows = [row for row in lines if len(sheet.filled(row, right)) > 1]
    sides = [(left_rows, left), (right_rows, right)]
    if not all(len(rows) > 1 and header.is_wording(sheet, rows[0], side) for rows, side in sides):
        return False
    labels = header.usual_kind(sheet, right_rows[1:], right.start)
    if labels in ("number", ""):
        return False
    if sheet.at(left_rows[0], left.start) == sheet.at(right_rows[0], right.start) != "":
        return True  # the header begins again
    if left_rows != right_rows:
        return right_rows == [row for row in lines if right_rows[0] <= row <= right_rows[-1]]
    counted = all(header.names_over_numbers(sheet, rows[0], rows[1:], side) for rows, side in sides)
    return counted and labels == header.usual_kind(sheet, left_rows[1:], left.start)


def _stacked(sheet: Sheet, lines: list[int], columns: range) -> list[Block]:
    """Find the tables that stand above each other in these columns."""
    gaps = {row for before, row in pairwise(lines) if row > before + 1}
    starts = _starts(sheet, lines, columns, gaps)
    joined = sum(starts.values()) >= MAX_PARTS
    tops = [top for top, same_header in starts.items() if not (joined and same_header)]
    found = [_block(sheet, lines[top:end], columns, gaps) for top, end in pairwise([*tops, len(lines)])]
    found = _without_facts(sheet, found)
    for block in found:
        block.joined = joined
        _cut_footnotes(sheet, block)
    return found


def _block(sheet: Sheet, lines: list[int], columns: range, gaps: set[int]) -> Block:
    start, end = header.find(sheet, lines, columns)
    return Block(columns, lines[:start], lines[start:end], lines[end:], gaps=gaps)


def _starts(sheet: Sheet, lines: list[int], columns: range, gaps: set[int]) -> dict[int, bool]:
    """Map the line where each table's title begins to whether it repeats the header of the one before."""
    own_cells = (sheet.rows[row][columns.start : columns.stop] for row in lines)
    widths = [len(cells) - cells.count("") for cells in own_cells]
    labels = sheet.column(lines, columns.start)
    has_totals = any(map(TOTAL.match, shapes(texts_in(labels))))
    corner = next((label for label, width in zip(labels, widths, strict=True) if width > 1), "")
    starts = {0: False}
    start = 0
    for n, row in enumerate(lines[1:], 1):
        set_off = row in gaps or widths[n - 1] == 1 or (has_totals and TOTAL.match(str(labels[n - 1])))
        if not (set_off or labels[n] == corner != "") or widths[n] < 2:
            continue
        top = n
        while top > max(start, n - MAX_TITLE_ROWS) and widths[top - 1] == 1:
            top -= 1
            if lines[top] in gaps:
                break
        end = min(top, start + header.SAMPLE_ROWS)
        if max(widths[start:end], default=0) < 2 or not header.is_wording(sheet, row, columns):
            continue
        old = _block(sheet, lines[start:end], columns, gaps)
        same_header = any(sheet.are_alike(row, line, columns) for line in old.head)
        if same_header:
            # Without a title of its own, it is a new page of the same table.
            titles = sheet.lines(lines[top:n], columns) - sheet.lines(old.above, columns)
            begins = not all(map(PAGE.search, titles))
        else:
            begins = _is_new_header(sheet, old, lines[top:n], lines[n : n + 6])
        if begins:
            starts[top] = same_header
            start = top
    return starts


def _is_new_header(sheet: Sheet, old: Block, title: list[int], new: list[int]) -> bool:
    """Whether the first of the new rows is a header, and could be no row of the old table."""
    columns = old.columns
    row, *below = new
    end = next((n for n in range(1, len(below)) if below[n] in old.gaps), len(below))
    below = below[:end]
    own = sheet.filled(row, columns)
    if not below or (not old.body and row not in old.gaps):
        return False
    if _width(sheet, old) <= 2 < len(own):
        return header.find(sheet, [row, *below], columns)[1] > 0
    for c in own[1:]:
        cell = sheet.at(row, c)
        if NO_VALUE.fullmatch(str(cell)) or cell in texts_in(sheet.column(old.body + below, c)):
            return False
    lower = [any(str(sheet.at(line, c))[:1].islower() for c in own) for line in [*old.head[:1], row]]
    if lower == [False, True] and not title:
        return False  # such as "pending" among amounts, under a header with capitals
    if sheet.is_bold(row, columns) and not sheet.is_bold(below[0], columns):
        return bool(old.body)
    named = header.names_over_numbers(sheet, row, below, columns)
    first = title[0] if title else row
    if first not in old.gaps and len(sheet.rows[first]) > 1:  # a title in a CSV file has no delimiters
        after_total = any(TOTAL.match(sheet.line(line, columns)) for line in old.body[-1:])
        return named > (0 if after_total else 1)
    # A table of words has them where the old one had numbers.
    worded = all(
        header.is_wording(sheet, line, columns) and sheet.filled(line, columns) == own for line in below
    )
    return named > 0 or (worded and header.names_over_numbers(sheet, row, old.body, columns) > 0)


def _width(sheet: Sheet, block: Block) -> int:
    return max(len(sheet.filled(row, block.columns)) for row in block.head + block.body[:20])


def _without_facts(sheet: Sheet, found: list[Block]) -> list[Block]:
    """Turn each list of facts, such as a statement's account and period, into text beside a table."""
    main = max(found, key=lambda block: (min(_width(sheet, block), 3), len(block.body)))
    tables = [block for block in found if not _are_facts(sheet, block, _width(sheet, main))] or [main]
    loose: list[int] = []
    for block in found:
        if block in tables:
            block.above = loose + block.above
            loose = []
        else:
            loose += block.above + block.head + block.body
    tables[-1].below += loose
    return tables


def _are_facts(sheet: Sheet, block: Block, main_width: int) -> bool:
    """A table has more than two cells in many rows, a bold header, or a number in each row."""
    rows = block.head + block.body
    if len(rows) > MAX_FACTS:
        return False
    if len(rows) < 2 or sum(header.is_fact(sheet, row, block.columns) for row in rows) * 2 >= len(rows):
        return True
    worded = any(header.is_wording(sheet, row, block.columns) for row in block.body)
    unlike_table = worded or (len(rows) == 2 and main_width > 2)
    narrow = sum(len(sheet.filled(row, block.columns)) <= 2 for row in rows) > 0.75 * len(rows)
    return unlike_table and narrow and not sheet.is_bold(rows[0], block.columns)


def _cut_footnotes(sheet: Sheet, block: Block) -> None:
    """Move what follows the last row of data out of the body."""
    body = block.body
    width = _width(sheet, block)
    end = len(body)
    for n in range(len(body) - 1, max(0, len(body) - 200), -1):
        row = body[n]
        own = sheet.filled(row, block.columns)
        signs_of_fact = [row in block.gaps, width > 2, header.is_fact(sheet, row, block.columns)]
        is_fact = len(own) == 2 and sum(signs_of_fact) > 1
        # A footnote may have its number in a cell of its own.
        wording = own[1:] if len(own) == 2 else own
        if is_fact and not TOTAL.search(sheet.line(row, block.columns)):
            end = n
        elif len(own) * 2 > width or any(is_number(sheet.at(row, c)) for c in wording):
            break
        elif len(own) == 1 and (row in block.gaps or _is_remark(sheet, row, own[0], body[:n][-50:])):
            end = n
    block.below = body[end:] + block.below
    block.body = body[:end]


def _is_remark(sheet: Sheet, row: int, column: int, above: list[int]) -> bool:
    """Whether a cell is unlike its column, and so is not the name of something whose figures are missing."""
    text = str(sheet.at(row, column))
    if sheet.merge_end(row, column)[1] > column or FOOTNOTE.match(text) or PAGE.match(text):
        return True
    full = [line for line in above if sheet.rows[line].count("") + 2 < len(sheet.rows[line])] or above
    if header.usual_kind(sheet, full, column) not in ("text", ""):
        return " " in text and not text[0].isdigit()
    spaces = max(str(sheet.at(line, column)).count(" ") for line in full)
    # A line of text in a CSV file has no delimiters after it.
    return text.count(" ") > spaces + (1 if len(sheet.rows[row]) == 1 else 3)
