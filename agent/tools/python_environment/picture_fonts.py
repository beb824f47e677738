"""Gives Pillow the fonts of charts, where the code names no font or one that is not here."""

import io
from pathlib import Path
from typing import Any

from matplotlib.font_manager import findfont
from noto_cjk_sans_jp_regular import FONT_PATH  # type: ignore[import-untyped]
from PIL import ImageFont
from PIL.ImageFont import FreeTypeFont

from agent.writers.charts.lettering import needs_chinese_font

DEFAULT_SIZE = 10  # as in Pillow

_truetype = ImageFont.truetype


class _StandIn(FreeTypeFont):
    """Pillow draws a text in one font, so this picks the font for each text."""

    def __init__(self, size: float) -> None:
        super().__init__(str(findfont("DejaVu Sans")), size)

    def getlength(self, text: Any, *args: Any, **options: Any) -> Any:
        return FreeTypeFont.getlength(self._for(text), text, *args, **options)

    def getbbox(self, text: Any, *args: Any, **options: Any) -> Any:
        return FreeTypeFont.getbbox(self._for(text), text, *args, **options)

    def getmask2(self, text: Any, *args: Any, **options: Any) -> Any:
        return FreeTypeFont.getmask2(self._for(text), text, *args, **options)

    def _for(self, text: Any) -> FreeTypeFont:
        return FreeTypeFont(FONT_PATH, self.size) if needs_chinese_font(str(text)) else self


def install() -> None:
    ImageFont.truetype = _font_or_stand_in
    ImageFont.load_default = _default_font


def _font_or_stand_in(font: Any, size: float = DEFAULT_SIZE, *args: Any, **options: Any) -> FreeTypeFont:
    try:
        if isinstance(font, str | Path) and Path(font).is_file():
            font = io.BytesIO(Path(font).read_bytes())  # FreeType would open it from C, and find a stub
        return _truetype(font, size, *args, **options)
    except OSError:
        return _StandIn(size)


def _default_font(size: float | None = None) -> FreeTypeFont:
    return _StandIn(size or DEFAULT_SIZE)
