"""How the cells of an ods file look. It saves each as it is shown, so no format needs to be applied."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from agent.documents.sheets import cell_styles, number_formats
from agent.documents.tables.grid import Label, Place, Sheet, styled

OFFICE, TABLE, TEXT, STYLE, DRAW, FONT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "drawing", "xsl-fo-compatible")
)
LINK = "{http://www.w3.org/1999/xlink}href"
ROWS_SPANNED = f"{TABLE}number-rows-spanned"
COLUMNS_SPANNED = f"{TABLE}number-columns-spanned"
FIELDS = {TEXT + name for name in ("sheet-name", "page-number", "title", "file-name", "date")}
MAX_REPEATS = 20_000  # the empty rest of a sheet is saved as one row, repeated


class Book:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.fonts: dict[str, dict[str, str]] = {}  # by a style's name, its properties with its parents'
        self.margins: dict[str, list[str]] = {}  # by a page's style, its printed header and footer
        self.styles: dict[str, cell_styles.Style | None] = {}

    def dress(self, sheet: Sheet) -> None:
        """Reads on to the sheet, or from the start if it has been passed, so the file is never held whole."""
        for _ in range(2):
            for event, element in self._events:
                begins_sheet = event == "start" and element.tag == f"{TABLE}table"
                if begins_sheet and element.get(f"{TABLE}name") == sheet.name:
                    return self._read_sheet(sheet, self.fonts.get(element.get(f"{TABLE}style-name", ""), {}))
                if event == "end" and element.tag == f"{STYLE}style":
                    self._read_style(element)
                elif event == "end" and element.tag == f"{TABLE}table-row":
                    element.clear()
            del self._events
        raise KeyError(sheet.name)

    @cached_property
    def _events(self) -> Iterator[tuple[str, Element]]:
        if not self.fonts and "styles.xml" in self.archive.namelist():
            root = parse(self.archive.open("styles.xml"))
            for style in root.iter(f"{STYLE}style"):
                self._read_style(style)
            for page in root.iter(f"{STYLE}master-page"):
                shown = (part for part in page if part.get(f"{STYLE}display") != "false")
                lines = (line for part in shown for line in part.iter(f"{TEXT}p"))
                self.margins[page.get(f"{STYLE}name", "")] = [
                    self._inline(line) for line in lines if not FIELDS & {each.tag for each in line.iter()}
                ]
        return iterparse(self.archive.open("content.xml"), ("start", "end"))

    def _read_style(self, style: Element) -> None:
        font = dict(self.fonts.get(style.get(f"{STYLE}parent-style-name", ""), {}))
        for properties in [style, *style]:
            font |= properties.attrib
        name = style.get(f"{STYLE}name", "")
        self.fonts[name] = font
        self.styles[name] = cell_styles.style(
            "",
            bold=font.get(f"{FONT}font-weight") == "bold",
            struck=_is_struck(font),
            ink=font.get(f"{FONT}color", "")[1:],
            fill=font.get(f"{FONT}background-color", "")[1:],
        )

    def _read_sheet(self, sheet: Sheet, style: dict[str, str]) -> None:
        r = 0
        defaults: list[str] = []  # each column's style
        unsaved: dict[Place, str] = {}
        charts = 0
        pictures = 0
        filtered = False
        boxes = list(self.margins.get(style.get(f"{STYLE}master-page-name", ""), []))
        for event, element in self._events:
            if event == "start":
                continue
            tag = element.tag
            if tag == f"{TABLE}table-row":
                repeats = int(element.get(f"{TABLE}number-rows-repeated", 1))
                for row in range(r, min(r + repeats, max(r + 1, len(sheet.rows)))):
                    self._read_row(sheet, row, element, defaults, unsaved)
                filtered |= element.get(f"{TABLE}visibility") == "filter"
                r += repeats
                element.clear()
            elif tag == f"{TABLE}table-column":
                repeats = min(int(element.get(f"{TABLE}number-columns-repeated", 1)), MAX_REPEATS)
                if element.get(f"{TABLE}visibility", "visible") != "visible":
                    sheet.hidden_columns.update(range(len(defaults), len(defaults) + repeats))
                defaults += [element.get(f"{TABLE}default-cell-style-name", "")] * repeats
            elif tag == f"{DRAW}frame":
                if element.find(f"{DRAW}object") is not None:
                    charts += 1
                elif element.find(f"{DRAW}image") is not None:
                    pictures += 1
            elif tag in (f"{DRAW}text-box", f"{DRAW}custom-shape"):
                boxes.append(self._text(element))
            elif tag.endswith("}conditional-formats"):
                sheet.remarks.append(cell_styles.RULES)
            elif tag == f"{TABLE}table":
                break
        if filtered:
            sheet.remarks.append(cell_styles.FILTERED)
        cell_styles.show_unsaved(sheet, unsaved)
        cell_styles.tell_of_drawings(sheet, charts, pictures, boxes)

    def _read_row(
        self, sheet: Sheet, r: int, row: Element, defaults: list[str], unsaved: dict[Place, str]
    ) -> None:
        if row.get(f"{TABLE}visibility", "visible") != "visible":
            sheet.hidden_rows.add(r)
        start = 0
        for cell in row:
            repeats = int(cell.get(f"{TABLE}number-columns-repeated", 1))
            formula = cell.get(f"{TABLE}formula", "")
            if formula:
                formula = re.sub(r"^\w*:?=|\[\.|(?<=:)\.|\]", "", formula)  # as Excel spells it
            for c in range(start, start + min(repeats, MAX_REPEATS)) if len(cell) or formula else ():
                self._read_cell(sheet, (r, c), cell)
                name = cell.get(f"{TABLE}style-name") or (defaults[c] if c < len(defaults) else "")
                if style := self.styles.get(name):
                    cell_styles.apply(sheet, (r, c), style)
                if formula:
                    cell_styles.read_formula(sheet, (r, c), formula)
                    if not len(cell) and sheet.at(r, c) == "":
                        unsaved[r, c] = formula
            start += repeats

    def _read_cell(self, sheet: Sheet, place: Place, cell: Element) -> None:
        if ROWS_SPANNED in cell.attrib or COLUMNS_SPANNED in cell.attrib:
            down = int(cell.get(ROWS_SPANNED, 1))
            across = int(cell.get(COLUMNS_SPANNED, 1))
            if down * across > 1:
                sheet.merges[place] = (place[0] + down - 1, place[1] + across - 1)
        text = self._text(cell)
        kind = cell.get(f"{OFFICE}value-type")
        value = sheet.at(*place)
        if len(cell) > 1 or (len(cell) and len(cell[0])):
            for note in cell.iterfind(f"{OFFICE}annotation"):
                sheet.note(place, "comment", self._text(note))
            for link in cell.iter(f"{TEXT}a"):
                sheet.note(place, "link", link.get(LINK, ""))
        if kind == "time":
            span = re.fullmatch(r"(-?)PT(\d+)H(\d+)M([\d.]+)S", cell.get(f"{OFFICE}time-value", ""))
            if span and (span[1] or int(span[2]) >= 24):
                length = timedelta(hours=int(span[2]), minutes=int(span[3]), seconds=float(span[4]))
                cell_styles.put(sheet, place, -length if span[1] else length)
        elif kind == "string" or text.startswith("#"):
            cell_styles.put(sheet, place, text or value)
        elif type(value) in (int, float) and text and text != f"{value:.15g}":
            unit = number_formats.unit_of(re.sub(r"E[-+]\d+$|\d+/\d+$|\d", "", text))
            if re.fullmatch(r"0\d+|\d+(-\d+)+", text):
                cell_styles.put(sheet, place, Label(text))
            elif unit or re.fullmatch(r"\d+\.\d*0", text):
                cell_styles.put(sheet, place, number_formats.figure(value, text, unit))

    def _text(self, owner: Element) -> str:
        return "\n".join(self._inline(part) for part in owner if part.tag == f"{TEXT}p")

    def _inline(self, element: Element) -> str:
        text = element.text or ""
        for child in element:
            font = self.fonts.get(child.get(f"{TEXT}style-name", ""), {})
            level = font.get(f"{STYLE}text-position", "0")
            inner = (
                " " if child.tag in (f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break") else self._inline(child)
            )
            lowered = level.startswith(("sub", "-"))
            text += styled(
                inner, raised=not lowered and level[0] != "0", lowered=lowered, struck=_is_struck(font)
            )
            text += child.tail or ""
        return text


def _is_struck(font: dict[str, str]) -> bool:
    return font.get(f"{STYLE}text-line-through-style", "none") != "none"
