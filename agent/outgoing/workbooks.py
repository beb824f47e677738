"""Finds the formulas in the cells of an xlsx file, and turns some of them back into text.

It matches a sheet's bytes, which takes a fraction of the time and memory of parsing them. That is enough
here, since the libraries that mistake data for formulas write plain XML. `office` parses in earnest.
"""

import html
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress

from agent.outgoing.archives import MAX_UNPACKED_MEGABYTES
from agent.outgoing.formulas import PREFIX

FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c (?P<about>[^>]*+)>\s*+<(?:\w+:)?f\b(?P<kind>[^>]*?)"
    rb"(?:/>|>(?P<text>[^<]*+)<).*?</(?:\w+:)?c>",
    re.S,
)
HAS_FORMULA = re.compile(rb"f(?<=[<:]f)[ />]")
SAVED_VALUE = re.compile(rb"<(\w+:)?v>(?!0?<)")

# Given a cell's name, its formula, and whether that is an array formula. It gives text to put there, or None.
Replacement = Callable[[str, str, bool], str | None]


def sheet_names(data: bytes) -> dict[str, str]:
    """Maps the name of each sheet's part to the sheet's own. It is empty for any other zip file."""
    from agent.documents.xml_package import Package, attribute

    package = Package(zipfile.ZipFile(io.BytesIO(data)))
    main = package.main()
    if "workbook" not in main or not main.endswith(".xml"):
        return {}
    paths = package.links(main)
    sheets = package.xml(main).iterfind("{*}sheets/{*}sheet")
    return {paths.get(attribute(sheet, "id") or "", ""): sheet.get("name", "") for sheet in sheets}


def formulas_in(data: bytes) -> Iterator[tuple[str, str, str]]:
    """Gives each formula after its sheet and its cell."""
    return ((sheet, *_read(found)) for sheet, found in _formula_cells(data))


def array_cells(data: bytes) -> set[tuple[str, str]]:
    return {(sheet, _read(found)[0]) for sheet, found in _formula_cells(data) if b'"array"' in found["kind"]}


def lacks_values(data: bytes) -> bool:
    """Whether it has formulas, and none has a saved value but 0."""
    has_formulas = False
    for _, found in _formula_cells(data):
        if SAVED_VALUE.search(found[0]):
            return False
        has_formulas = True
    return has_formulas


def with_text(xml: bytes, replacement: Replacement) -> bytes:
    """Gives a sheet's XML with text in the place of those formulas for which `replacement` has some."""

    def rewritten(found: re.Match[bytes]) -> bytes:
        cell, formula = _read(found)
        is_array = b'"array"' in found["kind"]
        is_part_of_another = formula == "=" and found["kind"].strip()
        text = None if is_part_of_another else replacement(cell, formula, is_array)
        if text is None:
            return found[0]
        about = re.sub(rb'\b(t|cm)="\w*"', b"", found["about"])
        if b'cm="' in found["about"]:  # XlsxWriter has added prefixes, for a dynamic array
            text = PREFIX.sub("", text)
        content = html.escape(text, quote=False).encode()
        return b'<c %b t="inlineStr"><is><t xml:space="preserve">%b</t></is></c>' % (about, content)

    return FORMULA_CELL.sub(rewritten, xml) if HAS_FORMULA.search(xml) else xml


def _formula_cells(data: bytes) -> Iterator[tuple[str, re.Match[bytes]]]:
    """Any file but a workbook has none."""
    with suppress(zipfile.BadZipFile, KeyError, SyntaxError):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES << 20:
            return
        for path, sheet in sheet_names(data).items():
            xml = archive.read(path)
            if HAS_FORMULA.search(xml):
                yield from ((sheet, found) for found in FORMULA_CELL.finditer(xml))


def _read(found: re.Match[bytes]) -> tuple[str, str]:
    cell = re.search(rb'\br="(\w+)"', found["about"])
    return cell[1].decode() if cell else "", f"={html.unescape((found['text'] or b'').decode())}"
