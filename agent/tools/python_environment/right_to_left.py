"""Joins Arabic letters and orders right-to-left text, once."""

import unicodedata
from typing import Any

import arabic_reshaper  # type: ignore[import-untyped]
import bidi  # type: ignore[import-untyped]
import bidi.algorithm  # type: ignore[import-untyped]

_get_display = bidi.get_display
_reshaper = arabic_reshaper.ArabicReshaper({"delete_harakat": False, "shift_harakat_position": True})


def as_drawn(line: str) -> str:
    """Returns the line's letters in the forms and the order in which they stand from left to right."""
    if not any(unicodedata.bidirectional(character) in ("R", "AL") for character in line):
        return line
    return str(_get_display(_reshaper.reshape(line)))


def install() -> None:
    """Disarms the usual recipe. Charts and PDFs order text themselves, so it would come out reversed."""
    bidi.get_display = _unchanged
    bidi.algorithm.get_display = _unchanged
    arabic_reshaper.reshape = _unchanged


def _unchanged(text: str, *_: Any, **__: Any) -> str:
    return text
