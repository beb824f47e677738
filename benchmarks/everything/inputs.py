"""Texts, tables and files made from a seed. Each text ends in a secret, which a right result must show."""

import io
import json
import random
import shutil
from email.message import EmailMessage
from pathlib import Path
from string import ascii_lowercase

from PIL import Image

from agent.documents.xml_package import zipped
from tests.fakes import papers, samples

KEY = "passphrase"  # the word to search for; the secret follows it


class Unavailable(Exception):
    """This machine cannot make the input."""


class Sample:
    """One case's input. `scale` is None for the small one, and otherwise multiplies the large counts."""

    def __init__(self, seed, scale):
        self.random, self.scale, self.label = random.Random(seed), scale, ""
        self._vocabulary = [self._word() for _ in range(5000)]
        self._ranks = [rank**0.2 for rank in range(1, 5001)]  # cumulative, so a few words are common
        self.secret = "q" + self._word(9)

    def _word(self, length=None):
        return "".join(self.random.choices(ascii_lowercase, k=length or self.random.randint(2, 9)))

    def count(self, small, large, unit, most=None):
        """The first that a case asks for labels its input."""
        count = small if self.scale is None else max(small, round(large * self.scale))
        count = min(count, most or count)
        self.label = self.label or f"{count:,} {unit}"
        return count

    def words(self, count):
        return " ".join(self.random.choices(self._vocabulary, cum_weights=self._ranks, k=count))

    @property
    def needle(self):
        return f"The {KEY} is {self.secret}."

    def paragraphs(self, small=5, large=2000, unit="paragraphs", words=60):
        count = self.count(small, large, unit)
        return [*(f"{self.words(words).capitalize()}." for _ in range(count - 1)), self.needle]

    def text(self, *sizes):
        return "\n\n".join(self.paragraphs(*sizes))

    def markup(self, *sizes):
        return f"<article><p>{'</p><p>'.join(self.paragraphs(*sizes))}</p></article>"

    def rows(self, large=20_000):
        notes, number = self.paragraphs(20, large, "rows", words=2), self.random.randint
        body = (
            [n, f"2026-{number(1, 12):02}-{number(1, 28):02}", note, number(1, 99), number(1, 10**5) / 100]
            for n, note in enumerate(notes, 1)
        )
        return [["order", "day", "note", "units", "price"], *body]

    def picture(self, kind, megapixels=12):
        """Smooth blotches, which pack about as well as a photo."""
        width = round((self.count(1, megapixels * 10, "tenths of a megapixel") * 1e5 * 4 / 3) ** 0.5)
        size, coarse = (width, width * 3 // 4), (width // 16, width * 3 // 64)
        self.label = "{} × {} pixels".format(*size)
        image = Image.frombytes("RGB", coarse, self.random.randbytes(3 * coarse[0] * coarse[1]))
        quick = {"PNG": {"compress_level": 1}, "WEBP": {"method": 0}, "AVIF": {"speed": 10}}
        quick["HEIF"] = {"enc_params": {"preset": "ultrafast"}}
        if kind == "HEIF":
            import pillow_heif

            pillow_heif.register_heif_opener()
        image.resize(size, Image.Resampling.BILINEAR).save(out := io.BytesIO(), kind, **quick.get(kind, {}))
        return out.getvalue()


def _tagged(tag, parts, attributes=""):
    return "".join(f"<{tag}{attributes}>{part}</{tag}>" for part in parts)


def _docx(sample):
    return samples.docx(*sample.paragraphs())


def _pptx(sample):
    import pptx

    deck = pptx.Presentation()
    for text in sample.paragraphs(3, 200, "slides"):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = sample.words(3), text
    deck.save(out := io.BytesIO())
    return out.getvalue()


def _odp(sample):
    boxes = (
        f"<draw:text-box><text:p>{p}</text:p></draw:text-box>" for p in sample.paragraphs(3, 200, "slides")
    )
    return papers.odf("presentation", _tagged("draw:page", (_tagged("draw:frame", [box]) for box in boxes)))


def _ods(sample):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return _tagged("table:table-cell", [f"<text:p>{value}</text:p>"], f" office:value-type={kind}")

    rows = _tagged("table:table-row", ("".join(map(cell, row)) for row in sample.rows()))
    book = papers.odf("spreadsheet", _tagged("table:table", [rows], ' table:name="Orders"'))
    return samples.with_part(book, "META-INF/manifest.xml", "<manifest/>")


def _records(sample):
    header, *rows = sample.rows()
    return json.dumps([dict(zip(header, row, strict=True)) for row in rows]).encode()


def _html_table(sample):
    header, *rows = sample.rows(5000)
    body = _tagged("tr", [_tagged("th", header), *(_tagged("td", row) for row in rows)])
    return f"<html><body><table>{body}</table></body></html>".encode()


def _mail(sample):
    message = EmailMessage()
    message["From"], message["Subject"] = "ida@example.org", sample.words(4)
    message.set_content(f"<p>{sample.words(200)}</p>", "html")
    message.add_attachment(_docx(sample), "application", "octet-stream", filename="minutes.docx")
    return message.as_bytes()


def _resaved(build, source, kind):
    def make(sample):
        if not shutil.which("soffice"):
            raise Unavailable("LibreOffice writes this format, and is not installed")
        return papers.resaved(build(sample), source, kind)

    return make


DOCUMENTS = {
    "txt": lambda s: s.text().encode(),
    "cp1251.txt": lambda s: s.text().replace(".", ", и больше ничего нового.").encode("cp1251"),
    "html": lambda s: f"<html><body>{s.markup()}</body></html>".encode(),
    "epub": lambda s: papers.epub(s.markup()),
    "rtf": lambda s: ("{\\rtf1\\ansi " + "\\par\n".join(s.paragraphs()) + "}").encode(),
    "odt": lambda s: papers.odf("text", _tagged("text:p", s.paragraphs())),
    "docx": _docx,
    "doc": _resaved(_docx, "docx", "doc"),
    "pptx": _pptx,
    "ppt": _resaved(_pptx, "pptx", "ppt"),
    "odp": _odp,
    "pdf": lambda s: samples.pdf(*s.paragraphs(2, 200, "pages", words=400)),
    "eml": _mail,
    "zip": lambda s: zipped({f"{n}.txt": text for n, text in enumerate(s.paragraphs(2, 200, "files", 600))}),
    "csv": lambda s: samples.csv(s.rows()),
    "tsv": lambda s: samples.csv(s.rows(), "\t"),
    "json": _records,
    "table.html": _html_table,
    "xlsx": lambda s: samples.xlsx(Orders=s.rows()),
    "xls": _resaved(lambda s: samples.csv(s.rows()), "csv", "xls"),
    "ods": _ods,
}


def written(folder, files):
    """The folder, with these texts in it by their paths."""
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder
