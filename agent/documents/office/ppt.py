"""PowerPoint files of 1997 to 2003, by [MS-PPT]. What anydoc would pass over is laid over its text."""

from collections import defaultdict
from collections.abc import Iterator
from struct import unpack_from

import olefile

from agent.documents.office.overlay import Span, overlaid
from agent.documents.office.pptx import heading
from agent.documents.text_styles import around, aside

SLIDE_LIST, SLIDE_ENTRY, SHOW_INFO, DIRECTORY, COMMENT, MARGINS = 4080, 1011, 1017, 6002, 12000, 4057
WIDE_TEXT, NARROW_TEXT, STYLES, FONT, STRING, LINK, TAG_DATA = 4000, 4008, 4001, 4023, 4026, 4055, 5003
# The sizes of the properties of a paragraph and of a run, in their order, by the bits that announce them.
PARAGRAPH = [(0xF, 2), (0x80, 2), (0x10, 2), (0x40, 2), (0x20, 4), (0x800, 2), (0x1000, 2), (0x2000, 2)]
PARAGRAPH += [(0x4000, 2), (0x100, 2), (0x400, 2), (0x8000, 2), (0x100000, 0), (0x10000, 2), (0xE0000, 2)]
PARAGRAPH += [(0x200000, 2)]
TYPEFACE, SYMBOL_FONT, POSITION = 0x10000, 0x800000, 0x80000
RUN = [(0xFFFF, 2), (TYPEFACE, 2), (0x200000, 2), (0x400000, 2), (SYMBOL_FONT, 2), (0x20000, 2), (0x40000, 4)]
RUN += [(POSITION, 2)]
LEFT_OUT = "[Pictures, charts and equations are not read from this format, and a table comes cell by cell.]"

Record = tuple[int, int, memoryview]  # its type, its instance and its body


def amended(body: str, file: "olefile.OleFileIO[str]") -> str:
    stream = memoryview(file.openstream("PowerPoint Document").read())
    saved = _saved(stream)
    document = next((own for kind, _, own in saved.values() if kind == 1000), stream[:0])
    fonts = [
        _string(name[:64]).partition("\0")[0].lower() for kind, _, name in _walk(document) if kind == FONT
    ]
    slides: dict[int, list[Record]] = defaultdict(list)
    for kind, instance, listed in _records(document):
        slide = 0
        for record in _records(listed) if (kind, instance) == (SLIDE_LIST, 0) else ():
            slide = unpack_from("<I", record[2])[0] if record[0] == SLIDE_ENTRY else slide
            slides[slide].append(record)
    spans: list[Span] = []
    source, notes = "", _asides(list(_walk(document)))
    for number, (slide, records) in enumerate(slides.items(), 1):
        records += _walk(saved[slide][2]) if slide in saved else []
        start, words = len(source), ""
        for kind, _, own in records:
            if kind in (WIDE_TEXT, NARROW_TEXT):
                words = _string(own) if kind == WIDE_TEXT else str(own, "latin-1")
                source += f"{words}\r"
            elif kind == STYLES:
                spans += _spans(own, words, len(source) - len(words) - 1, fonts)
        hidden = any(kind == SHOW_INFO and own[10] & 4 for kind, _, own in records)
        label = heading(number, hidden) + "".join(_asides(records))
        start = len(source) - len(source[start:].lstrip())
        if start < len(source):
            spans.append(Span(start, start, f"{label} "))
        else:
            notes.append(label)
    return "\n".join([overlaid(body, source, spans), *(note.strip() for note in notes), LEFT_OUT])


def _records(data: memoryview) -> Iterator[Record]:
    at = 0
    while at + 8 <= len(data):
        head, kind, size = unpack_from("<HHI", data, at)
        yield kind, head >> 4, data[at + 8 : at + 8 + size]
        at += 8 + size


def _walk(data: memoryview) -> Iterator[Record]:
    at = 0
    for record in _records(data):
        yield record
        if data[at] & 15 == 15 or record[0] == TAG_DATA:
            yield from _walk(record[2])
        at += 8 + len(record[2])


def _saved(stream: memoryview) -> dict[int, Record]:
    """The newest version of each object, by its id."""
    offsets: dict[int, int] = {}
    for kind, _, entries in _records(stream):
        at = 0
        while kind == DIRECTORY and at < len(entries):
            count, first = divmod(unpack_from("<I", entries, at)[0], 1 << 20)
            offsets |= dict(enumerate(unpack_from(f"<{count}I", entries, at + 4), first))
            at += 4 + 4 * count
    return {key: record for key, at in offsets.items() if (record := next(_records(stream[at:]), None))}


def _asides(records: list[Record]) -> list[str]:
    found = []
    for kind, _, own in records:
        if kind in (COMMENT, MARGINS, LINK):
            said = {instance: _string(words) for inner, instance, words in _records(own) if inner == STRING}
            if kind == COMMENT:
                found.append(aside("comment", said.get(1, ""), said.get(0)))
            else:
                found.append(
                    aside("link", said.get(1, ""))
                    if kind == LINK
                    else aside("Footer", " ".join(said.values()))
                )
    return list(filter(None, dict.fromkeys(found)))


def _spans(styles: memoryview, words: str, start: int, fonts: list[str]) -> Iterator[Span]:
    at = 0
    for layout, skipped in ((PARAGRAPH, 2), (RUN, 0)):
        done = 0
        while done <= len(words) and at + 8 + skipped <= len(styles):
            count, mask = unpack_from(f"<I{skipped}xI", styles, at)
            at, values = at + 8 + skipped, {}
            for bits, size in layout:
                if mask & bits:
                    values[bits] = int.from_bytes(styles[at : at + 2], "little", signed=True)
                    at += size or 2 + 4 * max(0, values[bits])  # tab stops say how many they are
            if layout is RUN:
                shift, private = values.get(POSITION, 0), "\uf000" <= words[done : done + 1] <= "\uf0ff"
                font = values.get(SYMBOL_FONT if private and SYMBOL_FONT in values else TYPEFACE, len(fonts))
                kinds = ["raised" if shift > 0 else "lowered" if shift else None, *fonts[font : font + 1]]
                yield Span(start + done, start + min(done + count, len(words)), *around(kinds))
            done += count


def _string(data: memoryview) -> str:
    return str(data, "utf-16-le", "replace")
