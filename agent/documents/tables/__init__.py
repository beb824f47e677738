"""Tables as people keep them: under a title, with gaps and totals, and with numbers spelled their own way.

A `Sheet` goes through `layout` (where the tables are), `header`, `values`, `totals` and `records`.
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
UNDO = "With raw=True, rows() gives every row as a list of untouched cells."


def tabulate(sheets: Iterable[Sheet]) -> tuple[list[str], list[Table]]:
    """The pages, as CSV, and the tables, each with a name of its own. An empty sheet has neither."""
    pages: list[str] = []
    tables: list[Table] = []
    cells, names, blank = 0, set(), []
    for sheet in sheets:
        sheet.keep_raw()
        widths = list(map(len, filter(any, sheet.rows)))
        check_size(cells := cells + max(widths, default=0) * len(widths))
        blocks = layout.blocks(sheet)
        if sheet.remarks and not blocks:
            blank.append(f"Sheet {sheet.name} has no cells. {' '.join(sheet.remarks)}")
            pages += split(f"{blank[-1]}\n")
        for n, block in enumerate(blocks, 1):
            name = sheet.name
            if len(blocks) > 1:
                title = sheet.line(block.above[-1], block.columns) if block.above else ""
                name = f"{name}: " * bool(name) + (title if 0 < len(title) <= 40 else f"table {n}")
            while name in names:
                name = f"{name} ({len(tables) + 1})".lstrip()
            names.add(name)
            own_pages, table = _written(name, Records(sheet, block))
            pages += own_pages
            tables.append(replace(table, sheet=sheet.name, raw=sheet.raw) if n == 1 else table)
        pages += split(sheet.asides)
    if blank and tables:  # a long file's outline has no pages
        tables[-1] = replace(tables[-1], about="\n".join([tables[-1].about, *blank]))
    return pages, tables


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise BadFile("cells", limit=MAX_CELLS)


def _written(name: str, records: Records) -> tuple[list[str], Table]:
    sheet, block, data = records.sheet, records.block, records.data
    columns = [*records.columns, *records.added()]
    values = [[column.values[n] for n in data] if records.left_out else column.values for column in columns]
    listed = ", ".join(
        f"{column.name!r} ({_kind(column, own)})" for column, own in zip(columns, values, strict=True)
    )
    heading = f"Sheet {name}\n" * bool(name)
    title = "".join(_loose(sheet, row, block.columns) + "\n" for row in block.above)
    body = _body(records)
    told = [*records.told, UNDO] if records.told or any(column.told for column in columns) else []
    table = Table(
        name,
        " ".join([f"{heading}{len(data)} rows. Columns: {listed}.", *told, *sheet.remarks]),
        clip(title, 100) + (f"{_csv(body[:3])}…\n{_csv(body[-1:])}" if len(body) > 4 else _csv(body)),
        as_json([[column.name for column in columns], *zip(*values, strict=True)]),
    )
    if sheet.records:
        return [], table  # their own text is the pages
    header = _csv(
        [
            [
                column.name
                + " [hidden]" * (c in sheet.hidden_columns)
                + "".join(sheet.notes.get((row, c), "") for row in block.head)
                for c, column in zip(records.places, records.columns, strict=True)
            ]
        ]
    )
    after = "".join(_loose(sheet, row, block.columns) + "\n" for row in block.below)
    again = clip(heading + header, PAGE_TOKENS // 4).rstrip("\n") + "\n"  # heads each later page
    if len(block.head) > 1:
        header = _csv(
            [text_of(sheet.at(row, c)) + sheet.notes.get((row, c), "") for c in records.places]
            for row in block.head
        )
    opening, *rest = split(heading + title + header + _csv(body) + after, PAGE_TOKENS - tokens(again) - 1)
    return [opening, *(again + page for page in rest)], table


def _body(records: Records) -> list[Sequence[Any]]:
    """Every row as it is seen, with its notes and marks."""
    sheet, block = records.sheet, records.block
    shown: list[Sequence[Any]] = list(zip(*(column.shown for column in records.columns), strict=True))
    if len(shown) == len(block.body) and not sheet.notes and not records.marks:
        return shown
    lines = dict(zip(records.rows, shown, strict=True))
    for row in {row for row, _ in sheet.notes} & lines.keys():
        lines[row] = [
            f"{cell}{sheet.notes.get((row, c), '')}"
            for c, cell in zip(records.places, lines[row], strict=True)
        ]
    for row, mark in records.marks.items():
        lines[row] = [*lines[row], f"[{mark}]"]
    return [lines.get(row) or [_loose(sheet, row, block.columns)] for row in block.body]


def _loose(sheet: Sheet, row: int, columns: range) -> str:
    """A line that is no record."""
    cells = []
    for c in sheet.filled(row, columns):
        marks = "".join(f" [{mark}]" for mark in sheet.marks.get((row, c), ()))
        cells.append(text_of(sheet.at(row, c)) + marks + sheet.notes.get((row, c), ""))
    return " | ".join(cells) + " [hidden]" * (row in sheet.hidden_rows)


def _kind(column: Column, values: list[Any]) -> str:
    texts = texts_in(values) if any(issubclass(kind, str) for kind in column.types) else []
    empty = values.count(None) if NoneType in column.types else 0
    kind = "text" if len(texts) + empty == len(values) else "number"
    if kind == "number":
        kind = "true or false" if all(type(value) is bool for value in values if value is not None) else kind
        kind += f", {column.told}" * bool(column.told)
        kind += f", but text in {len(texts)} rows, such as {texts[0][:20]!r}" if texts else ""
    return kind + ", None where empty" * bool(empty)


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(rows)
    return out.getvalue()
