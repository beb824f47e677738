"""What the price list makes of pictures, speech and caches."""

from contextlib import aclosing
from dataclasses import replace

import pytest

from agent.models import Models
from agent.providers.sizes import from_price_list
from agent.providers.vendors import VENDORS, Price, Server, Tuning
from agent.transcript import Usage
from bot.cli.setup import SUGGESTED
from bot.prices import Prices

PICTURE, SPEECH = Usage(100, 1290), Usage(1000, 1500)


pytestmark = pytest.mark.filterwarnings("error")  # the list only warns of a count that it does not know


@pytest.mark.parametrize(
    ("role", "name", "usage", "micro_usd"),
    [
        ("image_model", "gemini:gemini-2.5-flash-image", PICTURE, 30 + 1290 * 30),
        ("image_model", "openrouter:google/gemini-2.5-flash-image", PICTURE, 1290 * 30),
        ("image_model", "openai:gpt-image-1-mini", PICTURE, 200 + 1290 * 8),
        ("speech_model", "openai:tts-1", SPEECH, 15_000),
        ("speech_model", "openai:gpt-4o-mini-tts", SPEECH, 600 + 1500 * 12),
        ("", "gemini:gemini-2.5-flash-image", PICTURE, 30 + 3225),
        ("", "openai:tts-1", SPEECH, None),
        ("", "openai:gpt-4o-mini", Usage(), 0),
    ],
)
async def test_a_model_is_priced_in_the_units_that_it_sells(role, name, usage, micro_usd):
    servers = {vendor: Server(row.base_url, "key") for vendor, row in VENDORS.items()}
    async with aclosing(Models(servers)) as models:  # nothing is sent
        assert Prices(models, **{role: name} if role else {}).micro_usd(name, usage) == micro_usd


CACHED = Usage(10_000, 0, cached_tokens=5_000, cache_write_tokens=4_000, long_write_tokens=3_000)
LONG = Usage(200_000, 0, cache_write_tokens=200_000, long_write_tokens=200_000)


@pytest.mark.parametrize(
    ("name", "usage", "micro_usd"),
    [
        ("anthropic:claude-sonnet-4-5", CACHED, 1000 * 3 + 5000 * 0.3 + 1000 * 3.75 + 3000 * 6),
        ("anthropic:claude-haiku-5-5", LONG, 200_000 * 1),  # its rates are higher for a long request
        ("anthropic:ours", CACHED, 1000 * 2 + 5000 * 1 + 1000 * 3 + 3000 * 4),
        ("openai:gpt-6-luna", CACHED, 1000 * 0.1 + 5000 * 0.01 + 1000 * 0.125 + 3000 * 0.25),
        ("openai:unheard-of", CACHED, None),
        ("anthropic:claude-sonnet-4-5", Usage(0, 0, long_write_tokens=9), 0),
    ],
)
async def test_a_write_that_is_kept_for_long_has_its_own_price(name, usage, micro_usd):
    servers = {vendor: replace(row, api_key="key") for vendor, row in VENDORS.items()}
    tunings = {"anthropic:ours": Tuning(price=Price(2, 10, cache_read=1, cache_write=3))}
    async with aclosing(Models(servers, tunings=tunings)) as models:
        assert Prices(models).micro_usd(name, usage) == micro_usd


@pytest.mark.parametrize(("vendor", "model"), SUGGESTED.items())
async def test_each_model_that_setup_suggests_has_a_price_and_a_size(vendor, model):
    server = replace(VENDORS[vendor], api_key="key")
    async with aclosing(Models({vendor: server})) as models:
        assert Prices(models).micro_usd(f"{vendor}:{model}", Usage(1000, 100)) > 0
    assert from_price_list(server, model) > server.usual_context
