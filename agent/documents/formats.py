"""Which reader a file gets. The content decides; the name helps only among texts.

A reader is imported when it is needed. Prose comes as one page of any length, which `reader` then cuts.
"""

import gc
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from agent.documents import BadFile, Document, Format, Table, images
from agent.documents.text_styles import spelled

MAX_CHARS = 10_000_000
MAX_UNPACKED_MEGABYTES = 100
MAX_MEMBERS = 200
MAX_DEPTH = 4
MAX_STRAY_CHARS = 4  # a control character or two do not make a text binary
NO_GUESS = ("ascii", "utf-8", "utf-16", "utf-32")  # the bytes themselves show these
MAIL = re.compile(rb"(?=(?:.+\n)*?From:)(?=(?:.+\n)*?(?:MIME-Version|Received|Message-ID):)[\w-]+:", re.I)
WEB_PAGE = re.compile(r"\s*(<\?xml.*?>\s*)?<(!doctype html|html)\b", re.IGNORECASE)
BODY_ONLY = "[Any comments, headers, and marks such as raised or hidden text could not be read.]"
OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."


def read(name: str, data: bytes) -> Document:
    document = _Reading().file(name, data)
    if sum(map(len, document.pages)) > MAX_CHARS:
        raise BadFile("characters", limit=MAX_CHARS)
    return document


@dataclass
class _Reading:
    """The limits hold for a file and all that is inside it."""

    unpacked: int = 0
    members: int = 0
    depth: int = 0

    def file(self, name: str, data: bytes) -> Document:
        suffix = PurePath(name).suffix.lower()
        start = data[:1024]
        if re.match(rb"(\xef\xbb\xbf)?\s*%PDF-", start) or (suffix == ".pdf" and b"%PDF-" in start):
            from agent.documents import pdf

            document = pdf.read(name, data)
        elif data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            document = self._zip(name, data)
        elif data.startswith(b"\xd0\xcf\x11\xe0"):
            document = _compound(name, data)
        elif data.lstrip().startswith(b"{\\rtf"):
            from agent.documents.office import rtf

            document = _prose(name, data, "rtf", lambda: rtf.text(data.lstrip()))
        elif suffix in (".eml", ".mht", ".mhtml") or MAIL.match(re.split(rb"\n\r?\n", data[:20_000])[0]):
            from agent.documents import archives_and_mail

            document = archives_and_mail.mail(name, data, self._member)
        elif images.kind_of(data):
            raise BadFile("unknown_type")
        else:
            document = _text(name, suffix, data)
        if not any(page.strip() for page in document.pages):
            raise BadFile("empty")
        return document

    def _member(self, name: str, data: bytes) -> Document:
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise BadFile("members", limit=MAX_MEMBERS)
        if self.depth >= MAX_DEPTH:
            raise BadFile("too_heavy")
        self.depth += 1
        try:
            return self.file(name, data)
        finally:
            self.depth -= 1

    def _zip(self, name: str, data: bytes) -> Document:
        from agent.documents.xml_package import Package, local

        archive = zipfile.ZipFile(io.BytesIO(data))
        self.unpacked += sum(part.file_size for part in archive.infolist())
        if self.unpacked > MAX_UNPACKED_MEGABYTES << 20:
            raise BadFile("unpacked", limit=MAX_UNPACKED_MEGABYTES)
        package = Package(archive)
        if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise BadFile("encrypted")
        declared = package.read("mimetype").removeprefix(OPEN_DOCUMENT)
        main = package.main()
        root = "workbook" if main.endswith(".bin") else local(package.xml(main))
        if root == "workbook" or declared.startswith(b"spreadsheet"):
            return _workbook(name, data)
        if root == "document":
            from agent.documents.office import docx

            return _prose(name, data, "docx", lambda: docx.text(package))
        if root == "presentation":
            from agent.documents.office import pptx

            return _prose(name, data, "pptx", lambda: pptx.text(package))
        if declared.startswith((b"text", b"presentation")):
            from agent.documents.office import opendocument

            kind: Literal["odt", "odp"] = "odt" if declared.startswith(b"text") else "odp"
            return _prose(name, data, kind, lambda: opendocument.text(package, kind))
        if "META-INF/container.xml" in package.parts:
            from agent.documents import webpage

            return _prose(name, data, "epub", lambda: webpage.book(package))
        if {"[Content_Types].xml", "mimetype"} & set(package.parts):  # another program's own format
            raise BadFile("unknown_type" if main or declared else "damaged")
        from agent.documents import archives_and_mail

        return archives_and_mail.archive(name, archive, self._member)


def _compound(name: str, data: bytes) -> Document:
    """This container holds Office's older formats, and its encrypted files."""
    import olefile

    file = olefile.OleFileIO(io.BytesIO(data))
    if file.exists("EncryptedPackage") or file.exists("EncryptedSummary"):
        raise BadFile("encrypted")
    is_word = file.exists("WordDocument")
    if is_word or file.exists("PowerPoint Document"):
        from agent.documents import anydoc_text
        from agent.documents.office import doc, ppt

        kind: Format = "doc" if is_word else "ppt"
        reader = doc if is_word else ppt
        return _prose(name, data, kind, lambda: reader.amended(anydoc_text.convert(data, kind), file))
    if file.exists("Workbook") or file.exists("Book"):
        return _workbook(name, data)
    raise BadFile("unknown_type")


@contextmanager
def _uncollected() -> Iterator[None]:
    """A table's rows hold no cycles, and looking for some would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_uncollected()
def _workbook(name: str, data: bytes) -> Document:
    from agent.documents import sheets

    return _tabled(name, *sheets.read(data))


@_uncollected()
def _text(name: str, suffix: str, data: bytes) -> Document:
    import chardet

    from agent.documents import text_tables

    encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
    text = data.decode(encoding, "replace")
    if len(re.findall(r"[\0-\6\ufffd]", text[:4096])) > MAX_STRAY_CHARS:
        raise BadFile("unknown_type")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "").strip("\ufeff\x1a")
    document = Document(name, (text,))
    if found := text_tables.read(suffix, text):
        document = _tabled(name, *found)
    elif suffix in (".html", ".htm", ".xhtml") or WEB_PAGE.match(text):
        from agent.documents import webpage

        shown = spelled(webpage.text(text)).strip()
        if shown:  # a page without text was sent for its source
            document = _tabled(name, [shown], text_tables.html_tables(text))
    return replace(document, encoding="" if encoding.lower().startswith(NO_GUESS) else encoding)


def _prose(name: str, data: bytes, kind: Format, amended: Callable[[], str]) -> Document:
    """A fault in a lesser part, such as the comments, does not cost the text."""
    from agent.documents import anydoc_text

    try:
        text = amended()
    except (BadFile, MemoryError):
        raise
    except Exception:
        text = anydoc_text.convert(data, kind).strip()
        text = text and f"{text}\n{BODY_ONLY}"
    return Document(name, (spelled(text).strip(),))


def _tabled(name: str, pages: list[str], tables: list[Table]) -> Document:
    return Document(name, tuple(pages), tuple(tables))
