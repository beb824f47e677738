"""The values of a column, from numbers as people spell them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice, pairwise
from math import isclose, isfinite
from typing import Any, NamedTuple

from agent.documents.tables import words
from agent.documents.tables.durations import CLOCK, durations, hours_of
from agent.documents.tables.grid import Column, Figure, Label, is_amount, plain, shapes, text_of

MONEY = (
    r"[A-Z]{0,2}\$|[€£¥￥₽₹₩₴₺₪₫฿₦₱₸]|USD|EUR|GBP|CHF|JPY|CNY|RMB|RUB|UAH|INR|[CAHS][AUKG]D"
    r"|NZD|[SND][EOK]K|PLN|CZK|HUF|RON|TRY|BRL|MXN|ZAR|KRW|KZT|AED"
    r"|ILS|SAR|EGP|THB|IDR|MYR|PHP|VND|TWD|PKR|NGN|KES|ARS|COP|CLP|BYN|GEL|BGN|[Ee]uros?"
    r"|zł|Kč|kr\.?|Ft|Fr\.|Rs\.?|Rp|TL|lei|руб(?:\.|ль|ля|лей)?|р\.|грн\.?|[元円원]"
)
MEASURE = r"[%‰]|[kmµμ]?g|[kcm]?m[²³]?|m?[lL]|lbs?|oz|[kM]?Wh|kW|(?<= )W|[KMGT]B|pcs|°[CF]|кг|г|км|л|шт\.?"
SCALES = {"万": 4, "萬": 4, "亿": 8, "億": 8, "k": 3, "K": 3, "M": 6, "bn": 9, "тыс.": 3, "млн": 6}
SIDES = {"C": "CR", "H": "CR", "D": "DR", "S": "DR", "▲": "▲", "△": "▲", "▼": "▼", "▽": "▼"}
SPELLED = re.compile(
    r"(?P<old>~~[^~]+~~ ?)?(?:'(?=[-+]))?(?P<arrow>[▲△▼▽]?)"  # exports put ' before a sign
    rf"(?P<a>[-+(]?) ?(?P<before>{MONEY}|%)? ?(?P<b>[-+(]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]\d\d?)?)"
    rf"(?:[.,]--?)? ?(?P<scale>(?:{'|'.join(SCALES)})(?![a-zA-Zč]))? ?"
    rf"(?P<c>[-)]?) ?(?P<after>{MONEY}|{MEASURE})? ?(?P<d>[-+)]?)"
    r" ?(?P<side>(?i:cr|dr)\.?|(?<=,\d\d )[SHCD])?"
    r"(?P<note>\*+|[†‡]|\[\w\]| ?\([a-z]\)|(?<=\d\d\d|.\d\D|[.,]\d\d) ?[⁰¹²³⁴-⁹]⁾?)?"
)
# The digits, by their decimal mark.
DIGITS = {
    mark: re.compile(
        rf"(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:,\d\d(?=,))*(?:[{other} ']\d{{3}}){{1,4}})?"
        rf"(?:[{mark}]\d+)?(?:[eE][-+]\d\d?)?"
    )
    for mark, other in (".,", ",.")
}
PROGRAMS = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{4,}|\.[0-9]{1,2})?)?\0)*+")
PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
SAME_UNIT = {"USD": "$", "US$": "$", "GBP": "£", "￥": "¥"}
SAME_UNIT |= dict.fromkeys(["EUR", "Euro", "Euros", "euro", "euros"], "€")
SAME_UNIT |= dict.fromkeys(["RUB", "р", "руб", "рубль", "рубля", "рублей"], "₽")
# A postcode, a card's or phone's number, an IP address.
CODE = re.compile(r"0\d+|\d{16,}|\+\d{10,}|[12]\d\d(\.[12]\d\d){3}")
NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–—‐‑’\xa0\u202f\u2009\u3000٫٬", "-----'    .,", "\u200b\u200e\u200f"
)


class Spelling(NamedTuple):
    digits: str
    marks: str  # the decimal marks under which the digits are a number
    negative: bool = False
    before: str = ""
    after: str = ""
    side: str = ""  # CR, DR, ▲ or ▼
    scale: int = 0
    old: str = ""  # what is struck out before it
    note: str = ""  # a footnote's mark


@lru_cache(maxsize=1 << 17)
def spelling(text: str) -> Spelling | None:
    if not text.isascii():
        text = re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), text.translate(NARROW))
    if len(text) > 48 or not (found := SPELLED.fullmatch(text)):
        return None
    old, arrow, a, before, b, digits, scale, c, after, d, side, note = found.groups("")
    signs = a + b + c + d
    if before and after == "m":
        scale, after = "M", ""
    if signs not in ("", "+", "-", "()", "(-)") or (scale.isascii() and scale and not before + after):
        return None
    marks = "".join(mark for mark, pattern in DIGITS.items() if pattern.fullmatch(digits))
    side = SIDES.get(side[:1].upper() or arrow, "") if not (arrow and signs) else ""
    negative = signs not in ("", "+")
    read = Spelling(digits, marks, negative, before, after, side, SCALES.get(scale, 0), old, note)
    return read if marks else None


def is_number(cell: Any) -> bool:
    return bool(spelling(cell) or CLOCK.fullmatch(cell)) if isinstance(cell, str) else is_amount(cell)


def read_columns(named: dict[str, Sequence[Any]], likely_mark: str) -> list[Column]:
    simple = {name: column for name, cells in named.items() if (column := _simple(name, cells))}
    spelled = {name: _spellings(name, cells) for name, cells in named.items() if name not in simple}
    marks = {name: _marks(found) for name, found in spelled.items()}
    marks |= {
        name: "."
        for name, column in simple.items()
        if float in map(type, column.values) and type(column.shown[0]) is str
    }
    # A file has one way, so a column can tell for the rest.
    if len(certain := {mark for name, mark in marks.items() if not is_identifier(name)} & {".", ","}) == 1:
        marks = {name: min(certain) if mark == ".," else mark for name, mark in marks.items()}
    return [
        simple.get(name)
        or durations(name, cells)
        or _numbers(name, cells, spelled[name], marks[name], likely_mark)
        for name, cells in named.items()
    ]


def _simple(name: str, cells: Sequence[Any]) -> Column | None:
    """The quick way, for a column of only words, or of only numbers as programs write them."""
    kinds = set(map(type, cells))
    if kinds <= {int, float}:
        return Column(name, list(cells), list(cells))
    if kinds != {str}:
        return None
    if PROGRAMS.fullmatch(text := "\0".join(cells) + "\0"):
        if "." in text and _are_labels(name, unique := list(dict.fromkeys(filter(None, cells))), unique):
            return None
        return Column(
            name,
            list(cells),
            [(float(cell) if "." in cell else int(cell)) if cell else None for cell in cells],
        )
    if any(is_number(shape) or hours_of(shape) is not None for shape in shapes(cells)):
        return None
    return Column(name, list(cells), [cell or None for cell in cells])


def is_identifier(name: str) -> bool:
    last = re.split(r"[\s_]+|(?<=\w)\.(?=\w)", name)[-1]
    return bool(words.IDENTIFIER.search(last)) and not words.COUNT.match(name)


def _spellings(name: str, cells: Sequence[Any]) -> dict[str, Spelling]:
    """Of the texts that are numbers. None are, in a column of words or labels."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    found = {
        text: read for text in dict.fromkeys(texts) if type(text) is not Label and (read := spelling(text))
    }
    if not found or any(map(CODE.fullmatch, texts)) or _are_labels(name, list(found), texts):
        return {}
    wordy = [text for text in texts if text not in found and not words.NO_VALUE.fullmatch(text)]
    numbers = sum(map(is_amount, cells)) + len(texts) - len(wordy)
    # An invoice names its totals in the column of prices.
    others = (text for text in set(wordy) if not words.TOTAL.search(text))
    return found if next(islice(others, numbers, None), None) is None else {}


def _are_labels(name: str, numbers: list[str], texts: list[str]) -> bool:
    """Whether as numbers they would lose something, as clause 1.10 would."""
    if is_identifier(name):
        return any(re.fullmatch(r"\d+\.\d*0|\+?\d+( \d+){2,}", text) for text in numbers) or any(
            re.fullmatch(r"\d+(\.\d\d?){2,}", text) for text in texts
        )
    if not any(text.endswith((".10", ".20")) for text in numbers):
        return False
    if not all(re.fullmatch(r"\d+(\.(0|[1-9]\d?))*", text) for text in numbers):
        return False
    parts = [tuple(map(int, text.split("."))) for text in numbers]
    counted = any(a[1:] == (9,) and b == (a[0], 10) for a, b in pairwise(parts))
    twins = parts == sorted(parts) and any(f"{text}0" in numbers for text in numbers[:100] if "." in text)
    return counted or twins or any(re.fullmatch(r"\d\d?(\.\d\d?){2}", text) for text in texts)


def _marks(found: dict[str, Spelling]) -> str:
    """The decimal marks under which most cells are numbers: both if nothing tells."""
    fits = {mark: sum(mark in read.marks for read in found.values()) for mark in DIGITS}
    return "".join(mark for mark in fits if fits[mark] == max(fits.values()) > 0)


def _likely_mark(found: dict[str, Spelling], open_: list[Spelling], hint: str) -> str:
    """For a column where each mark has three digits after it. Empty if the evidence is too thin."""
    mark, other = ",." if "," in open_[0].digits else ".,"
    # With three decimals, 776 would be 776.000; with thousands marked, 1776 would be 1,776.
    whole = [len(read.digits) for read in found.values() if read.digits.isdigit()]
    if any(other in read.digits for read in open_):
        return ""
    if whole and max(whole) < 4 and hint != mark and any(read.digits.endswith("00") for read in open_):
        return other
    if whole and 1 < max(whole) < 4:
        return other if hint == other or (not hint and len(open_) > 1) else ""
    if (open_[0].before in ("$", "£", "¥", "₹") and hint != ",") or (len(open_) > 1 and hint == "."):
        return "."
    priced = re.fullmatch(MONEY, open_[0].before or open_[0].after)
    return hint if hint == "," and (len(open_) > 1 if mark == hint else priced) else ""


def _numbers(name: str, cells: Sequence[Any], found: dict[str, Spelling], marks: str, hint: str) -> Column:
    shown = [cell.shown if type(cell) is Figure else cell for cell in cells]
    figures = [cell for cell in cells if type(cell) is Figure]
    units = {(read.before + read.after).rstrip(".") for read in found.values()} | {f.unit for f in figures}
    units = {SAME_UNIT.get(unit, unit) for unit in units} - {""}
    open_ = [read for read in found.values() if len(read.marks) > 1 and re.search("[.,]", read.digits)]
    told, doubt = [], ""
    if marks == ".," and open_:
        if marks := _likely_mark(found, open_, hint):
            told.append(f"assuming that {open_[0].digits} is {open_[0].digits.translate(PLAIN[marks])}")
        else:
            doubt = f"left as text: the mark in {open_[0].digits} may be for decimals or thousands"
            doubt += ", so ask the user"
    mixed = sorted(units) if len(units - {"%"}) > 1 or (found and len(units) > 1) else []
    labels = [text_of(cell) for cell in figures if not cell.unit]
    coded = not found and any(
        isinstance(cell, str) and cell[:1] == "0" and cell.isdigit() and cell != "0" for cell in cells
    )
    if doubt or mixed or coded or (labels and is_identifier(name) and _are_labels(name, labels, [])):
        column = Column(name, shown, [None if cell == "" else str(cell) for cell in shown], "", doubt, mixed)
        if doubt or mixed:
            read_as = {text: _value(read, read.marks[0], "DR") for text, read in found.items()}
            column.figures = [
                (read_as.get(cell) or ("", plain(cell) if type(cell) is Figure else cell))[1]
                if cell != ""
                else None
                for cell in cells
            ]
        return column
    values = [None if cell == "" else plain(cell) if type(cell) is Figure else cell for cell in cells]
    if example := next(filter(_is_disguised, figures), None):
        told.append(f"{plain(example)} is shown as {example.shown}")
    elif units and sum(bool(read.before or read.after) for read in found.values()) * 2 >= len(found):
        told.append(f"in {min(units)}")
    if found:
        # A statement that marks only its credits means them against its plain amounts, as Japan does ▲.
        sides = {read.side for read in found.values() if read.digits.strip("0.,")}
        minus = max(sides) if sides in ({"CR", ""}, {"▲", ""}) or "▼" in sides else "DR"
        told += [f"{minus} is negative"] * (minus in sides)
        read_as = {text: _value(read, marks[0], minus) for text, read in found.items()}
        for n, cell in enumerate(cells):
            if type(cell) is str and cell in read_as:
                shown[n], values[n] = read_as[cell] or (cell, cell)
    if any(map(is_amount, values)):  # an accountant's dash
        values = [None if value in ("-", "–", "—") else value for value in values]
    return Column(name, shown, values, ", ".join(told))


def _is_disguised(figure: Figure) -> bool:
    """Whether it has a unit or a scale, and not only more zeros."""
    bare = re.fullmatch(r"-?\d+\.?\d*", figure.shown)
    return bool(figure) and not (bare and isclose(float(figure.shown), figure, rel_tol=0.1))


def _value(read: Spelling, mark: str, minus: str) -> tuple[str, float] | None:
    if mark not in read.marks:  # typed the other way, and it can mean only one thing
        mark = read.marks
    digits = read.digits.translate(PLAIN[mark])
    if read.scale:
        digits = f"{Decimal(digits).scaleb(read.scale):f}"
    sign = "-" * (read.negative or read.side == minus)
    value = int(sign + digits) if digits.isdigit() else float(sign + digits)
    shown = f"{read.old}{sign}{read.before}{digits}{read.after} {read.side}".rstrip() + read.note
    return (shown, value) if isfinite(value) else None
