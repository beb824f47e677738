"""Which runs of `*`, `_` and `~` pair up as styles.

This is stricter than CommonMark, because a model's prose is full of arithmetic, globs and identifiers: where
a mark could be content, it stays.
"""

import re
from dataclasses import dataclass

from bot.markdown.text import Span

_NOT_PUNCTUATION = re.compile(r"[^!-/:-@\[-`{-~]")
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
        """The next run of marks. Pairing takes marks out of its text, now or later."""
        marks = self._source[start:end]
        piece = Piece(marks)
        before, after = self._source[start - 1 : start] or " ", self._source[end : end + 2].ljust(2)
        if self._open and _closes(before, marks, after):
            while piece.text and self._pair(piece, start, end):
                pass
        if piece.text and _opens(before, marks, after[0]):
            self._open.append((piece, start, end))
        return piece

    def _pair(self, closing: Piece, start: int, end: int) -> bool:
        for index in reversed(range(max(len(self._open) - _LOOK_BACK, 0), len(self._open))):
            opening, first, inside = self._open[index]
            mark, count = closing.text[0], min(len(opening.text), len(closing.text), 2)
            # One star and two never pair, so `**A* search**` keeps its star.
            if opening.text[0] != mark or (inside - first) + (end - start) == 3 or (mark, count) == ("~", 1):
                continue
            if self._is_content(mark * count, inside, start, end):
                del self._open[index:]
                return False
            style = "strikethrough" if mark == "~" else "bold" if count == 2 else "italic"
            opening.text, closing.text = opening.text[count:], closing.text[count:]
            opening.opens += (style,)
            closing.closes += (style,)
            del self._open[index + bool(opening.text) :]
            return True
        return False

    def _is_content(self, marks: str, inside: int, start: int, end: int) -> bool:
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


def _opens(before: str, marks: str, after: str) -> bool:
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


def _closes(before: str, marks: str, after: str) -> bool:
    if before.isspace() or before in "\\([{^":
        return False
    if marks[0] == "~":
        return True
    if _is_strong(marks):
        return not (before == "/" and after[0] in "/.") and not (before.isalnum() and after[0].isdigit())
    continues = after[0].isalnum() or after[0] in "([{" or (after[0] in "./" and after[1].isalnum())
    return before != "/" and not continues
