"""Measures, wraps and shortens a chart's words and numbers.

Widths are in ems, multiples of the font's size.
"""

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
    """Returns a character's width, or None if no font has it."""
    for family in FAMILIES:
        font = get_font(findfont(family))
        if font.get_char_index(ord(character)):
            font.set_size(100, 72)
            return float(font.load_char(ord(character)).linearHoriAdvance) / 65_536 / 100
    return None


def ems(text: str) -> float:
    """Returns the width of the text's longest line."""
    return max(sum(_advance(character) or 0 for character in line) for line in text.split("\n"))


def lacking(text: str) -> str:
    """Returns the characters that no font has, except those that only join or style others."""
    visible = (c for c in dict.fromkeys(text) if unicodedata.category(c) not in ("Cf", "Mn"))
    return "".join(c for c in visible if _advance(c) is None)


def needs_chinese_font(text: str) -> bool:
    """Whether the text has a character that only the second of the fonts has."""
    first, second = (get_font(findfont(family)) for family in FAMILIES)
    return any(
        second.get_char_index(ord(c)) and not first.get_char_index(ord(c)) for c in text if c.isprintable()
    )


def is_shortened(shown: str, text: str) -> bool:
    """Whether `fitted` left out a part."""
    return shown.count(ELLIPSIS) > text.count(ELLIPSIS)


def fitted(text: str, width: float, lines: int = 1) -> str:
    """Wraps a text to `width`. What is still too long loses its middle, since the ends tell names apart."""
    text = "".join(c for c in text if c.isalpha() or _advance(c) is not None).strip()  # an emoji is a box
    done: list[str] = []
    while ems(text) > width and len(done) < lines - 1:
        end = _fitting_count(text, width)
        gaps = [n for n in range(end // 3 + 1, end + 1) if _may_break(text, n)]
        if gaps:
            end = gaps[-1]
        done.append(text[:end].rstrip())
        text = text[end:].lstrip()
    if ems(text) > width:
        head = _fitting_count(text, (width - 1) * 0.55)
        tail = _fitting_count(text[::-1], (width - 1) * 0.45)
        text = f"{text[:head].rstrip()}{ELLIPSIS}{text[-tail:].lstrip()}"
    return "\n".join([*done, text])


def _may_break(text: str, place: int) -> bool:
    before = text[place - 1]
    after = text[place : place + 1]
    return after == " " or before in "-_/" or unicodedata.east_asian_width(before) == "W"


def _fitting_count(text: str, width: float) -> int:
    """Returns how many of the first characters fit in `width`. One always does."""
    for count, character in enumerate(text):
        width -= ems(character)
        if width < 0:
            return max(count, 1)
    return len(text)


def _short_number(value: float, digits: int = 3) -> str:
    """Writes a number as 1234, 12.3k or 1.2e+18. Nothing under 10,000 loses a digit before the point."""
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
    """Writes numbers with as many digits as it takes to tell them apart."""
    for digits in range(3, 15):
        texts = [_short_number(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def ticks(values: Sequence[float]) -> list[str]:
    """Writes the evenly spaced values of an axis, each exactly."""
    step = abs(values[1] - values[0]) if len(values) > 1 else 1
    return [_short_number(0 if abs(value) < step / 1e6 else value, 13) for value in values]
