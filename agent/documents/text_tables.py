"""Tables that come as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from agent.documents import Table
from agent.documents.paging import split
from agent.documents.tables import from_html, from_json, tabulate
from agent.documents.tables.grid import Sheet
from agent.documents.tables.header import SAMPLE_ROWS

DECIMAL_MARKS = {",": ".", ";": ","}  # by the delimiter: those who write 1,5 divide with semicolons


def read(suffix: str, text: str) -> tuple[list[str], list[Table]] | None:
    """None if the text is no table."""
    if suffix in (".xls", ".xlsx") and re.match(r"\s*<", text):
        sheets, prose = from_html.read(text)
        pages, tables = tabulate(sheets)
        return (split(prose) + pages, tables) if tables else None
    if suffix in ("", ".txt", ".json", ".jsonl", ".ndjson", ".geojson") and re.match(
        r"\s*([\[{]|//|```)", text
    ):
        if tables := tabulate(from_json.read(text))[1]:
            return split(text), tables  # the text has what is around the records too
        if "json" in suffix:
            return None
    with suppress(csv.Error):  # an open quote would swallow rows, so it is read as plain text
        if suffix in (".csv", ".tsv"):
            return tabulate([delimited(text)[0]])
        tabbed = "\t" in text[:1000]  # as spreadsheets export text
        if suffix == ".xls" or (
            suffix in ("", ".txt") and (tabbed or re.match(r"[^;\n]*;[^;\n]+;.", text[:1000]))
        ):
            sheet, agreement = delimited(text)
            if agreement > (0.5 if suffix == ".xls" else 0.99) and text.count("\n") > 2 and text[0] != "\t":
                pages, tables = tabulate([sheet])
                return pages if tabbed or suffix == ".xls" else split(text), tables
    return None


def html_tables(text: str) -> list[Table]:
    """The tables of a page, whose prose is read elsewhere."""
    return tabulate(from_html.read(text)[0])[1]


def delimited(text: str) -> tuple[Sheet, float]:
    """By the delimiter that most lines agree on, and the share of them that do. Raises csv.Error."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))  # the whole process has this one limit
    text = re.sub(r"\Asep=.\n", "", text)  # Excel's hint

    def rows(source: str, delimiter: str, strict: bool = False) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=True, strict=strict)

    def agreement(delimiter: str) -> float:
        widths = [len(row) for row in islice(filter(None, rows(text[:100_000], delimiter)), SAMPLE_ROWS)]
        wide = Counter(width for width in widths if width > 1)
        return max(wide.values()) / len(widths) if wide.total() * 3 > len(widths) else 0

    if re.fullmatch(r"[^,;\t|\n]+(\n+[-+]?[\d.]+(,\d+)?)+\s*", text):  # one column, with decimal commas
        return Sheet("", list(rows(text, ";"))), 0
    # Commas within amounts can be steadier than the rows of a file with a preamble or several tables.
    lines = [line for line in re.sub(r'"[^"]*"', "", text[:100_000]).split("\n") if line][:SAMPLE_ROWS]
    commas_divide = any(re.search(r"(?<!\d),(?! )|,(?![\d ])", line) for line in lines)
    best = max("\t;,|", key=lambda mark: agreement(mark) / (3 if mark == "," and not commas_divide else 1))
    found = list(rows(text, best, strict=True))
    if '="' in text:  # how exports keep Excel from dropping a code's zeros
        found = [[re.sub(r'^="(.*)"$', r"\1", cell) for cell in row] for row in found]
    return Sheet("", found, decimal=DECIMAL_MARKS.get(best, "")), agreement(best)
