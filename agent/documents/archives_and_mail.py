"""Files that hold files: archives and mail."""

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
CLUTTER = ("__MACOSX/", ".DS_Store", "Thumbs.db")


def archive(name: str, files: zipfile.ZipFile, read: Read) -> Document:
    members = [
        each for each in files.infolist() if not each.is_dir() and not any(map(each.filename.count, CLUTTER))
    ]

    def opened(member: zipfile.ZipInfo) -> Document:
        if member.flag_bits & 1:
            raise BadFile("encrypted")
        return read(member.filename, files.read(member))

    parts = [_attempt(partial(opened, member)) for member in members]
    if all(isinstance(part, BadFile) for part in parts):
        raise cast(BadFile, parts[0]) if parts else BadFile("empty")
    return _joined(name, [_told(each.filename, part) for each, part in zip(members, parts, strict=True)])


def mail(name: str, data: bytes, read: Read) -> Document:
    data = STRAY_SPACES.sub(rb"\1", data.removeprefix(b"\xef\xbb\xbf").lstrip())
    message = message_from_bytes(data, policy=policy.default)
    return _joined(name, list(_message(message, read)))


def _message(message: EmailMessage, read: Read) -> Iterator[Part]:
    yield "".join(f"{key}: {value}\n" for key in HEADERS for value in message.get_all(key, []))
    yield from _content(message, read)


def _content(part: EmailMessage, read: Read) -> Iterator[Part]:
    kind = part.get_content_type()
    if part.is_multipart():
        inner = cast(list[EmailMessage], part.get_payload())
        if kind == "multipart/alternative":  # a mail program shows the richest
            plain = [each for each in inner if each.get_content_type() == "text/plain"]
            inner = [each for each in inner if each not in plain] if part.get_body(("html",)) else inner
        for each in inner:
            yield from (
                ["[Attached message]", *_message(each, read)]
                if kind == "message/rfc822"
                else _content(each, read)
            )
        return
    data = cast(bytes, part.get_payload(decode=True) or b"")
    body = kind in ("text/plain", "text/html") and not part.get_filename()
    name = part.get_filename() or {"text/html": "text.html"}.get(kind, kind.replace("/", "."))
    if charset := part.get_content_charset():
        with suppress(LookupError, UnicodeError):  # one that is declared wrongly is guessed
            data = data.decode(charset).encode("utf-8-sig") if kind.startswith("text/") else data
    found = _attempt(partial(read, name, data))
    if body and isinstance(found, Document):
        yield replace(found, name="")
    elif not body or cast(BadFile, found).reason != "empty":
        yield _told(name, found)


def _attempt(read: Callable[[], Document]) -> Document | BadFile:
    """One bad file does not spoil the rest, unless it passes a limit that they share."""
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


def _told(name: str, found: Document | BadFile) -> Part:
    if isinstance(found, Document):
        return found
    why = "It is a picture, or of a type that is read only when it is sent by itself, if at all."
    return f"[File {name!r} is left out. {why if found.reason == 'unknown_type' else found}]"


def _joined(name: str, parts: list[Part]) -> Document:
    pages, encodings = [""], []
    tables: dict[str, Table] = {}
    for part in parts:
        if isinstance(part, str):
            pages[-1] += f"{part}\n"
            continue
        assumed = f", read as {part.encoding}" * bool(part.encoding)
        first, *rest = (
            f"[Page {n}]\n{page}\n" if part.printed else page for n, page in enumerate(part.pages, 1)
        )
        heading = f"[File {part.name!r}{assumed}]\n" * bool(part.name)
        if part.tables or rest:  # their pages keep their bounds
            pages += [heading + first, *rest]
        else:
            pages[-1] += heading + first
        pages[-1] = pages[-1].rstrip("\n") + "\n"
        encodings += [part.encoding] * bool(part.encoding)
        for table in part.tables:
            label = ": ".join(filter(None, [part.name, table.name])) or "Table"
            label += f" ({len(tables) + 1})" * (label in tables)
            sheet = ": ".join(filter(None, [part.name, table.sheet]))
            tables[label] = replace(table, name=label, sheet=sheet, about=f"sheet={label!r}: {table.about}")
    return Document(
        name, tuple(filter(None, pages)), tuple(tables.values()), encoding=", ".join(dict.fromkeys(encodings))
    )
