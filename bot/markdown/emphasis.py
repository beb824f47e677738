"""Decides which runs of `*`, `_` and `~` pair up as styles.

This is stricter than CommonMark, because a model's prose is full of arithmetic, globs and identifiers: where
a mark could be content, it stays.
"""

import re
from dataclasses import dataclass

from bot.markdown.text import Span

_NOT_PUNCTUATION = re.compile(r"[^!-/:-@\[-`{-~]")
_STYLES = {"*": "italic", "_": "italic", "**": "bold", "__": "bold", "~~": "strikethrough"}
_LOOK_INSIDE = 200  # characters of a pair that decide whether it is one
_LOOK_BACK = 3  # unpaired runs that a closing one may pass over


@dataclass(slots=True)
class Piece:
    """A stretch of a paragraph, with the styles that end before it and those that begin after it."""

    text: str
    spans: tuple[Span, ...] = ()
    closes: tuple[str, ...] = ()
    opens: tuple[str, ...] = ()


class Emphasis:
    def __init__(self, source: str) -> None:
        self._source = source
        self._open: list[tuple[Piece, int, int]] = []  # with each run's start and end

    def run(self, start: int, end: int) -> Piece:
        """Takes the next run of marks.

        Marks that pair up, now or later, are removed from the piece's text.
        """
        marks = self._source[start:end]
        piece = Piece(marks)
        before = self._source[start - 1 : start] or " "
        after = self._source[end : end + 2].ljust(2)
        if self._open and _may_close(before, marks, after):
            while piece.text and self._pair(piece, start, end):
                pass
        if piece.text and _may_open(before, marks, after[0]):
            self._open.append((piece, start, end))
        return piece

    def _pair(self, closing: Piece, start: int, end: int) -> bool:
        """Pairs one or two marks of a closing run with a run that is open. Returns whether it could."""
        mark = closing.text[0]
        for index in reversed(range(max(len(self._open) - _LOOK_BACK, 0), len(self._open))):
            opening, opening_start, opening_end = self._open[index]
            if opening.text[0] != mark:
                continue
            # One star and two never pair, so `**A* search**` keeps its star.
            if (opening_end - opening_start) + (end - start) == 3:
                continue
            count = min(len(opening.text), len(closing.text), 2)
            marks = mark * count
            if marks not in _STYLES:
                continue
            if self._is_content(marks, opening_end, start, end):
                del self._open[index:]
                return False
            opening.text = opening.text[count:]
            closing.text = closing.text[count:]
            opening.opens += (_STYLES[marks],)
            closing.closes += (_STYLES[marks],)
            still_open = index + 1 if opening.text else index
            del self._open[still_open:]
            return True
        return False

    def _is_content(self, marks: str, inside: int, start: int, end: int) -> bool:
        """Whether marks around the text from `inside` to `start` are meant literally."""
        inner = self._source[inside : min(start, inside + _LOOK_INSIDE)]
        if not _NOT_PUNCTUATION.search(inner):  # `*-*`, but not `**+**`
            return not _is_strong(marks) or inner in ("/", ".")
        if " " not in inner:
            return marks == "__"  # `__init_subclass__`
        edges = self._source[start - 1] + self._source[end : end + 1]
        # `**kwargs and x**y`, unlike `**A**pple`
        return marks != "~~" and len(edges) == 2 and edges.isascii() and edges.isalnum()


def _is_strong(marks: str) -> bool:
    return len(marks) > 1 and marks[0] != "_"


def _may_open(before: str, marks: str, after: str) -> bool:
    if after.isspace() or after in ",;)]}" or (before == after and before in "\"'"):
        return False
    if marks[0] == "~":
        return True
    if _is_strong(marks):
        # From Thai upward come the scripts that put no spaces between words.
        if max(before, after) >= "\u0e00" and before != "\\":
            return True
        if before in "/:,-.=!?;$+#<|" and (after.isalnum() or after == "$"):
            return True
    elif after in "./":
        return False
    return before.isspace() or before in "([\"'*_~>" or not (before.isascii() or before.isalnum())


def _may_close(before: str, marks: str, after: str) -> bool:
    if before.isspace() or before in "\\([{^":
        return False
    if marks[0] == "~":
        return True
    if _is_strong(marks):
        return not (before == "/" and after[0] in "/.") and not (before.isalnum() and after[0].isdigit())
    continues = after[0].isalnum() or after[0] in "([{" or (after[0] in "./" and after[1].isalnum())
    return before != "/" and not continues
