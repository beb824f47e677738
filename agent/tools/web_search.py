"""Web search through the service that is set up, or else through a keyless scraper."""

import asyncio
import html
import re
from typing import NamedTuple

import httpx

from agent.tool import Context, FormExample, Output, Tool, ToolError, Use, tool
from agent.tools.services import Services, checked_query, fetch_json

MAX_HITS = 5
BAD_KEY = "The operator needs to check its API key and credit."
NO_JSON = "The operator needs to check its address, and that json is in its search.formats."
EXAMPLES = [
    FormExample(
        "Any news of Elm Hall?",
        [Use("This is about news.", "web_search", {"query": "Elm Hall"}, "It reopens.")],
        "It reopens.",
    ),
]


class Hit(NamedTuple):
    title: str
    url: str
    snippet: str


def search_tool(client: httpx.AsyncClient, services: Services) -> Tool:
    # It is not guarded, since it opens no address that the model chose.
    @tool(repeatable=True, reach="web", trust="reader", guarded=False, examples=EXAMPLES)
    async def web_search(query: str, context: Context) -> str | Output:
        """Search the web for news, prices and anything recent. Link your sources."""
        found = await _search(client, services, checked_query(query, "query"))
        hits = [hit for hit in found if hit.url]
        if not hits:
            return Output("Nothing was found.", note="Try fewer or other words.")
        entries = [
            f"{_clipped(hit.title, 120)}\n{hit.url}\n{_clipped(hit.snippet, 350)}".rstrip()
            for hit in hits[:MAX_HITS]
        ]
        text = "\n\n".join(f"{rank}. {entry}" for rank, entry in enumerate(entries, 1))
        # The same hits in another order are no change.
        return Output(text, gist="\n\n".join(sorted(entries))) if context.watched else text

    return web_search


async def _search(client: httpx.AsyncClient, services: Services, query: str) -> list[Hit]:
    if services.searxng_url:
        return await _searxng(client, services, query)
    if services.brave_api_key:
        return await _brave(client, services, query)
    if services.tavily_api_key:
        return await _tavily(client, services, query)
    return await asyncio.to_thread(_keyless, query)


async def _searxng(client: httpx.AsyncClient, services: Services, query: str) -> list[Hit]:
    url = services.searxng_url.rstrip("/").removesuffix("/search") + "/search"
    # A word that starts with ! or : would pick engines or a language, and !! would redirect.
    words = re.sub(r"(?<!\S)[!:]+", "", query)
    reply = await fetch_json(client, "SearXNG", url, NO_JSON, params={"q": words, "format": "json"})
    if not reply["results"] and reply.get("unresponsive_engines"):
        raise ToolError("Nothing was found, but some search engines did not respond. Try once more.")
    return _hits(reply["results"], "url", "content")


async def _brave(client: httpx.AsyncClient, services: Services, query: str) -> list[Hit]:
    headers = {"X-Subscription-Token": services.brave_api_key}
    params = {"q": query, "count": MAX_HITS}
    reply = await fetch_json(
        client, "Brave Search", services.brave_url, BAD_KEY, params=params, headers=headers
    )
    hits = _hits(reply.get("web", {}).get("results", []), "url", "description")
    return [
        Hit(html.unescape(hit.title), hit.url, html.unescape(re.sub("</?strong>", "", hit.snippet)))
        for hit in hits
    ]


async def _tavily(client: httpx.AsyncClient, services: Services, query: str) -> list[Hit]:
    headers = {"Authorization": f"Bearer {services.tavily_api_key}"}
    body = {"query": query, "max_results": MAX_HITS}
    reply = await fetch_json(client, "Tavily", services.tavily_url, BAD_KEY, json=body, headers=headers)
    return _hits(reply["results"], "url", "content")


def _keyless(query: str) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return _hits(DDGS().text(query, max_results=MAX_HITS), "href", "body")
    except DDGSException:  # raised alike for no results and for being blocked
        raise ToolError(
            "The keyless search found nothing, or was blocked. Try other words or another tool. If it keeps "
            "failing, the operator needs to set up a search service."
        ) from None


def _hits(results: list[dict[str, str]], url_key: str, snippet_key: str) -> list[Hit]:
    return [
        Hit(result.get("title") or "", result.get(url_key) or "", result.get(snippet_key) or "")
        for result in results
    ]


def _clipped(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[:limit]}…"
