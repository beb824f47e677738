"""What a model's tokens cost."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from agent.models import Models
from agent.providers.vendors import Price, Server
from agent.transcript import Usage

MICRO = 1_000_000
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
PICTURES = Price(0, 30)  # what the makers that list a price for them mostly charge


class Prices:
    def __init__(self, models: Models, painter: str = "", speaker: str = "") -> None:
        """The painter's output is pictures, and the speaker's input is counted in characters."""
        self._models, self._painter, self._speaker = models, painter, speaker

    async def load(self, names: Iterable[str]) -> None:
        """The price list takes a while to import, and no question should wait for that."""
        used = [*names, *filter(None, [self._painter, self._speaker])]
        await asyncio.to_thread(lambda: [self.micro_usd(name, Usage()) for name in used])

    def micro_usd(self, name: str, usage: Usage) -> int | None:
        """The stated cost, or else by the model's own price or the list's. None if there is no price."""
        usd, usage = usage.usd, _consistent(usage)
        if usd is None:
            if price := self._models.price(name):
                usd = _at(price, usage)
            else:
                usd = _listed(*self._models.locate(name), usage, name == self._painter, name == self._speaker)
        return None if usd is None else math.ceil(round(usd * MICRO, 3))


def _consistent(usage: Usage) -> Usage:
    read = min(usage.cached_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - read)
    same = (read, written) == (usage.cached_tokens, usage.cache_write_tokens)
    return usage if same else replace(usage, cached_tokens=read, cache_write_tokens=written)


def _at(price: Price, usage: Usage) -> float:
    parts = [
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, price.input),
        (usage.cached_tokens, price.cache_read),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens, price.output),
    ]
    tokens = sum(count * (price.input if rate is None else rate) for count, rate in parts)
    return tokens / 1_000_000 + usage.audio_seconds * price.audio_hour / 3600


def _listed(server: Server, model: str, usage: Usage, paints: bool, speaks: bool) -> float | None:
    """A model on this machine has no price. One with a key may be a gateway."""
    if urlsplit(server.base_url).hostname in LOCAL_HOSTS and not server.api_key:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        audio_seconds=usage.audio_seconds or None,
        input_audio_tokens=usage.input_tokens if usage.audio_seconds else None,
        input_characters=usage.input_tokens if speaks else None,
        output_image_tokens=usage.output_tokens if paints else None,
    )
    # A gateway that the list does not know charges about what the model's maker does.
    for url in (server.base_url, None):
        with suppress(LookupError):
            priced = genai_prices.calc_price(counts, model, provider_api_url=url)
            usd = float(priced.total_price)
            units = [unit for unit, rate in vars(priced.model_price).items() if rate]
            if paints and units and not any("image" in unit for unit in units):  # only its text is listed
                return max(usd, _at(PICTURES, usage))
            # Nothing for something, from a paid model: it is charged in units that are not counted here.
            return None if units and not usd and usage.input_tokens + usage.output_tokens else usd
    return None
