"""Makes every font of reportlab fall back to the fonts of charts. By itself it draws a box, and says nothing.

A font that the code names and that is not here gets a stand-in.
"""

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.font_manager import FontProperties, findfont
from noto_cjk_sans_jp_regular import FONT_PATH  # type: ignore[import-untyped]
from reportlab.lib import fonts  # type: ignore[import-untyped]
from reportlab.pdfbase import cidfonts, pdfmetrics, ttfonts  # type: ignore[import-untyped]
from reportlab.pdfbase.ttfonts import TTFError, TTFont  # type: ignore[import-untyped]

from agent.tools.python_environment.outline_font import OutlineFont
from agent.tools.python_environment.right_to_left import as_drawn

# The families that every PDF reader has, and that hold only Western European letters.
STANDARD = {
    "DejaVu Sans": ("Helvetica", "Helvetica-Bold", "Helvetica-Oblique", "Helvetica-BoldOblique"),
    "DejaVu Serif": ("Times-Roman", "Times-Bold", "Times-Italic", "Times-BoldItalic"),
    "DejaVu Sans Mono": ("Courier", "Courier-Bold", "Courier-Oblique", "Courier-BoldOblique"),
}
SANS = "DejaVu Sans"

lacking: dict[str, None] = {}  # the characters that were drawn as boxes
replaced: dict[str, None] = {}  # the fonts that got a stand-in

_find_font = pdfmetrics.findFontAndRegister
_family_and_style = fonts.ps2tt


class _StandardFont:
    """One of the standard fonts, with the methods by which reportlab draws a TrueType font."""

    def __init__(self, name: str) -> None:
        self._font = pdfmetrics.Font(f"{name} alone", name, "WinAnsiEncoding")
        pdfmetrics.registerFont(self._font)
        self.face = self._font.face
        self.stringWidth = self._font.stringWidth

    def splitString(self, text: str, doc: Any) -> list[tuple[int, bytes]]:
        return [(0, text.encode("cp1252"))]

    def getSubsetInternalName(self, subset: int, doc: Any) -> Any:
        return doc.getInternalFontName(self._font.fontName)


class CoveringFont(TTFont):  # type: ignore[misc]
    """Draws each word in its own font if that has all the letters, and otherwise in DejaVu or Noto."""

    def __init__(self, name: str, own: Any, family: str, style: str) -> None:
        self.fontName = name
        self.face = own.face
        self.shapable = False
        self._own = own
        self._family = family
        self._style = style
        self._fonts_of = lru_cache(10_000)(self._choose_fonts)

    def stringWidth(self, text: str | bytes, size: float, encoding: str = "utf8") -> float:
        return float(sum(font.stringWidth(run, size) for font, run in self._runs(text)))

    def splitString(self, text: str | bytes, doc: Any, encoding: str = "utf-8") -> list[tuple[Any, bytes]]:
        """Returns the pieces to draw. reportlab only compares their keys, and hands them back."""
        pieces = []
        for font, run in self._runs(text):
            lacking.update({character: None for character in run if not _has(font, character)})
            pieces += [((font, subset), codes) for subset, codes in font.splitString(run, doc)]
        # Even an empty line must set the font, which brings the spacing of lines with it.
        return pieces or [((self._own, 0), b"")]

    def getSubsetInternalName(self, subset: tuple[Any, int], doc: Any) -> Any:
        font, number = subset
        return font.getSubsetInternalName(number, doc)

    def _runs(self, text: str | bytes) -> list[tuple[Any, str]]:
        line = text.decode() if isinstance(text, bytes) else text
        if line.isascii() and line.isprintable() and isinstance(self._own, _StandardFont):
            return [(self._own, line)]
        line = as_drawn(unicodedata.normalize("NFC", line))
        # By words, since a paragraph is measured by words and drawn by lines.
        letters = [pair for word in re.split(r"(\s)", line) for pair in self._fonts_of(word)]
        runs = groupby(letters, key=lambda pair: pair[0])
        return [(font, "".join(character for _, character in run)) for font, run in runs]

    def _choose_fonts(self, word: str) -> list[tuple[Any, str]]:
        if word.isspace() and not _has(self._own, word):
            word = " "
        if all(_has(self._own, character) for character in word):
            return [(self._own, character) for character in word]
        chosen = []
        for character in word:
            font = self._fallback_for(character)
            if font or unicodedata.category(character) not in ("Cc", "Cf", "Mn"):
                chosen.append((font or _dejavu(SANS, ""), character))
        return chosen

    def _fallback_for(self, character: str) -> Any:
        for font in (_dejavu(self._family, self._style), self._own, _dejavu(SANS, "")):
            if _has(font, character):
                return font
        chinese = _font_in(str(FONT_PATH))
        return chinese if _has(chinese, character) else None


class _FontFromFile(CoveringFont):
    """Takes the place of TTFont."""

    def __init__(self, name: str, filename: Any, *args: Any, **options: Any) -> None:
        try:
            own = TTFont(f"{name} alone", filename, *args, **options)
        except (TTFError, OSError):
            own = _other_than_true_type(str(filename))
        super().__init__(name, own, SANS, _style_in(own.face.name.decode()))


class _FontByName(CoveringFont):
    """Takes the place of UnicodeCIDFont, which embeds nothing and so depends on the reader's own fonts."""

    def __init__(self, face: str, *_: Any, **__: Any) -> None:
        style = _style_in(face)
        super().__init__(face, _dejavu(SANS, style), SANS, style)


def install() -> None:
    for family, names in STANDARD.items():
        for name in names:
            pdfmetrics.registerFont(CoveringFont(name, _StandardFont(name), family, _style_in(name)))
        pdfmetrics.registerFontFamily(names[0], *names)
    ttfonts.TTFont = _FontFromFile
    cidfonts.UnicodeCIDFont = _FontByName
    pdfmetrics.findFontAndRegister = _find_or_stand_in
    fonts.ps2tt = _family_and_style_of_any
    _font_in(str(FONT_PATH))


def _has(font: Any, character: str) -> bool:
    if isinstance(font, _StandardFont):
        return unicodedata.category(character) != "Cc" and bool(character.encode("cp1252", "ignore"))
    return bool(font.face.charToGlyph.get(ord(character)))


def _style_in(name: str) -> str:
    """Returns "b", "i", both or neither, as a font's name tells."""
    bold = "b" if "bold" in name.lower() else ""
    italic = "i" if re.search("italic|oblique", name.lower()) else ""
    return bold + italic


@cache
def _dejavu(family: str, style: str) -> Any:
    weight = "bold" if "b" in style else "normal"
    return _font_in(findfont(FontProperties(family, "italic" if "i" in style else "normal", weight=weight)))


@cache
def _font_in(path: str) -> Any:
    try:
        return TTFont(path, path)
    except TTFError:
        return OutlineFont(path)


def _other_than_true_type(path: str) -> Any:
    """Returns the font in a file that reportlab cannot open, or else a stand-in."""
    with suppress(OSError, RuntimeError):
        return OutlineFont(path)
    name = Path(path).name
    stand_in = _dejavu(SANS, _style_in(name))
    if Path(stand_in.face.filename).name != name:
        replaced[name] = None
    return stand_in


def _find_or_stand_in(name: str) -> Any:
    with suppress(KeyError):
        return _find_font(name)
    replaced[name] = None
    pdfmetrics.registerFont(_FontByName(name))
    return pdfmetrics.getFont(name)


def _family_and_style_of_any(name: str) -> Any:
    """A paragraph asks this before it asks for the font."""
    with suppress(ValueError):
        return _family_and_style(name)
    pdfmetrics.getFont(name)
    return _family_and_style(name)
