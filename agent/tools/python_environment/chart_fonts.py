"""Makes matplotlib fall back to the fonts of charts, whichever font the code names."""

import logging
from contextlib import suppress
from typing import Any

from matplotlib.font_manager import FontManager, FontProperties, fontManager, get_font, ttfFontProperty
from matplotlib.mathtext import MathTextParser

from agent.writers.charts.lettering import FAMILIES, needs_chinese_font

_get_family = FontProperties.get_family
_set_file = FontProperties.set_file
_addfont = FontManager.addfont
_parse_math = MathTextParser.parse


def install() -> None:
    FontProperties.get_family = _family_with_fallbacks  # type: ignore[method-assign]
    FontProperties.set_file = _set_family_of_file  # type: ignore[method-assign]
    FontManager.addfont = _add_if_there  # type: ignore[method-assign]
    MathTextParser.parse = _parse_in_fitting_font  # type: ignore[method-assign]
    # It would report a missing font for each label. A letter that no font has is still warned of.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def _family_with_fallbacks(self: FontProperties) -> list[str]:
    return list(dict.fromkeys([*_get_family(self), *FAMILIES]))


def _set_family_of_file(self: FontProperties, file: Any) -> None:
    """Asks for the file's font by its family, since a font that is given as a file has no fallback."""
    _set_file(self, None)
    if file is None:
        return
    with suppress(OSError):
        font = ttfFontProperty(get_font(file))
        if all(known.fname != font.fname for known in fontManager.ttflist):
            _addfont(fontManager, file)
        self.set_family(font.name)
        self.set_style(font.style)  # type: ignore[arg-type]
        self.set_weight(font.weight)


def _parse_in_fitting_font(self: Any, s: str, dpi: float = 72, prop: Any = None, **options: Any) -> Any:
    """The words around a formula are drawn in one font, with no fallback."""
    if prop and needs_chinese_font(s):
        prop = prop.copy()
        prop.set_family(FAMILIES[-1])
    return _parse_math(self, s, dpi, prop, **options)


def _add_if_there(self: FontManager, path: Any) -> None:
    with suppress(OSError):
        _addfont(self, path)
