"""Writes a model's content as a file, in the format that the file's extension promises."""

import io
import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from agent.errors import ToolError
from agent.outgoing.active_content import findings_in
from agent.outgoing.delimited import EXPLANATION
from agent.outgoing.findings import refusal
from agent.text import well_formed
from agent.writers.grids import Grid, grids
from agent.writers.typed_values import decoded

SHOWN_NAMES = 12
MARKDOWN_ESCAPES = str.maketrans({mark: f"\\{mark}" for mark in "\\|*_`[~&<$"} | {"\n": "<br>", "\r": ""})


def write(extension: str, content_json: str) -> tuple[str, str]:
    """Returns the file's bytes in base64, and what the model is told about the file."""
    # Half of a surrogate pair may hide in an escape, and shows only once the JSON is written without escapes.
    unescaped = json.dumps(json.loads(content_json), ensure_ascii=False)
    content = json.loads(well_formed(unescaped))
    if content is None or (isinstance(content, str) and not content.strip()):
        raise ToolError("The content is empty. Give all that the file should hold.")
    if extension in ("csv", "tsv", "xlsx"):
        tables = grids(content)
        data, notes = _workbook(tables) if extension == "xlsx" else _delimited(extension, tables)
        note = " ".join([*map(_outline, tables), *notes])
    elif extension == "docx":
        from agent.writers.word import as_docx

        data, note = as_docx(_markdown(content))
    else:
        data = _text(extension, content).encode()
        note = ""
        if findings := findings_in(f"file.{extension}", data):
            raise ToolError(f"The file was not sent. {refusal(findings)}")
    return b64encode(data).decode(), note


def _workbook(tables: list[Grid]) -> tuple[bytes, list[str]]:
    from agent.writers.sheets import as_xlsx

    data = as_xlsx(tables)
    notes = []
    if formula := next((text for text in _texts(tables) if text.lstrip().startswith("=")), None):
        notes.append(
            f"send_file writes no formulas, so cells such as {formula[:40]!r} are text and compute nothing. "
            "run_python can write them, if it has openpyxl. Otherwise send their values, or tell the user."
        )
    if any(table.name for table in tables):
        from python_calamine import CalamineWorkbook

        names = CalamineWorkbook.from_filelike(io.BytesIO(data)).sheet_names
        changed = [name for name, table in zip(names, tables, strict=True) if name != table.name]
        if changed:
            notes.append(f"Excel's rules changed the names of some sheets, to {changed[:SHOWN_NAMES]}.")
    return data, notes


def _delimited(extension: str, tables: list[Grid]) -> tuple[bytes, list[str]]:
    from agent.writers.sheets import as_csv

    if len(tables) > 1:
        raise ToolError(f"A .{extension} file holds one table. Send each by itself, or all as .xlsx.")
    data = as_csv(tables[0], "\t" if extension == "tsv" else tables[0].delimiter)
    apostrophes_given = sum(text.count("'") for text in _texts(tables))
    if data.count(b"'") <= apostrophes_given:
        return data, []
    return data, [EXPLANATION]


def _texts(tables: list[Grid]) -> Iterator[str]:
    return (cell for table in tables for row in table.rows for cell in row if isinstance(cell, str))


def _outline(grid: Grid) -> str:
    header = grid.rows[0]
    shown = ["" if cell is None else str(cell)[:40] for cell in header[:SHOWN_NAMES]]
    more = " and more" if len(header) > SHOWN_NAMES else ""
    outline = f"{len(grid.rows) - 1} rows under the header {shown}{more}."
    if header[-1] is None:
        outline += " Some rows have more cells than the header, so their values may be in the wrong columns."
    return outline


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
    if isinstance(content, str):
        as_data = decoded(content)
        holds_rows = isinstance(as_data, list) and not _is_lines(as_data)
        if not holds_rows:
            return content
    return "\n\n".join(map(_markdown_table, grids(content)))


def _markdown_table(grid: Grid) -> str:
    header, *body = ([_markdown_cell(cell) for cell in row] for row in grid.rows)
    rule = ["---"] * len(header)
    table = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *body])
    return f"## {grid.name}\n\n{table}" if grid.name else table


def _markdown_cell(cell: Any) -> str:
    return "" if cell is None else str(cell).translate(MARKDOWN_ESCAPES)
