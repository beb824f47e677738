"""Turns a downloaded web page, PDF or text into text. Call it through `agent.isolation.isolated`."""

from email.message import Message

from agent.documents import pdf
from agent.errors import ToolError

MAX_CHARS = 1_000_000


def text(data: bytes, content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    kind = content_type.partition(";")[0].strip().lower()
    charset = header.get_content_charset()
    if data.startswith(b"%PDF-") or kind == "application/pdf":
        found = "\n\n".join(f"[PDF page {n}]\n{page}" for n, page in enumerate(pdf.pages(data), 1))
    elif "html" in kind or not kind:
        found = _main_text(_decoded(data, charset) if charset else data)
    elif kind.startswith("text/") or kind.endswith(("json", "xml", "yaml", "javascript")):
        found = _decoded(data, charset or "utf-8")
    else:
        raise ToolError(f"It is of type {kind[:60]}. Only web pages, PDFs and text can be read.")
    if len(found) > MAX_CHARS:
        found = f"{found[:MAX_CHARS]}\n[The rest is left out: the limit is {MAX_CHARS} characters.]"
    return found or "(It is empty.)"


def _decoded(data: bytes, charset: str) -> str:
    try:
        return data.decode(charset, "replace")
    except LookupError:
        return data.decode(errors="replace")


def _main_text(page: bytes | str) -> str:
    """Returns a web page's title and then its content as Markdown, without menus.

    Bytes are decoded as the page itself declares.
    """
    import trafilatura

    title = ""
    tree = trafilatura.load_html(page)
    if tree is None:  # trafilatura takes no fragment without the outer tags
        page = b"<html><body>" + page if isinstance(page, bytes) else f"<html><body>{page}"
    else:
        title = " ".join((tree.findtext(".//title") or "").split())
    body = trafilatura.extract(page, output_format="markdown") or trafilatura.html2txt(page)
    if not body.strip():
        raise ToolError("The page has no text. It may need JavaScript or a login.")
    return f"{title}\n\n{body}".strip()
