"""Reads files in a child process with limited time and memory. Each function may raise BadFile."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agent.context.images import image_of
from agent.documents import BadFile, Document, Table, images, outcome, pdf
from agent.isolation.isolated import isolated
from agent.text.lengths import tokens
from agent.text.paging import PAGE_TOKENS, split
from agent.tool import ToolError, in_thread
from agent.transcript import Image

MAX_SECONDS = 60


async def read_file(name: str, data: bytes) -> Document:
    from agent.documents import formats

    found = await _in_child(formats.read, name, data)
    tables = tuple(Table(**table) for table in found["tables"])
    numbers = {name: tuple(found[name]) for name in ("scanned", "textless")}
    document = Document(**found | numbers | {"tables": tables})
    return await in_thread(_paged, document)


def parse(name: str, data: bytes) -> Document:
    """Reads a file in this process, so the file must be trusted."""
    from agent.documents import formats

    return _paged(formats.read(name, data))


async def read_image(data: bytes) -> tuple[list[Image], int]:
    """Returns an image's first pages, upright and small enough for any model, and how many pages it has."""
    with suppress(ValueError):  # too large, or damaged
        if images.is_plain(data):
            return [image_of(data)], 1
    pages, count = await _in_child(images.fitted, data)
    return [Image(*page) for page in pages], count


async def render_pages(data: bytes, numbers: Sequence[int]) -> list[Image]:
    """Returns pictures of a PDF's pages, which are counted from 1."""
    return [Image(*page) for page in await _in_child(pdf.pictures, data, list(numbers))]


async def _in_child(function: Callable[..., Any], *args: Any) -> Any:
    try:
        reply = await isolated(outcome, function, *args, seconds=MAX_SECONDS)
    except ToolError:
        raise BadFile("too_heavy") from None
    if "reason" in reply:
        raise BadFile(reply["reason"], **reply["values"])
    return reply["value"]


def _paged(document: Document) -> Document:
    """Splits long pages, unless they are a PDF's own."""
    pages = []
    for page in document.pages:
        if document.printed or tokens(page) <= PAGE_TOKENS:
            pages.append(page)
        else:
            pages += split(page)
    return replace(document, pages=tuple(pages))
