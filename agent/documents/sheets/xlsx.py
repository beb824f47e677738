"""How the cells of an xlsx file look."""

import posixpath
import re
from functools import cache, cached_property
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from agent.documents.sheets import cell_styles
from agent.documents.sheets.number_formats import BUILT_IN
from agent.documents.tables.grid import Place, Sheet, styled

MAX_COLUMNS = 16_384
TRUE = ("1", "true")

Related = dict[str, tuple[str, str]]  # by id, the kind of a part or an address, and its path


class Book:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.parts = {name.replace("\\", "/").lower().lstrip("/"): name for name in archive.namelist()}

    def dress(self, sheet: Sheet) -> None:
        path = self._paths[sheet.name]
        root = self._read_cells(sheet, path)
        related = self._related(path)
        for column in root.iterfind("{*}cols/{*}col"):
            if _is_hidden(column, "width"):
                last = min(int(column.attrib["max"]), MAX_COLUMNS)
                sheet.hidden_columns.update(range(int(column.attrib["min"]) - 1, last))
        for merge in root.iterfind("{*}mergeCells/{*}mergeCell"):
            first, _, end = merge.attrib["ref"].partition(":")
            sheet.merges[cell_styles.place_of(first)] = cell_styles.place_of(end or first)
        for link in root.iterfind("{*}hyperlinks/{*}hyperlink"):
            target = related.get(_id(link), ("", link.get("location", "")))[1]
            sheet.note(cell_styles.place_of(link.attrib["ref"].partition(":")[0]), "link", target)
        tables = self._all(related, "table")
        for table in tables:
            start, stop = map(cell_styles.place_of, table.attrib["ref"].split(":"))
            if table.get("headerRowCount") != "0":
                sheet.heads.add(start[0])
            if table.get("totalsRowCount") == "1":
                sheet.sums.add(stop)
        filters = (part.find("{*}autoFilter/{*}filterColumn") for part in [root, *tables])
        if sheet.hidden_rows and any(found is not None for found in filters):
            sheet.remarks.append(cell_styles.FILTERED)
        if root.find("{*}conditionalFormatting") is not None:
            sheet.remarks.append(cell_styles.RULES)
        self._read_comments(sheet, related)
        self._read_drawings(sheet, root, related)

    def _read_comments(self, sheet: Sheet, related: Related) -> None:
        threads = self._within(related, "threadedComment", "threadedComment")
        # A thread is also saved as a plain comment, with a notice for older programs.
        threaded = {note.get("ref") for note in threads}
        plain = [
            note for note in self._within(related, "comments", "comment") if note.get("ref") not in threaded
        ]
        for note in threads + plain:
            place = cell_styles.place_of(note.attrib["ref"].partition(":")[0])
            sheet.note(place, "comment", "".join(note.itertext()))

    def _read_drawings(self, sheet: Sheet, root: Element, related: Related) -> None:
        drawings = Element("drawings")
        drawings.extend(self._all(related, "drawing"))
        charts = len(drawings.findall(".//{*}chart"))
        pictures = len(drawings.findall(".//{*}pic"))
        boxes = [
            " ".join("".join(line.itertext()) for line in box.iterfind("{*}p"))
            for box in drawings.iterfind(".//{*}txBody")
        ]
        margins = [cell_styles.margin_text(line.text or "") for line in root.iterfind("{*}headerFooter/*")]
        cell_styles.tell_of_drawings(sheet, charts, pictures, boxes + margins)
        if any(kind in ("ctrlProp", "control", "oleObject") for kind, _ in related.values()):
            sheet.remarks.append("Its check boxes, buttons or embedded files are left out.")

    def _read_cells(self, sheet: Sheet, path: str) -> Element:
        """Read the cells' formulas and styles, and give the rest of the sheet's XML."""
        styles = self._styles
        rich = self._rich_strings
        unsaved: dict[Place, str] = {}
        zeros: dict[Place, str] = {}
        r = -1
        computed = False
        for _, element in iterparse(self._open(path)):
            if not element.tag.endswith("}row") and element.tag != "row":
                continue
            r = int(element.get("r", r + 2)) - 1
            c = -1
            space = element.tag[:-3]
            formula_tag = f"{space}f"
            value_tag = f"{space}v"
            inline_tag = f"{space}is"
            run_tag = f"{space}r"
            if _is_hidden(element, "ht"):
                sheet.hidden_rows.add(r)
            for cell in element:
                reference = cell.get("r")
                c = _column(reference.rstrip("0123456789")) if reference else c + 1
                formula = cell.find(formula_tag)
                if formula is not None:
                    text = formula.text or ""
                    saved = cell.findtext(value_tag)
                    cell_styles.read_formula(sheet, (r, c), text)
                    if saved is None or (not saved and cell.get("t") != "str"):
                        unsaved[r, c] = text
                    elif saved == "0" and not computed:
                        zeros[r, c] = text
                    else:
                        computed = True
                elif rich and cell.get("t") == "s" and cell.findtext(value_tag) in rich:
                    cell_styles.put(sheet, (r, c), rich[cell.findtext(value_tag, "")])
                elif (inline := cell.find(inline_tag)) is not None and inline.find(run_tag) is not None:
                    cell_styles.put(sheet, (r, c), _rich(inline) or sheet.at(r, c))
                if style := styles.get(cell.get("s", "0")):
                    cell_styles.apply(sheet, (r, c), style)
            element.clear()
        # A program that computes nothing may save 0 for each formula, and ask for them to be worked out.
        asks = any(calc.get("fullCalcOnLoad") in TRUE for calc in self._workbook.iterfind("{*}calcPr"))
        cell_styles.show_unsaved(sheet, unsaved | (zeros if asks and not computed else {}))
        return element

    def _open(self, path: str) -> IO[bytes]:
        return self.archive.open(self.parts[path.lower()])

    def _xml(self, path: str) -> Element:
        return parse(self._open(path)).getroot() if path.lower() in self.parts else Element("missing")

    def _related(self, path: str) -> Related:
        """Find what this part refers to."""
        folder, name = posixpath.split(path)
        found = {}
        for link in self._xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target.replace("\\", "/"))).lstrip("/")
            found[link.get("Id", "")] = (link.get("Type", "").rpartition("/")[2], target)
        return found

    def _all(self, related: Related, kind: str) -> list[Element]:
        return [self._xml(path) for own, path in related.values() if own == kind]

    def _within(self, related: Related, kind: str, tag: str) -> list[Element]:
        return [found for part in self._all(related, kind) for found in part.iterfind(f".//{{*}}{tag}")]

    @cached_property
    def _main(self) -> str:
        return next(
            (path for kind, path in self._related("").values() if kind == "officeDocument"), "xl/workbook.xml"
        )

    @cached_property
    def _workbook(self) -> Element:
        return self._xml(self._main)

    @cached_property
    def _paths(self) -> dict[str, str]:
        related = self._related(self._main)
        return {
            sheet.attrib["name"]: related.get(_id(sheet), ("", ""))[1]
            for sheet in self._workbook.iterfind("{*}sheets/{*}sheet")
        }

    @cached_property
    def _rich_strings(self) -> dict[str, str]:
        """By index, the shared strings that have a raised, lowered or struck-out part."""
        path = posixpath.join(posixpath.dirname(self._main), "sharedStrings.xml")
        if path.lower() not in self.parts or not re.search(rb"vertAlign|strike", self._open(path).read()):
            return {}
        return {
            str(n): text for n, item in enumerate(self._xml(path).iterfind("{*}si")) if (text := _rich(item))
        }

    @cached_property
    def _styles(self) -> dict[str, cell_styles.Style | None]:
        related = self._related(self._main)
        root = (self._all(related, "styles") or [Element("missing")])[0]
        codes = BUILT_IN | {
            int(code.attrib["numFmtId"]): code.get("formatCode", "")
            for code in root.iterfind("{*}numFmts/{*}numFmt")
        }
        fonts = dict(enumerate(root.findall("{*}fonts/{*}font")))
        fills = dict(enumerate(root.findall("{*}fills/{*}fill")))
        scheme = [
            colour
            for scheme in self._within(related, "theme", "clrScheme")
            for colour in scheme.iterfind("*/*")
        ]
        theme = [colour.get("lastClr") or colour.get("val", "") for colour in scheme]
        if len(theme) > 3:
            theme[:4] = [theme[n] for n in (1, 0, 3, 2)]  # cells count light before dark
        palette = [colour.get("rgb", "") for colour in root.iterfind(".//{*}rgbColor")]
        palette = palette or cell_styles.PALETTE[:8] + cell_styles.PALETTE

        def rgb(colour: Element | None) -> str:
            if colour is None:
                return ""
            known = theme if "theme" in colour.attrib else palette
            index = int(colour.get("theme") or colour.get("indexed") or len(known))
            found = colour.get("rgb") or (known[index] if index < len(known) else "")
            is_grey = found.endswith(("FFFFFF", "000000")) and abs(float(colour.get("tint", 0))) > 0.1
            return "808080" if is_grey else found[-6:]

        styles = {}
        for n, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            font = fonts.get(int(style.get("fontId", 0)), Element("missing"))
            fill = fills.get(int(style.get("fillId", 0)), Element("missing"))
            styles[str(n)] = cell_styles.style(
                codes.get(int(style.get("numFmtId", 0)), ""),
                bold=_is_on(font, "b"),
                struck=_is_on(font, "strike"),
                ink=rgb(font.find("{*}color")),
                fill=rgb(fill.find("{*}patternFill[@patternType='solid']/{*}fgColor")),
            )
        return styles


@cache
def _column(letters: str) -> int:
    return cell_styles.place_of(f"{letters}1")[1]


def _id(element: Element) -> str:
    return next((value for key, value in element.items() if key.endswith("}id")), "")


def _is_hidden(element: Element, size: str) -> bool:
    return element.get("hidden") in TRUE or element.get(size) == "0"


def _is_on(font: Element, name: str) -> bool:
    flag = font.find(f"{{*}}{name}")
    return flag is not None and flag.get("val", "1") in TRUE


def _rich(string: Element) -> str:
    """Write a string with its styles. The result is empty if its plain text says as much."""
    plain = text = string.findtext("{*}t", "")
    for run in string.iterfind("{*}r"):
        part = run.findtext("{*}t", "")
        font = next(run.iterfind("{*}rPr"), run)
        level = next((align.get("val") for align in font.iterfind("{*}vertAlign")), "")
        plain += part
        text += styled(
            part, raised=level == "superscript", lowered=level == "subscript", struck=_is_on(font, "strike")
        )
    return text if text != plain else ""
