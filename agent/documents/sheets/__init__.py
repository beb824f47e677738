"""Workbooks. Calamine reads the values, and a module for each format reads how they look."""

import io
import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from math import isfinite
from typing import Any

from agent.documents import BadFile, Table
from agent.documents.sheets import ods, xls, xlsx
from agent.documents.tables import MAX_CELLS, check_size, tabulate
from agent.documents.tables.grid import Duration, Sheet, plain

FLAWS = (LookupError, ValueError, SyntaxError, ArithmeticError, OSError, struct.error)
UNSEEN = "Its number formats, hidden rows, colours and comments could not be read, and are left out."


def read(data: bytes) -> tuple[list[str], list[Table]]:
    return tabulate(_sheets(data))


def _sheets(data: bytes) -> Iterator[Sheet]:
    import python_calamine as calamine

    try:
        book = calamine.load_workbook(io.BytesIO(data))
    except calamine.CalamineError as error:
        raise BadFile("encrypted") if _is_encrypted(data) else _refusal(error) from None
    dress = _dresser(data)
    shown = calamine.SheetVisibleEnum.Visible
    # What the person sees comes first.
    for about in sorted(book.sheets_metadata, key=lambda about: about.visible != shown):
        sheet = Sheet(about.name)
        if about.typ == calamine.SheetTypeEnum.ChartSheet:
            sheet.remarks.append("It is a chart, which is left out.")
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            yield sheet
            continue
        try:
            source = book.get_sheet_by_name(about.name, load_merged_cells=False)
        except calamine.CalamineError as error:
            raise _refusal(error) from None
        top, left = source.start or (0, 0)
        check_size(source.height * (left + source.width))
        values = source.to_python(preserve_errors=True)
        sheet.rows = [[] for _ in range(top)] + [[*[""] * left, *row] for row in values]
        sheet.keep_raw()
        try:
            dress(sheet)
        except FLAWS:  # the values are still good
            sheet.remarks.append(UNSEEN)
        _empty_covered_cells(sheet)
        sheet.rows = list(map(_cleaned, sheet.rows))
        if about.visible != shown and sheet.rows:
            sheet.remarks.insert(0, f"The sheet {about.name!r} is hidden, so the user may not know of it.")
        yield sheet


def _cleaned(row: list[Any]) -> list[Any]:
    return [cell.strip() if type(cell) is str else _cell(cell) for cell in row]


def _cell(cell: Any) -> Any:
    if type(cell) is int:
        return cell
    if type(cell) is float:
        return plain(cell) if isfinite(cell) else str(cell)
    if isinstance(cell, int | float | str):
        return cell
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        sign = "-" if cell < timedelta() else ""
        padded = f"0{seconds:g}" if seconds < 10 else f"{seconds:g}"
        return Duration(f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{padded}")
    return "" if cell is None else str(getattr(cell, "value", cell))


def _empty_covered_cells(sheet: Sheet) -> None:
    """A merge shows only its first cell, though the others may still hold a copy of its amount."""
    for (top, left), (bottom, right) in sheet.merges.items():
        for r, row in enumerate(sheet.rows[top : bottom + 1], top):
            covered = slice(left + (r == top), right + 1)
            row[covered] = [""] * len(row[covered])


def _refusal(error: Exception) -> BadFile:
    return BadFile("cells", limit=MAX_CELLS) if "Cell limit" in str(error) else BadFile("damaged")


def _is_encrypted(data: bytes) -> bool:
    """Calamine says only that it cannot tell the format."""
    with suppress(*FLAWS, zipfile.BadZipFile):
        if data.startswith(b"PK"):
            return b"encryption-data" in zipfile.ZipFile(io.BytesIO(data)).read("META-INF/manifest.xml")
        return xls.Book(data).is_encrypted()
    return False


def _dresser(data: bytes) -> Callable[[Sheet], None]:
    if not data.startswith(b"PK"):
        return xls.Book(data).dress
    archive = zipfile.ZipFile(io.BytesIO(data))
    return ods.Book(archive).dress if "content.xml" in archive.namelist() else xlsx.Book(archive).dress
