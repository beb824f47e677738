"""What a model's tokens cost."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from agent.models import Models
from agent.providers.vendors import Price, Server
from agent.transcript import Usage

MICRO = 1_000_000
PICTURES = Price(0, 30)  # what the makers that list a price for them mostly charge


class Prices:
    def __init__(self, models: Models, image_model: str = "", speech_model: str = "") -> None:
        """The image model's output is pictures, and the speech model's input is counted in characters."""
        self._models = models
        self._image_model = image_model
        self._speech_model = speech_model

    async def load(self, names: Iterable[str]) -> None:
        """The price list takes a while to import, and no question should wait for that."""
        used = [*names, *filter(None, [self._image_model, self._speech_model])]
        await asyncio.to_thread(lambda: [self.micro_usd(name, Usage()) for name in used])

    def micro_usd(self, name: str, usage: Usage) -> int | None:
        """Returns the cost in millionths of a dollar, or None if the model has no known price."""
        usd = self._usd(name, _consistent(usage))
        return None if usd is None else math.ceil(round(usd * MICRO, 3))

    def _usd(self, name: str, usage: Usage) -> float | None:
        """The cost that the server stated beats the operator's price, which beats the price list."""
        if usage.usd is not None:
            return usage.usd
        if not usage.long_write_tokens:
            return self._at_usual_rates(name, usage)
        # A write that is kept for long costs a multiple of plain input, whose rate may depend on the length.
        as_input = replace(usage, cache_write_tokens=usage.cache_write_tokens - usage.long_write_tokens)
        usd = self._at_usual_rates(name, as_input)
        if usd is None:
            return None
        lifetimes = self._models.cache_lifetimes(name)
        rate = (self._at_usual_rates(name, Usage(usage.input_tokens)) or 0) / usage.input_tokens
        return usd + usage.long_write_tokens * rate * (lifetimes.long_write - 1)

    def _at_usual_rates(self, name: str, usage: Usage) -> float | None:
        if price := self._models.price(name):
            return _usd_at(price, usage)
        server, model = self._models.locate(name)
        listed = _listed_usd(
            server, model, usage, paints=name == self._image_model, speaks=name == self._speech_model
        )
        if price := self._models.least_price(name):  # an alias may bear a cheaper model's name
            return max(listed or 0, _usd_at(price, usage))
        return listed


def _consistent(usage: Usage) -> Usage:
    """Caps the cached tokens, which some servers report as more than the whole input."""
    read = min(usage.cached_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - read)
    for_long = min(usage.long_write_tokens, written)
    return replace(usage, cached_tokens=read, cache_write_tokens=written, long_write_tokens=for_long)


def _usd_at(price: Price, usage: Usage) -> float:
    parts = [
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, price.input),
        (usage.cached_tokens, price.cache_read),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens, price.output),
    ]
    tokens = sum(count * (price.input if rate is None else rate) for count, rate in parts)
    return tokens / 1_000_000 + usage.audio_seconds * price.audio_hour / 3600


def _listed_usd(server: Server, model: str, usage: Usage, paints: bool, speaks: bool) -> float | None:
    """Goes by the price list. A model on this machine has no price."""
    if server.on_this_machine:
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
                return max(usd, _usd_at(PICTURES, usage))
            if units and not usd and usage.input_tokens + usage.output_tokens:
                return None  # a paid model that seems free is charged in units that are not counted here
            return usd
    return None
