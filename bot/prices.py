"""What a model's tokens cost."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from agent.models import Models
from agent.transcript import Usage

MICRO = 1_000_000
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")


class Prices:
    def __init__(self, models: Models) -> None:
        self._models = models

    async def load(self, names: Iterable[str]) -> None:
        """The price list takes a while to import, and no question should wait for that."""
        await asyncio.to_thread(lambda: [self.micro_usd(name, Usage()) for name in names])

    def micro_usd(self, name: str, usage: Usage) -> int | None:
        """None if the price is unknown, as for a model on this machine. One with a key may be a gateway."""
        server, model = self._models.locate(name)
        if urlsplit(server.base_url).hostname in LOCAL_HOSTS and not server.api_key:
            return None
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=min(usage.cached_tokens, usage.input_tokens),
        )
        # A gateway that the list does not know charges about what the model's maker does.
        for url in (server.base_url, None):
            with suppress(LookupError):
                return round(genai_prices.calc_price(counts, model, provider_api_url=url).total_price * MICRO)
        return None
