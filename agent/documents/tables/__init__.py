"""Reads tables as people keep them: under a title, with gaps and totals, and with numbers in any spelling.

`layout` finds the tables on a `Sheet`, with the help of `header`. `records` makes the rows of each, with the
help of `conversion` and `totals`. This file writes the result for the model.
"""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any

from agent.documents import BadFile, Table
from agent.documents.tables import layout
from agent.documents.tables.grid import Column, Sheet, as_json, text_of, texts_in
from agent.documents.tables.records import Records
from agent.text.lengths import clip, tokens
from agent.text.paging import PAGE_TOKENS, split

MAX_CELLS = 1_000_000
MAX_TITLE_CHARS = 40  # a longer title does not name its table
UNDO = "With raw=True, rows() gives every row as a list of untouched cells."


def tabulate(sheets: Iterable[Sheet]) -> tuple[list[str], list[Table]]:
    """Give the pages, as CSV, and the tables, each with a name of its own. An empty sheet has neither."""
    pages: list[str] = []
    tables: dict[str, Table] = {}
    blank = []
    cells = 0
    for sheet in sheets:
        sheet.keep_raw()
        widths = list(map(len, filter(any, sheet.rows)))
        cells += max(widths, default=0) * len(widths)
        check_size(cells)
        blocks = layout.blocks(sheet)
        if sheet.remarks and not blocks:
            blank.append(f"Sheet {sheet.name} has no cells. {' '.join(sheet.remarks)}")
            pages += split(f"{blank[-1]}\n")
        for n, block in enumerate(blocks, 1):
            name = sheet.name
            if len(blocks) > 1:
                title = sheet.line(block.above[-1], block.columns) if block.above else ""
                own = title if 0 < len(title) <= MAX_TITLE_CHARS else f"table {n}"
                name = f"{name}: {own}" if name else own
            while name in tables:
                name = f"{name} ({len(tables) + 1})".lstrip()
            own_pages, table = _written(name, Records(sheet, block))
            pages += own_pages
            tables[name] = replace(table, sheet=sheet.name, raw=sheet.raw) if n == 1 else table
        pages += split(sheet.asides)
    found = list(tables.values())
    if blank and found:  # a long file's outline has no pages
        found[-1] = replace(found[-1], about="\n".join([found[-1].about, *blank]))
    return pages, found


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise BadFile("cells", limit=MAX_CELLS)


def _written(name: str, records: Records) -> tuple[list[str], Table]:
    sheet = records.sheet
    block = records.block
    columns = [*records.columns.values(), *records.added()]
    values = [[each.values[n] for n in records.data] if records.left_out else each.values for each in columns]
    listed = ", ".join(map(_described, columns, values))
    heading = f"Sheet {name}\n" if name else ""
    told = [*records.told, UNDO] if records.told or any(column.told for column in columns) else []
    about = " ".join([f"{heading}{len(records.data)} rows. Columns: {listed}.", *told, *sheet.remarks])
    title = "".join(_loose(sheet, row, block.columns) + "\n" for row in block.above)
    body = _body(records)
    sample = f"{_csv(body[:3])}…\n{_csv(body[-1:])}" if len(body) > 4 else _csv(body)
    data = as_json([[column.name for column in columns], *zip(*values, strict=True)])
    table = Table(name, about, clip(title, 100) + sample, data)
    if sheet.records:
        return [], table  # their own text is the pages
    names = []
    for c, column in records.columns.items():
        hidden = " [hidden]" if c in sheet.hidden_columns else ""
        names.append(column.name + hidden + "".join(sheet.notes.get((row, c), "") for row in block.head))
    header = _csv([names])
    again = clip(heading + header, PAGE_TOKENS // 4).rstrip("\n") + "\n"  # heads each later page
    if len(block.head) > 1:
        header = _csv(_noted(records, row) for row in block.head)
    after = "".join(_loose(sheet, row, block.columns) + "\n" for row in block.below)
    opening, *rest = split(heading + title + header + _csv(body) + after, PAGE_TOKENS - tokens(again) - 1)
    return [opening, *(again + page for page in rest)], table


def _body(records: Records) -> list[Sequence[Any]]:
    """Give every row as it is seen, with its notes and marks."""
    sheet = records.sheet
    block = records.block
    shown: list[Sequence[Any]] = list(zip(*(each.shown for each in records.columns.values()), strict=True))
    if len(shown) == len(block.body) and not sheet.notes and not records.marks:
        return shown
    lines = dict(zip(records.rows, shown, strict=True))
    for row in {row for row, _ in sheet.notes} & lines.keys():
        lines[row] = _noted(records, row)
    for row, mark in records.marks.items():
        lines[row] = [*lines[row], f"[{mark}]"]
    return [lines.get(row) or [_loose(sheet, row, block.columns)] for row in block.body]


def _noted(records: Records, row: int) -> list[str]:
    return [
        text_of(records.sheet.at(row, c)) + records.sheet.notes.get((row, c), "") for c in records.columns
    ]


def _loose(sheet: Sheet, row: int, columns: range) -> str:
    """Write a line that is no record."""
    cells = []
    for c in sheet.filled(row, columns):
        marks = "".join(f" [{mark}]" for mark in sheet.marks.get((row, c), ()))
        cells.append(text_of(sheet.at(row, c)) + marks + sheet.notes.get((row, c), ""))
    return " | ".join(cells) + (" [hidden]" if row in sheet.hidden_rows else "")


def _described(column: Column, values: list[Any]) -> str:
    texts = texts_in(values) if any(issubclass(kind, str) for kind in column.types) else []
    empty = values.count(None) if NoneType in column.types else 0
    facts = ["text"]
    if len(texts) + empty < len(values):
        facts = ["true or false" if column.types <= {bool, NoneType} else "number", column.told]
        if texts:
            facts.append(f"but text in {len(texts)} rows, such as {texts[0][:20]!r}")
    if empty:
        facts.append("None where empty")
    return f"{column.name!r} ({', '.join(filter(None, facts))})"


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()
