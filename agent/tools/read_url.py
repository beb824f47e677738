"""The read_url tool, which gives a web page or a PDF as text, a page at a time."""

import time
from typing import Annotated, NamedTuple

import httpx
from pydantic import Field

from agent.documents import downloaded
from agent.guards.provenance import may_open
from agent.isolation.isolated import isolated
from agent.net.public_net import download, parse
from agent.text.paging import page_tokens, split
from agent.tool import Arguments, Context, Output, Tool, ToolError, in_thread, tool
from agent.tools.services import Services

KEPT_DOCUMENTS = 16
KEPT_SECONDS = 600


class _Copy(NamedTuple):
    fetched_at: float
    url: str  # after redirects
    text: str


def read_url_tool(services: Services) -> Tool:
    # Page 1 is always fetched afresh. Later pages come from that copy, so they fit it and cost no download.
    kept: dict[httpx.URL, _Copy] = {}

    @tool(repeatable=True, reach="web", trust="reader", approval=_needs_approval)
    async def read_url(url: str, context: Context, page: Annotated[int, Field(ge=1)] = 1) -> Output:
        """Read a web page or PDF by a link from the user or a search, copied exactly. Link it."""
        address = parse(url)
        copy = kept.get(address)
        if page == 1 or not copy or time.monotonic() - copy.fetched_at > KEPT_SECONDS:
            file = await download(address, services.may_connect, services.wikipedia_contact)
            text = await isolated(downloaded.text, file.data, file.content_type)
            copy = _Copy(time.monotonic(), file.url, text)
            kept.pop(address, None)
            kept[address] = copy
            if len(kept) > KEPT_DOCUMENTS:
                oldest = next(iter(kept))
                del kept[oldest]
        pages = await in_thread(split, copy.text, page_tokens(context.room))
        if page > len(pages):
            raise ToolError(f"There is no page {page}. The last is page {len(pages)}.")
        more = f"[For more, call again with page={page + 1}.]" if page < len(pages) else ""
        position = f"[Page {page} of {len(pages)}.]\n" if len(pages) > 1 else ""
        body = pages[page - 1]
        gist = body if context.watched else None  # where redirects led is no part of it
        return Output(f"{copy.url}\n{position}{body}", note=more, partial=len(pages) > 1, gist=gist)

    return read_url


def _needs_approval(arguments: Arguments, context: Context) -> bool:
    try:
        return not may_open(parse(str(arguments.get("url", ""))), context.transcript)
    except ToolError:
        return False  # the call will fail in the same way, before it connects
