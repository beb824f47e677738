"""Numbers as people spell them. Tables are read and written by this one parser."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

MAX_CHARS = 48
# Shift JIS has the yen sign where others have the backslash.
MONEY = (
    r"[A-Z]{0,2}\$|[€£¥￥\\₽₹₩₴₺₪₫฿₦₱₸]|USD|EUR|GBP|CHF|JPY|CNY|RMB|RUB|UAH|INR|[CAHS][AUKG]D"
    r"|NZD|[SND][EOK]K|PLN|CZK|HUF|RON|TRY|BRL|MXN|ZAR|KRW|KZT|AED"
    r"|ILS|SAR|EGP|THB|IDR|MYR|PHP|VND|TWD|PKR|NGN|KES|ARS|COP|CLP|BYN|GEL|BGN|[Ee]uros?"
    r"|zł|Kč|kr\.?|Ft|Fr\.|Rs\.?|Rp|TL|lei|руб(?:\.|ль|ля|лей)?|р\.|грн\.?|[元円원]"
)
MEASURE = r"[%‰]|[kmµμ]?g|[kcm]?m[²³]?|m?[lL]|lbs?|oz|[kM]?Wh|kW|(?<= )W|[KMGT]B|pcs|°[CF]|кг|г|км|л|шт\.?"
SCALES = {"万": 4, "萬": 4, "亿": 8, "億": 8, "k": 3, "K": 3, "M": 6, "bn": 9, "тыс.": 3, "млн": 6}
SIDES = {"C": "CR", "H": "CR", "D": "DR", "S": "DR", "▲": "▲", "△": "▲", "▼": "▼", "▽": "▼"}
SPELLED = re.compile(
    r"(?P<old>~~[^~]+~~ ?)?(?:'(?=[-+]))?(?P<arrow>[▲△▼▽]?)"  # exports put ' before a sign
    rf"(?P<first>[-+(]?) ?(?P<before>{MONEY}|%)? ?(?P<second>[-+(]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]\d\d?)?)"
    rf"(?:[.,]--?)? ?(?P<scale>(?:{'|'.join(SCALES)})(?![a-zA-Zč]))? ?"
    rf"(?P<third>[-)]?) ?(?P<after>{MONEY}|{MEASURE})? ?(?P<fourth>[-+)]?)"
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
PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–—‐‑’\xa0\u202f\u2009\u3000٫٬", "-----'    .,", "\u200b\u200e\u200f"
)
# A postcode, a card's or phone's number, an IP address.
CODE = re.compile(r"0\d+|\d{16,}|\+(\d ?){10,}|[12]\d\d(\.[12]\d\d){3}")
DECIMAL_MARKS = {",": ".", ";": ","}  # by a file's delimiter: those who write 1,5 divide with semicolons


class Spelling(NamedTuple):
    digits: str
    marks: str  # the decimal marks under which the digits are a number
    sign: str  # such as -, + or ()
    before: str
    after: str
    side: str  # CR, DR, ▲ or ▼
    scale: int
    noted: bool  # it has a footnote's mark, or something struck out before it

    def plain(self, mark: str) -> str:
        """Give its digits as a program writes them. If they fit only the other mark, that one is meant."""
        return self.digits.translate(PLAIN[mark if mark in self.marks else self.marks])

    def value(self, mark: str, minus: str = "DR") -> float:
        """`minus` is the side that is negative."""
        digits = self.plain(mark)
        if self.scale:
            digits = f"{Decimal(digits).scaleb(self.scale):f}"
        size = int(digits) if digits.isdigit() else float(digits)
        return -size if self.sign not in ("", "+") or self.side == minus else size


@lru_cache(maxsize=1 << 17)
def spelling(text: str) -> Spelling | None:
    if not text.isascii():
        text = re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), text.translate(NARROW))
    found = SPELLED.fullmatch(text) if len(text) <= MAX_CHARS else None
    if not found:
        return None
    old, arrow, first, before, second, digits, scale, third, after, fourth, side, note = found.groups("")
    sign = first + second + third + fourth  # it may stand on either side of either unit
    if before and after == "m":
        scale = "M"
        after = ""
    if sign not in ("", "+", "-", "()", "(-)") or (scale.isascii() and scale and not before + after):
        return None
    marks = "".join(mark for mark, pattern in DIGITS.items() if pattern.fullmatch(digits))
    side = SIDES.get(side[:1].upper() or arrow, "") if not (arrow and sign) else ""
    read = Spelling(digits, marks, sign, before, after, side, SCALES.get(scale, 0), bool(old or note))
    return read if marks else None


def spellings(texts: Iterable[str]) -> dict[str, Spelling]:
    """Parse the numbers of a column. 65+ is a label, unless a sign follows each number and some are minus."""
    found = {text: read for text in dict.fromkeys(texts) if (read := spelling(text))}
    endings = {text[-1] for text, read in found.items() if read.digits.strip("0.,")}
    if endings == {"+", "-"}:
        return found
    return {text: read for text, read in found.items() if not text.endswith(("+", "＋"))}


def are_clauses(texts: Collection[str], *, identifiers: bool) -> bool:
    """Whether they would lose something as numbers, as clause or version 1.10 would."""
    if identifiers:
        return any(re.fullmatch(r"\d+\.\d*0|\+?\d+( \d+){2,}|\d+(\.\d\d?){2,}", text) for text in texts)
    if not any(text.endswith((".10", ".20")) for text in texts):
        return False
    numbers = [text for text in dict.fromkeys(texts) if text[:1].isdigit()]
    if not all(re.fullmatch(r"\d{1,9}(\.(0|[1-9]\d?))*", text) for text in numbers):
        return False
    parts = [tuple(map(int, text.split("."))) for text in numbers]
    counted = any(min(pair)[1:] == (9,) and max(pair) == (min(pair)[0], 10) for pair in pairwise(parts))
    twins = parts == sorted(parts) and any(f"{text}0" in numbers for text in numbers[:100] if "." in text)
    return counted or twins or any(len(part) > 2 for part in parts)


def fitting_marks(column: Collection[Spelling]) -> str:
    """Give the decimal marks under which most cells are numbers: both if nothing tells."""
    fits = {mark: sum(mark in read.marks for read in column) for mark in DIGITS}
    return "".join(mark for mark in fits if fits[mark] == max(fits.values()) > 0)


def shared_mark(by_column: Iterable[str]) -> str:
    """A table has one way, so a column can tell for the rest. It is empty if none tells, or two disagree."""
    certain = set(by_column) & set(DIGITS)
    return certain.pop() if len(certain) == 1 else ""


def two_way(column: Iterable[Spelling]) -> list[Spelling]:
    """Pick those such as 1.234, whose value depends on the decimal mark."""
    return [read for read in column if len(read.marks) > 1 and re.search("[.,]", read.digits)]


def likely_mark(column: Collection[Spelling], hint: str) -> str:
    """Guess the mark of a column where each has three digits after it. It is empty on thin evidence."""
    unsure = two_way(column)
    first = unsure[0]
    mark = "," if "," in first.digits else "."
    other = "." if mark == "," else ","
    if any(other in read.digits for read in unsure):
        return ""
    # With three decimals, 776 would be 776.000; with thousands marked, 1776 would be 1,776.
    longest_whole = max((len(read.digits) for read in column if read.digits.isdigit()), default=0)
    if 0 < longest_whole < 4 and hint != mark and any(read.digits.endswith("00") for read in unsure):
        return other
    if 1 < longest_whole < 4:
        return other if hint == other or (not hint and len(unsure) > 1) else ""
    if (first.before in ("$", "£", "¥", "\\", "₹") and hint != ",") or (len(unsure) > 1 and hint == "."):
        return "."
    if hint != ",":
        return ""
    supported = len(unsure) > 1 if mark == hint else re.fullmatch(MONEY, first.before or first.after)
    return hint if supported else ""
