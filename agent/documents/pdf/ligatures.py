"""Restores the order of Arabic letters that a PDF draws as one glyph.

PDFium reverses a word into reading order, and wrongly reverses the letters within such a glyph too.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from ctypes import c_double, c_float
from functools import cache
from itertools import groupby
from typing import Any

from pypdfium2 import raw  # type: ignore[import-untyped]

from agent.documents.pdf.word_layout import Box

ARABIC = re.compile("[\u0621-\u065f\u0670-\u06d3]{2,}")
LAM_ALEF = re.compile("\u0644[\u0622\u0623\u0625\u0627]")  # they join in this order only
UNMAPPED = 0xFFFF  # no character


def in_order(word: str, boxes: list[Box], letters: Any, start: int) -> str:
    """Returns the word with its letters in reading order.

    `word` begins at `start` of PDFium's text page `letters`. The letters of one glyph have the same box.
    """
    boxes = list(boxes)
    for first, second in _spelled_lam_alefs(word, letters, start):
        boxes[second] = boxes[first]

    def mended(run: re.Match[str]) -> str:
        first = boxes[run.start()]
        last = boxes[run.end() - 1]
        # In a browser's PDF, PDFium may not turn the word at all.
        turned = not (run[0].isalpha() and first[0] < last[0] and first[2] < last[2])
        glyphs = []
        for _, group in groupby(range(*run.span()), key=boxes.__getitem__):
            places = list(group)
            glyph = word[places[0] : places[-1] + 1]
            if len(glyph) > 1:
                backwards = glyph[::-1]
                if LAM_ALEF.fullmatch(backwards) or (
                    turned and _is_reversed(glyph, letters, start + places[0])
                ):
                    glyph = backwards
            glyphs.append(glyph)
        return "".join(glyphs if turned else reversed(glyphs))

    return ARABIC.sub(mended, word)


def _spelled_lam_alefs(word: str, letters: Any, start: int) -> Iterator[list[int]]:
    """Yields the places of each lam and alef that form one glyph but have separate boxes.

    If a PDF spells a glyph out, each letter gets a part of its box, but all have its origin.
    """

    def origin(place: int) -> tuple[float, float]:
        x = c_double()
        y = c_double()
        raw.FPDFText_GetCharOrigin(letters, start + place, x, y)
        return x.value, y.value

    if _has_lam_and_alef(word):
        for _, group in groupby(range(len(word)), key=origin):
            places = list(group)
            if len(places) == 2 and _has_lam_and_alef(word[places[0] : places[1] + 1]):
                yield places


def _has_lam_and_alef(text: str) -> bool:
    return bool(LAM_ALEF.search(text) or LAM_ALEF.search(text[::-1]))


def _is_reversed(glyph: str, letters: Any, at: int) -> bool:
    """Whether PDFium has reversed the letters of this glyph.

    It has not if the font maps the glyph to one of Unicode's ligatures, which is spelled out afterwards.
    """
    if sum(map(str.isalpha, glyph)) < 2 or LAM_ALEF.fullmatch(glyph):
        return False
    font = raw.FPDFTextObj_GetFont(raw.FPDFText_GetTextObject(letters, at))
    return all(_width(font, code) == _width(font, UNMAPPED) for code in _ligatures().get(glyph, ()))


def _width(font: Any, code: int) -> float:
    width = c_float()
    raw.FPDFFont_GetGlyphWidth(font, code, 1, width)
    return width.value


@cache
def _ligatures() -> dict[str, list[int]]:
    """The codes of Unicode's presentation forms, by the letters that they stand for."""
    codes = defaultdict(list)
    for code in range(0xFB50, 0xFDFC):
        codes[unicodedata.normalize("NFKC", chr(code))].append(code)
    return codes
