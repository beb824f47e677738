"""What the price list makes of pictures and speech."""

from contextlib import aclosing

import pytest

from agent.models import Models
from agent.providers.vendors import VENDORS, Server
from agent.transcript import Usage
from bot.prices import Prices

PICTURE, SPEECH = Usage(100, 1290), Usage(1000, 1500)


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
