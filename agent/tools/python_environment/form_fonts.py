"""Redraws a form's field whose font lacks the letters of its value. pypdf would draw question marks."""

import io
import logging
import sys
from typing import Any

from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, NameObject
from reportlab.lib.utils import simpleSplit  # type: ignore[import-untyped]
from reportlab.pdfbase.pdfmetrics import stringWidth  # type: ignore[import-untyped]
from reportlab.pdfgen.canvas import Canvas  # type: ignore[import-untyped]

FONT = "Helvetica"  # with its fallbacks
LARGEST = 11
PADDING = 2
LEADING = 1.2
MULTILINE = 1 << 12  # a flag of a field
TEXT_BEGINS = b"/Tx BMC"  # what a field's picture draws before this is its background and border

_update = PdfWriter.update_page_form_field_values


class _Warnings(logging.Handler):
    """Collects the texts that pypdf warns it cannot draw, and prints its other warnings."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, dict) and "text" in record.args:
            self.texts.add(str(record.args["text"]))
        else:
            print(record.getMessage(), file=sys.stderr)


_warnings = _Warnings()
_redrawn: set[PdfWriter] = set()


def install() -> None:
    logging.getLogger("pypdf.generic").addHandler(_warnings)
    PdfWriter.update_page_form_field_values = _update_and_redraw  # type: ignore[method-assign]


def _update_and_redraw(self: PdfWriter, *args: Any, **options: Any) -> None:
    _update(self, *args, **options)
    widgets = [widget.get_object() for page in self.pages for widget in page.annotations or ()]
    for widget in widgets:
        value = widget.get_inherited("/V")
        if widget.get_inherited("/FT") in ("/Tx", "/Ch") and _is_garbled(widget, value):
            _redraw(self, widget, value)
            _redrawn.add(self)
    if self in _redrawn:
        self.set_need_appearances_writer(False)  # or a reader would draw the fields again in the form's font
    _warnings.texts.clear()


def _is_garbled(widget: Any, value: Any) -> bool:
    """Beyond Western letters, a font that is not embedded shows only in some readers."""
    if not isinstance(value, str) or "/AP" not in widget:
        return False
    if value in _warnings.texts:
        return True
    is_western = value.encode("cp1252", "ignore").decode("cp1252") == value
    return not is_western and not _has_embedded_font(widget["/AP"]["/N"])


def _has_embedded_font(picture: Any) -> bool:
    for font in picture.get_inherited("/Resources", DictionaryObject()).get_inherited("/Font", {}).values():
        font = font.get_object()
        if "/DescendantFonts" in font:
            return True
        if "/FontDescriptor" in font and any(key.startswith("/FontFile") for key in font["/FontDescriptor"]):
            return True
    return False


def _redraw(writer: PdfWriter, widget: Any, text: str) -> None:
    """Changes the field's picture in place, since a flattened page shows the same one."""
    picture = widget["/AP"]["/N"]
    left, bottom, right, top = map(float, picture["/BBox"])
    multiline = bool(widget.get_inherited("/Ff", 0) & MULTILINE)
    drawn = _drawn(text, right - left, top - bottom, multiline, widget.get_inherited("/Q", 0))
    [page] = PdfReader(drawn).pages
    frame = picture.get_data().partition(TEXT_BEGINS)[0]
    letters = page["/Contents"].get_data()  # type: ignore[attr-defined]
    unclosed = frame.split().count(b"q") - frame.split().count(b"Q")
    picture.set_data(b"\n".join([frame, *[b"Q"] * unclosed, TEXT_BEGINS, b"q 0 g", letters, b"Q EMC"]))
    picture[NameObject("/Resources")] = page["/Resources"].clone(writer)


def _drawn(text: str, width: float, height: float, multiline: bool, alignment: int) -> io.BytesIO:
    """Returns a PDF of the field's size, with the text as large as fits. `alignment` is 0, 1 or 2."""
    room = width - 2 * PADDING
    lines = simpleSplit(text, FONT, LARGEST, room) if multiline else [text]
    widest = max(1, *(stringWidth(line, FONT, LARGEST) for line in lines))
    size = min(LARGEST, LARGEST * room / widest, height / len(lines) / LEADING)
    baseline = height - size if multiline else (height - 0.7 * size) / 2
    file = io.BytesIO()
    canvas = Canvas(file, (width, height))
    canvas.setFont(FONT, size)
    for line in lines:
        spare = room - stringWidth(line, FONT, size)
        canvas.drawString(PADDING + spare * alignment / 2, baseline, line)
        baseline -= size * LEADING
    canvas.save()
    file.seek(0)
    return file
