"""From a file's bytes to a document. The content decides the kind; the name helps only among texts."""

import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter

from agent.documents import BadFile, Document, Table, html, office, pdf, text_tables
from agent.documents.paging import split
from agent.isolated import isolated
from agent.tool import ToolError

MAX_SECONDS = 60
MAX_CHARS = 10_000_000
# With more to choose from, the detector misreads short texts in these.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030", "big5"]


async def read_file(name: str, data: bytes) -> Document:
    """Raises BadFile."""
    try:
        reply = await isolated(_reply, name, data, seconds=MAX_SECONDS)
    except ToolError:
        raise BadFile("too_heavy") from None
    if "reason" in reply:
        raise BadFile(reply["reason"], **reply["values"])
    return TypeAdapter(Document).validate_python(reply)


def parse(name: str, data: bytes) -> Document:
    tables: list[Table] = []
    if printed := bool(re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", data[:1024])):
        pages = pdf.pages(data)
    elif data.startswith(b"PK\x03\x04"):
        pages, tables = office.read(data)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):  # holds Office's older formats, and its encrypted files
        raise BadFile("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "unknown_type")
    else:
        pages, tables = _from_text(PurePath(name).suffix.lower(), _decode(data))
    if not any(page.strip() for page in pages):
        raise BadFile("empty")
    if sum(map(len, pages)) > MAX_CHARS:
        raise BadFile("characters", limit=MAX_CHARS)
    return Document(name, tuple(pages), tuple(tables), printed)


def _reply(name: str, data: bytes) -> dict[str, Any]:
    try:
        return asdict(parse(name, data))
    except BadFile as error:
        return {"reason": error.reason, "values": error.values}
    except Exception as error:
        return {"reason": "too_heavy" if isinstance(error, MemoryError) else "damaged", "values": {}}


def _decode(data: bytes) -> str:
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"]
    text = data.decode(encoding or "utf-8", "replace")
    # A stray control character does not make it binary. RTF is text, but no use as such.
    if text.startswith("{\\rtf") or len(re.findall(r"[\0-\6\ufffd]", text[:4096])) > 4:
        raise BadFile("unknown_type")
    return re.sub(r"\r\r?\n|\r", "\n", text).replace("\0", "").strip("\ufeff\x1a")


def _from_text(suffix: str, text: str) -> tuple[list[str], list[Table]]:
    if found := text_tables.read(suffix, text):
        return found
    if suffix in (".html", ".htm") or re.match(r"\s*<(!doctype html|html)\b", text, re.IGNORECASE):
        with suppress(ToolError):  # a page without text can only have been sent for its source
            text = html.text(text)
    return split(text), []
