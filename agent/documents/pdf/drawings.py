"""What the shapes and colours of a PDF's page say of its words: strokes through them, boxes beside them."""

import re
from bisect import bisect
from collections.abc import Callable
from ctypes import c_float, c_int, c_uint
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

from pypdfium2 import raw  # type: ignore[import-untyped]

from agent.documents.pdf.word_layout import Box, Word, mark, under
from agent.documents.text_styles import marked, red, tick

CLEAR, WHITE = "none", "ffffff"
MAX_BOXES = 300  # more are a chart's dots


@dataclass
class Drawings:
    drawn: bool = False  # anything but text
    pictured: float = 0  # the area under pictures
    figures: int = 0  # shapes that are more than a rule or a frame
    unseen: list[Box] = field(default_factory=list)  # where text is clear, or white on nothing
    boxes: list[Word] = field(default_factory=list)  # to tick


def read(page: Any, words: list[Word], upright: Callable[[Box], Box]) -> Drawings:
    """Marks the words that are struck out or red."""
    found, sides = Drawings(), [c_float() for _ in range(4)]
    by_height = sorted(words, key=lambda word: word.middle)
    middles = [word.middle for word in by_height]
    squares: list[Box] = []
    strokes: list[Box] = []
    grounds: list[Box] = []  # what white text may stand on
    struck: dict[int, tuple[Word, list[tuple[float, float]]]] = {}
    for n in range(raw.FPDFPage_CountObjects(page)):
        item = raw.FPDFPage_GetObject(page.raw, n)
        kind = raw.FPDFPageObj_GetType(item)
        colour = _ink(item) if kind == raw.FPDF_PAGEOBJ_TEXT else ""
        if colour and colour not in (CLEAR, WHITE) and not red(colour):
            continue
        raw.FPDFPageObj_GetBounds(item, *sides)
        left, bottom, right, top = box = upright(
            (sides[0].value, sides[1].value, sides[2].value, sides[3].value)
        )
        width, height = right - left, top - bottom
        found.drawn = found.drawn or not colour
        grounds += [box] * (not colour and min(width, height) > 2.5)
        if red(colour):
            mark(under(words, (left, bottom - 3, right, top + 3)), "in red")
        elif colour:
            backed = len(grounds) > MAX_BOXES or any(under([Word("", *box)], each) for each in grounds)
            found.unseen += [box] * (colour == CLEAR or not backed)
        elif kind != raw.FPDF_PAGEOBJ_PATH:
            found.pictured += width * height * _has_picture(item)
        elif height < 2.5 < width:
            first, last = bisect(middles, bottom - 20), bisect(middles, top + 20)
            for word in by_height[first:last]:
                level = 0.3 * word.height < bottom + height / 2 - word.bottom < 0.62 * word.height
                if level and left < word.right and word.left < right:
                    struck.setdefault(id(word), (word, []))[1].append((left, right))
        elif min(width, height) > 3 and max(width, height) < 20:
            square = abs(width - height) < 1.5 and width > 6 and _is_frame(item)
            (squares if square else strokes).append(box)
        else:
            found.figures += raw.FPDFPath_CountSegments(item) > 5
    for word, spans in struck.values():
        _strike(word, spans)
    if len(squares) + len(strokes) <= MAX_BOXES:
        found.boxes = _boxes(squares, strokes, words)
    return found


def _strike(word: Word, spans: list[tuple[float, float]]) -> None:
    """A new figure may follow the old one with no space. Digits are equally wide, so each has a place."""
    text = word.text if re.fullmatch(r"\W?\d[\d.,]*\W?", word.text) else [word.text]
    widths = [0.5 if part in ".,()" else 1 for part in text]
    unit = (word.right - word.left) / (sum(widths) or 1)
    middles = (
        word.left + unit * (end - width / 2) for end, width in zip(accumulate(widths), widths, strict=True)
    )
    word.text = "".join(
        marked(part, "struck out") if any(left <= middle <= right for left, right in spans) else part
        for part, middle in zip(text, middles, strict=True)
    )


def _boxes(squares: list[Box], strokes: list[Box], words: list[Word]) -> list[Word]:
    """A square is ticked by a stroke in it. One that holds a letter, such as an X, speaks for itself."""
    boxes: list[Word] = []
    marks = [Word("", *stroke) for stroke in strokes]
    for square in squares:
        box = Word(tick(under(marks, square)), *square)
        if not under(words + boxes, square) and any(box.level_with(word) for word in words):
            boxes.append(box)
    return boxes


def _is_frame(path: Any) -> bool:
    """An empty rectangle, as opposed to a cross, a tick or a chart's key."""
    filled, stroked, x, y, corners = c_int(), c_int(), c_float(), c_float(), []
    raw.FPDFPath_GetDrawMode(path, filled, stroked)
    if not stroked.value or (filled.value and _fill(path) != WHITE):
        return False
    for n in range(min(raw.FPDFPath_CountSegments(path), 9)):
        raw.FPDFPathSegment_GetPoint(raw.FPDFPath_GetPathSegment(path, n), x, y)
        corners.append((x.value, y.value))
    return len(corners) > 3 and all(a == c or b == d for (a, b), (c, d) in pairwise(corners))


def _ink(text: Any) -> str:
    return (
        CLEAR if raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE else _fill(text)
    )


def _fill(item: Any) -> str:
    r, g, b, alpha = c_uint(), c_uint(), c_uint(), c_uint(255)
    raw.FPDFPageObj_GetFillColor(item, r, g, b, alpha)
    return f"{r.value:02x}{g.value:02x}{b.value:02x}" if alpha.value else CLEAR


def _has_picture(item: Any) -> bool:
    if (kind := raw.FPDFPageObj_GetType(item)) != raw.FPDF_PAGEOBJ_FORM:
        return bool(kind == raw.FPDF_PAGEOBJ_IMAGE)
    return any(
        _has_picture(raw.FPDFFormObj_GetObject(item, n)) for n in range(raw.FPDFFormObj_CountObjects(item))
    )
