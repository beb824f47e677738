"""Reads what anydoc passes over in Word files of 1997 to 2003, and lays it over anydoc's text.

The offsets and codes are those of Microsoft's specification [MS-DOC].
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from struct import unpack_from
from typing import NamedTuple

import olefile

from agent.documents.office.overlay import Span, overlaid
from agent.documents.text_styles import FONTS, around, aside, marked, moved, red, tick

FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")
# The file's text is these parts in a row. Those without a label are in anydoc's text, or are unused.
STORIES = ["", "", "Headers and footers", "", "Comments", "", "Text boxes", "Text boxes in headers"]
# A form field's kinds, and the state that stands for its default.
CHECKBOX = 1
DROP_DOWN = 2
DEFAULT_STATE = 25
# Where the file's header lists each of these tables.
RUNS_TABLE = 12
FONTS_TABLE = 15
PIECES_TABLE = 33
# The codes of a run's properties.
SYMBOL = 0x6A09
IS_FORM_FIELD = 0x0806
DATA_OFFSET = 0x6A03
FONT = 0x4A4F
SCRIPT = 0x2A48
POSITION = 0x4845
COLOUR = 0x6870
TOGGLES = {
    0x0800: "deleted",
    0x0801: "inserted",
    0x083C: "hidden",
    0x2A0C: "highlighted",
    0x2A3E: "underlined",
    0x2A53: "struck out",  # twice
}


class Piece(NamedTuple):
    """A stretch of the text that is stored in one place."""

    start: int  # in characters of the text
    end: int
    offset: int  # in bytes of the main stream
    width: int  # bytes to a character


def amended(body: str, file: "olefile.OleFileIO[str]") -> str:
    """Adds styles, form fields, headers, comments and text boxes to `body`, which is anydoc's text."""
    main = file.openstream("WordDocument").read()
    table_number = main[11] >> 1 & 1
    table = file.openstream(f"{table_number}Table").read()
    forms = file.openstream("Data").read() if file.exists("Data") else b""

    def part(index: int) -> bytes:
        start, size = unpack_from("<II", main, 154 + 8 * index)
        return table[start : start + size]

    source, pieces = _pieces(main, part(PIECES_TABLE))
    fonts = list(_font_names(part(FONTS_TABLE)))
    spans: list[Span] = []
    for start, end, properties in _runs(main, part(RUNS_TABLE), pieces):
        if symbol := properties.get(SYMBOL):
            font, code = unpack_from("<HH", symbol)
            glyph = marked(chr(code), *fonts[font : font + 1])
            spans += [Span(n, n + 1, glyph, replaces=True) for n in range(start, end)]
        elif IS_FORM_FIELD in properties and DATA_OFFSET in properties:
            [offset] = unpack_from("<I", properties[DATA_OFFSET])
            spans.append(Span(start, start, _form_field_state(forms, offset)))
        else:
            before, after = around(_styles(properties, fonts, source[start:end]))
            if before:
                spans.append(Span(start, end, before, after))
    source = FIELD_CODE.sub(lambda code: "\0" * len(code[0]), source)
    lines = []
    start = 0
    for label, length in zip(STORIES, unpack_from("<8I", main, 76), strict=True):
        own = [span for span in spans if start <= span.start < start + length]
        if label:
            words = re.sub("[\0-\x1f]", " ", source[start : start + length])
            lines.append(aside(label, overlaid(words, source, own)).strip())
        else:
            body = overlaid(body, source, own)
        start += length
    return "\n".join(filter(None, [body, *lines]))


def _pieces(main: bytes, clx: bytes) -> tuple[str, list[Piece]]:
    """Returns the whole text, and the pieces in which it is stored. `clx` is the table of pieces."""
    while clx[0] == 1:
        clx = clx[3 + unpack_from("<H", clx, 1)[0] :]
    count = (unpack_from("<I", clx, 1)[0] - 4) // 12
    places = unpack_from(f"<{count + 1}I", clx, 5)
    text = []
    pieces = []
    for n in range(count):
        [offset] = unpack_from("<I", clx, 11 + 4 * count + 8 * n)
        width = 2
        if offset & 0x40000000:  # the piece is compressed
            offset = (offset & 0x3FFFFFFF) // 2
            width = 1
        raw = main[offset : offset + (places[n + 1] - places[n]) * width]
        words = raw.decode("cp1252" if width == 1 else "utf-16-le", "replace")
        text.append(re.sub("[^\0-\uffff]", "\\g<0>\0", words))  # such a character takes two places
        pieces.append(Piece(places[n], places[n + 1], offset, width))
    return "".join(text), pieces


def _runs(main: bytes, index: bytes, pieces: list[Piece]) -> Iterator[tuple[int, int, dict[int, bytes]]]:
    """Yields the start, the end and the properties of each run of text that has any.

    The file gives a run's bounds in bytes, on pages of 512 bytes. The pieces turn them into characters.
    """
    page_count = (len(index) - 4) // 8
    by_offset = sorted(pieces, key=lambda piece: piece.offset)
    for page_number in unpack_from(f"<{page_count}I", index, 4 * page_count + 4):
        page = main[page_number * 512 : page_number * 512 + 512]
        run_count = page[511]
        bounds = unpack_from(f"<{run_count + 1}I", page)
        for n in range(run_count):
            at = 2 * page[4 * len(bounds) + n]
            if not at:
                continue
            properties = _properties(page[at + 1 : at + 1 + page[at]])
            first_piece = max(0, bisect_right(by_offset, bounds[n], key=lambda piece: piece.offset) - 1)
            for piece in by_offset[first_piece:]:
                if piece.offset >= bounds[n + 1]:
                    break
                start = piece.start + (bounds[n] - piece.offset) // piece.width
                end = piece.start + (bounds[n + 1] - piece.offset) // piece.width
                if start < piece.end:
                    yield max(start, piece.start), min(end, piece.end), properties


def _properties(data: bytes) -> dict[int, bytes]:
    found = {}
    at = 0
    while at + 2 < len(data):
        [code] = unpack_from("<H", data, at)
        size = (1, 1, 2, 4, 2, 2, data[at + 2] + 1, 3)[code >> 13]  # the code's top bits give the size
        found[code] = data[at + 2 : at + 2 + size]
        at = at + 2 + size
    return found


def _font_names(table: bytes) -> Iterator[str]:
    at = 4
    while at < len(table):
        yield table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace").partition("\0")[0].lower()
        at += 1 + table[at]


def _styles(properties: dict[int, bytes], fonts: list[str], text: str) -> list[str | None]:
    font = int.from_bytes(properties.get(FONT, b"\xff\xff"), "little")
    script = {b"\1": "raised", b"\2": "lowered"}.get(properties.get(SCRIPT, b""))
    position = int.from_bytes(properties.get(POSITION, b""), "little", signed=True)
    return [
        *(kind for code, kind in TOGGLES.items() if properties.get(code, b"\0") not in (b"\0", b"\x80")),
        script or moved(position, text),
        red(properties.get(COLOUR, b"")[:3].hex()),
        *(name for name in fonts[font : font + 1] if name in FONTS),
    ]


def _form_field_state(forms: bytes, at: int) -> str:
    """Returns the box or the chosen entry of a form field, which has no text of its own."""
    if forms[at + 68 : at + 72] != b"\xff" * 4:
        return ""
    bits, name_length = unpack_from("<H4xH", forms, at + 72)
    kind = bits & 3
    state = bits >> 2 & 31
    if kind and state == DEFAULT_STATE:
        [state] = unpack_from("<H", forms, at + 82 + 2 * name_length)
    if kind == CHECKBOX:
        return tick(state)
    if kind != DROP_DOWN:
        return ""
    at = forms.index(b"\xff\xff", at + 84 + 2 * name_length) + 6  # the list's entries
    for _ in range(state):
        at += 2 + 2 * unpack_from("<H", forms, at)[0]
    return forms[at + 2 : at + 2 + 2 * unpack_from("<H", forms, at)[0]].decode("utf-16-le", "replace")
