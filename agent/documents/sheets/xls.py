"""Reads how the cells of an xls file look, from the records that [MS-XLS] describes.

The library xlrd would not do: it drops text boxes, printed headers, charts, pictures, filters and conditional
formats, so the model could not be told of them.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from struct import Struct, iter_unpack, unpack_from
from typing import NamedTuple

from agent.documents.sheets import cell_styles
from agent.documents.sheets.number_formats import BUILT_IN
from agent.documents.tables.grid import Sheet, styled

# These are kinds of record.
BOF = 0x809
EOF = 0xA
SHEET = 0x85
FONT = 0x31
FORMAT = 0x41E
XF = 0xE0
PALETTE = 0x92
STRINGS = 0xFC
ROW = 0x208
COLUMNS = 0x7D
MERGES = 0xE5
OBJECT = 0x5D
OBJECT_TEXT = 0x1B6
NOTE = 0x1C
LINK = 0x1B8
PASSWORD = 0x2F
FORMULA = 0x6
STRING_CELL = 0xFD
NUMBERS = 0xBD
CONTINUATION = 0x3C
CELLS = {FORMULA, STRING_CELL, NUMBERS, 0x203, 0x204, 0x205, 0x27E}
MARGINS = {0x14, 0x15}  # the printed header and footer
REMARKS = {0x9B: cell_styles.FILTERED, 0x1B0: cell_styles.RULES}
# These are kinds of object.
CHART = 5
PICTURE = 8
RECORD_START = Struct("<HH")  # its kind and its length
CELL_START = Struct("<HHH")  # its row, its column and its style
ADDRESS = re.compile(rb"(?:h\0t\0t\0p|m\0a\0i\0l\0t\0o)\0(?:[^\0].|.[^\0])+", re.DOTALL)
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
        margins = []
        owner = 0
        for kind, body, more in self._records(starts[sheet.name]):
            if kind in CELLS:
                r, left, own_style = CELL_START.unpack_from(body)
                if kind == STRING_CELL and rich and (text := rich.get(unpack_from("<I", body, 6)[0])):
                    cell_styles.put(sheet, (r, left), text)
                elif kind == FORMULA and _sums_up(body, left):
                    sheet.sums.add((r, left))
                if style := styles[own_style]:
                    cell_styles.apply(sheet, (r, left), style)
                if kind == NUMBERS:  # more cells follow the first
                    for c, (next_style,) in enumerate(iter_unpack("<H4x", body[10:-2]), left + 1):
                        if style := styles[next_style]:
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
            elif kind == LINK and (address := ADDRESS.search(body)):
                r, _, c = unpack_from("<3H", body)
                sheet.note((r, c), "link", address[0].decode("utf-16-le", "replace"))
            elif kind in MARGINS and body:
                margins.append(cell_styles.margin_text(_string(body, 0)))
            elif kind in REMARKS and REMARKS[kind] not in sheet.remarks:
                sheet.remarks.append(REMARKS[kind])
        shapes = Counter(objects.values())
        cell_styles.tell_of_drawings(sheet, shapes[CHART], shapes[PICTURE], [*texts.values(), *margins])

    def is_encrypted(self) -> bool:
        return any(kind == PASSWORD for kind, _, _ in self._records(0))

    @cached_property
    def _stream(self) -> bytes:
        import olefile

        return bytes(olefile.OleFileIO(io.BytesIO(self.data)).openstream("Workbook").read())

    def _records(self, at: int) -> Iterator[tuple[int, bytes, list[bytes]]]:
        """Give the records of the part that starts there, with their continuations, but not its charts'."""
        stream = self._stream
        depth = 0
        record: tuple[int, bytes, list[bytes]] | None = None
        while at + 4 <= len(stream):
            kind, length = RECORD_START.unpack_from(stream, at)
            body = stream[at + 4 : at + 4 + length]
            at += 4 + length
            if kind == CONTINUATION and record:
                record[2].append(body)
                continue
            if record and depth == 1:
                yield record
            record = (kind, body, [])
            if kind == BOF:
                depth += 1
            elif kind == EOF:
                depth -= 1
            if depth < 1:
                return

    @cached_property
    def _globals(self) -> Globals:
        found = Globals({}, [], {})
        fonts: list[Font] = []
        codes = dict(BUILT_IN)
        palette = cell_styles.PALETTE
        cells = []
        for kind, body, more in self._records(0):
            if kind == SHEET:
                name = _Strings([body]).characters(body[6], body[7], skip=8)
                found.starts[name] = unpack_from("<I", body)[0]
            elif kind == FONT:
                flags, colour, weight, level = unpack_from("<4H", body, 2)
                fonts.append(Font(weight > 500, bool(flags & 8), colour, level))
                if len(fonts) == 4:
                    fonts.append(fonts[-1])  # the number 4 is never used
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
            ink = colours.get(font.colour, "")
            is_solid = pattern >> 26 == 1
            paper = colours.get(fill & 0x7F, "") if is_solid else ""
            found.styles.append(
                cell_styles.style(
                    codes.get(code, ""), bold=font.bold, struck=font.struck, ink=ink, fill=paper
                )
            )
        return found


class _Strings:
    """Reads across a record's continuations. In each, a string says anew how wide its characters are."""

    def __init__(self, parts: list[bytes]) -> None:
        self.parts = parts
        self.part = 0
        self.at = 0

    def take(self, count: int) -> bytes:
        taken = b""
        while len(taken) < count:
            if self.at >= len(self.parts[self.part]):
                self.part += 1
                self.at = 0
            piece = self.parts[self.part][self.at : self.at + count - len(taken)]
            taken += piece
            self.at += len(piece)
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


def _sums_up(formula: bytes, column: int) -> bool:
    found = SUMMARY.fullmatch(formula, 22)
    return found is not None and found[1][0] == found[2][0] == column


def _string(body: bytes, at: int) -> str:
    length, flags = unpack_from("<HB", body, at)
    return _Strings([body]).characters(length, flags, skip=at + 3)


def _rich_strings(parts: list[bytes], fonts: list[Font]) -> Iterator[tuple[int, str]]:
    source = _Strings(parts)
    source.take(4)
    for index in range(source.number(4)):
        length = source.number(2)
        flags = source.number(1)
        runs = source.number(2 if flags & 8 else 0)
        phonetic = source.number(4 if flags & 4 else 0)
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
