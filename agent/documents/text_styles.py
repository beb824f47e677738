"""How text looks, put into words: raised, struck out, hidden, or in a font of symbols.

A reader wraps text in a pair of Unicode's noncharacters, which pass through a converter untouched. `spelled`
then joins neighbours that look alike and turns each pair into what the model reads.
"""

import re
from collections.abc import Iterable


def _glyphs(codes: str, glyphs: str) -> dict[int, str]:
    return dict(zip(map(ord, codes), glyphs, strict=True))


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
    """What goes before and after a text that looks so. What is not in KINDS adds nothing."""
    known = sorted({kind for kind in kinds if kind in OPEN and kind}, key=KINDS.index)
    return "".join(OPEN[kind] for kind in reversed(known)), "".join(CLOSE[kind] for kind in known)


def marked(text: str, *kinds: str | None) -> str:
    return text.join(around(kinds))


def red(colour: str | None) -> str | None:
    """Of all colours, red is the one that means something. It takes RRGGBB."""
    if not (found := re.fullmatch(r"#?([0-9a-fA-F]{6})", colour or "")):
        return None
    r, g, b = bytes.fromhex(found[1])
    return "in red" if r >= 0xB0 and max(g, b) <= 0x40 else None


def moved(half_points: str | int | None, text: str) -> str | None:
    """A figure that is shifted by hand is a power or an index, unless it is only nudged."""
    shift = int(half_points or 0) if re.fullmatch(r"-?\d+", str(half_points)) else 0
    if abs(shift) < 4 or not re.fullmatch(r"[-+−–]?\d{0,3}", text.strip()):
        return None
    return "raised" if shift > 0 else "lowered"


def tick(ticked: object) -> str:
    return "☒" if ticked else "☐"


def aside(label: str, text: str, author: str | None = None) -> str:
    """What stands beside the text, such as a comment. Nothing if it is blank."""
    text = " ".join(text.split())
    return f" [{label}{f' by {author}' if author else ''}: {text}]" if text else ""


def spelled(text: str) -> str:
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
    if not (core := text.strip()) or not re.search(rf"[^\s{SIGNS}]", core):
        return text
    if kind in FONTS:
        said = "".join(_glyph(FONTS[kind], char) for char in core)
    elif kind in SHIFTED:
        sign, small = SHIFTED[kind]
        if set(map(ord, core.replace(" ", ""))) <= small.keys():
            said = core.translate(small)
        else:
            said = core if AS_IT_IS.fullmatch(core) else f"{sign}({core})"
    else:
        said = f"{EMPHASIS[kind]}{core}{EMPHASIS[kind]}" if kind in EMPHASIS else f"[{kind}: {core}]"
    return text.replace(core, said, 1)


def _glyph(font: dict[int, str], char: str) -> str:
    code = ord(char) - 0xF000 * ("\uf000" <= char <= "\uf0ff")  # Office moves such fonts to private use
    return char if code > 0xFF or char.isspace() else font.get(code, " " if code == 0x20 else "[symbol]")
