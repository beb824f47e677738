"""Web search through the service that is set up, or else through a keyless scraper."""

import asyncio
import html
import re

import httpx

from agent.tool import Context, FormExample, Output, Tool, ToolError, Use, tool
from agent.tools.services import Services, ask, short

Hit = tuple[str, str, str]  # title, address, snippet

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


def search_tool(client: httpx.AsyncClient, services: Services) -> Tool:
    @tool(
        repeatable=True, reach="web", trust="reader", guarded=False, examples=EXAMPLES
    )  # it opens no address
    async def web_search(query: str, context: Context) -> str | Output:
        """Search the web for news, prices and anything recent. Link your sources."""
        hits = [hit for hit in await _search(client, services, short(query, "query")) if hit[1]]
        entries = [
            f"{_clipped(title, 120)}\n{url}\n{_clipped(snippet, 350)}".rstrip()
            for title, url, snippet in hits[:MAX_HITS]
        ]
        if not entries:
            return "Nothing was found. Try fewer or other words."
        text = "\n\n".join(f"{rank}. {entry}" for rank, entry in enumerate(entries, 1))
        # The same hits in another order are no change.
        return Output(text, gist="\n\n".join(sorted(entries))) if context.watched else text

    return web_search


async def _search(client: httpx.AsyncClient, services: Services, query: str) -> list[Hit]:
    if services.searxng_url:
        url = services.searxng_url.rstrip("/").removesuffix("/search") + "/search"
        # A word that starts with ! or : would pick engines or a language, and !! would redirect.
        words = re.sub(r"(?<!\S)[!:]+", "", query)
        reply = await ask(client, "SearXNG", url, NO_JSON, params={"q": words, "format": "json"})
        if not reply["results"] and reply.get("unresponsive_engines"):
            raise ToolError("Nothing was found, but some search engines did not respond. Try once more.")
        return _hits(reply["results"], "url", "content")
    if services.brave_api_key:
        key, params = {"X-Subscription-Token": services.brave_api_key}, {"q": query, "count": MAX_HITS}
        reply = await ask(client, "Brave Search", services.brave_url, BAD_KEY, params=params, headers=key)
        hits = _hits(reply.get("web", {}).get("results", []), "url", "description")
        return [(html.unescape(t), u, html.unescape(re.sub("</?strong>", "", s))) for t, u, s in hits]
    if services.tavily_api_key:
        key = {"Authorization": f"Bearer {services.tavily_api_key}"}
        body = {"query": query, "max_results": MAX_HITS}
        reply = await ask(client, "Tavily", services.tavily_url, BAD_KEY, json=body, headers=key)
        return _hits(reply["results"], "url", "content")
    return await asyncio.to_thread(_keyless, query)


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


def _hits(results: list[dict[str, str]], url: str, snippet: str) -> list[Hit]:
    return [(each.get("title") or "", each.get(url) or "", each.get(snippet) or "") for each in results]


def _clipped(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[:limit]}…"
