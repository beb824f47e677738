"""Rows under a header, from any of the shapes in which models give a table."""

import csv
import json
import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from agent.documents.tables import MAX_CELLS
from agent.documents.text_tables import delimited, delimiter_of
from agent.errors import ToolError
from agent.text.literals import unfenced
from agent.writers.typed_values import decoded, unbolded

SHAPES = 'Give CSV text, or a list of dicts such as [{"item": "tea", "price": 2.5}].'
RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)*\|?\s*")  # under a Markdown table's header
HEADER_KEYS = ("columns", "header", "headers")


@dataclass
class Grid:
    rows: list[list[Any]]  # of equal length, and the header first; a cell is text, a number, a bool or None
    name: str = ""
    delimiter: str = ","


def grids(content: Any) -> list[Grid]:
    """Give one grid, or one for each name in a dict of tables."""
    if isinstance(content, str) and content.lstrip().startswith("```"):
        content = unfenced(content.strip())
    content = decoded(content)
    if isinstance(content, str):
        return [_from_text(content)]
    if isinstance(content, dict):
        return _from_dict(content)
    if not isinstance(content, list | tuple):
        raise ToolError(f"The content is no table. {SHAPES}")
    return [_from_rows(list(content))]


def _from_text(text: str) -> Grid:
    text = text.removeprefix("\ufeff").lstrip("\r\n")
    if re.match(r"\s*(\[\s*[\[{]|\{\s*[\"'])", text):
        raise ToolError(f"The content starts as JSON, but is not valid. {SHAPES}")
    if "\n" not in text.strip():  # a model may escape its line breaks twice
        text = text.replace("\\n", "\n")
    lines = text.strip().splitlines()
    if len(lines) > 1 and "|" in lines[1] and RULE.fullmatch(lines[1]):
        cells = (re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", line.strip())) for line in lines)
        header, _, *body = ([unbolded(cell.strip()).replace("\\|", "|") for cell in row] for row in cells)
        return _from_rows([header, *body])
    delimiter = delimiter_of(text)
    try:
        rows = [[cell.lstrip(" ") for cell in row] for row in delimited(text, delimiter) if row]
    except csv.Error as error:
        raise ToolError(f"The content is not valid CSV ({error}). {SHAPES}") from None
    grid = _from_rows(rows)
    if len(grid.rows[0]) > 1:
        grid.delimiter = delimiter
    return grid


def _from_dict(content: dict[Any, Any]) -> list[Grid]:
    tables = {key: value for key, value in content.items() if _is_table(value)}
    header = next((content[key] for key in HEADER_KEYS if isinstance(content.get(key), list)), None)
    if header and len(tables) == 1:
        [rows] = tables.values()
        return [_from_rows(rows if isinstance(rows[0], dict) else [header, *rows])]
    values = list(content.values())
    if tables and all(key in tables or value == [] for key, value in content.items()):
        return [Grid(_from_rows(rows).rows, str(name)) for name, rows in tables.items()]
    if tables:
        raise ToolError(f"The content mixes tables with other values. {SHAPES}")
    if all(isinstance(value, list | tuple) for value in values):
        return [_from_rows([list(content), *zip_longest(*values)])]
    if all(isinstance(value, dict) for value in values):
        return [_from_rows([{"": key} | row for key, row in content.items()])]
    return [_from_rows([content])]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(r, dict | list | tuple) for r in value)


def _from_rows(rows: list[Any]) -> Grid:
    named = [row for row in rows if isinstance(row, dict)]
    if named and len(named) < len(rows):
        raise ToolError(f"Some rows are dicts and some are not. {SHAPES}")
    header = list(dict.fromkeys(key for row in named for key in row))
    if not named:
        rows = [row if isinstance(row, list | tuple) else [row] for row in rows]
    width = len(header) if named else max(map(len, rows), default=0)
    if not width:
        raise ToolError(f"There are no rows. {SHAPES}")
    if width * len(rows) > MAX_CELLS:
        raise ToolError(f"That is over {MAX_CELLS} cells. Send fewer rows or columns.")
    if named:
        rows = [header, *([row.get(key) for key in header] for row in rows)]
    return Grid([[*map(_cell, row), *[None] * (width - len(row))] for row in rows])


def _cell(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
