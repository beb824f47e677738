"""Reads files that hold other files, zip archives and mail, as one document."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from email import message_from_bytes, policy
from email.message import EmailMessage
from functools import partial
from typing import cast

from agent.documents import BadFile, Document, Table

Read = Callable[[str, bytes], Document]
Part = str | Document
HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject", "Importance")
# After these, the parser would leave a body undecoded.
STRAY_SPACES = re.compile(rb"(?im)^(content-transfer-encoding: *[\w-]+|)[ \t]+(?=\r?$)")
ENCRYPTED_FLAG = 1
CLUTTER = ("__MACOSX/", ".DS_Store", "Thumbs.db")


def archive(name: str, files: zipfile.ZipFile, read: Read) -> Document:
    members = [each for each in files.infolist() if not each.is_dir() and not _is_clutter(each.filename)]
    if not members:
        raise BadFile("empty")

    def opened(member: zipfile.ZipInfo) -> Document:
        if member.flag_bits & ENCRYPTED_FLAG:
            raise BadFile("encrypted")
        return read(member.filename, files.read(member))

    parts = [_attempt(partial(opened, member)) for member in members]
    if all(isinstance(part, BadFile) for part in parts):
        raise cast(BadFile, parts[0])
    return _joined(
        name, [_or_refusal(each.filename, part) for each, part in zip(members, parts, strict=True)]
    )


def _is_clutter(path: str) -> bool:
    return any(name in path for name in CLUTTER)


def mail(name: str, data: bytes, read: Read) -> Document:
    data = STRAY_SPACES.sub(rb"\1", data.removeprefix(b"\xef\xbb\xbf").lstrip())
    message = message_from_bytes(data, policy=policy.default)
    return _joined(name, list(_message(message, read)))


def _message(message: EmailMessage, read: Read) -> Iterator[Part]:
    yield "".join(f"{key}: {value}\n" for key in HEADERS for value in message.get_all(key, []))
    yield from _content(message, read)


def _content(part: EmailMessage, read: Read) -> Iterator[Part]:
    if not part.is_multipart():
        yield from _body_or_attachment(part, read)
        return
    kind = part.get_content_type()
    inner = cast(list[EmailMessage], part.get_payload())
    if kind == "multipart/alternative" and part.get_body(("html",)):  # a mail program shows the richest
        inner = [each for each in inner if each.get_content_type() != "text/plain"]
    for each in inner:
        if kind == "message/rfc822":
            yield "[Attached message]"
            yield from _message(each, read)
        else:
            yield from _content(each, read)


def _body_or_attachment(part: EmailMessage, read: Read) -> Iterator[Part]:
    kind = part.get_content_type()
    data = cast(bytes, part.get_payload(decode=True) or b"")
    name = part.get_filename() or {"text/html": "text.html"}.get(kind, kind.replace("/", "."))
    charset = part.get_content_charset()
    if charset and kind.startswith("text/"):
        with suppress(LookupError, UnicodeError):  # one that is declared wrongly is guessed
            data = data.decode(charset).encode("utf-8-sig")
    found = _attempt(partial(read, name, data))
    is_body = kind in ("text/plain", "text/html") and not part.get_filename()
    if not is_body:
        yield _or_refusal(name, found)
    elif isinstance(found, Document):
        yield replace(found, name="")
    elif found.reason != "empty":
        yield _or_refusal(name, found)


def _attempt(read: Callable[[], Document]) -> Document | BadFile:
    """Returns a file's refusal, so that it does not spoil the rest. A limit that all share is raised."""
    try:
        return read()
    except BadFile as error:
        if error.reason in ("members", "unpacked"):
            raise
        return error
    except MemoryError:
        raise
    except Exception:
        return BadFile("damaged")


def _or_refusal(name: str, found: Document | BadFile) -> Part:
    if isinstance(found, Document):
        return found
    why = "It is a picture, or of a type that is read only when it is sent by itself, if at all."
    return f"[File {name!r} is left out. {why if found.reason == 'unknown_type' else found}]"


def _joined(name: str, parts: list[Part]) -> Document:
    pages = [""]
    encodings: list[str] = []
    tables: dict[str, Table] = {}
    for part in parts:
        if isinstance(part, str):
            pages[-1] += f"{part}\n"
            continue
        _add_pages(pages, part)
        _add_tables(tables, part)
        if part.encoding and part.encoding not in encodings:
            encodings.append(part.encoding)
    return Document(name, tuple(filter(None, pages)), tuple(tables.values()), encoding=", ".join(encodings))


def _add_pages(pages: list[str], file: Document) -> None:
    """A file of one page and no table goes on the last page. Any other keeps its own pages."""
    own_pages = list(file.pages)
    if file.printed:
        own_pages = [f"[Page {number}]\n{page}\n" for number, page in enumerate(own_pages, 1)]
    if file.name:
        assumed = f", read as {file.encoding}" if file.encoding else ""
        own_pages[0] = f"[File {file.name!r}{assumed}]\n{own_pages[0]}"
    if file.tables or len(own_pages) > 1:
        pages += own_pages
    else:
        pages[-1] += own_pages[0]
    pages[-1] = pages[-1].rstrip("\n") + "\n"


def _add_tables(tables: dict[str, Table], file: Document) -> None:
    """Names each table after its file, and numbers a name that is taken."""
    for table in file.tables:
        label = ": ".join(filter(None, [file.name, table.name])) or "Table"
        if label in tables:
            label += f" ({len(tables) + 1})"
        sheet = ": ".join(filter(None, [file.name, table.sheet]))
        tables[label] = replace(table, name=label, sheet=sheet, about=f"sheet={label!r}: {table.about}")
