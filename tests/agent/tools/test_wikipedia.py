from dataclasses import replace

import httpx
import pytest

from agent import Context, ToolError
from agent.tool import Output
from agent.tools.wikipedia import wikipedia_tool


async def look_up(services, context=None, **arguments):
    async with httpx.AsyncClient(verify=False, trust_env=False) as client:
        return await wikipedia_tool(client, services).run(arguments, context or Context())


async def test_best_match_first_in_one_request(web):
    result = await look_up(web.services, query="Oslo")
    assert result.startswith("Oslo\nhttps://en.wikipedia.org/wiki/Oslo\nOslo is the capital of Norway.\n\n")
    assert "wiki/Oslo_Opera_House" in result
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("asker", "arguments", "expected"),
    [
        ("zh-hans", {"query": "北京"}, "首都"),
        ("nb", {"query": "Oslo"}, "hovedstad"),
        ("zh", {"query": "Oslo", "language": "EN"}, "capital"),
    ],
)
async def test_language(web, asker, arguments, expected):
    assert expected in await look_up(web.services, Context(language=asker), **arguments)


async def test_contact_is_sent(web):
    await look_up(replace(web.services, wikipedia_contact="ops@example.org"), query="Oslo")
    assert " (ops@example.org) httpx/" in web.requests[0].headers["User-Agent"]


async def test_long_introduction_is_clipped(web):
    web.articles["en"]["Oslo"] = "Long. " * 10_000
    assert len(await look_up(web.services, query="Oslo")) < 3000


@pytest.mark.parametrize(
    "arguments", [{"query": "x" * 301}, {"query": ""}, {"query": "a", "language": "en/../zh"}]
)
async def test_bad_input_is_not_sent(web, arguments):
    with pytest.raises(ToolError, match=r"1 to 300|code such as"):
        await look_up(web.services, **arguments)
    assert not web.requests


async def test_error_in_a_successful_reply(web):
    web.fail_next(200, '{"error": {"code": "cirrussearch-too-busy-error"}}')
    with pytest.raises(ToolError, match="too-busy"):
        await look_up(web.services, query="Oslo")


async def test_advice_after_no_match_is_for_the_model_alone(web):
    result = await look_up(web.services, query="zzz")
    assert result == Output("Wikipedia (en) has no match.", note="Try other words or languages.")
