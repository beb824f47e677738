"""A file as text. Its content is untrusted: call the readers through `agent.isolation.isolated`.

Each file gets a fresh process, which starts sooner the less of `agent` a reader imports.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal

Format = Literal["doc", "docx", "odt", "ppt", "pptx", "odp", "rtf", "epub"]  # those that anydoc converts

# One sentence for each way in which a file can be refused.
SENTENCES = {
    "too_big": "The file is over {limit} MB, so send a smaller one.",
    "too_many": "That is more than {limit} files at once, so send fewer.",
    "lost": "I could not fetch the file, so send it again.",
    "unserved": "I cannot get files from my Bot API server until the operator runs it with --local.",
    "empty": "The file has no text in it, so check it and send it again.",
    "unknown_type": "I cannot read this type of file, so send a document, a table, a photo or plain text.",
    "damaged": "The file is damaged or incomplete, so save it again.",
    "encrypted": "The file is encrypted, so send a copy without a password.",
    "pages": "The PDF has too many pages, so send up to {limit} at a time.",
    "cells": "The file has over {limit} cells, so send a part of it.",
    "characters": "The file has over {limit} characters, so send a part of it.",
    "unpacked": "The file unpacks to over {limit} MB, so send a part of it.",
    "too_heavy": "The file takes too much time or memory to read, so send a part of it.",
    "members": "The archive has over {limit} files, so send a part of it.",
    "no_heic": "I cannot open HEIC until the operator installs thinkaloud[heic], so send it as a photo.",
    "no_transcriber": "I cannot listen until the operator sets TRANSCRIBE_MODEL, so type your question.",
    "nothing_heard": "I heard no words, so record it again or type your question.",
    "nothing_seen": "I could not make out the image, so send it again or describe it in words.",
}


class BadFile(Exception):
    def __init__(self, reason: str, **values: int) -> None:
        self.reason = reason
        self.values = values
        super().__init__(SENTENCES[reason].format(**values))


@dataclass(frozen=True, slots=True)
class Table:
    name: str  # the sheet's; empty for a CSV file
    about: str  # for the model: its size, its columns, and any doubts about them
    sample: str  # its first rows and its last
    json: str  # the columns' names and then the rows, as one string, which costs next to nothing to load
    # Only a sheet's first table has these.
    sheet: str = ""  # the name of the whole sheet
    raw: str = ""  # as JSON, every row of it with its cells untouched


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    pages: tuple[str, ...]
    tables: tuple[Table, ...] = ()
    printed: bool = False  # the pages are a PDF's own, and may be long; otherwise `paging.split` cut them
    scanned: tuple[int, ...] = ()  # the pages, from 1, that are pictures; `reader.render_pages` shows them
    encoding: str = ""  # the one that was assumed for a text, if it had to be guessed
    textless: tuple[int, ...] = ()  # the pages, from 1, that are blank or only a picture


def outcome(reader: Callable[..., Any], *args: Any) -> dict[str, Any]:
    """Runs a reader in the child process, and returns its result or its refusal in a form fit for JSON."""
    try:
        found = reader(*args)
    except BadFile as error:
        return {"reason": error.reason, "values": error.values}
    except Exception as error:
        return {"reason": "too_heavy" if isinstance(error, MemoryError) else "damaged", "values": {}}
    return {"value": asdict(found) if isinstance(found, Document) else found}
