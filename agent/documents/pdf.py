"""The text of a PDF."""

from agent.documents import BadFile

MAX_PAGES = 2_000
NO_TEXT = "[This page has no text. It is blank or a picture.]"


def pages(data: bytes) -> list[str]:
    """One text for each page."""
    import pypdfium2  # type: ignore[import-untyped]

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise BadFile("encrypted") from None
        raise BadFile("damaged") from None
    if len(document) > MAX_PAGES:
        raise BadFile("pages", limit=MAX_PAGES)
    texts = []
    for page in document:
        # PDFium marks a hyphen at the end of a line with U+0002.
        texts.append(
            page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-").strip()
        )
        page.close()
    if not any(texts):
        raise BadFile("scanned")
    return [text or NO_TEXT for text in texts]
