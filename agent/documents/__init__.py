"""A file as text. Its content is untrusted: call the readers through `agent.isolated`."""

from dataclasses import dataclass

from agent.tool import ToolError

# One sentence for each way in which a file can be refused.
SENTENCES = {
    "too_big": "The file is over {limit} MB, so send a smaller one.",
    "too_many": "That is more than {limit} files at once, so send fewer.",
    "lost": "I could not fetch the file, so send it again.",
    "empty": "The file has no text in it, so check it and send it again.",
    "unknown_type": "I cannot read this type of file, so send UTF-8 text, PDF, docx, xlsx, JPEG or PNG.",
    "damaged": "The file is damaged, or not a PDF or Office file after all, so save it again.",
    "encrypted": "The file is encrypted, so send a copy without a password.",
    "scanned": "The PDF has no text and is probably scanned, so send its pages as photos.",
    "pages": "The PDF has too many pages, so send up to {limit} at a time.",
    "cells": "The file has over {limit} cells, so send a part of it.",
    "characters": "The file has over {limit} characters, so send a part of it.",
    "unpacked": "The file unpacks to over {limit} MB, so send a part of it.",
    "too_heavy": "The file takes too much time or memory to read, so send a part of it.",
    "image_size": "The image is over {limit} MB or {pixels} pixels a side, so send a smaller one.",
    "no_transcriber": "I cannot listen until the operator sets TRANSCRIBE_MODEL, so type your question.",
    "nothing_heard": "I heard no words, so record it again or type your question.",
    "nothing_seen": "I could not make out the image, so send it again or describe it in words.",
}


class BadFile(ToolError):
    def __init__(self, reason: str, **values: int) -> None:
        self.reason, self.values = reason, values
        super().__init__(SENTENCES[reason].format(**values))


@dataclass(frozen=True, slots=True)
class Table:
    name: str  # the sheet's; empty for a CSV file
    about: str  # for the model: its size, its columns, and any doubts about them
    sample: str  # its first rows and its last
    json: str  # the columns' names and then the rows, as one string, which costs next to nothing to load


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    pages: tuple[str, ...]
    tables: tuple[Table, ...] = ()
    printed: bool = False  # the pages are a PDF's own, and may be long; otherwise `paging.split` cut them
