"""Word files of 1997 to 2003. What anydoc would pass over is laid over its text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from struct import unpack_from

import olefile

from agent.documents.office.overlay import Span, overlaid
from agent.documents.text_styles import FONTS, around, aside, marked, moved, red, tick

FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")
STORIES = ["", "", "Headers and footers", "", "Comments", "", "Text boxes", "Text boxes in headers"]
TOGGLES = {
    0x0800: "deleted",
    0x0801: "inserted",
    0x083C: "hidden",
    0x2A0C: "highlighted",
    0x2A3E: "underlined",
    0x2A53: "struck out",  # twice
}


def amended(body: str, file: "olefile.OleFileIO[str]") -> str:
    """By [MS-DOC]."""
    main = file.openstream("WordDocument").read()
    table = file.openstream(f"{main[11] >> 1 & 1}Table").read()
    forms = file.openstream("Data").read() if file.exists("Data") else b""

    def part(index: int) -> bytes:
        start, size = unpack_from("<II", main, 154 + 8 * index)
        return table[start : start + size]

    source, pieces = _pieces(main, part(33))
    fonts = list(_font_names(part(15)))
    spans: list[Span] = []
    for start, end, properties in _runs(main, part(12), pieces):
        if symbol := properties.get(0x6A09):
            font, code = unpack_from("<HH", symbol)
            glyph = marked(chr(code), *fonts[font : font + 1])
            spans += [Span(n, n + 1, glyph, replaces=True) for n in range(start, end)]
        elif 0x0806 in properties and 0x6A03 in properties:
            spans.append(Span(start, start, _chosen(forms, unpack_from("<I", properties[0x6A03])[0])))
        elif any(signs := around(_looks(properties, fonts, source[start:end]))):
            spans.append(Span(start, end, *signs))
    source = FIELD_CODE.sub(lambda code: "\0" * len(code[0]), source)
    lines, start = [], 0
    for label, length in zip(STORIES, unpack_from("<8I", main, 76), strict=True):
        own = [span for span in spans if start <= span.start < start + length]
        if label:
            words = re.sub("[\0-\x1f]", " ", source[start : start + length])
            lines.append(aside(label, overlaid(words, source, own)).strip())
        else:
            body = overlaid(body, source, own)
        start += length
    return "\n".join(filter(None, [body, *lines]))


def _pieces(main: bytes, clx: bytes) -> tuple[str, list[tuple[int, int, int, int]]]:
    """All the characters, and each piece's first and last place, offset, and bytes to a character."""
    while clx[0] == 1:
        clx = clx[3 + unpack_from("<H", clx, 1)[0] :]
    count = (unpack_from("<I", clx, 1)[0] - 4) // 12
    places, text, pieces = unpack_from(f"<{count + 1}I", clx, 5), [], []
    for n in range(count):
        [offset] = unpack_from("<I", clx, 11 + 4 * count + 8 * n)
        offset, width = ((offset & 0x3FFFFFFF) // 2, 1) if offset & 0x40000000 else (offset, 2)
        raw = main[offset : offset + (places[n + 1] - places[n]) * width]
        words = raw.decode("cp1252" if width == 1 else "utf-16-le", "replace")
        text.append(re.sub("[^\0-\uffff]", "\\g<0>\0", words))  # such a character takes two places
        pieces.append((places[n], places[n + 1], offset, width))
    return "".join(text), pieces


def _runs(
    main: bytes, index: bytes, pieces: list[tuple[int, int, int, int]]
) -> Iterator[tuple[int, int, dict[int, bytes]]]:
    count, by_offset = (len(index) - 4) // 8, sorted(pieces, key=lambda piece: piece[2])
    for number in unpack_from(f"<{count}I", index, 4 * count + 4):
        page = main[number * 512 : number * 512 + 512]
        bounds = unpack_from(f"<{page[511] + 1}I", page)
        for n in range(page[511]):
            if not (at := 2 * page[4 * len(bounds) + n]):
                continue
            properties = _properties(page[at + 1 : at + 1 + page[at]])
            near = max(0, bisect_right(by_offset, bounds[n], key=lambda piece: piece[2]) - 1)
            for first, last, offset, width in by_offset[near:]:
                if offset >= bounds[n + 1]:
                    break
                start, end = (first + (bound - offset) // width for bound in bounds[n : n + 2])
                if start < last:
                    yield max(start, first), min(end, last), properties


def _properties(data: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 2 < len(data):
        [code] = unpack_from("<H", data, at)
        size = (1, 1, 2, 4, 2, 2, data[at + 2] + 1, 3)[code >> 13]
        found[code], at = data[at + 2 : at + 2 + size], at + 2 + size
    return found


def _font_names(table: bytes) -> Iterator[str]:
    at = 4
    while at < len(table):
        yield table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace").partition("\0")[0].lower()
        at += 1 + table[at]


def _looks(properties: dict[int, bytes], fonts: list[str], text: str) -> list[str | None]:
    font = int.from_bytes(properties.get(0x4A4F, b"\xff\xff"), "little")
    return [
        *(kind for code, kind in TOGGLES.items() if properties.get(code, b"\0") not in (b"\0", b"\x80")),
        {b"\1": "raised", b"\2": "lowered"}.get(properties.get(0x2A48, b""))
        or moved(int.from_bytes(properties.get(0x4845, b""), "little", signed=True), text),
        red(properties.get(0x6870, b"")[:3].hex()),
        *(name for name in fonts[font : font + 1] if name in FONTS),
    ]


def _chosen(forms: bytes, at: int) -> str:
    """The state of a form field that has no text of its own. A result of 25 means the default."""
    if forms[at + 68 : at + 72] != b"\xff" * 4:
        return ""
    bits, name_length = unpack_from("<H4xH", forms, at + 72)
    kind, state = bits & 3, bits >> 2 & 31
    if kind and state == 25:
        [state] = unpack_from("<H", forms, at + 82 + 2 * name_length)
    if kind != 2:
        return tick(state) if kind == 1 else ""
    at = forms.index(b"\xff\xff", at + 84 + 2 * name_length) + 6  # the list's entries
    for _ in range(state):
        at += 2 + 2 * unpack_from("<H", forms, at)[0]
    return forms[at + 2 : at + 2 + 2 * unpack_from("<H", forms, at)[0]].decode("utf-16-le", "replace")
