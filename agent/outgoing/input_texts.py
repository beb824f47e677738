"""The text in the files that code could read, as far as a formula could have come from it."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import zip_longest
from typing import Any

from agent.outgoing.kinds import INERT, extension_of, kinds_of, text_of

Column = list[str]
SQLITE = b"SQLite format 3\0"


def columns_of(name: str, data: bytes) -> list[Column]:
    """Gives a table's columns. Other text comes as columns of one cell."""
    from agent.documents import images

    if images.kind_of(data):
        return []
    kinds = kinds_of(name, data)
    readers = [_workbook, _document] if kinds & {"zip", "pdf", "rtf", "mail", "unknown"} else []
    if data.startswith(SQLITE):
        readers = [_database]
    elif not readers and not INERT.match(data):
        if b"=" not in data and b"\\u003" not in data and b"&#" not in data:
            return []
        readers = [_json, _delimited if "delimited" in kinds else _document]
    for read in readers:
        with suppress(Exception):  # it is of another format, or damaged
            return read(name, data)
    return [[text_of(data)]]


def sheets_of(data: bytes) -> dict[str, list[Column]]:
    """Gives the columns of each sheet of a workbook, from column A."""
    import python_calamine as calamine

    book = calamine.load_workbook(io.BytesIO(data))
    sheets: dict[str, list[Column]] = {}
    for about in book.sheets_metadata:
        if about.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name)
            left = (sheet.start or (0, 0))[1]
            sheets[about.name] = [[] for _ in range(left)] + _transposed(sheet.to_python())
    return sheets


def _workbook(name: str, data: bytes) -> list[Column]:
    sheets = sheets_of(data)
    return [list(sheets), *(column for columns in sheets.values() for column in columns)]


def _document(name: str, data: bytes) -> list[Column]:
    from agent.documents import formats

    document = formats.read(name, data)
    tables = [_transposed(json.loads(table.raw or table.json)) for table in document.tables]
    return [[page] for page in document.pages] + [column for table in tables for column in table]


def _database(name: str, data: bytes) -> list[Column]:
    import sqlite3

    columns = []
    with closing(sqlite3.connect(":memory:")) as database:
        # Bytes 18 and 19 may ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(data[:18] + b"\1\1" + data[20:])
        database.text_factory = text_of
        tables = database.execute("select name from sqlite_master where type = 'table' and rootpage > 0")
        for (table,) in tables.fetchall():
            quoted = table.replace('"', '""')
            rows = database.execute(f'select * from "{quoted}"')
            columns += _transposed([[about[0] for about in rows.description], *rows])
    return columns


def _delimited(name: str, data: bytes) -> list[Column]:
    import chardet

    from agent.documents.text_tables import delimited, delimiter_of

    text = data.decode(chardet.detect(data)["encoding"] or "utf-8", "replace").replace("\r\n", "\n")
    return _transposed(delimited(text, delimiter_of(text)))


def _json(name: str, data: bytes) -> list[Column]:
    text = text_of(data)
    lines = text.splitlines() if extension_of(name) in ("jsonl", "ndjson") else [text]
    columns: dict[str | int, Column] = defaultdict(list)
    for key, value in _leaves([json.loads(line) for line in lines if line.strip()], 0):
        columns[key].append(_spelt(value))
    return [[*column, key] if isinstance(key, str) else column for key, column in columns.items()]


def _leaves(value: Any, key: str | int) -> Iterator[tuple[str | int, Any]]:
    """Gives each value with its key. In a list of lists, its place is its key."""
    if isinstance(value, dict):
        for own_key, inner in value.items():
            yield own_key, ""
            yield from _leaves(inner, own_key)
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            is_row = isinstance(key, int) and not isinstance(inner, list | dict)
            yield from _leaves(inner, place if is_row else 0 if isinstance(inner, list) else key)
    else:
        yield key, value


def _transposed(rows: list[list[Any]]) -> list[Column]:
    return [list(map(_spelt, column)) for column in zip_longest(*rows)]


def _spelt(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else str(value).removesuffix(".0")
