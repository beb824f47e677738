"""Word and Excel files."""

import io
import zipfile
from typing import Any

from agent.documents import BadFile, Table, sheets
from agent.documents.paging import split

MAX_UNPACKED_MEGABYTES = 100


def read(data: bytes) -> tuple[list[str], list[Table]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    folders = {part.filename.partition("/")[0] for part in parts}
    if not folders & {"word", "xl"}:
        raise BadFile("unknown_type")
    if sum(part.file_size for part in parts) > MAX_UNPACKED_MEGABYTES << 20:
        raise BadFile("unpacked", limit=MAX_UNPACKED_MEGABYTES)
    if "xl" in folders:
        return sheets.read(data)
    import docx

    return split(_text(docx.Document(io.BytesIO(data)).element.body)), []


def _text(element: Any) -> str:
    """By the XML: python-docx's own walk leaves out tracked insertions, form fields and text boxes."""
    tag = element.tag.rpartition("}")[2]
    if tag in ("t", "tab", "br", "cr", "noBreakHyphen"):
        return element.text or "" if tag == "t" else {"tab": "\t", "noBreakHyphen": "-"}.get(tag, "\n")
    if tag in ("pPr", "rPr", "del", "moveFrom", "Fallback"):
        return ""
    inner = "".join(map(_text, element.iterchildren("{*}*")))
    return f"{' '.join(inner.split())} | " if tag == "tc" else inner + "\n" * (tag in ("p", "tr"))
