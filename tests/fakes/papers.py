"""Documents written as their formats spell them, to show what a reader makes of each feature."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.documents.reader import parse
from agent.documents.xml_package import zipped

SAMPLES = Path(__file__).parents[1] / "agent" / "documents" / "samples"
ODF_SPACES = {name: name for name in ("office", "text", "style", "table", "presentation", "form")}
ODF_SPACES |= {"draw": "drawing", "fo": "xsl-fo-compatible"}


def text_of(data):
    return "".join(parse("a", data).pages)


def sample(name):
    """A file that LibreOffice wrote. `remake.py`, beside it, says from what."""
    return (SAMPLES / name).read_bytes()


def epub(body):
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="b/a.opf"/></container>',
            "b/a.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest>'
            '<item id="a" href="a%20b.xhtml" media-type="application/xhtml+xml"/></manifest>'
            '<spine><itemref idref="a"/></spine></package>',
            "b/a b.xhtml": '<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml">'
            f"<head><title/></head><body>{body}</body></html>",
        }
    )


def odf(kind, body):
    spaces = " ".join(
        f'xmlns:{k}="urn:oasis:names:tc:opendocument:xmlns:{v}:1.0"' for k, v in ODF_SPACES.items()
    )
    content = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": f"<office:document-content {spaces}>{content}</office:document-content>",
        }
    )


def drawn_pdf(content, *annotations, glyphs=()):
    """One page, with Helvetica as /F and a picture as /I. Its annotations' widgets are its form.

    The font's letters A, B, C and so on stand for the texts in `glyphs`.
    """
    listed = " ".join(f"{n} 0 R" for n in range(6, 6 + len(annotations)))
    pairs = " ".join(f"<{code:X}> <{text.encode('utf-16-be').hex()}>" for code, text in enumerate(glyphs, 65))
    meanings = f"{len(glyphs)} beginbfchar {pairs} endbfchar"
    mapped = f"/ToUnicode {6 + len(annotations)} 0 R" if glyphs else ""
    resources = f"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica{mapped}>>>>/XObject<</I 5 0 R>>>>"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{listed}]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]"
        f"/Resources{resources}/Contents 4 0 R/Annots[{listed}]>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        "<</Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8"
        "/Length 1>>\nstream\nA\nendstream",
        *(f"<</Type/Annot{annotation}>>" for annotation in annotations),
        f"<</Length {len(meanings)}>>\nstream\n{meanings}\nendstream",
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


def resaved(data, source, kind):
    """As LibreOffice saves it in another format. For samples and benchmarks: no test may need it."""
    with TemporaryDirectory() as folder:
        Path(folder, f"a.{source}").write_bytes(data)
        command = ["soffice", f"-env:UserInstallation=file://{folder}/profile", "--headless", "--convert-to"]
        subprocess.run([*command, kind, f"a.{source}"], cwd=folder, check=True, capture_output=True)
        return Path(folder, f"a.{kind}").read_bytes()
