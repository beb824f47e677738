import json
from dataclasses import replace

import httpx
import pytest

from agent import Context, ToolError
from agent.tool import Output
from agent.tools.web_search import search_tool


async def search(services, context=None, **arguments):
    async with httpx.AsyncClient(verify=False, trust_env=False) as client:
        return await search_tool(client, services).run(arguments, context or Context())


@pytest.fixture(params=["services", "with_brave", "with_tavily"])
def services(request, web):
    return getattr(web, request.param)


async def test_results_carry_their_addresses(web, services):
    web.index = [("Lists", "https://example.org/a?b=1&c=2", "Use List<String> &\n more")]
    result = await search(services, query="lists &count=99 !!g")
    assert result == "1. Lists\nhttps://example.org/a?b=1&c=2\nUse List<String> & more"


async def test_nothing_found(services):
    assert await search(services, query="zzz") == Output(
        "Nothing was found.", note="Try fewer or other words."
    )


async def test_many_long_results_are_cut_down(web, services):
    web.index = [("word " * 500, f"https://example.org/{n}", "word " * 5000) for n in range(30)]
    result = await search(services, query="word")
    assert result.count("https://") == 5
    assert len(result) < 3000


@pytest.mark.parametrize("query", ["", "x" * 301])
async def test_bad_query_is_not_sent(web, query):
    with pytest.raises(ToolError, match="1 to 300"):
        await search(web.services, query=query)
    assert not web.requests


@pytest.mark.parametrize("setting", ["brave_api_key", "tavily_api_key"])
async def test_wrong_key_is_named_but_not_shown(web, setting):
    services = replace(web.services, searxng_url="", **{setting: "wrong-secret"})
    with pytest.raises(ToolError, match="API key") as caught:
        await search(services, query="oslo")
    assert "wrong-secret" not in f"{caught.value}{services}"


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (403, "", "formats"),
        (200, json.dumps({"results": [], "unresponsive_engines": [["a", "timeout"]]}), "did not respond"),
    ],
)
async def test_searxng_failures(web, status, body, message):
    web.fail_next(status, body)
    with pytest.raises(ToolError, match=message):
        await search(web.services, query="oslo")


async def test_keyless_default(web, monkeypatch):
    import ddgs
    from ddgs.exceptions import DDGSException

    class Scraper:
        def text(self, query, max_results):
            if query != "oslo":
                raise DDGSException("No results found.")
            return [{"title": "Oslo", "href": "https://example.org/", "body": "A city."}]

    monkeypatch.setattr(ddgs, "DDGS", Scraper)
    services = replace(web.services, searxng_url="")
    assert await search(services, query="oslo") == "1. Oslo\nhttps://example.org/\nA city."
    with pytest.raises(ToolError, match="found nothing, or was blocked"):
        await search(services, query="zzz")
