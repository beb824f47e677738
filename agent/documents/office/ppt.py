"""Reads what anydoc passes over in PowerPoint files of 1997 to 2003, and lays it over anydoc's text.

The offsets and codes are those of Microsoft's specification [MS-PPT].
"""

from collections import defaultdict
from collections.abc import Iterator
from struct import unpack_from
from typing import NamedTuple

import olefile

from agent.documents.office.overlay import Span, overlaid
from agent.documents.office.pptx import heading
from agent.documents.text_styles import around, aside, shifted

# The types of records.
DOCUMENT = 1000
SLIDE_LIST = 4080
SLIDE_ENTRY = 1011
SHOW_INFO = 1017
DIRECTORY = 6002
COMMENT = 12000
MARGINS = 4057
WIDE_TEXT = 4000
NARROW_TEXT = 4008
STYLES = 4001
FONT = 4023
STRING = 4026
LINK = 4055
TAG_DATA = 5003
# The sizes of the properties of a paragraph and of a run, in their order, by the bits that announce them.
PARAGRAPH = [(0xF, 2), (0x80, 2), (0x10, 2), (0x40, 2), (0x20, 4), (0x800, 2), (0x1000, 2), (0x2000, 2)]
PARAGRAPH += [(0x4000, 2), (0x100, 2), (0x400, 2), (0x8000, 2), (0x100000, 0), (0x10000, 2), (0xE0000, 2)]
PARAGRAPH += [(0x200000, 2)]
TYPEFACE = 0x10000
SYMBOL_FONT = 0x800000
POSITION = 0x80000
RUN = [(0xFFFF, 2), (TYPEFACE, 2), (0x200000, 2), (0x400000, 2), (SYMBOL_FONT, 2), (0x20000, 2), (0x40000, 4)]
RUN += [(POSITION, 2)]
LEFT_OUT = "[Pictures, charts and equations are not read from this format, and a table comes cell by cell.]"


class Record(NamedTuple):
    kind: int
    instance: int  # tells records of one kind apart
    body: memoryview
    holds_records: bool


def amended(body: str, file: "olefile.OleFileIO[str]") -> str:
    """Adds slide numbers, styles, comments, links and footers to `body`, which is anydoc's text."""
    stream = memoryview(file.openstream("PowerPoint Document").read())
    objects = _newest_objects(stream)
    document = next((record.body for record in objects.values() if record.kind == DOCUMENT), stream[:0])
    document_records = list(_walk(document))
    fonts = [_font_name(record.body) for record in document_records if record.kind == FONT]
    notes = _asides(document_records)
    spans: list[Span] = []
    source = ""  # the text of all slides
    for number, (slide_id, records) in enumerate(_listed_slides(document).items(), 1):
        if slide_id in objects:
            records += _walk(objects[slide_id].body)
        slide_start = len(source)
        words = ""
        for record in records:
            if record.kind in (WIDE_TEXT, NARROW_TEXT):
                words = _string(record.body) if record.kind == WIDE_TEXT else str(record.body, "latin-1")
                source += f"{words}\r"
            elif record.kind == STYLES:
                spans += _spans(record.body, words, len(source) - len(words) - 1, fonts)
        hidden = any(record.kind == SHOW_INFO and record.body[10] & 4 for record in records)
        label = heading(number, hidden) + "".join(_asides(records))
        first_word = len(source) - len(source[slide_start:].lstrip())
        if first_word < len(source):
            spans.append(Span(first_word, first_word, f"{label} "))
        else:
            notes.append(label)
    return "\n".join([overlaid(body, source, spans), *(note.strip() for note in notes), LEFT_OUT])


def _listed_slides(document: memoryview) -> dict[int, list[Record]]:
    """Returns the records of the document's list of slides, by the id of their slide."""
    slides: dict[int, list[Record]] = defaultdict(list)
    for listing in _records(document):
        if listing.kind != SLIDE_LIST or listing.instance != 0:  # the others list masters and notes
            continue
        slide_id = 0
        for record in _records(listing.body):
            if record.kind == SLIDE_ENTRY:
                [slide_id] = unpack_from("<I", record.body)
            slides[slide_id].append(record)
    return slides


def _font_name(entry: memoryview) -> str:
    return _string(entry[:64]).partition("\0")[0].lower()


def _records(data: memoryview) -> Iterator[Record]:
    at = 0
    while at + 8 <= len(data):
        head, kind, size = unpack_from("<HHI", data, at)
        holds_records = head & 15 == 15 or kind == TAG_DATA
        yield Record(kind, head >> 4, data[at + 8 : at + 8 + size], holds_records)
        at += 8 + size


def _walk(data: memoryview) -> Iterator[Record]:
    """Yields the records at every depth."""
    for record in _records(data):
        yield record
        if record.holds_records:
            yield from _walk(record.body)


def _newest_objects(stream: memoryview) -> dict[int, Record]:
    """Returns the newest version of each object, by its id."""
    offsets: dict[int, int] = {}
    for directory in _records(stream):
        if directory.kind != DIRECTORY:
            continue
        at = 0
        while at < len(directory.body):
            count, first_id = divmod(unpack_from("<I", directory.body, at)[0], 1 << 20)
            offsets |= dict(enumerate(unpack_from(f"<{count}I", directory.body, at + 4), first_id))
            at += 4 + 4 * count
    objects = {}
    for object_id, offset in offsets.items():
        if record := next(_records(stream[offset:]), None):
            objects[object_id] = record
    return objects


def _asides(records: list[Record]) -> list[str]:
    """Returns the distinct comments, links and footers among the records."""
    found = []
    for record in records:
        if record.kind not in (COMMENT, MARGINS, LINK):
            continue
        strings = {each.instance: _string(each.body) for each in _records(record.body) if each.kind == STRING}
        if record.kind == COMMENT:
            found.append(aside("comment", strings.get(1, ""), strings.get(0)))
        elif record.kind == LINK:
            found.append(aside("link", strings.get(1, "")))
        else:
            found.append(aside("Footer", " ".join(strings.values())))
    return list(filter(None, dict.fromkeys(found)))


def _spans(styles: memoryview, words: str, start: int, fonts: list[str]) -> Iterator[Span]:
    """Yields a span for each run of `words`. The styles of its paragraphs come first, and are read past."""
    at = 0
    for layout, skipped in ((PARAGRAPH, 2), (RUN, 0)):
        done = 0
        while done <= len(words) and at + 8 + skipped <= len(styles):
            count, mask = unpack_from(f"<I{skipped}xI", styles, at)
            at = at + 8 + skipped
            values = {}
            for bits, size in layout:
                if mask & bits:
                    values[bits] = int.from_bytes(styles[at : at + 2], "little", signed=True)
                    at += size or 2 + 4 * max(0, values[bits])  # tab stops say how many they are
            if layout is RUN:
                is_symbol = "\uf000" <= words[done : done + 1] <= "\uf0ff" and SYMBOL_FONT in values
                font = values.get(SYMBOL_FONT if is_symbol else TYPEFACE, len(fonts))
                kinds = [shifted(values.get(POSITION, 0)), *fonts[font : font + 1]]
                yield Span(start + done, start + min(done + count, len(words)), *around(kinds))
            done += count


def _string(data: memoryview) -> str:
    return str(data, "utf-16-le", "replace")
