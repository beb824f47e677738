"""The main text of a web page."""

from agent.errors import ToolError


def text(data: bytes | str) -> str:
    """The title, then the content as Markdown, without menus. Bytes are decoded as the page declares."""
    import trafilatura

    if (tree := trafilatura.load_html(data)) is None:  # it takes no fragment without the outer tags
        data = b"<html><body>" + data if isinstance(data, bytes) else f"<html><body>{data}"
    title = " ".join((tree.findtext(".//title") or "").split()) if tree is not None else ""
    body = trafilatura.extract(data, output_format="markdown") or trafilatura.html2txt(data)
    if not body.strip():
        raise ToolError("The page has no text. It may need JavaScript or a login.")
    return f"{title}\n\n{body}".strip()
