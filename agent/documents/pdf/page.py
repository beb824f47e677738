"""Reads all that one page of a PDF shows: its words, its form's values, and what is drawn or noted on it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from ctypes import POINTER, c_double, c_ushort, cast, create_string_buffer
from functools import lru_cache
from typing import Any, NamedTuple

from pypdfium2 import raw  # type: ignore[import-untyped]

from agent.documents.pdf import drawings as pdf_drawings
from agent.documents.pdf import word_layout
from agent.documents.pdf.ligatures import ARABIC, in_order
from agent.documents.pdf.word_layout import Box, Word, mark
from agent.documents.text_styles import FONTS, aside, marked, spelled, tick

WORD = re.compile(r"[^\s\x02]+\x02?")  # PDFium gives U+0002 for a hyphen at the end of a line
MIXED = re.compile(r"\d[^\W\d]|[^\W\d]\d|\d[.,;:)]$")  # where a digit within a word may be off the line
PRIVATE = re.compile("[\uf000-\uf0ff]")  # where fonts of symbols put their signs
GARBLED = re.compile("[\0\1\3-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
MARKUP = {
    raw.FPDF_ANNOT_HIGHLIGHT: "highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "underlined",
    raw.FPDF_ANNOT_SQUIGGLY: "underlined",
    raw.FPDF_ANNOT_STRIKEOUT: "struck out",
}
UNREAD = {
    raw.FPDF_ANNOT_INK: "handwriting",
    raw.FPDF_ANNOT_STAMP: "a stamp",
    raw.FPDF_ANNOT_FILEATTACHMENT: "an attached file",
}
HIDDEN_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
TOUCHING = 0.05  # in heights of the text; a space is four times as wide
STAMP_CHARS = 200  # a scanner may add a line or two of real text


class _Field(NamedTuple):
    name: str
    shown: str  # in its place on the page
    value: str  # in words, for the list of all fields


class Page:
    def __init__(self, document: Any, page: Any) -> None:
        self.document = document
        self.page = page
        self.letters = page.get_textpage()
        self.handle = self.letters.raw  # for the calls that are made for each word
        self.font_name = create_string_buffer(128)
        self.scanned = False
        self.turns = 0  # quarters, by which most of its text is rotated
        self.notes: list[str] = []
        self.rect = raw.FS_RECTF()

    def text(self) -> str:
        """Returns the page's text, and sets `scanned`."""
        count = self.letters.count_chars()
        source = self.letters.get_text_range(errors="replace").replace("\ufffe", "\x02")
        if len(source) != count:  # some are left out or joined, and places must match
            source = "".join(_character(raw.FPDFText_GetUnicode(self.letters, n)) for n in range(count))
        words = self._upright_words(source)
        drawings = pdf_drawings.read(self.page, words, self._upright)
        covered = drawings.picture_area / (math.prod(self.page.get_size()) or 1)
        if drawings.unseen and covered > 0.4:
            self.notes.append("[This text was recognised from a scan, and may have errors.]")
        else:
            for box in drawings.unseen:
                mark(word_layout.under(words, box), "hidden")
        fields = self._read_annotations(words)
        fields += [box for box in drawings.boxes if not word_layout.under(fields, box.box)]
        body = _finished(word_layout.text(words + fields))
        unreadable = len(GARBLED.findall(body)) > len(body) / 4
        self.scanned = unreadable or (drawings.drawn and not words) or (covered > 0.4 and count < STAMP_CHARS)
        if (covered > 0.01 or drawings.figures > 3) and not self.scanned:
            self.notes.append("[This page has pictures, which are not in this text.]")
        body = "" if unreadable else GARBLED.sub("\ufffd", body)
        lines = [body, *(note.strip() for note in self.notes)]
        return "\n".join(filter(None, lines))

    def _upright_words(self, source: str) -> list[Word]:
        """Returns the words that run in the page's main direction, and sets `turns`.

        The rest go into notes.
        """
        # Each word is asked, since PDFium may give text of several angles as one line.
        by_turns: defaultdict[int, list[re.Match[str]]] = defaultdict(list)
        for found in WORD.finditer(source):
            by_turns[self._turns_at(found.start())].append(found)
        lengths = {turns: sum(len(found[0]) for found in own) for turns, own in by_turns.items()}
        most = max(lengths, key=lengths.__getitem__, default=0)
        upright = by_turns.pop(most, [])
        for turns, askew in by_turns.items():
            self.turns = turns
            self.notes.append(self._at_an_angle(source, askew))
        self.turns = most
        return self._words(source, upright)

    def _at_an_angle(self, source: str, matches: list[re.Match[str]]) -> str:
        """A table on its side keeps its rows. Anything else, such as the labels of a chart, is one line."""
        if self.turns < 0:
            return aside("Written at an angle", _finished(" ".join(found[0] for found in matches)))
        words = self._words(source, matches)
        line = "".join(f" {word.text}" if word.spaced else word.text for word in words)
        laid_out = word_layout.text(words)
        if laid_out.count(" |\n| ") > 1:
            return f"[Written at an angle:\n{_finished(laid_out)}\n]"
        return aside("Written at an angle", _finished(line))

    def _words(self, source: str, matches: list[re.Match[str]]) -> list[Word]:
        words: list[Word] = []
        for found in matches:
            start = found.start()
            pieces = self._word(found[0], start)
            # Unsure which way the lines run, PDFium may put a line break between any two letters.
            if words and source[start - 1] == "\n":
                before = words[-1]
                first = pieces[0]
                touches = abs(first.left - before.right) < TOUCHING * first.height
                first.spaced = not (touches and before.level_with(first))
            words += pieces
        return words

    def _word(self, text: str, start: int) -> list[Word]:
        """Returns a word with its box, in several pieces if a part of it is raised or lowered."""
        plain = text.isascii()
        if not plain and ARABIC.search(text):
            boxes = [self._box(n) for n in range(start, start + len(text))]
            text = in_order(text, boxes, self.handle, start)
            lefts, bottoms, rights, tops = zip(*boxes, strict=True)
            if not MIXED.search(text):
                return [Word(text, min(lefts), min(bottoms), max(rights), max(tops))]
        left, bottom, right, top = self._box(start)
        if len(text) > 1:
            last_left, last_bottom, last_right, last_top = self._box(start + len(text) - 1)
            is_uneven = abs(bottom - last_bottom) + abs(top - last_top) > 0.5
            if is_uneven or (not text.isalpha() and MIXED.search(text)):
                return self._pieces(text, start)
            left = min(left, last_left)
            right = max(right, last_right)
        if len(text) == 1 or (not plain and PRIVATE.search(text)):
            text = self._in_symbol_font(text, start)
        return [Word(text, left, bottom, right, top)]

    def _pieces(self, text: str, start: int) -> list[Word]:
        pieces: list[Word] = []
        for n, character in enumerate(text, start):
            piece = Word(self._in_symbol_font(character, n), *self._box(n), spaced=n == start)
            last = pieces[-1] if pieces else None
            # A box grows with a letter's tail, so only the baseline proves that a letter is off the line.
            if last and (
                abs(last.bottom - piece.bottom) + abs(last.top - piece.top) <= 0.5
                or abs(self._baseline(n) - self._baseline(n - 1)) <= 0.5
            ):
                last.text += piece.text
                last.left = min(last.left, piece.left)
                last.right = max(last.right, piece.right)
            else:
                pieces.append(piece)
        return pieces

    def _in_symbol_font(self, word: str, at: int) -> str:
        """Marks a word that is set in a font of symbols, since those often come without a map to Unicode."""
        self.font_name.value = b""  # it is left as it is where there is no font
        raw.FPDFText_GetFontInfo(self.handle, at, self.font_name, len(self.font_name), None)
        latin = word.isascii() and word.isalpha()
        kind = _symbol_font(self.font_name.value, latin)
        if kind is None or (kind == "symbol" and word < "\uf000" and not latin):
            return word
        return marked(word, kind)

    def _baseline(self, at: int) -> float:
        x = c_double()
        y = c_double()
        raw.FPDFText_GetCharOrigin(self.handle, at, x, y)
        return self._upright((x.value, y.value, x.value, y.value))[1]

    def _turns_at(self, at: int) -> int:
        """Returns the quarter turns by which a character is rotated, or -1 for a slant, as of a watermark."""
        angle = raw.FPDFText_GetCharAngle(self.handle, at)
        if not angle:
            return 0
        quarters = angle / (math.pi / 2)
        return round(quarters) % 4 if abs(quarters - round(quarters)) < 0.3 else -1

    def _box(self, at: int) -> Box:
        rect = self.rect
        raw.FPDFText_GetLooseCharBox(self.handle, at, rect)
        box = rect.left, rect.bottom, rect.right, rect.top
        return self._upright(box) if self.turns > 0 else box

    def _upright(self, box: Box) -> Box:
        for _ in range(self.turns):
            box = -box[3], box[0], -box[1], box[2]
        return box

    def _read_annotations(self, words: list[Word]) -> list[Word]:
        """Adds highlights, comments and links to the words. Returns the form's values as further words."""
        fields = []
        listed = []
        for n in range(raw.FPDFPage_GetAnnotCount(self.page)):
            note = raw.FPDFPage_GetAnnot(self.page, n)
            kind = raw.FPDFAnnot_GetSubtype(note)
            rect = raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(note, rect)
            box = self._upright(_bounding_box([rect.left, rect.right], [rect.bottom, rect.top]))
            if kind == raw.FPDF_ANNOT_WIDGET:
                field = self._field(note)
                hidden = raw.FPDFAnnot_GetFlags(note) & HIDDEN_FLAGS
                if field.shown and not hidden:
                    fields.append(_centred_word(field.shown, box))
                if field.value:
                    remark = " (hidden)" if hidden else ""
                    listed.append(f"{field.name} = {field.value}{remark}")
            elif kind == raw.FPDF_ANNOT_LINK:
                self._add_link(note, word_layout.under(words, box))
            elif kind != raw.FPDF_ANNOT_POPUP:
                self._add_comment(note, kind, box, words)
            raw.FPDFPage_CloseAnnot(note)
        self.notes.append(aside("Form fields", "; ".join(listed)))
        return fields

    def _add_comment(self, note: Any, kind: int, box: Box, words: list[Word]) -> None:
        text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        author = _string(raw.FPDFAnnot_GetStringValue, note, b"T")
        comment = aside("comment", text, author)
        areas = self._quads(note) or [box]
        covered = [word for area in areas for word in word_layout.under(words, area)]
        if kind in MARKUP and covered:
            mark(covered, MARKUP[kind])
            covered[-1].text += comment
        elif kind in UNREAD:
            self.notes.append(f"[Not read: {UNREAD[kind]}]{comment}")
        else:
            self.notes.append(comment)

    def _field(self, note: Any) -> _Field:
        form = self.document.formenv
        if not form:
            value = _string(raw.FPDFAnnot_GetStringValue, note, b"V")
            return _Field(_string(raw.FPDFAnnot_GetStringValue, note, b"T"), value, value)
        name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, note)
        name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, note)
        kind = raw.FPDFAnnot_GetFormFieldType(form, note)
        value = " ".join(_string(raw.FPDFAnnot_GetFormFieldValue, form, note).split())
        if kind == raw.FPDF_FORMFIELD_CHECKBOX:
            ticked = raw.FPDFAnnot_IsChecked(form, note)
            return _Field(name, tick(ticked), "ticked" if ticked else "not ticked")
        if kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
            ticked = raw.FPDFAnnot_IsChecked(form, note)
            return _Field(name, tick(ticked), value if ticked else "")
        if kind == raw.FPDF_FORMFIELD_SIGNATURE:
            return _Field(name, "", "signed" if raw.FPDFAnnot_HasKey(note, b"V") else "not signed")
        options = range(raw.FPDFAnnot_GetOptionCount(form, note))
        chosen = (n for n in options if raw.FPDFAnnot_IsOptionSelected(form, note, n))
        value = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, note, n) for n in chosen) or value
        if not value and kind != raw.FPDF_FORMFIELD_PUSHBUTTON:
            return _Field(name, "", "not filled in")
        return _Field(name, value, value)

    def _add_link(self, note: Any, under: list[Word]) -> None:
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))
        size = raw.FPDFAction_GetURIPath(self.document, action, None, 0) if action else 0
        target = create_string_buffer(size)
        if len(target) > 1:
            raw.FPDFAction_GetURIPath(self.document, action, target, len(target))
            address = target.value.decode(errors="replace")
            if not under:
                self.notes.append(aside("link", address))
            elif address.removeprefix("mailto:") not in "".join(word.text for word in under):
                under[-1].text += aside("link", address)

    def _quads(self, note: Any) -> list[Box]:
        """Returns the boxes that an annotation covers, one for each line."""
        boxes = []
        q = raw.FS_QUADPOINTSF()
        for n in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
            raw.FPDFAnnot_GetAttachmentPoints(note, n, q)
            boxes.append(self._upright(_bounding_box([q.x1, q.x2, q.x3, q.x4], [q.y1, q.y2, q.y3, q.y4])))
        return boxes


@lru_cache(256)
def _symbol_font(name: bytes, latin: bool) -> str | None:
    font = name.decode("latin-1").lower().replace("wingdings2", "wingdings 2").rpartition("+")[2]
    if font == "opensymbol" and latin:  # LibreOffice's stand-in for Symbol
        font = "symbol"
    return max(filter(font.startswith, FONTS), key=len, default=None)


def _centred_word(text: str, box: Box) -> Word:
    """Places a text in the middle of a box, no higher than a line."""
    left, bottom, right, top = box
    middle = (bottom + top) / 2
    half_height = min(top - bottom, 14) / 2
    return Word(text, left, middle - half_height, right, middle + half_height)


def _finished(text: str) -> str:
    """Spells out the style marks, and joins the halves of characters that PDFium gives one by one."""
    text = spelled(text).replace("\x02", "-")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(code: int) -> str:
    return chr(code) if code < 0x110000 and not 0xFDD0 <= code < 0xFDF0 else "\ufffd"


def _bounding_box(xs: list[float], ys: list[float]) -> Box:
    return min(xs), min(ys), max(xs), max(ys)


def _string(getter: Callable[..., int], *args: Any) -> str:
    """Calls a function of PDFium twice: for the length of its UTF-16 string, and then for the string."""
    buffer = create_string_buffer(max(2, getter(*args, None, 0)))
    getter(*args, cast(buffer, POINTER(c_ushort)), len(buffer))
    return buffer.raw[:-2].decode("utf-16-le", "replace")
