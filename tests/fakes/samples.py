"""Files for tests and benchmarks, built on demand."""

import csv as csv_module
import io
import subprocess
import textwrap
import zipfile
from functools import cache
from xml.sax.saxutils import escape

from tests.fakes import web

PROSE = "The committee met in the morning and went through the accounts of each region in turn. "


def pdf(*pages, encrypted=False):
    """A page for each ASCII text without brackets. An empty text makes a page as in a scan."""
    lines = (") Tj 0 -4 Td (".join(textwrap.wrap(page, 150)) for page in pages)
    return web.pdf(*lines, encrypted=encrypted).replace(b"/F 12 Tf", b"/F 03 Tf")


@cache
def long_pdf(pages=200):
    """Page N starts with "Section N." and ends with "The code word of section N is heronN."."""
    return pdf(
        *(f"Section {n}. {PROSE * 25}The code word of section {n} is heron{n}." for n in range(1, pages + 1))
    )


def sales(rows=50_000):
    """A header, then the rows. Row N is order N, of customer-N."""
    regions = ["North", "South", "East", "West"]
    body = ([n, f"customer-{n}", regions[n % 4], n % 7 + 1, n % 100 + 0.25] for n in range(1, rows + 1))
    return [["order", "customer", "region", "units", "price"], *body]


def csv(rows, delimiter=",", encoding="utf-8"):
    csv_module.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue().encode(encoding)


def xlsx(**sheets):
    """xlsx(Sales=rows, Costs=rows)"""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


@cache
def long_xlsx(rows=50_000):
    """`sales(rows)` in the sheet Sales. Its XML is written here, since openpyxl would take seconds."""

    def cell(value):
        text = isinstance(value, str)
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>' if text else f"<c><v>{value}</v></c>"

    body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in sales(rows))
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = f'<worksheet xmlns="{space}"><sheetData>{body}</sheetData></worksheet>'
    return with_part(xlsx(Sales=[]), "xl/worksheets/sheet1.xml", sheet)


def with_part(archive, name, content):
    """A zip file with one member added or replaced."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for part, data in ({part: old.read(part) for part in old.namelist()} | {name: content}).items():
            new.writestr(part, data, compresslevel=1)
    return out.getvalue()


def docx(*blocks):
    """A string is a paragraph, and a list of rows is a table."""
    from docx import Document

    document = Document()
    for block in blocks:
        if isinstance(block, str):
            document.add_paragraph(block)
            continue
        for row, values in zip(document.add_table(len(block), len(block[0])).rows, block, strict=True):
            for cell, value in zip(row.cells, values, strict=True):
                cell.text = str(value)
    document.save(out := io.BytesIO())
    return out.getvalue()


def image(kind="PNG", size=(64, 48), color="red", **options):
    from PIL import Image

    Image.new("RGB", size, color).save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def png(color="red"):
    return image("PNG", color=color)


def jpeg(color="red"):
    return image("JPEG", color=color)


def ogg(words):
    """No real audio: it starts as Ogg does, and the fake transcriber hears these words in it."""
    return b"OggS\0" + words.encode()


def voice_note(words):
    """Real speech as Telegram encodes it: Opus in Ogg. Needs espeak-ng and opusenc (opus-tools)."""
    wav = subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "140", "--stdout"], input=words.encode())
    return subprocess.check_output(
        ["opusenc", "--quiet", "--ignorelength", "--bitrate", "32", "-", "-"], input=wav
    )
