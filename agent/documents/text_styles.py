"""Puts the style of a text into words, such as raised, struck out, hidden, or in a font of symbols.

A reader wraps text in a pair of Unicode's noncharacters, which pass through a converter untouched. `spelled`
then joins neighbours that look alike and turns each pair into what the model reads.
"""

import re
from collections.abc import Iterable


def _glyphs(codes: str, glyphs: str) -> dict[int, str]:
    return dict(zip(map(ord, codes), glyphs, strict=True))


# For each font of symbols, the character that each code is drawn as.
FONTS = {
    "symbol": dict(
        enumerate(
            " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
            0x20,
        )
    )
    | dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑", 0xA0))
    | _glyphs("ñò", "〉∫"),
    "wingdings": _glyphs("þýx¨opqrüûJKLln¡¤§\x9fßàáâçèéêØ«(*CDv", "☑☒☒☐☐☐☐☐✓✗☺😐☹●■○◉▪•←→↑↓←→↑↓➢★☎✉👍👎❖"),
    "wingdings 2": _glyphs("OPQRST£*\x97\x98\x99", "✗✓☒☑☒☒☐☐•●○"),
    "webdings": _glyphs("arcgn", "✓✗☐■●"),
    "zapfdingbats": {code: chr(0x26E0 + code) for code in range(0x21, 0x7F)} | _glyphs("Hlnstu", "★●■▲▼◆"),
}
SHIFTED = {
    "raised": ("^", _glyphs("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ")),
    "lowered": ("_", _glyphs("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")),
}
EMPHASIS = {"italic": "*", "bold": "**"}
NAMED = ["underlined", "in red", "highlighted", "struck out", "inserted", "deleted", "hidden"]
KINDS = [*FONTS, *SHIFTED, *EMPHASIS, *NAMED]  # from the innermost
OPEN = {kind: chr(0xFDD0 + 2 * n) for n, kind in enumerate(KINDS)}
CLOSE = {kind: chr(0xFDD1 + 2 * n) for n, kind in enumerate(KINDS)}
SIGNS = "\ufdd0-\ufdef"  # for a character class
AS_IT_IS = re.compile(r"st|nd|rd|th|[*†‡®™°]+|\[.*\]")  # raised or not, these mean the same


def around(kinds: Iterable[str | None]) -> tuple[str, str]:
    """Returns the marks that go before and after a text in these styles.

    What is not in KINDS adds nothing.
    """
    known = sorted({kind for kind in kinds if kind in OPEN and kind}, key=KINDS.index)
    return "".join(OPEN[kind] for kind in reversed(known)), "".join(CLOSE[kind] for kind in known)


def marked(text: str, *kinds: str | None) -> str:
    """Wraps a text in the marks of these styles."""
    return text.join(around(kinds))


def red(colour: str | None) -> str | None:
    """Returns the style "in red" for a red RRGGBB colour. Other colours seldom carry a meaning."""
    found = re.fullmatch(r"#?([0-9a-fA-F]{6})", colour or "")
    if not found:
        return None
    r, g, b = bytes.fromhex(found[1])
    return "in red" if r >= 0xB0 and max(g, b) <= 0x40 else None


def moved(half_points: str | int | None, text: str) -> str | None:
    """Returns the style of a figure that was shifted up or down by hand. A slight shift means nothing."""
    shift = int(half_points or 0) if re.fullmatch(r"-?\d+", str(half_points)) else 0
    if abs(shift) < 4 or not re.fullmatch(r"[-+−–]?\d{0,3}", text.strip()):
        return None
    return shifted(shift)


def shifted(rise: float) -> str | None:
    """Returns the style of a text whose baseline is moved up by `rise`."""
    if rise > 0:
        return "raised"
    return "lowered" if rise < 0 else None


def tick(ticked: object) -> str:
    return "☒" if ticked else "☐"


def aside(label: str, text: str, author: str | None = None) -> str:
    """Writes what stands beside the text, such as a comment, in brackets. A blank text gives ""."""
    text = " ".join(text.split())
    if not text:
        return ""
    if author:
        label = f"{label} by {author}"
    return f" [{label}: {text}]"


def spelled(text: str) -> str:
    """Replaces all marks by what the model reads, such as x² or [deleted: 30]."""
    for kind in reversed(KINDS):
        if OPEN[kind] in text:
            text = re.sub(f"{CLOSE[kind]}( ?){OPEN[kind]}", r"\1", text)
    for kind in KINDS:
        pair = re.compile(f"{OPEN[kind]}([^{OPEN[kind]}{CLOSE[kind]}]*){CLOSE[kind]}")
        for _ in range(4):  # as in a power of a power
            if OPEN[kind] in text:
                text = pair.sub(lambda found: _spelled(kind, found[1]), text)  # noqa: B023
    return re.sub(f"[{SIGNS}]", "", text)


def _spelled(kind: str, text: str) -> str:
    """Writes a text in one style. The space around it stays outside."""
    core = text.strip()
    if not re.search(rf"[^\s{SIGNS}]", core):
        return text
    if kind in FONTS:
        written = "".join(_glyph(FONTS[kind], char) for char in core)
    elif kind in SHIFTED:
        written = _in_small_characters(kind, core)
    elif kind in EMPHASIS:
        written = f"{EMPHASIS[kind]}{core}{EMPHASIS[kind]}"
    else:
        written = f"[{kind}: {core}]"
    return text.replace(core, written, 1)


def _in_small_characters(kind: str, text: str) -> str:
    """Writes ², or ^(…) where Unicode lacks a small form."""
    sign, small = SHIFTED[kind]
    if set(map(ord, text.replace(" ", ""))) <= small.keys():
        return text.translate(small)
    return text if AS_IT_IS.fullmatch(text) else f"{sign}({text})"


def _glyph(font: dict[int, str], char: str) -> str:
    code = ord(char)
    if 0xF000 <= code <= 0xF0FF:  # Office moves such fonts to the private use area
        code -= 0xF000
    if code > 0xFF or char.isspace():
        return char
    return font.get(code, " " if code == 0x20 else "[symbol]")
