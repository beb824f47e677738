"""How the cells of an xls file look, from the records that [MS-XLS] describes."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from struct import iter_unpack, unpack_from
from typing import NamedTuple

from agent.documents.sheets import cell_styles
from agent.documents.sheets.number_formats import BUILT_IN
from agent.documents.tables.grid import Sheet, styled

BOF, EOF, SHEET, FONT, FORMAT, XF, PALETTE, STRINGS = 0x809, 0xA, 0x85, 0x31, 0x41E, 0xE0, 0x92, 0xFC
ROW, COLUMNS, MERGES, FILTER, RULES, HEADER, FOOTER = 0x208, 0x7D, 0xE5, 0x9B, 0x1B0, 0x14, 0x15
OBJECT, OBJECT_TEXT, NOTE, LINK, PASSWORD = 0x5D, 0x1B6, 0x1C, 0x1B8, 0x2F
FORMULA, STRING_CELL, NUMBERS = 0x6, 0xFD, 0xBD
CELLS = {FORMULA, STRING_CELL, 0x203, 0x204, 0x205, 0x27E}
CHART, PICTURE = 5, 8  # kinds of object
# A formula that is one range and then SUM, AVERAGE, MIN or MAX, or SUBTOTAL with its first argument.
SUMMARY = re.compile(
    rb"(?:\x1e..|\x1f.{8})?[\x25\x45\x65]....(..)(..)(?:\x19\x10..|[\x22\x42\x62].(?:[\4-\7]\0|\x58\x01))",
    re.DOTALL,
)


class Font(NamedTuple):
    bold: bool
    struck: bool
    colour: int
    level: int  # 1 is raised and 2 is lowered


class Globals(NamedTuple):
    starts: dict[str, int]
    styles: list[cell_styles.Style | None]
    rich: dict[int, str]


class Book:
    def __init__(self, data: bytes) -> None:
        self.data = data

    def dress(self, sheet: Sheet) -> None:
        starts, styles, rich = self._globals
        objects: dict[int, int] = {}  # by id, their kinds
        texts: dict[int, str] = {}
        margins, owner = [], 0
        for kind, body, more in self._records(starts[sheet.name]):
            if kind in CELLS or kind == NUMBERS:
                r, left = unpack_from("<HH", body)
                if kind == STRING_CELL and rich and (text := rich.get(unpack_from("<I", body, 6)[0])):
                    cell_styles.put(sheet, (r, left), text)
                elif (
                    kind == FORMULA
                    and (found := SUMMARY.fullmatch(body, 22))
                    and found[1][0] == found[2][0] == left
                ):
                    sheet.sums.add((r, left))
                for c, at in enumerate(range(4, len(body) - 2, 6) if kind == NUMBERS else (4,), left):
                    if style := styles[body[at] | body[at + 1] << 8]:
                        cell_styles.apply(sheet, (r, c), style)
            elif kind == ROW and body[12] & 0x20:
                sheet.hidden_rows.add(unpack_from("<H", body)[0])
            elif kind == COLUMNS and body[8] & 1:
                first, last = unpack_from("<HH", body)
                sheet.hidden_columns.update(range(first, last + 1))
            elif kind == MERGES:
                sheet.merges |= {
                    (top, left): (bottom, right) for top, bottom, left, right in iter_unpack("<4H", body[2:])
                }
            elif kind == OBJECT:
                shape, owner = unpack_from("<HH", body, 4)
                objects[owner] = shape
            elif kind == OBJECT_TEXT and more:
                texts[owner] = _Strings(more).characters(unpack_from("<H", body, 10)[0], more[0][0], skip=1)
            elif kind == NOTE:
                r, c, _, own = unpack_from("<4H", body)
                sheet.note((r, c), "comment", texts.pop(own, ""))
            elif kind == LINK and (
                address := re.search(rb"(?:h\0t\0t\0p|m\0a\0i\0l\0t\0o)\0(?:[^\0].|.[^\0])+", body, re.DOTALL)
            ):
                r, _, c = unpack_from("<3H", body)
                sheet.note((r, c), "link", address[0].decode("utf-16-le", "replace"))
            elif kind in (HEADER, FOOTER) and body:
                margins.append(cell_styles.margin_text(_string(body, 0)))
            elif (
                kind in (FILTER, RULES)
                and (remark := cell_styles.FILTERED if kind == FILTER else cell_styles.RULES)
                not in sheet.remarks
            ):
                sheet.remarks.append(remark)
        shapes = Counter(objects.values())
        cell_styles.tell_of_drawings(sheet, shapes[CHART], shapes[PICTURE], [*texts.values(), *margins])

    def is_encrypted(self) -> bool:
        return any(kind == PASSWORD for kind, _, _ in self._records(0))

    @cached_property
    def _stream(self) -> bytes:
        import olefile

        return bytes(olefile.OleFileIO(io.BytesIO(self.data)).openstream("Workbook").read())

    def _records(self, at: int) -> Iterator[tuple[int, bytes, list[bytes]]]:
        """Of the part that starts there, without the charts within it. Each with its continuations."""
        stream, depth = self._stream, 0
        while at + 4 <= len(stream):
            kind, length = unpack_from("<HH", stream, at)
            body, more = stream[at + 4 : (at := at + 4 + length)], []
            while stream[at : at + 2] == b"\x3c\0":
                more.append(stream[at + 4 : (at := at + 4 + unpack_from("<H", stream, at + 2)[0])])
            depth += (kind == BOF) - (kind == EOF)
            if depth < 1:
                return
            if depth == 1:
                yield kind, body, more

    @cached_property
    def _globals(self) -> Globals:
        found = Globals({}, [], {})
        fonts: list[Font] = []
        codes, palette, cells = dict(BUILT_IN), cell_styles.PALETTE, []
        for kind, body, more in self._records(0):
            if kind == SHEET:
                found.starts[_Strings([body]).characters(body[6], body[7], skip=8)] = unpack_from("<I", body)[
                    0
                ]
            elif kind == FONT:
                flags, colour, weight, level = unpack_from("<4H", body, 2)
                fonts += [Font(weight > 500, bool(flags & 8), colour, level)] * (
                    1 + (len(fonts) == 3)
                )  # 4 is unused
            elif kind == FORMAT:
                codes[unpack_from("<H", body)[0]] = _string(body, 2)
            elif kind == XF:
                cells.append(unpack_from("<HH10xIH", body))
            elif kind == PALETTE:
                palette = [body[at : at + 3].hex() for at in range(2, len(body), 4)]
            elif kind == STRINGS and any(font.level or font.struck for font in fonts):
                found.rich.update(_rich_strings([body, *more], fonts))
        colours = dict(enumerate(cell_styles.PALETTE[:8] + palette))
        for index, code, pattern, fill in cells:
            font = fonts[min(index, len(fonts) - 1)]
            ink, paper = colours.get(font.colour, ""), colours.get(fill & 0x7F, "") * (pattern >> 26 == 1)
            found.styles.append(
                cell_styles.style(
                    codes.get(code, ""), bold=font.bold, struck=font.struck, ink=ink, fill=paper
                )
            )
        return found


class _Strings:
    """Reads across a record's continuations. In each, a string says anew how wide its characters are."""

    def __init__(self, parts: list[bytes]) -> None:
        self.parts, self.part, self.at = parts, 0, 0

    def take(self, count: int) -> bytes:
        taken = b""
        while len(taken) < count:
            if self.at >= len(self.parts[self.part]):
                self.part, self.at = self.part + 1, 0
            piece = self.parts[self.part][self.at : self.at + count - len(taken)]
            taken, self.at = taken + piece, self.at + len(piece)
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def characters(self, count: int, flags: int, skip: int = 0) -> str:
        self.take(skip)
        text = ""
        while count:
            if self.at >= len(self.parts[self.part]):
                flags = self.number(1)
            width = 1 + (flags & 1)
            own = max(1, min(count, (len(self.parts[self.part]) - self.at) // width))
            text += self.take(own * width).decode("utf-16-le" if width == 2 else "latin-1", "replace")
            count -= own
        return text


def _string(body: bytes, at: int) -> str:
    length, flags = unpack_from("<HB", body, at)
    return _Strings([body]).characters(length, flags, skip=at + 3)


def _rich_strings(parts: list[bytes], fonts: list[Font]) -> Iterator[tuple[int, str]]:
    source = _Strings(parts)
    source.take(4)
    for index in range(source.number(4)):
        length, flags = source.number(2), source.number(1)
        runs, phonetic = source.number(2 if flags & 8 else 0), source.number(4 if flags & 4 else 0)
        plain = source.characters(length, flags)
        starts = list(iter_unpack("<HH", source.take(runs * 4)))
        source.take(phonetic)
        text = plain[: starts[0][0]] if starts else plain
        for (start, n), (end, _) in pairwise([*starts, (len(plain), 0)]):
            text += styled(
                plain[start:end],
                raised=fonts[n].level == 1,
                lowered=fonts[n].level == 2,
                struck=fonts[n].struck,
            )
        if text != plain:
            yield index, text
