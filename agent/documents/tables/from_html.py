"""The tables of an HTML page, or of the XML that some programs save as .xls."""

import re
from typing import Any

from agent.documents.tables import check_size
from agent.documents.tables.grid import STRUCK, Sheet, styled

POINT_LANGUAGES = ("en", "zh", "ja", "ko", "he", "th", "hi")
BLOCKS = ("br", "p", "div", "li", "tr", "td", "th", "h1", "h2", "h3", "h4")


def read(text: str) -> tuple[list[Sheet], str]:
    """The tables, and the text around them."""
    if not re.search("<table", text, re.IGNORECASE):
        return [], ""
    from lxml import etree  # type: ignore[import-untyped]

    page = etree.fromstring(text.encode(errors="replace"), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    if page is None:
        return [], ""
    _note_looks(page)
    etree.strip_elements(page, "script", "style", "template", etree.Comment, with_tail=False)
    language = page.get("lang", "")[:2].lower()
    sheets = []
    for table in list(page.iter("table")):
        sheet = _sheet(table)
        # Tables also lay out pages.
        if len(sheet.rows) > 1 and table.get("role") != "presentation":
            if language:
                sheet.decimal = "." if language in POINT_LANGUAGES else ","
            sheets.append(sheet)
            table.clear(keep_tail=True)
    for n, sheet in enumerate(sheets, 1):
        if not sheet.name and len(sheets) > 1:
            sheet.name = f"Table {n}"
    prose = " ".join(_text(page).split())
    return sheets, prose and f"{prose}\n"


def _note_looks(page: Any) -> None:
    """Write each element's looks on it, and leave a list only what is chosen from it."""
    from agent.documents import css

    rules = css.rules_of(page)
    for element in page.iter("*"):
        if element.attrib or element.tag in css.LOOKS or element.tag in rules:
            style = css.style_of(element, rules)
            looks = [*css.looks_of(element, style), "block" if "block" in style.get("display", "") else None]
            element.set("looks", ";".join(filter(None, looks)))
    for choice in page.iter("select"):
        for option in set(choice.iter("option")) - set(choice.xpath(".//option[@selected]") or choice[:1]):
            option.set("looks", "hidden")


def _sheet(table: Any) -> Sheet:
    sheet = Sheet(" ".join(" ".join(map(_text, table.findall("caption"))).split())[:100])
    if table.xpath("boolean(.//table[count(tr|*/tr) > 1])"):
        return sheet
    if table.getparent().tag == "worksheet":
        sheet.name = table.getparent().get("ss:name", "")
    lines = table.xpath("thead/tr") + table.xpath("tr|tbody/tr|form/tr|row") + table.xpath("tfoot/tr")
    taken: dict[int, int] = {}  # by column, the last row that a cell above covers
    size = 0
    for r, line in enumerate(lines):
        row: list[Any] = []
        cells = [cell for cell in line if cell.tag in ("td", "th", "cell")]
        for cell in cells:
            row += [""] * (_count(cell, "ss:index") - 1 - len(row))
            while taken.get(len(row), -1) >= r:
                row.append("")
            c = len(row)
            across = max(1, _count(cell, "colspan"), _count(cell, "ss:mergeacross") + 1)
            down = max(1, _count(cell, "rowspan"), _count(cell, "ss:mergedown") + 1)
            if cell.get("rowspan") == "0":
                down = len(lines)
            if across * down > 1:
                sheet.merges[r, c] = (r + down - 1, c + across - 1)
                taken |= dict.fromkeys(range(c, c + across), r + down - 1)
            row += [" ".join(_text(cell).split()), *[""] * (across - 1)]
            _read_looks(sheet, (r, c), cell, line)
        part = line.getparent().tag
        heading = part == "thead" or all(cell.tag == "th" for cell in cells if len(cell) or cell.text)
        if heading and part != "tfoot" and (r == 0 or r - 1 in sheet.heads):
            sheet.heads.add(r)
        if _is_unseen(line):
            sheet.hidden_rows.add(r)
        size += len(row)
        check_size(size)
        sheet.rows.append(row)
    return sheet


def _read_looks(sheet: Sheet, place: tuple[int, int], cell: Any, line: Any) -> None:
    if cell.tag == "th" or line.getparent().tag == "tfoot" or (len(cell) and cell[0].tag in ("b", "strong")):
        sheet.bold.add(place)
    if STRUCK in cell.get("looks", "") + line.get("looks", ""):
        sheet.marks[place] = (STRUCK,)
    if _is_unseen(cell):
        sheet.hidden_columns.add(place[1])
    for link in cell.iter("a"):
        if link.get("href", "").startswith(("http", "mailto:")):
            sheet.note(place, "link", link.get("href"))


def _count(cell: Any, name: str) -> int:
    value = cell.get(name, "").strip()
    return min(int(value[:9]), 1000) if value.isdecimal() else 0


def _is_unseen(element: Any) -> bool:
    return "hidden" in element.get("looks", "")


def _text(element: Any) -> str:
    text: str = element.text or ""
    for child in element:
        if isinstance(child.tag, str) and not _is_unseen(child):
            inner = _text(child)
            looks = child.get("looks", "")
            if child.tag == "input" and child.get("type") in ("checkbox", "radio"):
                inner = "☐" if child.get("checked") is None else "☑"
            elif child.tag == "input" and child.get("type") != "hidden":
                inner = child.get("value", "")
            raised = "raised" in looks and not inner.startswith("[")
            inner = styled(
                inner or child.get("alt", ""),
                raised=raised,
                lowered="lowered" in looks,
                struck=child.tag in ("s", "del", "strike") or STRUCK in looks,
            )
            text += f" {inner} " if child.tag in BLOCKS or "block" in looks else inner
        text += child.tail or ""
    return text
