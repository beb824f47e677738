"""Text around a table that could be taken for its rows, or for another table."""

from agent.documents.tables import header, words
from agent.documents.tables.grid import Block, Sheet
from agent.documents.tables.values import is_number

MAX_NOTE_ROWS = 20


def _width(sheet: Sheet, block: Block) -> int:
    return max(len(sheet.filled(row, block.columns)) for row in block.head + block.body[:20])


def without_facts(sheet: Sheet, found: list[Block]) -> list[Block]:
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
    if len(rows) < 2 or sum(header.is_fact(sheet, row, block.columns) for row in rows) * 2 >= len(rows):
        return True
    ragged = len({len(sheet.filled(row, block.columns)) for row in rows}) > 1
    if ragged and len(rows) < 4 and all(header.is_wording(sheet, row, block.columns) for row in rows):
        return True  # remarks that are scattered over cells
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


def cut(sheet: Sheet, block: Block) -> None:
    """Move what follows the last row of data out of the body."""
    body, columns = block.body, block.columns
    if (width := _width(sheet, block)) < 2:
        return
    end = len(body)
    for n in range(len(body) - 1, max(0, len(body) - 100), -1):
        row, own = body[n], sheet.filled(body[n], columns)
        worded = not any(is_number(sheet.at(row, c)) for c in own)
        keyed = len(own) <= 2 and _is_keyed(sheet, row, columns)
        set_off = row in block.gaps or bool(words.TOTAL.search(sheet.line(body[n - 1], columns)))
        if len(own) == 1 and worded:
            if set_off or is_prose(sheet, row, own[0]) or _is_wordier(sheet, row, own[0], body[:n][-50:]):
                end = n
        elif (keyed and (worded or len(own) < width)) or (worded and len(own) * 2 <= width):
            if set_off and (
                keyed or (row in block.gaps and header.over_numbers(sheet, row, body[:n][-20:], columns))
            ):
                end = n
        else:
            break
    block.body, block.below = body[:end], body[end:] + block.below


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
