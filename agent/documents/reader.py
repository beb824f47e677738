"""From a file's bytes to a document. The content decides the kind; the name helps only among texts."""

import re
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from agent.documents import Document, Table, Unreadable, html, office, pdf
from agent.documents.paging import split
from agent.documents.tables import delimited, tabulate
from agent.isolated import isolated
from agent.tool import ToolError

MAX_SECONDS = 60
# With more to choose from, the detector misreads short texts in these.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "gb18030"]


async def read_file(name: str, data: bytes) -> Document:
    """Raises Unreadable."""
    try:
        reply = await isolated(_reply, name, data, seconds=MAX_SECONDS)
    except ToolError:
        raise Unreadable("too_heavy") from None
    if "reason" in reply:
        raise Unreadable(reply["reason"], **reply["values"])
    return Document(name, tuple(reply["pages"]), tuple(Table(**table) for table in reply["tables"]))


def parse(name: str, data: bytes) -> Document:
    tables: list[Table] = []
    if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", data[:1024]):
        pages = pdf.pages(data)
    elif data.startswith(b"PK\x03\x04"):
        pages, tables = office.read(data)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):  # holds Office's older formats, and its encrypted files
        raise Unreadable("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "unknown_type")
    else:
        pages, tables = _from_text(PurePath(name).suffix.lower(), _decode(data))
    if not any(page.strip() for page in pages):
        raise Unreadable("empty")
    if sum(map(len, pages)) > office.MAX_UNPACKED_MEGABYTES << 20:
        raise Unreadable("unpacked", limit=office.MAX_UNPACKED_MEGABYTES)
    return Document(name, tuple(pages), tuple(tables))


def _reply(name: str, data: bytes) -> dict[str, Any]:
    try:
        return asdict(parse(name, data))
    except Unreadable as error:
        return {"reason": error.reason, "values": error.values}
    except Exception as error:
        return {"reason": "too_heavy" if isinstance(error, MemoryError) else "damaged", "values": {}}


def _decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=ENCODINGS).best()
    if match is None or re.search(r"[\0-\6]|\A\{\\rtf", text := str(match)):
        raise Unreadable("unknown_type")
    return re.sub(r"\r+\n|\r", "\n", text).removeprefix("\ufeff").removesuffix("\x1a")


def _from_text(suffix: str, text: str) -> tuple[list[str], list[Table]]:
    if suffix in (".html", ".htm") or re.match(r"\s*<(!doctype html|html)\b", text, re.IGNORECASE):
        try:
            return split(html.text(text)), []
        except ToolError:  # a page without text can only be asked about for its source
            return split(text), []
    if suffix in (".csv", ".tsv"):
        return tabulate([("", delimited(text)[0])])
    if suffix in ("", ".txt", ".xls", ".xlsx") and "\t" in text:  # as spreadsheets export text
        rows, regular = delimited(text)
        if regular and not re.search(r"^\t", text[:1000].partition("\n")[2], re.MULTILINE):
            return tabulate([("", rows)])
    return split(text), []
