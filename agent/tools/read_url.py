"""A web page or a PDF, as text in pages."""

import time
from typing import Annotated

import httpx
from pydantic import Field

from agent.documents import downloaded
from agent.guards.provenance import may_open
from agent.isolation.isolated import isolated
from agent.net.public_net import download, parse
from agent.text.paging import page_tokens, split
from agent.tool import Arguments, Context, Output, Tool, ToolError, in_thread, tool
from agent.tools.services import Services

KEPT_DOCUMENTS, KEPT_SECONDS = 16, 600


def read_url_tool(services: Services) -> Tool:
    # Page 1 is always fetched afresh. Later pages come from that copy, so they fit it and cost no download.
    kept: dict[httpx.URL, tuple[float, str, str]] = {}

    @tool(repeatable=True, reach="web", trust="reader", approval=_needs_approval)
    async def read_url(url: str, context: Context, page: Annotated[int, Field(ge=1)] = 1) -> Output:
        """Read a web page or PDF by a link from the user or a search, copied exactly. Link it."""
        address = parse(url)
        copy = kept.get(address)
        if page == 1 or not copy or time.monotonic() - copy[0] > KEPT_SECONDS:
            file = await download(address, services.may_connect)
            copy = time.monotonic(), file.url, await isolated(downloaded.text, file.data, file.content_type)
            kept.pop(address, None)
            kept[address] = copy
            if len(kept) > KEPT_DOCUMENTS:
                del kept[next(iter(kept))]
        _, source, text = copy
        pages = await in_thread(split, text, page_tokens(context.room))
        if page > len(pages):
            raise ToolError(f"There is no page {page}. The last is page {len(pages)}.")
        more = f"[For more, call again with page={page + 1}.]" if page < len(pages) else ""
        position = f"[Page {page} of {len(pages)}.]\n" if len(pages) > 1 else ""
        body = pages[page - 1]
        gist = body if context.watched else None  # where redirects led is no part of it
        return Output(f"{source}\n{position}{body}", note=more, partial=len(pages) > 1, gist=gist)

    return read_url


def _needs_approval(arguments: Arguments, context: Context) -> bool:
    try:
        return not may_open(parse(str(arguments.get("url", ""))), context.transcript)
    except ToolError:
        return False  # the call will fail in the same way, before it connects
