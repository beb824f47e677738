"""Reads tables that come as text: delimited, as JSON or as HTML."""

import csv
import io
import re
from itertools import pairwise
from statistics import mode

from agent.documents import Table
from agent.documents.tables import from_html, from_json, tabulate
from agent.documents.tables.grid import Sheet
from agent.text.numerals import DECIMAL_MARKS
from agent.text.paging import split

SAMPLE_LINES = 200
JSON_SUFFIXES = ("", ".txt", ".json", ".jsonl", ".ndjson", ".geojson")
EXCELS_HINT = re.compile(r"\Asep=([,;\t|])\r?\n")
DIVIDING_COMMA = re.compile(r",(?! )(?:(?<!\d,)|(?!\d))")


def read(suffix: str, text: str) -> tuple[list[str], list[Table]] | None:
    """Give the pages and the tables, or None if the text is no table."""
    if suffix in (".xls", ".xlsx") and re.match(r"\s*<", text):
        sheets, prose = from_html.read(text)
        pages, tables = tabulate(sheets)
        return (split(prose) + pages, tables) if tables else None
    if suffix in JSON_SUFFIXES and re.match(r"\s*([\[{]|//|```)", text):
        _, tables = tabulate(from_json.read(text))
        if tables:
            return split(text), tables  # the text has what is around the records too
        if "json" in suffix:
            return None
    if suffix not in (".csv", ".tsv", ".xls", ".txt", ""):
        return None
    delimiter = delimiter_of(text)
    is_declared = suffix in (".csv", ".tsv")
    if not is_declared and not _is_table(text, delimiter):
        return None
    try:
        sheet = Sheet("", delimited(text, delimiter), decimal=DECIMAL_MARKS.get(delimiter, ""))
    except csv.Error:  # an open quote would swallow rows, so it is read as plain text
        return None
    sheet.keep_raw()
    if '="' in text:  # how exports keep Excel from dropping a code's zeros
        sheet.rows = [[re.sub(r'^="(.*)"$', r"\1", cell) for cell in row] for row in sheet.rows]
    sheet.rows = [list(map(str.strip, row)) for row in sheet.rows]
    pages, tables = tabulate([sheet])
    if is_declared or suffix == ".xls" or delimiter == "\t":
        return pages, tables
    return split(text), tables  # it may be prose after all, so it keeps its own text


def html_tables(text: str) -> list[Table]:
    """Give the tables of a page, whose prose is read elsewhere."""
    return tabulate(from_html.read(text)[0])[1]


def delimiter_of(text: str) -> str:
    """Choose the delimiter that gives the most lines the width of the line before."""
    if hint := EXCELS_HINT.match(text):
        return hint[1]
    if re.fullmatch(r"[^,;\t|\n]+(\n+[-+]?[\d.]+(,\d+)?)+\s*", text):  # one column, with decimal commas
        return "\t"
    lines = _sample(text)

    def steadiness(delimiter: str) -> tuple[float, bool]:
        counts = [line.count(delimiter) for line in lines]
        weight = 1.0
        if delimiter == "," and not any(map(DIVIDING_COMMA.search, lines)):
            # Commas within amounts or sentences can be steadier than the rows of a file with a preamble.
            counts = [0 if line.endswith(".") else line.count(",") for line in lines]
            weight = 1 / 3
        steady = sum(a == b > 0 for a, b in pairwise(counts))
        return steady * weight, counts.count(0) * 3 < len(counts) * 2

    return max("\t;,|", key=steadiness)


def delimited(text: str, delimiter: str) -> list[list[str]]:
    """Split the text into rows of cells. It raises csv.Error for a quote that never closes."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 3))  # the whole process has this one limit
    text = EXCELS_HINT.sub("", text).removesuffix("\n") + "\n\n"  # an open quote swallows the last line too
    padded = f'{delimiter} "' in text
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=padded)
    rows = list(reader)
    if reader.line_num > len(rows):  # only well-formed quotes may join lines
        unpadded = re.sub(rf'"[ \t]+(?=[{delimiter}\n])', '"', text)
        list(csv.reader(io.StringIO(unpadded), delimiter=delimiter, skipinitialspace=padded, strict=True))
    return rows[:-1]


def _sample(text: str) -> list[str]:
    """Give the first lines, without what is quoted or the tabs that exports put beside a delimiter."""
    # Each pattern begins with its character and then looks behind, which is several times as quick.
    bare = re.sub(r'"(?<![^\s,;|=]")(?:[^"]|"")*+"', "q", text[:100_000])
    bare = re.sub(r"\t(?:(?=[,;])|(?<=[,;]\t))", "", bare)
    return [line for line in bare.split("\n") if line.strip()][:SAMPLE_LINES]


def _is_table(text: str, delimiter: str) -> bool:
    """Whether most of a plain text is lines of as many cells, as prose and indented code are not."""
    lines = [line for line in _sample(text) if not line.startswith(("#", "```"))]
    counts = [line.count(delimiter) if delimiter in line.strip(f" \t{delimiter}") else 0 for line in lines]
    usual = mode([count for count in counts if count] or [0])
    if not usual or (delimiter == "," and usual < 2 and not any(map(DIVIDING_COMMA.search, lines))):
        return False
    fitting = counts.count(usual)
    return delimiter != "|" and fitting > 2 and fitting > 0.7 * len(counts[counts.index(usual) :])
