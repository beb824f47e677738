"""Reads what the shapes and colours of a PDF's page say about its words.

A stroke may strike a word out, a square beside it may be ticked, and white text may be hidden.
"""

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

CLEAR = "none"
WHITE = "ffffff"
MAX_BOXES = 300  # more are a chart's dots


@dataclass
class Drawings:
    drawn: bool = False  # whether the page has anything but text
    picture_area: float = 0  # the area under pictures
    figures: int = 0  # shapes that are more than a rule or a frame
    unseen: list[Box] = field(default_factory=list)  # where text is clear, or white on nothing
    boxes: list[Word] = field(default_factory=list)  # tick boxes, as ☐ or ☒


def read(page: Any, words: list[Word], upright: Callable[[Box], Box]) -> Drawings:
    """Goes through the page's objects, and marks the words that are struck out or red.

    `upright` rotates a box as the words were rotated.
    """
    found = Drawings()
    sides = [c_float() for _ in range(4)]
    by_height = sorted(words, key=lambda word: word.middle)
    middles = [word.middle for word in by_height]
    squares: list[Box] = []
    strokes: list[Box] = []
    backgrounds: list[Box] = []  # what white text may stand on
    struck: dict[int, tuple[Word, list[tuple[float, float]]]] = {}
    for n in range(raw.FPDFPage_CountObjects(page)):
        item = raw.FPDFPage_GetObject(page.raw, n)
        kind = raw.FPDFPageObj_GetType(item)
        colour = _text_colour(item) if kind == raw.FPDF_PAGEOBJ_TEXT else ""
        if colour and colour not in (CLEAR, WHITE) and not red(colour):
            continue
        raw.FPDFPageObj_GetBounds(item, *sides)
        box = upright((sides[0].value, sides[1].value, sides[2].value, sides[3].value))
        left, bottom, right, top = box
        width = right - left
        height = top - bottom
        if not colour:  # it is no text
            found.drawn = True
            if min(width, height) > 2.5:
                backgrounds.append(box)
        if red(colour):
            mark(under(words, (left, bottom - 3, right, top + 3)), "in red")
        elif colour:
            if colour == CLEAR or not _has_background(box, backgrounds):
                found.unseen.append(box)
        elif kind != raw.FPDF_PAGEOBJ_PATH:
            if _has_picture(item):
                found.picture_area += width * height
        elif height < 2.5 < width:  # a horizontal line
            first = bisect(middles, bottom - 20)
            last = bisect(middles, top + 20)
            for word in by_height[first:last]:
                at_mid_height = 0.3 * word.height < bottom + height / 2 - word.bottom < 0.62 * word.height
                if at_mid_height and left < word.right and word.left < right:
                    _, lines = struck.setdefault(id(word), (word, []))
                    lines.append((left, right))
        elif min(width, height) > 3 and max(width, height) < 20:  # the size of a tick box
            if abs(width - height) < 1.5 and width > 6 and _is_frame(item):
                squares.append(box)
            else:
                strokes.append(box)
        elif raw.FPDFPath_CountSegments(item) > 5:
            found.figures += 1
    for word, spans in struck.values():
        _strike(word, spans)
    if len(squares) + len(strokes) <= MAX_BOXES:
        found.boxes = _tick_boxes(squares, strokes, words)
    return found


def _has_background(box: Box, backgrounds: list[Box]) -> bool:
    if len(backgrounds) > MAX_BOXES:  # too many to search, and one is likely
        return True
    text = [Word("", *box)]
    return any(under(text, background) for background in backgrounds)


def _strike(word: Word, spans: list[tuple[float, float]]) -> None:
    """Marks a word as struck out where the lines in `spans` cross it.

    A number is marked digit by digit, since a new figure may follow the old one with no space. Digits are
    equally wide, so the place of each is known.
    """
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


def _tick_boxes(squares: list[Box], strokes: list[Box], words: list[Word]) -> list[Word]:
    """Returns the squares that stand in a line of text, ticked if a stroke lies in them.

    A square that holds a letter, such as an X, is left out, since the letter is read anyway.
    """
    boxes: list[Word] = []
    marks = [Word("", *stroke) for stroke in strokes]
    for square in squares:
        box = Word(tick(under(marks, square)), *square)
        if not under(words + boxes, square) and any(box.level_with(word) for word in words):
            boxes.append(box)
    return boxes


def _is_frame(path: Any) -> bool:
    """Whether a path is an empty rectangle, as opposed to a cross, a tick or a chart's key."""
    filled = c_int()
    stroked = c_int()
    x = c_float()
    y = c_float()
    corners = []
    raw.FPDFPath_GetDrawMode(path, filled, stroked)
    if not stroked.value or (filled.value and _fill_colour(path) != WHITE):
        return False
    for n in range(min(raw.FPDFPath_CountSegments(path), 9)):
        raw.FPDFPathSegment_GetPoint(raw.FPDFPath_GetPathSegment(path, n), x, y)
        corners.append((x.value, y.value))
    return len(corners) > 3 and all(a == c or b == d for (a, b), (c, d) in pairwise(corners))


def _text_colour(text: Any) -> str:
    if raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
        return CLEAR
    return _fill_colour(text)


def _fill_colour(item: Any) -> str:
    r = c_uint()
    g = c_uint()
    b = c_uint()
    alpha = c_uint(255)
    raw.FPDFPageObj_GetFillColor(item, r, g, b, alpha)
    return f"{r.value:02x}{g.value:02x}{b.value:02x}" if alpha.value else CLEAR


def _has_picture(item: Any) -> bool:
    kind = raw.FPDFPageObj_GetType(item)
    if kind != raw.FPDF_PAGEOBJ_FORM:
        return bool(kind == raw.FPDF_PAGEOBJ_IMAGE)
    return any(
        _has_picture(raw.FPDFFormObj_GetObject(item, n)) for n in range(raw.FPDFFormObj_CountObjects(item))
    )
