"""Tables as CSV and xlsx. Text never becomes a formula."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import xlsxwriter  # type: ignore[import-untyped]

from agent.documents.tables.vocabulary import is_identifier
from agent.errors import ToolError
from agent.outgoing.delimited import defused
from agent.text import numerals
from agent.writers.grids import Grid
from agent.writers.typed_values import EXACT_DIGITS, Figure, figures, moment, spellings

# These three limits are Excel's.
MAX_COLUMNS = 16_384
MAX_CELL_CHARS = 32_767
MAX_NAME_CHARS = 31
FIRST_DAY = date(1900, 3, 1)  # before it, spreadsheet programs disagree
NARROWEST = 8  # characters in a column
WIDEST = 60
CODE = re.compile(r"0\d+|\d{12,}")  # a postcode, a barcode, a card's number
TRUTHS = {"true": True, "false": False}

Cell = tuple[Any, str]  # a value and its number format


def as_csv(grid: Grid, delimiter: str) -> bytes:
    """It begins with a byte order mark, without which Excel takes it for a local encoding."""
    rows = ([defused(cell) if isinstance(cell, str) else cell for cell in row] for row in grid.rows)
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue().encode("utf-8-sig")


def as_xlsx(grids: Sequence[Grid]) -> bytes:
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        for grid in grids:
            taken = {sheet.name.lower() for sheet in book.worksheets()}
            name = re.sub(r"[\[\]:*?/\\\0-\x1f]", " ", grid.name)[:MAX_NAME_CHARS].strip("' ")
            number = len(taken) + 1
            while not name or name.lower() in taken:
                name = f"Sheet{number}"
                number += 1
            _fill(book, book.add_worksheet(name), grid)
    return out.getvalue()


def _fill(book: Any, sheet: Any, grid: Grid) -> None:
    if len(grid.rows[0]) > MAX_COLUMNS:
        raise ToolError(f"A sheet holds {MAX_COLUMNS} columns. Send a .csv file, or fewer columns.")
    look = {"bold": True, "bg_color": "#E8EEF7", "bottom": 1}
    over_text = book.add_format(look)
    over_numbers = book.add_format(look | {"align": "right", "indent": 2})  # clear of the filter's button
    mark = _decimal_mark(grid)
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    styles: dict[str, Any] = {"": None}
    for column, (head, *values) in enumerate(zip(*grid.rows, strict=True)):
        if any(isinstance(value, str) and len(value) > MAX_CELL_CHARS for value in (head, *values)):
            raise ToolError(f"A cell holds {MAX_CELL_CHARS} characters. Send a .csv file, or shorter texts.")
        head = "" if head is None else str(head)
        cells = _typed(head, values, mark)
        kinds = [type(value) for value, _ in cells if value is not None]
        is_numeric = 2 * sum(kind in (int, float, date, datetime) for kind in kinds) > len(kinds)
        sheet.write_string(0, column, head, over_numbers if is_numeric else over_text)
        width = _width(head) + 2  # for the filter's button
        for row, (value, form) in enumerate(cells, 1):
            if form not in styles:
                styles[form] = book.add_format({"num_format": form})
            if isinstance(value, str):
                own = _width(value)
                width = max(width, own)
                sheet.write_string(row, column, value, wrapped if own > WIDEST or "\n" in value else None)
            elif value is not None:
                digits = 0 if isinstance(value, date) else len(f"{value:.0f}")
                width = max(width, digits + len(form.partition(";")[0]))
                sheet.write(row, column, value, styles[form])
        sheet.set_column(column, column, min(max(width, NARROWEST), WIDEST) + 2)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(grid.rows) - 1, len(grid.rows[0]) - 1)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _decimal_mark(grid: Grid) -> str:
    """Give the mark that the table's numbers show, or else the one that its semicolons suggest."""
    columns = ((str(head), _texts(values)) for head, *values in zip(*grid.rows, strict=True))
    amounts = (spellings(texts) for head, texts in columns if not is_identifier(head))
    shared = numerals.shared_mark(numerals.fitting_marks(found.values()) for found in amounts)
    return shared or ("," if grid.delimiter == ";" else "")


def _texts(values: Sequence[Any]) -> list[str]:
    return list(dict.fromkeys(value for value in values if isinstance(value, str) and value))


def _typed(head: str, values: Sequence[Any], mark: str) -> list[Cell]:
    """A column is judged as a whole: among codes or words, 1234 is one too."""
    texts = _texts(values)
    numbers = figures(texts, mark)
    filled = [value for value in values if value not in (None, "")]
    wordy = 2 * sum(isinstance(value, str) and value not in numbers for value in filled) > len(filled)
    amounts = [*filled, *(figure.value for figure in numbers.values())]
    are_clauses = numerals.are_clauses(texts, identifiers=is_identifier(head))
    if are_clauses or any(map(CODE.fullmatch, texts)) or any(map(_is_too_long, amounts)):
        return [_as_given(str(value) if type(value) is int else value) for value in values]
    read = {text: _as_number(figure) for text, figure in numbers.items() if not wordy}
    if all(text.lower() in TRUTHS for text in texts):
        read = {text: (TRUTHS[text.lower()], "") for text in texts}
    for text in texts:
        when = moment(text)
        if when and when.toordinal() >= FIRST_DAY.toordinal():
            read[text] = when, "yyyy-mm-dd hh:mm:ss" if isinstance(when, datetime) else "yyyy-mm-dd"
    return [read.get(value) or _as_given(value) for value in values]


def _as_given(value: Any) -> Cell:
    if type(value) is int:
        return value, "0"  # by default a long whole number is shown as 1.2E+11
    return None if value == "" else value, ""


def _is_too_long(value: Any) -> bool:
    return type(value) is int and abs(value) >= 10**EXACT_DIGITS


def _as_number(figure: Figure) -> Cell:
    """It is shown with the decimals, the unit and the sign that it was written with."""
    value, decimals, before, after, sign = figure
    form = f"0.{'0' * min(decimals, EXACT_DIGITS)}" if decimals else "0"
    if "%" in before + after:
        value = float(f"{value / 100:.{EXACT_DIGITS}g}")
        form += "%"
    elif before or after:
        form = f'"{before}"#,##{form}"{after}"'.replace('""', "")
    elif not decimals and isinstance(value, float):
        return value, ""
    if sign == "+":
        return value, f"+{form};-{form}"
    return value, f"{form};({form})" if sign == "()" else form
