"""Tables that come as text."""

import csv
from contextlib import suppress

from agent.documents import Table
from agent.documents.tables import delimited, tabulate


def read(suffix: str, text: str) -> tuple[list[str], list[Table]] | None:
    """None if the text is no table."""
    if (named := suffix in (".csv", ".tsv")) or (suffix in ("", ".txt", ".xls") and "\t" in text[:1000]):
        rows, regular = delimited(text)
        if named or (regular and text.count("\n") > 2 and text[0] != "\t"):  # as spreadsheets export text
            with suppress(csv.Error):  # an open quote would swallow rows, so it is read as plain text
                return tabulate([("", rows)])
    return None


def html_tables(text: str) -> list[Table]:
    """The tables of a page, whose prose is read elsewhere."""
    if "<table" not in text.lower():
        return []
    from lxml import html  # type: ignore[import-untyped]

    page = html.document_fromstring(text.encode(), html.HTMLParser(encoding="utf-8"))
    found = [
        [[cell.text_content() for cell in row.xpath("td|th")] for row in table.xpath("tr|*/tr")]
        for table in page.xpath("//table[not(.//table)]")
    ]
    return tabulate((f"Table {n}" * (len(found) > 1), rows) for n, rows in enumerate(found, 1))[1]
