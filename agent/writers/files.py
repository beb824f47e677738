"""A file's bytes, in the format that its name promises."""

import json
from base64 import b64encode
from typing import Any

from pydantic_core import to_json

from agent.errors import ToolError
from agent.surrogates import well_formed
from agent.writers.grids import Grid, grids
from agent.writers.values import decoded

SHOWN_COLUMNS = 12


def write(extension: str, content_json: str) -> tuple[str, str]:
    """The bytes in base64, and what the model is told of them."""
    content = json.loads(well_formed(json.dumps(json.loads(content_json), ensure_ascii=False)))
    if content is None or (isinstance(content, str) and not content.strip()):
        raise ToolError("The content is empty. Give all that the file should hold.")
    if extension in ("csv", "tsv", "xlsx"):
        tables = grids(content)
        data, note = _sheet(extension, tables), " ".join(map(_outline, tables))
    elif extension == "docx":
        from agent.writers.word import as_docx

        data, note = as_docx(_markdown(content)), ""
    else:
        data, note = _text(extension, content).encode(), ""
    return b64encode(data).decode(), note


def _sheet(extension: str, tables: list[Grid]) -> bytes:
    from agent.writers.sheets import as_csv, as_xlsx

    if extension == "xlsx":
        return as_xlsx(tables)
    if len(tables) > 1:
        raise ToolError(f"A .{extension} file holds one table. Send each by itself, or all as .xlsx.")
    return as_csv(tables[0], "\t" if extension == "tsv" else tables[0].delimiter)


def _outline(grid: Grid) -> str:
    header = [str(cell)[:40] for cell in grid.rows[0][:SHOWN_COLUMNS]]
    more = " and more" * (len(grid.rows[0]) > SHOWN_COLUMNS)
    return f"{len(grid.rows) - 1} rows under the header {header}{more}."


def _text(extension: str, content: Any) -> str:
    if isinstance(content, str):
        return content
    if extension == "md":
        return _markdown(content)
    if isinstance(content, list) and extension in ("jsonl", "ndjson"):
        return "".join(f"{to_json(row, inf_nan_mode='null').decode()}\n" for row in content)
    if _is_lines(content) and extension != "json":
        return "".join(f"{line}\n" for line in content)
    return to_json(content, indent=2, inf_nan_mode="null").decode()


def _is_lines(content: Any) -> bool:
    return isinstance(content, list) and not any(isinstance(line, list | dict) for line in content)


def _markdown(content: Any) -> str:
    if _is_lines(content):
        return "\n\n".join(map(str, content))
    if isinstance(content, str) and not (isinstance(rows := decoded(content), list) and not _is_lines(rows)):
        return content
    return "\n\n".join(map(_markdown_table, grids(content)))


def _markdown_table(grid: Grid) -> str:
    escapes = str.maketrans({mark: f"\\{mark}" for mark in "\\|*_`[~&"} | {"\n": "<br>", "\r": ""})
    header, *body = (["" if c is None else str(c).translate(escapes) for c in row] for row in grid.rows)
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])
    return f"## {grid.name}\n\n" * bool(grid.name) + "".join(lines)
