"""Workbooks."""

import io
from collections.abc import Iterator
from typing import Any

from agent.documents import BadFile, Table
from agent.documents.tables import MAX_CELLS, tabulate


def read(data: bytes) -> tuple[list[str], list[Table]]:
    return tabulate(_sheets(data))


def _sheets(data: bytes) -> Iterator[tuple[str, list[list[Any]]]]:
    import python_calamine

    book = python_calamine.load_workbook(io.BytesIO(data))
    for name in book.sheet_names:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        except python_calamine.CalamineError as error:
            raise BadFile("cells" if "Cell limit" in str(error) else "damaged", limit=MAX_CELLS) from None
        if sheet.height * sheet.width > MAX_CELLS:
            raise BadFile("cells", limit=MAX_CELLS)
        yield name, sheet.to_python(preserve_errors=True)
