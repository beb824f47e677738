"""Text around a table that could be taken for its rows, or for another table."""

from collections import Counter
from typing import Any

from agent.documents.tables import header, vocabulary
from agent.documents.tables.conversion import is_number
from agent.documents.tables.grid import Block, Column, Sheet, is_amount, texts_in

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
        if block is not main and block.columns == main.columns and _are_facts(sheet, block):
            loose += block.above + block.head + block.body + block.below
        else:
            block.above, loose = loose + block.above, []
            kept.append(block)
    kept[-1].below += loose
    return kept


def _are_facts(sheet: Sheet, block: Block) -> bool:
    """A table has more than two columns, or numbers under a name that is no fact's."""
    rows = block.head + block.body
    if len(rows) > MAX_NOTE_ROWS:
        return False
    if len(rows) < 2 or sum(header.is_fact(sheet, row, block.columns) for row in rows) * 2 >= len(rows):
        return True
    if _width(sheet, block) > 2:
        return False
    counted = all(not header.is_wording(sheet, row, block.columns) for row in block.body)
    keyed = sum(_is_keyed(sheet, row, block.columns) for row in rows)
    return keyed * 2 >= len(rows) or not (counted or sheet.is_bold(rows[0], block.columns))


def _is_keyed(sheet: Sheet, row: int, columns: range) -> bool:
    key = str(sheet.rows[row][sheet.filled(row, columns)[0]])
    if vocabulary.TOTAL.search(key):
        return False
    return key.endswith((":", "：")) or any(
        kind.match(key) for kind in (vocabulary.FACT, vocabulary.BALANCE, vocabulary.NOTE)
    )


def cut(sheet: Sheet, block: Block) -> None:
    """Move what follows the last row of data out of the body."""
    body = block.body
    if (width := _width(sheet, block)) < 2:
        return
    end = len(body)
    for n in range(len(body) - 1, max(0, len(body) - 200), -1):
        row = body[n]
        own = sheet.filled(row, block.columns)
        # A footnote may have its number in a cell of its own.
        worded = not any(is_number(sheet.at(row, c)) for c in own[len(own) == 2 :])
        keyed = len(own) <= 2 and _is_keyed(sheet, row, block.columns) and (worded or len(own) < width)
        if not keyed and not (worded and len(own) * 2 <= width):
            break
        if len(own) == 1:
            is_note = row in block.gaps or _is_remark(sheet, row, own[0], body[:n][-50:])
        elif row in block.gaps:
            is_note = keyed or _is_remark(sheet, row, own[-1], body[:n][-50:])
        else:
            is_note = keyed and len(own) < width and header.is_fact(sheet, row, block.columns)
        if is_note:
            end = n
    block.below = body[end:] + block.below
    block.body = body[:end]


def _is_remark(sheet: Sheet, row: int, column: int, above: list[int]) -> bool:
    """Whether a cell is unlike its column, and so no name of something whose figures are missing."""
    text = str(sheet.at(row, column))
    if sheet.merges.get((row, column), (row, column))[1] > column or vocabulary.FOOTNOTE.match(text):
        return True
    full = [line for line in above if sheet.rows[line].count("") + 2 < len(sheet.rows[line])] or above
    if header.kind_of(text) == "text" and header.usual_kind(sheet, full, column) not in ("text", ""):
        return " " in text and not text[0].isdigit()
    spaces = max((str(sheet.at(line, column)).count(" ") for line in full), default=0)
    # A line of text in a CSV file has no delimiters after it.
    return text.count(" ") > spaces + (1 if len(sheet.rows[row]) == 1 else 3)


def describing(columns: list[Column]) -> int:
    """How many of the first rows describe the columns, as units do: they have words above the numbers."""
    if not columns:
        return 0
    tops = [column.values[: header.SAMPLE_ROWS] for column in columns]
    keys = tops[0]
    counted = [values for values in tops if any(map(is_amount, values))]
    labels = [values for values in tops if not any(map(is_amount, values))]

    def has_words(n: int, among: list[list[Any]]) -> bool:
        cells = [values[n] for values in among if not vocabulary.NO_VALUE.fullmatch(str(values[n] or ""))]
        return bool(cells) and not any(map(is_number, cells))

    # In a series by date, they are the rows before the first date.
    dated = [bool(vocabulary.PERIOD.search(str(key))) for key in keys]
    start = dated.index(True) if True in dated else 0
    figures = [values for values in counted if values is not keys]
    worded = sum(has_words(n, figures) for n in range(start))
    if all(dated[start : start + 3]) and worded * 3 >= max(start, 4):
        return start
    for n in range(min(len(keys), header.MAX_ROWS)):
        nameless = all(vocabulary.NO_NAME.fullmatch(str(values[n] or "")) for values in labels)
        recurs = any(isinstance(values[n], str) and values[n] in values[n + 1 :] for values in counted)
        if not nameless or not has_words(n, counted) or recurs:
            return n
    return 0


def strays(columns: list[Column]) -> set[int]:
    """Rows that may be no data: with words among numbers, with a label alone, or with no date among dates."""
    counted = [column for column in columns[1:] if {int, float} & column.types]
    if not counted:
        return set()
    keys = columns[0].values
    mixed = (column.values for column in counted if str in column.types)
    worded = Counter(
        n for values in mixed for n, cell in enumerate(values) if vocabulary.WORD.search(str(cell))
    )
    found = {n for n, count in worded.items() if count > 1}
    undated = {key for key in texts_in(list(set(keys))) if not vocabulary.PERIOD.search(key)}
    named = [n for n, key in enumerate(keys) if key in undated] if undated else []
    if len(named) * 4 < len(keys) and len(named) + keys.count(None) < len(keys):
        return found.union(named)
    bare = (n for n in named if counted[0].values[n] is None and len(counted) > 1)
    return found | {n for n in bare if all(column.values[n] is None for column in columns[1:])}
