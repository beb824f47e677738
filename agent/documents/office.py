"""Word and Excel files."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from agent.documents import Table, Unreadable
from agent.documents.paging import split
from agent.documents.tables import MAX_CELLS, tabulate

MAX_UNPACKED_MEGABYTES = 100


def read(data: bytes) -> tuple[list[str], list[Table]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    folders = {part.filename.partition("/")[0] for part in parts}
    if not folders & {"word", "xl"}:
        raise Unreadable("unknown_type")
    if sum(part.file_size for part in parts) > MAX_UNPACKED_MEGABYTES << 20:
        raise Unreadable("unpacked", limit=MAX_UNPACKED_MEGABYTES)
    if "xl" in folders:
        return tabulate(_sheets(data))
    import docx

    return split(_text(docx.Document(io.BytesIO(data)).element.body)), []


def _sheets(data: bytes) -> Iterator[tuple[str, list[list[Any]]]]:
    import python_calamine

    book = python_calamine.load_workbook(io.BytesIO(data))
    for name in book.sheet_names:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        except python_calamine.CalamineError as error:
            raise Unreadable("cells" if "Cell limit" in str(error) else "damaged", limit=MAX_CELLS) from None
        if sheet.height * sheet.width > MAX_CELLS:
            raise Unreadable("cells", limit=MAX_CELLS)
        yield name, sheet.to_python(preserve_errors=True)


def _text(element: Any) -> str:
    """By the XML: python-docx's own walk leaves out tracked insertions, form fields and text boxes."""
    tag = element.tag.rpartition("}")[2]
    if tag in ("t", "tab", "br", "cr", "noBreakHyphen"):
        return element.text or "" if tag == "t" else {"tab": "\t", "noBreakHyphen": "-"}.get(tag, "\n")
    if tag in ("pPr", "rPr", "del", "moveFrom", "Fallback"):
        return ""
    inner = "".join(map(_text, element.iterchildren("{*}*")))
    return f"{' '.join(inner.split())} | " if tag == "tc" else inner + "\n" * (tag in ("p", "tr"))
