"""Lays style marks over a text that anydoc has converted.

This is for the binary formats, which cannot be amended before they are converted.
"""

import re
from typing import NamedTuple

from agent.documents.text_styles import SIGNS, aside

CONTEXT = 16  # the characters on each side by which a place is known


LINE_END = re.compile("[\r\x07\x0b\x0c]")  # of a paragraph, a cell, a line or a page
LINE = re.compile("[^\r\x07\x0b\x0c]+|^$")


class Span(NamedTuple):
    """A stretch of the file's own text, and what to put before and after it."""

    start: int
    end: int
    before: str
    after: str = ""
    replaces: bool = False  # `before` takes the place of what it covers


class _Edit(NamedTuple):
    start: int
    end: int
    text: str  # takes the place of what lies between them


def overlaid(text: str, source: str, spans: list[Span]) -> str:
    """Applies the spans of `source`, the file's own text, to the converted `text`.

    Each is found by the characters around it, whatever the spacing. One that is not found is quoted at the
    end.
    """
    if not spans:
        return text
    overlay = _Overlay(text, source)
    for span in sorted(span for span in spans if span.before or span.after):
        for line in LINE.finditer(source[span.start : span.end]):
            overlay.add(span._replace(start=span.start + line.start(), end=span.start + line.end()))
    return overlay.result()


class _Overlay:
    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        # The search runs on the text without spaces and marks. `_places` leads back to the real text.
        self._places = [found.start() for found in re.finditer(rf"[^\s{SIGNS}]", text)]
        self._dense = "".join(text[place] for place in self._places)
        self._cursor = 0  # in `_dense`, after the last span that was found
        self._edits: list[_Edit] = []
        self._missed: list[str] = []

    def add(self, span: Span) -> None:
        """Places a span that lies within one line. Spans must come in order."""
        words = self._source[span.start : span.end]
        own = _without_spaces(words)
        if words and not own:
            return
        left = LINE_END.split(self._source[max(0, span.start - 200) : span.start])[-1]
        right = LINE_END.split(self._source[span.end : span.end + 200])[0]
        lead = _without_spaces(left)[-CONTEXT:]
        rest = _without_spaces(right)[:CONTEXT]
        # If the context on both sides does not match, that on one side may.
        for head, tail in ((lead, rest), (lead, ""), ("", rest)):
            drops_all_context = (lead or rest) and not (head or tail)
            wanted = head + own + tail
            if drops_all_context or not wanted:
                continue
            found = self._dense.find(wanted, max(0, self._cursor - CONTEXT))
            if found < 0:
                continue
            self._cursor = found + len(head)
            if own:
                self._wrap(span, len(own))
            elif head:
                self._insert_after_word(span, after_space=left.rstrip("\0")[-1].isspace())
            else:
                at = self._places[self._cursor]
                self._edits.append(_Edit(at, at, span.before + span.after))
            return
        kept = "" if span.replaces else words
        quoted = f"{left[-40:]}{span.before}{kept}{span.after}{right[:40]}"
        self._missed.append(aside("In the original", re.sub("[\0-\x1f]", "", quoted)))

    def _wrap(self, span: Span, length: int) -> None:
        start = self._places[self._cursor]
        end = self._places[self._cursor + length - 1] + 1
        self._edits.append(_Edit(start, end if span.replaces else start, span.before))
        self._edits.append(_Edit(end, end, span.after))
        self._cursor += length

    def _insert_after_word(self, span: Span, after_space: bool) -> None:
        """Inserts an empty span, such as a form field, with one space before it."""
        at = self._places[self._cursor - 1] + 1
        if after_space and self._text[at : at + 1] == " ":
            at += 1
        space = "" if self._text[at - 1] == " " else " "
        self._edits.append(_Edit(at, at, space + span.before + span.after))

    def result(self) -> str:
        pieces = []
        done = 0
        for edit in sorted(self._edits, key=lambda edit: edit.start):
            pieces += [self._text[done : edit.start], edit.text]
            done = max(done, edit.end)
        return "".join([*pieces, self._text[done:], *self._missed])


def _without_spaces(text: str) -> str:
    return re.sub("[\0-\x20\\s]", "", text)
