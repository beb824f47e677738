"""The introductions of the Wikipedia articles that best match a query."""

import re

import httpx

from agent.context.window import clip
from agent.net.user_agent import user_agent
from agent.tool import Context, Output, Tool, ToolError, tool
from agent.tools.services import Services, checked_query, fetch_json

EXTRACT_TOKENS = (700, 120, 120)  # for the best match and the next two
EDITIONS = {"nb": "no", "fil": "tl", "iw": "he"}  # languages whose Wikipedia goes by another code
# One request both searches and reads, since the rate limit can be as low as ten a minute.
QUERY = {
    "action": "query", "format": "json", "formatversion": 2, "generator": "search",
    "gsrlimit": len(EXTRACT_TOKENS), "prop": "extracts|info", "exintro": 1, "explaintext": 1, "inprop": "url",
}  # fmt: skip


def wikipedia_tool(client: httpx.AsyncClient, services: Services) -> Tool:
    # It is not guarded, since it opens no address that the model chose.
    @tool(repeatable=True, reach="web", trust="reader", guarded=False)
    async def wikipedia(query: str, context: Context, language: str = "") -> str | Output:
        """Search Wikipedia for facts you do not know. language: a code, as en. Link it."""
        edition = _edition(language or context.language or "en")
        url = services.wikipedia_url.format(language=edition)
        params = {"gsrsearch": checked_query(query, "query")}
        headers = {"User-Agent": user_agent(services.wikipedia_contact)}
        reply = await fetch_json(
            client, f"Wikipedia ({edition})", url, params=QUERY | params, headers=headers
        )
        if "error" in reply:
            raise ToolError(f"Wikipedia could not search ({reply['error']['code']}). Try plain words.")
        pages = sorted(reply.get("query", {}).get("pages", []), key=lambda page: page["index"])
        if not pages:
            return Output(f"Wikipedia ({edition}) has no match.", note="Try other words or languages.")
        entries = [
            f"{page['title']}\n{page['fullurl']}\n{clip(page.get('extract', ''), limit)}".strip()
            for page, limit in zip(pages, EXTRACT_TOKENS, strict=False)
        ]
        return "\n\n".join(entries)

    return wikipedia


def _edition(language: str) -> str:
    """Returns the code of the Wikipedia for a language tag, such as zh for zh-hans."""
    tag = re.fullmatch(r"([a-z]{2,3}|simple)([-_]\w+)*", language.lower())
    if not tag:
        raise ToolError("language must be a code such as en, de or zh.")
    return EDITIONS.get(tag[1], tag[1])
