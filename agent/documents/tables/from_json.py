"""The lists of records in JSON or JSON Lines."""

import json
import re
from collections import defaultdict
from itertools import chain, repeat
from typing import Any

from agent.documents.tables import check_size
from agent.documents.tables.conversion import is_number
from agent.documents.tables.grid import Sheet
from agent.documents.tables.vocabulary import is_identifier

Record = dict[str, Any]
MAX_TABLES = 20  # with more, it is a tree of settings
VALUE_START = re.compile(r"[^\s,]")
# What JSON gains from being typed or pasted: comments, last commas, a code fence. Strings are kept.
LOOSE = re.compile(r'("(?:[^"\\\n]|\\.)*+")|(?://|```).*|,(?=\s*+[\]}])')


def read(text: str) -> list[Sheet]:
    found: dict[str, list[Record]] = defaultdict(list)
    try:
        try:
            values = _values(text)
        except ValueError:
            values = _values(LOOSE.sub(lambda found: found[1] or "", text))
        _collect(values[0] if len(values) == 1 else values, "", found)
    except (ValueError, RecursionError):
        return []
    sheets = []
    for path, records in found.items():
        names = list(dict.fromkeys(chain.from_iterable(records)))
        alike = sum(map(len, records)) * 10 >= len(names) * len(records)  # or they share too few keys
        if names and alike and (len(records) > 1 or not path or "" in found):
            check_size(len(names) * len(records))
            by_name = (map(dict.get, records, repeat(name)) for name in names)
            columns = (["" if cell is None else cell for cell in cells] for cells in by_name)
            rows = [names, *map(list, zip(*columns, strict=True))]
            sheets.append(Sheet(path or "records", rows, decimal=".", records=True))
    if len(sheets) == 1:
        sheets[0].name = ""
    return sheets if len(sheets) <= MAX_TABLES else []


def _values(text: str) -> list[Any]:
    decoder = json.JSONDecoder(parse_constant=str)
    values = []
    at = 0
    while start := VALUE_START.search(text, at):
        value, at = decoder.raw_decode(text, start.start())
        values.append(value)
    return values


def _collect(value: Any, path: str, found: dict[str, list[Record]]) -> None:
    if records := _records(value):
        _add(records, path, {}, found)
    elif isinstance(value, dict):
        names = value.get("columns") or value.get("headers") or value.get("fields")
        for key, inner in value.items():
            if _are(names, str) and _are(inner, list):
                inner = [names, *inner]
            _collect(inner, f"{path}.{key}".lstrip("."), found)


def _are(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and set(map(type, value)) == {kind}


def _records(value: Any) -> list[Record]:
    """Make records of objects, arrays under a header, objects by their keys, or arrays by column."""
    if isinstance(value, list):
        items = [item for item in value if item is not None]
        headed = _are(items, list) and _are(items[0], str)
        if headed and set(map(len, items)) == {len(set(items[0]))}:
            return list(map(dict, map(zip, repeat(items[0]), items[1:])))
        return items if _are(items, dict) else []
    if not isinstance(value, dict) or len(value) < 2:
        return []
    items = list(value.values())
    if _are(items, dict) and items[0] and all(item.keys() == items[0].keys() for item in items):
        return [{"key" if "key" not in item else "(key)": key} | item for key, item in value.items()]
    flat = _are(items, list) and not any(isinstance(cell, dict | list) for item in items for cell in item)
    if flat and len({len(item) for item in items}) == 1:
        return [dict(zip(value, cells, strict=True)) for cells in zip(*items, strict=True)]
    return []


def _add(records: list[Record], path: str, owner: Record, found: dict[str, list[Record]]) -> None:
    """A list within a record is a table of its own, with its owner's labels and none of its amounts."""
    if not owner and not {dict, list} & set(map(type, chain.from_iterable(map(dict.values, records)))):
        found[path] += records
        return
    for record in records:
        row: Record = {}
        lists: dict[str, list[Record]] = {}
        _flatten(record, "", row, lists)
        found[path].append(owner | row)
        for key, inner in lists.items():
            labels = {
                f"{path.rpartition('.')[2] or 'parent'}.{name}": cell
                for name, cell in row.items()
                if is_identifier(name) or not is_number(cell)
            }
            _add(inner, f"{path}.{key}".lstrip("."), owner | labels, found)


def _flatten(record: Record, prefix: str, row: Record, lists: dict[str, list[Record]]) -> None:
    for key, value in record.items():
        if isinstance(value, dict):
            _flatten(value, f"{prefix}{key}.", row, lists)
        elif not isinstance(value, list):
            row[prefix + key] = value
        elif _are(value, dict):
            lists[prefix + key] = value
        elif value:
            row[prefix + key] = json.dumps(value, ensure_ascii=False)
