"""Reads a PDF's pages as text, and renders them as pictures."""

from collections.abc import Sequence
from typing import Any

from agent.documents import BadFile, Document
from agent.errors import ToolError

MAX_PAGES = 2_000
NO_TEXT = "[This page is a picture, such as a scan. What it shows is not in this text.]"
BLANK = "[This page is blank.]"
PICTURE_SIDE = 1_700  # pixels, at which small print can still be read


def read(name: str, data: bytes) -> Document:
    from agent.documents.pdf.page import Page

    document = _opened(data)
    texts = []
    scanned = []
    textless = []
    for number, source in enumerate(document, 1):
        page = Page(document, source)
        text = page.text()
        if not text:
            textless.append(number)
        if page.scanned:
            scanned.append(number)
            text = f"{NO_TEXT}\n{text}".strip()
        texts.append(text or BLANK)
        source.close()
    files = [document.get_attachment(n).get_name() for n in range(document.count_attachments())]
    if files:
        texts[-1] += f"\n[Files attached to the PDF, not read: {', '.join(files)}]"
    if document.get_formtype() > 1:
        texts[0] += "\n[This is an XFA form. What was filled in may be left out.]"
    return Document(name, tuple(texts), printed=True, scanned=tuple(scanned), textless=tuple(textless))


def pages(data: bytes) -> list[str]:
    """Returns one text for each page, for a tool that cannot show a scan. Raises ToolError."""
    try:
        document = read("", data)
    except BadFile as error:
        raise ToolError(str(error)) from None
    if len(document.textless) == len(document.pages):
        raise ToolError("The PDF has no text and is probably scanned.")
    return list(document.pages)


def pictures(data: bytes, numbers: Sequence[int]) -> list[tuple[str, str]]:
    """Returns a media type and base64 for each of these pages, which are counted from 1."""
    from agent.documents.images import encoded

    document = _opened(data)
    chosen = (document[number - 1] for number in numbers)
    return [encoded(page.render(scale=PICTURE_SIDE / max(page.get_size())).to_pil()) for page in chosen]


def _opened(data: bytes) -> Any:
    import pypdfium2  # type: ignore[import-untyped]

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise BadFile("encrypted") from None
        raise BadFile("damaged") from None
    if len(document) > MAX_PAGES:
        raise BadFile("pages", limit=MAX_PAGES)
    document.init_forms()
    return document
