"""The introductions of the Wikipedia articles that best match a query."""

import re
import string
from urllib.parse import quote

import httpx

from agent.context.window import clip
from agent.net.public_net import USER_AGENT
from agent.tool import Context, Tool, ToolError, tool
from agent.tools.services import Services, ask, short

EXTRACT_TOKENS = (700, 120, 120)  # for the best match and the next two
EDITIONS = {"nb": "no", "fil": "tl", "iw": "he"}  # languages whose Wikipedia goes by another code
# One request both searches and reads, since the rate limit can be as low as ten a minute.
QUERY = {
    "action": "query", "format": "json", "formatversion": 2, "generator": "search",
    "gsrlimit": len(EXTRACT_TOKENS), "prop": "extracts|info", "exintro": 1, "explaintext": 1, "inprop": "url",
}  # fmt: skip


def wikipedia_tool(client: httpx.AsyncClient, services: Services) -> Tool:
    contact = quote(services.wikipedia_contact, safe=string.punctuation + " ")
    agent = [USER_AGENT, contact and f"({contact})", f"httpx/{httpx.__version__}"]
    headers = {"User-Agent": " ".join(filter(None, agent))}

    @tool(repeatable=True, reach="web", trust="reader", guarded=False)  # it opens no address
    async def wikipedia(query: str, context: Context, language: str = "") -> str:
        """Search Wikipedia for facts you do not know. language: a code, as en. Link it."""
        code = re.fullmatch(r"([a-z]{2,3}|simple)([-_]\w+)*", (language or context.language or "en").lower())
        if not code:
            raise ToolError("language must be a code such as en, de or zh.")
        edition = EDITIONS.get(code[1], code[1])
        url, params = services.wikipedia_url.format(language=edition), {"gsrsearch": short(query, "query")}
        reply = await ask(client, f"Wikipedia ({edition})", url, params=QUERY | params, headers=headers)
        if "error" in reply:
            raise ToolError(f"Wikipedia could not search ({reply['error']['code']}). Try plain words.")
        pages = sorted(reply.get("query", {}).get("pages", []), key=lambda page: page["index"])
        entries = [
            f"{page['title']}\n{page['fullurl']}\n{clip(page.get('extract', ''), limit)}".strip()
            for page, limit in zip(pages, EXTRACT_TOKENS, strict=False)
        ]
        return "\n\n".join(entries) or f"Wikipedia ({edition}) has no match. Try other words or languages."

    return wikipedia
