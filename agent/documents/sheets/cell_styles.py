"""What the formats share: a cell's style, colours' names, formulas, and words for what is left out."""

import colorsys
import re
from bisect import bisect
from typing import Any, NamedTuple

from agent.documents.sheets import number_formats
from agent.documents.tables import check_size
from agent.documents.tables.grid import STRUCK, Place, Sheet

HUES = {
    15: "red",
    42: "orange",
    70: "yellow",
    170: "green",
    255: "blue",
    295: "purple",
    340: "pink",
    361: "red",
}
# The colours that older files give by number, from 8 up.
PALETTE = """000000 FFFFFF FF0000 00FF00 0000FF FFFF00 FF00FF 00FFFF 800000 008000 000080 808000 800080 008080
C0C0C0 808080 9999FF 993366 FFFFCC CCFFFF 660066 FF8080 0066CC CCCCFF 000080 FF00FF FFFF00 00FFFF 800080
800000 008080 0000FF 00CCFF CCFFFF CCFFCC FFFF99 99CCFF FF99CC CC99FF FFCC99 3366FF 33CCCC 99CC00 FFCC00
FF9900 FF6600 666699 969696 003366 339966 003300 333300 993300 993366 333399 333333""".split()  # noqa: SIM905
REFERENCE = r"\$?([A-Z]{1,3})\$?(\d+)"
SUMMARY = re.compile(
    r"(?:ROUND\()?(?:SUM|SUBTOTAL|AGGREGATE|AVERAGE|MEDIAN|MIN|MAX|COUNTA?)\([^()*/!]*\)(?:[,;]\d\))?"
)
FILTERED = "A filter hides some of its rows."
RULES = "Colours that come from conditional formats are left out."


class Style(NamedTuple):
    code: str = ""  # the number format
    bold: bool = False
    marks: tuple[str, ...] = ()


def style(code: str, *, bold: bool, struck: bool, ink: str, fill: str) -> Style | None:
    """Make a style, or None if it would say nothing. The colours are RRGGBB, or empty."""
    marks = [STRUCK] if struck else []
    if _colour(fill) not in ("", "white"):
        marks.append(f"{_colour(fill)} fill")
    if _colour(ink) not in ("", "black", "white"):
        marks.append(f"{_colour(ink)} text")
    made = Style("" if code.lower() == "general" else code, bold, tuple(marks))
    return made if any(made) else None


def _colour(rgb: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{6}", rgb):
        return ""
    hue, saturation, value = colorsys.rgb_to_hsv(*(part / 255 for part in bytes.fromhex(rgb)))
    if saturation < 0.05 or value < 0.3:
        if value < 0.4:
            return "black"
        return "white" if value > 0.97 else "grey"
    return list(HUES.values())[bisect(list(HUES), hue * 360)]


def apply(sheet: Sheet, place: Place, style: Style) -> None:
    value = sheet.at(*place)
    if value == "":
        return
    if style.code:
        sheet.rows[place[0]][place[1]] = number_formats.shown(value, style.code)
    if style.bold:
        sheet.bold.add(place)
    if style.marks:
        sheet.marks[place] = style.marks


def put(sheet: Sheet, place: Place, value: Any) -> None:
    r, c = place
    if r >= len(sheet.rows) or c >= len(sheet.rows[r]):
        check_size(r + c)
        sheet.rows += ([] for _ in range(r + 1 - len(sheet.rows)))
        sheet.rows[r] += [""] * (c + 1 - len(sheet.rows[r]))
    sheet.rows[r][c] = value


def place_of(reference: str) -> Place:
    """B3 is (2, 1)."""
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters.upper().replace("$", ""):
        column = column * 26 + ord(letter) - 64
    return int(reference[len(letters) :]) - 1, column - 1


def read_formula(sheet: Sheet, place: Place, formula: str) -> None:
    """Note a link, or that the cell sums up other rows of its own column, as a running total does not."""
    if link := re.match(r'HYPERLINK\("([^"]+)"[,;]', formula):
        sheet.note(place, "link", link[1])
    formula = formula.replace(" ", "").lstrip("+")
    if SUMMARY.fullmatch(formula) or re.fullmatch(rf"{REFERENCE}([-+]{REFERENCE})+", formula):
        if "[" in formula:  # a named table's own row of totals
            own = formula.startswith("SUBTOTAL")
        else:
            columns = {place_of(letters + row)[1] for letters, row in re.findall(REFERENCE, formula)}
            own = columns == {place[1]}
        if own:
            sheet.sums.add(place)


def show_unsaved(sheet: Sheet, formulas: dict[Place, str]) -> None:
    for place, formula in formulas.items():
        put(sheet, place, f"={formula or '(as in the cell before)'}")
    if formulas:
        sheet.remarks.append(
            f"{len(formulas)} cells are formulas with no saved value, so each is given as its text. "
            "Work them out. Formulas name the sheet's own rows from 1 and columns from A."
        )


def tell_of_drawings(sheet: Sheet, charts: int, pictures: int, texts: list[str]) -> None:
    counts = []
    for count, kind in (charts, "chart"), (pictures, "picture"):
        if count:
            counts.append(f"{count} {kind}s" if count > 1 else f"1 {kind}")
    if counts:
        sheet.remarks.append(f"Left out: {' and '.join(counts)}.")
    texts = [" ".join(text.split()) for text in texts if re.search(r"\w", text)]
    if texts:
        sheet.asides = "".join(f"[Beside the cells: {text}]\n" for text in texts)
        sheet.remarks.append(f"Text in boxes or margins is not in rows(): {' / '.join(texts)[:200]!r}.")


def margin_text(code: str) -> str:
    """Strip the codes from a printed header. Nothing is left if it has only the page's number or the like."""
    text = re.sub(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Za-z])', " ", code).replace("&&", "&")
    return "" if "&P" in code and len(text.split()) < 3 else text
