"""Remakes the samples in this folder with LibreOffice's Writer, Calc and Impress.

    uv run python -m tests.agent.documents.samples.remake [NAME...]

Run it after changing a document that a sample is made from. With no name, it remakes them all.
"""

import sys

from agent.writers.word import as_docx
from tests.agent.documents.office.test_office import deck, offer, prices, raised, saved
from tests.agent.documents.pdf.test_pdf import UNEVEN_LINES
from tests.agent.documents.sheets.test_workbooks import workbook
from tests.fakes.papers import SAMPLES, resaved

# A document, its format, and the samples that are made from it.
SOURCES = [
    (offer(), "docx", ["offer.doc", "offer.odt", "offer.rtf"]),
    (raised(), "docx", ["raised.doc"]),
    (saved(deck()), "pptx", ["deck.ppt", "deck.odp"]),
    (prices(), "xlsx", ["prices.xls", "prices.ods"]),
    (workbook(), "xlsx", ["workbook.xls", "workbook.ods"]),
    *((as_docx(line)[0], "docx", [name]) for name, line in UNEVEN_LINES.items()),
]


def remake(wanted):
    sources = {name: (data, kind) for data, kind, names in SOURCES for name in names}
    for name in wanted or sources:
        data, kind = sources[name]
        path = SAMPLES / name
        path.write_bytes(resaved(data, kind, path.suffix.removeprefix(".")))


if __name__ == "__main__":
    remake(sys.argv[1:])
