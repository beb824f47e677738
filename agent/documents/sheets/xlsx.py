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
            sheet.heads |= {start[0]} if table.get("headerRowCount") != "0" else set()
            sheet.sums |= {stop} if table.get("totalsRowCount") == "1" else set()
        if sheet.hidden_rows and any(
            part.find("{*}autoFilter/{*}filterColumn") is not None for part in [root, *tables]
        ):
            sheet.remarks.append(cell_styles.FILTERED)
        if root.find("{*}conditionalFormatting") is not None:
            sheet.remarks.append(cell_styles.RULES)
        # A thread is also saved as a plain comment, with a notice for older programs.
        threads = [
            note
            for part in self._all(related, "threadedComment")
            for note in part.iterfind("{*}threadedComment")
        ]
        threaded = {note.get("ref") for note in threads}
        plain = [note for part in self._all(related, "comments") for note in part.iterfind(".//{*}comment")]
        for note in threads + [note for note in plain if note.get("ref") not in threaded]:
            sheet.note(
                cell_styles.place_of(note.attrib["ref"].partition(":")[0]),
                "comment",
                "".join(note.itertext()),
            )
        drawings = self._all(related, "drawing")
        charts, pictures = (
            sum(len(part.findall(f".//{{*}}{tag}")) for part in drawings) for tag in ("chart", "pic")
        )
        boxes = [
            " ".join("".join(p.itertext()) for p in box.iterfind("{*}p"))
            for part in drawings
            for box in part.iterfind(".//{*}txBody")
        ]
        margins = [cell_styles.margin_text(line.text or "") for line in root.iterfind("{*}headerFooter/*")]
        cell_styles.tell_of_drawings(sheet, charts, pictures, boxes + margins)
        if any(kind in ("ctrlProp", "control", "oleObject") for kind, _ in related.values()):
            sheet.remarks.append("Its check boxes, buttons or embedded files are left out.")

    def _read_cells(self, sheet: Sheet, path: str) -> Element:
        """Gives the sheet's XML without its cells."""
        styles, rich = self._styles, self._rich_strings
        unsaved: dict[Place, str] = {}
        zeros: dict[Place, str] = {}
        r, computed = -1, False
        for _, element in iterparse(self._open(path)):
            if not element.tag.endswith("}row") and element.tag != "row":
                continue
            r, c = int(element.get("r", r + 2)) - 1, -1
            space = element.tag[:-3]
            f, v, runs = f"{space}f", f"{space}v", f"{space}is"
            if _is_hidden(element, "ht"):
                sheet.hidden_rows.add(r)
            for cell in element:
                c = _column(reference.rstrip("0123456789")) if (reference := cell.get("r")) else c + 1
                if (formula := cell.find(f)) is not None:
                    text, saved = formula.text or "", cell.findtext(v)
                    cell_styles.read_formula(sheet, (r, c), text)
                    if saved is None or (not saved and cell.get("t") != "str"):
                        unsaved[r, c] = text
                    elif saved == "0" and not computed:
                        zeros[r, c] = text
                    else:
                        computed = True
                elif rich and cell.get("t") == "s" and (marked := rich.get(cell.findtext(v, ""))):
                    cell_styles.put(sheet, (r, c), marked)
                elif (inline := cell.find(runs)) is not None and inline.find(f"{space}r") is not None:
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

    def _related(self, path: str) -> dict[str, tuple[str, str]]:
        """By id, the kind of each part or address that this part refers to, and its path."""
        folder, name = posixpath.split(path)
        found = {}
        for link in self._xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target.replace("\\", "/"))).lstrip("/")
            found[link.get("Id", "")] = (link.get("Type", "").rpartition("/")[2], target)
        return found

    def _all(self, related: dict[str, tuple[str, str]], kind: str) -> list[Element]:
        return [self._xml(path) for own, path in related.values() if own == kind]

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
        fonts, fills = root.findall("{*}fonts/{*}font"), root.findall("{*}fills/{*}fill")
        theme = [
            one.get("lastClr") or one.get("val", "")
            for part in self._all(related, "theme")
            for one in part.iterfind(".//{*}clrScheme/*/*")
        ]
        theme[:4] = (
            [theme[n] for n in (1, 0, 3, 2)] if len(theme) > 3 else []
        )  # cells count light before dark
        palette = [one.get("rgb", "") for one in root.iterfind(".//{*}rgbColor")] or cell_styles.PALETTE[
            :8
        ] + cell_styles.PALETTE

        def rgb(colour: Element | None) -> str:
            if colour is None:
                return ""
            known, index = (
                (theme, colour.get("theme")) if "theme" in colour.attrib else (palette, colour.get("indexed"))
            )
            found = colour.get("rgb") or (known[int(index)] if index and int(index) < len(known) else "")
            return (
                "808080"
                if found[-6:] in ("FFFFFF", "000000") and abs(float(colour.get("tint", 0))) > 0.1
                else found[-6:]
            )

        styles = {}
        for n, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            font, fill = (
                (items[int(style.get(key, 0)) :] or [Element("missing")])[0]
                for items, key in ((fonts, "fontId"), (fills, "fillId"))
            )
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
    return (flag := font.find(f"{{*}}{name}")) is not None and flag.get("val", "1") in TRUE


def _rich(string: Element) -> str:
    """Empty if its plain text says as much."""
    plain = text = string.findtext("{*}t", "")
    for run in string.iterfind("{*}r"):
        part, font = run.findtext("{*}t", ""), next(run.iterfind("{*}rPr"), run)
        level = next((align.get("val") for align in font.iterfind("{*}vertAlign")), "")
        plain += part
        text += styled(
            part, raised=level == "superscript", lowered=level == "subscript", struck=_is_on(font, "strike")
        )
    return text if text != plain else ""
