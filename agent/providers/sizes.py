"""Finds out how large a model is, from what each kind of server reports or from the price list."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import httpx

from agent.providers.vendors import LIST_NO_SIZES, UNLISTED, Price, Server
from agent.providers.wires.wire import Json

Get: TypeAlias = Callable[[str], Awaitable[Any]]  # from an address to its JSON

UNREADABLE = (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError)
# What an entry of /models calls them: vLLM, Anthropic, Mistral, OpenRouter and Together, Groq.
CONTEXT_KEYS = ("max_model_len", "max_input_tokens", "max_context_length", "context_length", "context_window")
OUTPUT_KEYS = ("max_completion_tokens", "max_output_tokens")
OPENROUTER_RATES = ("prompt", "completion", "input_cache_read", "input_cache_write")
SMALLEST_CONTEXT = 512  # a smaller figure is a placeholder, or was misread


@dataclass(frozen=True)
class Sizes:
    """A model's sizes, and what its server tells beside them."""

    context: int | None = None
    output: int | None = None  # the longest reply
    parameters: float | None = None  # only from a server that holds replies to a schema by grammar
    provisional: bool = False  # ask again soon, since the model may be loaded anew or the server was down
    price: Price | None = None  # OpenRouter lists it
    sampling: dict[str, float] = field(default_factory=dict)  # the model's own, where it has to be sent
    blind: bool = False  # it is known to see no images
    relayed: bool = False  # Ollama passes its requests on, so it is no local model


async def from_server(get: Get, server: Server, model: str) -> Sizes:
    """Ask the list of models, and then the pages on which llama.cpp and LM Studio give the loaded size."""
    if server.hostname in LIST_NO_SIZES:
        return Sizes()
    sizes = await _or_unknown(_from_model_list(get, server, model))
    if server.key_variable:  # a vendor has no such pages
        return sizes
    for ask in (_from_llama_cpp, _from_lm_studio):
        if sizes.context:
            break
        loaded = await _or_unknown(ask(get, server, model))
        if loaded.provisional:
            sizes = replace(sizes, context=loaded.context, provisional=True)
    return sizes


def from_price_list(server: Server, model: str) -> int | None:
    """Look the context size up in the price list. That is slow to import, so call this in a thread."""
    import genai_prices

    for url in (server.base_url, None):  # a gateway that the list does not know serves the maker's model
        with suppress(LookupError):
            priced = genai_prices.calc_price(genai_prices.Usage(), model, provider_api_url=url)
            return priced.model.context_window
    unlisted = UNLISTED.get((server.hostname, model))
    return unlisted.context if unlisted else None


async def _or_unknown(asking: Awaitable[Sizes]) -> Sizes:
    try:
        return await asking
    except httpx.HTTPStatusError as error:
        return Sizes(provisional=error.response.status_code >= 429)
    except UNREADABLE as error:
        return Sizes(provisional=isinstance(error, httpx.TransportError))


async def _from_model_list(get: Get, server: Server, model: str) -> Sizes:
    url = httpx.URL(server.url("/models"))
    if server.wire == "messages":  # Anthropic's list comes in pages
        url = url.copy_add_param("limit", 1000)
    listing = await get(str(url))
    entries = listing if isinstance(listing, list) else listing["data"]
    named = {name: entry for entry in entries for name in (*(entry.get("aliases") or ()), entry["id"])}
    entry = named.get(model) or named.get(model.partition(":")[0]) or {}  # OpenRouter's ":nitro" is a route
    if len(entries) == 1 and entries[0].get("owned_by") == "llamacpp":
        entry = entries[0]  # it answers to any name
    output = count_in(entry.get("top_provider") or entry, *OUTPUT_KEYS)
    if "max_input_tokens" in entry:  # elsewhere, `max_tokens` may be the context
        output = output or count_in(entry, "max_tokens")
    meta = entry.get("meta") or {}
    parameters = count_in(meta, "n_params") if entry.get("owned_by") == "llamacpp" else None
    if loaded := count_in(meta, "n_ctx"):  # llama.cpp's, and it may be loaded anew
        return Sizes(loaded, output, parameters, provisional=True)
    price = price_from(entry.get("pricing") or {}, *OPENROUTER_RATES)
    return Sizes(count_in(entry, *CONTEXT_KEYS), output, parameters, price=price)


def price_from(listed: Json, given: str, written: str, cache_read: str, cache_write: str) -> Price | None:
    """Read a price that is listed by the token, under these keys. OpenRouter gives -1 for one that varies."""
    with suppress(*UNREADABLE):
        cache = (listed.get(name) or listed[given] for name in (cache_read, cache_write))
        rates = [float(rate) * 1_000_000 for rate in (listed[given], listed[written], *cache)]
        if all(0 <= rate < math.inf for rate in rates):
            return Price(*rates)
    return None


async def _from_llama_cpp(get: Get, server: Server, model: str) -> Sizes:
    # A router has no size itself.
    url = httpx.URL(server.outside_api("/props")).copy_add_param("model", model)
    props = await get(str(url))
    return Sizes(count_in(props["default_generation_settings"], "n_ctx"), provisional=True)


async def _from_lm_studio(get: Get, server: Server, model: str) -> Sizes:
    entries = {entry["id"]: entry for entry in (await get(server.outside_api("/api/v0/models")))["data"]}
    return Sizes(count_in(entries[model], "loaded_context_length"), provisional=True)


def count_in(entry: Json, *keys: str) -> int | None:
    """Return the first believable figure under one of these keys."""
    for key in keys:
        figure = entry.get(key)
        if isinstance(figure, int) and figure >= SMALLEST_CONTEXT:
            return figure
    return None
