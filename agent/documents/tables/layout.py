"""Where on a sheet its tables are, among titles, notes and each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from agent.documents.tables import header, words
from agent.documents.tables.grid import Sheet, text_of
from agent.documents.tables.values import is_number

MAX_NOTE_ROWS = 20


@dataclass(slots=True, eq=False)
class Block:
    """One table, by the sheet's rows."""

    columns: range
    above: list[int]
    head: list[int]
    body: list[int]
    below: list[int] = field(default_factory=list)
    gaps: set[int] = field(default_factory=set)  # rows that follow an empty one


def blocks(sheet: Sheet) -> list[Block]:
    lines = [n for n, row in enumerate(sheet.rows) if row.count("") < len(row)]
    if not lines:
        return []
    columns = range(max(len(sheet.rows[n]) for n in lines))
    if sheet.records:
        return [Block(columns, [], lines[:1], lines[1:])]
    return _stacked(sheet, lines, columns)


def _stacked(sheet: Sheet, lines: list[int], columns: range, *, divide: bool = True) -> list[Block]:
    gaps = {b for a, b in pairwise(lines) if b > a + 1}
    if len(gaps) > 0.8 * (len(lines) - 1) > 1:  # double spaced
        gaps = {b for a, b in pairwise(lines) if b > a + 2}
    if divide and len(parts := _side_by_side(sheet, lines, columns)) > 1:
        return [
            block
            for part in parts
            for block in _stacked(sheet, _within(sheet, lines, part), part, divide=False)
        ]
    found: list[Block] = []
    for start, end in pairwise([*_starts(sheet, lines, columns, gaps), len(lines)]):
        own = lines[start:end]
        if end - start < len(lines) and len(_side_by_side(sheet, own, columns)) > 1:
            found += _stacked(sheet, own, columns)
        else:
            first, last = header.find(sheet, own, columns)
            found.append(Block(columns, own[:first], own[first:last], own[last:], gaps=gaps))
    found = _without_facts(sheet, found)
    for block in found:
        _cut_notes(sheet, block)
    return found


def _within(sheet: Sheet, lines: list[int], columns: range) -> list[int]:
    return [row for row in lines if sheet.filled(row, columns)]


def _side_by_side(sheet: Sheet, lines: list[int], columns: range) -> list[range]:
    """Divided at empty columns, except those that only space out one table."""
    used = [c for c in columns if any(sheet.at(row, c) != "" for row in lines)]
    edges = [b for a, b in pairwise(used) if b > a + 1]
    parts = [range(a, b) for a, b in pairwise([used[0], *edges, used[-1] + 1])]
    if len(parts) == 1:
        return _repeated(sheet, lines, parts[0])
    joined = parts[:1]
    for part in parts[1:]:
        if _are_apart(sheet, lines[:500], joined[-1], part):
            joined.append(part)
        else:
            joined[-1] = range(joined[-1].start, part.stop)
    return joined


def _repeated(sheet: Sheet, lines: list[int], columns: range) -> list[range]:
    """Divided where the whole header begins again, over labels of its own."""
    wide = [row for row in lines[:10] if len(sheet.filled(row, columns)) == len(columns)]
    names = [sheet.at(wide[0], c) for c in columns] if len(wide) > 1 else []
    if names and names.count(names[0]) > 1 and (size := names.index(names[0], 1)) > 1:
        labelled = not is_number(sheet.at(wide[1], columns.start + size))
        if labelled and names == names[:size] * (len(names) // size):
            return [range(c, c + size) for c in columns[::size]]
    return [columns]


def _are_apart(sheet: Sheet, lines: list[int], *sides: range) -> bool:
    left, right = ([row for row in lines if len(sheet.filled(row, side)) > 1] for side in sides)
    if not left or not right:
        return False
    if sheet.at(left[0], sides[0].start) == sheet.at(right[0], sides[1].start) != "":
        return True
    labelled = not any(is_number(sheet.at(row, sides[1].start)) for row in right[1:])
    counted = [
        any(not header.is_wording(sheet, row, side) for row in rows)
        for rows, side in zip((left, right), sides, strict=True)
    ]
    if left == right:
        return labelled and all(counted)
    unbroken = right[-1] - right[0] < len(right)
    return (labelled and all(counted)) or (
        unbroken and len(right) > 1 and (counted[0] or left[0] != right[0] or right[-1] > left[-1])
    )


def _starts(sheet: Sheet, lines: list[int], columns: range, gaps: set[int]) -> Iterator[int]:
    """Where among the lines each table begins, with its title."""
    yield (start := 0)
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
        if _begins_table(sheet, old, lines[top:n], lines[n : n + 6], columns, gaps):
            yield (start := top)


def _is_total(label: object) -> bool:
    return type(label) is str and bool(words.TOTAL.match(label))


def _begins_table(
    sheet: Sheet, old: list[int], title: list[int], new: list[int], columns: range, gaps: set[int]
) -> bool:
    row, *below = new
    below = below[: next((n for n, line in enumerate(below) if line in gaps and n), len(below))]
    own = sheet.filled(row, columns)
    first, last = header.find(sheet, old, columns)
    head, body = old[first:last], old[last:]
    if not below or (not body and len(own) <= len(sheet.filled(old[-1], columns)) and row not in gaps):
        return False
    if any(is_repeat(sheet, row, line, columns) for line in head):
        # Under a title of its own it is another table; otherwise the same one, on a new page.
        titles = {line_text(sheet, line, columns) for line in title} - {
            line_text(sheet, line, columns) for line in old[:first]
        }
        return any(not words.PAGE.search(text) for text in titles)
    known = {c for line in old for c in sheet.filled(line, columns)}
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
    return bool(was_counted or (title and title[0] in gaps and set(own) != known))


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
            if set_off or is_prose(sheet, row, own[0]):
                cut = n
        elif (keyed and (worded or len(own) < width)) or (worded and len(own) * 2 <= width):
            if set_off and (
                keyed or (row in block.gaps and header.over_numbers(sheet, row, body[:n][-20:], columns))
            ):
                cut = n
        else:
            break
    block.body, block.below = body[:cut], body[cut:] + block.below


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
