"""Embeds a font with PostScript outlines, such as the Chinese one. reportlab takes only TrueType outlines."""

import io
from functools import cache
from typing import Any

from fontTools.fontBuilder import FontBuilder  # type: ignore[import-untyped]
from fontTools.pens.cu2quPen import Cu2QuPen  # type: ignore[import-untyped]
from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable  # type: ignore[import-untyped]
from matplotlib.font_manager import findfont, get_font
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.path import Path
from reportlab.pdfbase.ttfonts import TTFont, TTFontFace  # type: ignore[import-untyped]

EM = 1_000  # the units of a PDF's glyphs


class OutlineFont(TTFont):  # type: ignore[misc]
    def __init__(self, path: str) -> None:
        template = findfont("DejaVu Sans")
        super().__init__(path, template)
        self.face = _OutlineFace(path, template)

    def stringWidth(self, text: str, size: float, encoding: str = "utf8") -> float:
        return sum(self.face.getCharWidth(ord(character)) for character in text) * size / EM


class _OutlineFace(TTFontFace):  # type: ignore[misc]
    """Has the line metrics of a TrueType `template`, and converts only the glyphs that a document uses."""

    def __init__(self, path: str, template: str) -> None:
        super().__init__(template)
        self.filename = path
        font = get_font(path)
        self.name = font.postscript_name.encode()
        self.charToGlyph = font.get_charmap()

    def getCharWidth(self, code: int) -> int:
        return _width(self.filename, code)

    def makeSubset(self, subset: list[int]) -> bytes:
        """Returns a TrueType font in which each place in `subset` is the code of its character."""
        names = [f"glyph{place}" for place in range(len(subset))]
        codes = dict(zip(names, subset, strict=True))
        glyphs = {name: _glyph(self.filename, code) for name, code in codes.items()}
        builder = FontBuilder(EM, isTTF=True)
        builder.setupGlyphOrder(names)
        builder.setupCharacterMap({})
        builder.font["cmap"].tables = [_byte_map(names)]
        builder.setupGlyf(glyphs)
        builder.setupHorizontalMetrics(
            {name: (self.getCharWidth(code), glyphs[name].xMin) for name, code in codes.items()}
        )
        builder.setupHorizontalHeader(ascent=round(self.ascent), descent=round(self.descent))
        builder.setupNameTable({"psName": self.name.decode()})
        builder.setupPost(keepGlyphNames=False)
        file = io.BytesIO()
        builder.save(file)
        return file.getvalue()


def _byte_map(names: list[str]) -> Any:
    table = CmapSubtable.newSubtable(6)
    table.platformID = 1
    table.platEncID = 0
    table.language = 0
    table.cmap = dict(enumerate(names))
    return table


def _loaded(path: str, code: int) -> tuple[FT2Font, Any]:
    font = get_font(path)
    font.set_size(EM, 72)
    return font, font.load_glyph(font.get_char_index(code), LoadFlags.NO_HINTING)


@cache
def _width(path: str, code: int) -> int:
    _, glyph = _loaded(path, code)
    return round(float(glyph.linearHoriAdvance) / 65_536)


def _glyph(path: str, code: int) -> Any:
    font, _ = _loaded(path, code)
    true_type = TTGlyphPen(None)
    pen = Cu2QuPen(true_type, max_err=1, reverse_direction=True)
    draw = {
        Path.MOVETO: pen.moveTo,
        Path.LINETO: pen.lineTo,
        Path.CURVE3: pen.qCurveTo,
        Path.CURVE4: pen.curveTo,
    }
    for numbers, step in Path(*font.get_path()).iter_segments(simplify=False):
        if step == Path.CLOSEPOLY:
            pen.closePath()
        else:
            draw[step](*zip(numbers[::2], numbers[1::2], strict=True))
    return true_type.glyph()
