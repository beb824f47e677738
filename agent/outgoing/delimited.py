"""Keeps the text in a CSV or TSV file from being read as a formula."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from agent.outgoing.kinds import encoding_of, extension_of

FORMULA = re.compile(r"[\t\r]|\s*+[=+\-@]")
# These begin with a sign, but name no cell and no function.
HARMLESS = re.compile(
    r"""[ ]*+ (?: [-+/ ]++ | -inf
    | [-+] [ ]? [$€£¥₽₹]? [\d.,:'\s]++ (?:[eE][-+]?\d+)? [ ]? (?: [%$€£¥₽₹] | °?[^\W\d_]* )  # an amount
    | \+ [ ]? \(? \d [\d ().\-/\xa0]{6,}+ (?: (?:x|ext\.?) [ ]? \d+ )? )  # a phone number""",
    re.VERBOSE,
)
# A file without this holds nothing to defuse: a sign that follows no word, and begins no plain number.
SUSPECT = re.compile(rb"[=@+-](?<!\w.)(?<!-(?=[\d.]+[,\r\n]))")
SIGN = re.compile(r"[=+@\t\r-]")
AFTER_COMMA = re.compile(r'(?:(?<=,)|(?<=,"))[=+@-][^,]*')
AFTER_DELIMITER = re.compile(r'[,;\t]"?([=+@-][^,;\t]*)')
EXPLANATION = (
    "Text that starts with =, +, - or @ has a ' before it, so that it cannot run as a formula. "
    "An .xlsx holds such text unchanged."
)

# Given a cell that begins with =, the number of its column, and a way to get all the columns.
IsMeant = Callable[[str, int, Callable[[], dict[int, list[str]]]], bool]


def defused(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not HARMLESS.fullmatch(text) else text


def defused_file(name: str, data: bytes, is_meant: IsMeant) -> tuple[bytes, list[str]]:
    """Returns the file, changed only where it must be, and the cells that got an apostrophe."""
    from agent.documents.text_tables import delimiter_of

    encoding = encoding_of(data)
    text = data.decode(encoding, "surrogateescape")
    is_csv = extension_of(name) == "csv"
    delimiter = delimiter_of(text.replace("\r\n", "\n")) if is_csv else "\t"

    @cache
    def columns() -> dict[int, list[str]]:
        found = defaultdict(list)
        for number, cell, _ in _fields(text, delimiter):
            found[number].append(cell)
        return found

    changed = []
    out = io.StringIO()
    copied = 0
    for number, cell, field in _fields(text, delimiter):
        if not SIGN.search(cell) or (cell.startswith("=") and is_meant(cell, number, columns)):
            continue
        safe = defused(cell)
        if is_csv and delimiter != ",":  # much of the world splits it at commas all the same
            safe = AFTER_COMMA.sub(lambda piece: defused(piece[0]), safe)
        if safe != cell:
            changed.append(cell)
        # Quotes keep a program that also splits at another delimiter from finding a formula there.
        hides_one = any(defused(piece) != piece for piece in AFTER_DELIMITER.findall(safe))
        if safe != cell or (hides_one and not field["quoted"]):
            out.write(text[copied : field.start()])
            out.write(_quoted(safe) if field["quoted"] or hides_one else safe)
            copied = field.end("rest")
    if not copied:
        return data, changed
    out.write(text[copied:])
    return out.getvalue().encode(encoding, "surrogateescape"), changed


def _fields(text: str, delimiter: str) -> Iterator[tuple[int, str, re.Match[str]]]:
    """Gives each field's column, value and place. The csv module tells no places."""
    number = 0
    pattern = rf'(?P<quoted> *"(?P<within>(?:[^"]++|"")*+)"?)?(?P<rest>[^{delimiter}\r\n]*+)(?P<end>.?)'
    for field in re.finditer(pattern, text, re.S):
        yield number, (field["within"] or "").replace('""', '"') + field["rest"], field
        number = number + 1 if field["end"] == delimiter else 0


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
