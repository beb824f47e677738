"""A chart's words and numbers, made to fit."""

import unicodedata
from collections.abc import Sequence
from functools import cache

from matplotlib.font_manager import findfont, fontManager, get_font
from noto_cjk_sans_jp_regular import FONT_PATH  # type: ignore[import-untyped]

FAMILIES = ["DejaVu Sans", "Noto Sans CJK JP"]
ELLIPSIS = "…"
SUFFIXES = ("", "k", "M", "B", "T")

fontManager.addfont(str(FONT_PATH))


@cache
def _advance(character: str) -> float | None:
    """In ems. None if no font has it."""
    for family in FAMILIES:
        font = get_font(findfont(family))
        if font.get_char_index(ord(character)):
            font.set_size(100, 72)
            return float(font.load_char(ord(character)).linearHoriAdvance) / 65_536 / 100
    return None


def ems(text: str) -> float:
    """The width of its longest line."""
    return max(sum(_advance(character) or 0 for character in line) for line in text.split("\n"))


def lacking(text: str) -> str:
    """The characters that no font has, without those that only join or style others."""
    visible = (c for c in dict.fromkeys(text) if unicodedata.category(c) not in ("Cf", "Mn"))
    return "".join(c for c in visible if _advance(c) is None)


def is_shortened(shown: str, text: str) -> bool:
    """Whether `fitted` left out a part."""
    return shown.count(ELLIPSIS) > text.count(ELLIPSIS)


def fitted(text: str, width: float, lines: int = 1) -> str:
    """Wrapped to `width` ems. What is still too long loses its middle, since ends tell names apart."""
    text = "".join(c for c in text if c.isalpha() or _advance(c) is not None).strip()  # an emoji is a box
    done: list[str] = []
    while ems(text) > width and len(done) < lines - 1:
        end = _fitting(text, width)
        gaps = [n for n in range(end // 3 + 1, end + 1) if _may_break(text, n)]
        end = gaps[-1] if gaps else end
        done.append(text[:end].rstrip())
        text = text[end:].lstrip()
    if ems(text) > width:
        head, tail = _fitting(text, (width - 1) * 0.55), _fitting(text[::-1], (width - 1) * 0.45)
        text = f"{text[:head].rstrip()}{ELLIPSIS}{text[-tail:].lstrip()}"
    return "\n".join([*done, text])


def _may_break(text: str, place: int) -> bool:
    before, after = text[place - 1], text[place : place + 1]
    return after == " " or before in "-_/" or unicodedata.east_asian_width(before) == "W"


def _fitting(text: str, width: float) -> int:
    for count, character in enumerate(text):
        if (width := width - ems(character)) < 0:
            return max(count, 1)
    return len(text)


def short(value: float, digits: int = 3) -> str:
    """Such as 1234, 12.3k or 1.2e+18. Nothing under 10,000 loses a whole digit."""
    rounded = float(f"{value:.{digits}g}")
    size = abs(rounded)
    if size >= 1000 ** len(SUFFIXES) or 0 < size < 1e-4:
        text = f"{rounded:.{digits}g}"
    elif size < 10_000:
        text = f"{value + 0:.{max(digits, 4)}g}"
    else:
        power = (len(f"{size:.0f}") - 1) // 3
        text = f"{rounded / 1000**power:.{digits}g}{SUFFIXES[power]}"
        if len(text.partition(".")[2]) > 3 * power:  # 1.000001M is no shorter
            text = f"{rounded:,.15g}".replace(",", "\u202f")
    return "−" + text[1:] if text.startswith("-") else text


def distinct(values: Sequence[float]) -> list[str]:
    """With as many digits as it takes to tell them apart."""
    for digits in range(3, 15):
        if len(set(texts := [short(value, digits) for value in values])) == len(set(values)):
            break
    return texts


def ticks(values: Sequence[float]) -> list[str]:
    """Evenly spaced values, each exactly."""
    step = abs(values[1] - values[0]) if len(values) > 1 else 1
    return [short(0 if abs(value) < step / 1e6 else value, 13) for value in values]
