"""Models behind LiteLLM. `test_live_gateway.py` tries the real one."""

import json
from contextlib import aclosing, asynccontextmanager

import pytest
from aiohttp import web

from agent import Agent, tool
from agent.models import Models
from agent.providers.vendors import Server
from agent.transcript import Result, Usage
from bot.prices import Prices
from tests.agent.providers.asking import DONE, ask, chunk
from tests.fakes.model import Fail, FakeModel, Raw, Say


def deployment(name, model, given, written):
    info = {
        "input_cost_per_token": given,
        "output_cost_per_token": written,
        "cache_read_input_token_cost": None,
    }
    return {"model_name": name, "litellm_params": {"model": model}, "model_info": info}


DEPLOYMENTS = [
    deployment("writer", "anthropic/claude-sonnet-4-5", 3e-6, 15e-6),
    deployment("writer", "bedrock/us.anthropic.claude-sonnet-4-5", 4e-6, 16e-6),
    deployment("claude-like", "openai/gpt-4o", 2e-6, 10e-6),
    deployment("homemade", "openai/homemade", 0, 0),
    deployment("gpt-4o-mini", "openai/gpt-4o", 2e-6, 10e-6),
]


@tool
def web_search(query: str) -> str:
    """Search the web."""
    return f"Found {query}."


@asynccontextmanager
async def gateway(wire):
    async def info(http):
        return web.json_response({"data": DEPLOYMENTS})

    async with (
        FakeModel(routes=[web.get("/v1/model/info", info)]) as fake,
        aclosing(Models({}, default=Server(fake.url, "key", wire))) as models,
    ):
        yield fake, models


@pytest.mark.parametrize("wire", ["chat", "responses"])
@pytest.mark.parametrize(("name", "marks"), [("writer", 2), ("claude-like", 0), ("unlisted", 0)])
async def test_claude_gets_cache_marks_under_any_alias(wire, name, marks):
    async with gateway(wire) as (fake, models):
        fake.script("Hi")
        await Agent(models.get(name), instructions="Be brief.").ask("Hello")
    assert json.dumps(fake.requests[0].body).count("cache_control") == marks


@pytest.mark.parametrize(
    ("name", "micro_usd"), [("writer", 4000 + 1600), ("homemade", None), ("gpt-4o-mini", 2000 + 1000)]
)
async def test_an_alias_has_the_price_of_its_dearest_model(name, micro_usd):
    async with gateway("messages") as (_, models):
        await models.get(name).context_tokens()
        assert Prices(models).micro_usd(name, Usage(1000, 100)) == micro_usd


@pytest.mark.parametrize(("name", "offered"), [("claude-like", "web_search_tool"), ("writer", "web_search")])
async def test_our_search_is_not_taken_for_the_providers(name, offered):
    transcript = []
    async with gateway("messages") as (fake, models):
        fake.script(Say(calls=[(offered, {"query": "tea"})]), "There is tea.")
        await Agent(models.get(name), [web_search]).ask("Is there tea?", transcript)
    assert [sent.tools for sent in fake.requests] == [[offered]] * 2
    assert fake.requests[1].messages[-2].tools == [offered]
    assert transcript[1].calls[0].tool == "web_search"
    assert [entry.text for entry in transcript if isinstance(entry, Result)] == ["Found tea."]


async def test_a_write_for_an_hour_has_claudes_price_in_chat_completions():
    details = {
        "cache_write_tokens": 1000,
        "cache_creation_token_details": {"ephemeral_1h_input_tokens": 1000},
    }
    async with gateway("chat") as (fake, models):
        usage = {"prompt_tokens": 1000, "prompt_tokens_details": details}
        fake.script(Raw([chunk("stop", content="Hi") | {"usage": usage}, DONE]))
        await models.get("writer").context_tokens()
        reply = await ask(models.get("writer"))
        assert Prices(models).micro_usd("writer", reply.usage) == 1000 * 4 * 2


async def test_marks_that_are_refused_in_chat_completions_are_left_out():
    refusal = Fail(400, "messages.0.content.0.cache_control: Extra inputs are not permitted")
    async with gateway("chat") as (fake, models):
        fake.respond = lambda sent: refusal if "cache_control" in json.dumps(sent.body) else "Hi"
        assert await Agent(models.get("writer"), instructions="Be brief.").ask("Hello") == "Hi"
