"""The ways to find out how large a model is: each kind of server's own word, and the price list."""

import math
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from urllib.parse import urlsplit

import httpx

from agent.providers.vendors import LIST_NO_SIZES, Price, Server
from agent.providers.wires.wire import Json

Get: TypeAlias = Callable[[str], Awaitable[Any]]  # from an address to its JSON

UNREADABLE = (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError)
# What an entry of /models calls them: vLLM, Anthropic, Mistral, OpenRouter and Together, Groq.
CONTEXT_KEYS = ("max_model_len", "max_input_tokens", "max_context_length", "context_length", "context_window")
OUTPUT_KEYS = ("max_completion_tokens", "max_output_tokens")
SMALLEST_CONTEXT = 512  # a smaller figure is a placeholder, or was misread


@dataclass(frozen=True)
class Sizes:
    context: int | None = None
    output: int | None = None  # the longest reply
    parameters: float | None = None  # only from a server that holds replies to a schema by grammar
    passing: bool = False  # worth asking again soon: the model may be loaded anew, or the server was down
    price: Price | None = None  # OpenRouter lists it beside them


def from_ollama(loaded: Json) -> Sizes:
    """`loaded` is an entry of /api/ps."""
    count = re.fullmatch(r"(\d+(?:\.\d+)?)([KMBT])", str((loaded.get("details") or {}).get("parameter_size")))
    parameters = float(count[1]) * 1000 ** ("KMBT".index(count[2]) + 1) if count else None
    return Sizes(_count(loaded, "context_length"), parameters=parameters, passing=True)


async def from_server(get: Get, server: Server, model: str) -> Sizes:
    """The list of models, and then the pages on which llama.cpp and LM Studio give the loaded size."""
    if urlsplit(server.base_url).hostname in LIST_NO_SIZES:
        return Sizes()
    sizes = await _or_nothing(_listed(get, server, model))
    for ask in () if server.key_variable else (_props, _studio):
        if not sizes.context and (loaded := await _or_nothing(ask(get, server, model))).passing:
            sizes = replace(sizes, context=loaded.context, passing=True)
    return sizes


def from_price_list(server: Server, model: str) -> int | None:
    """The list is slow to import, so call this in a thread."""
    import genai_prices

    for url in (server.base_url, None):  # a gateway that the list does not know serves the maker's model
        with suppress(LookupError):
            priced = genai_prices.calc_price(genai_prices.Usage(), model, provider_api_url=url)
            return priced.model.context_window
    return None


async def _or_nothing(asking: Awaitable[Sizes]) -> Sizes:
    try:
        return await asking
    except httpx.HTTPStatusError as error:
        return Sizes(passing=error.response.status_code >= 429)
    except UNREADABLE as error:
        return Sizes(passing=isinstance(error, httpx.TransportError))


async def _listed(get: Get, server: Server, model: str) -> Sizes:
    url = httpx.URL(server.url("/models"))
    listing = await get(str(url.copy_add_param("limit", 1000) if server.wire == "messages" else url))
    entries = listing if isinstance(listing, list) else listing["data"]
    named = {name: entry for entry in entries for name in (*(entry.get("aliases") or ()), entry["id"])}
    entry = named.get(model) or named.get(model.partition(":")[0]) or {}  # OpenRouter's ":nitro" is a route
    if len(entries) == 1 and entries[0].get("owned_by") == "llamacpp":
        entry = entries[0]  # it answers to any name
    output = _count(entry.get("top_provider") or entry, *OUTPUT_KEYS)
    if "max_input_tokens" in entry:  # elsewhere, `max_tokens` may be the context
        output = output or _count(entry, "max_tokens")
    parameters = _count(entry.get("meta") or {}, "n_params") if entry.get("owned_by") == "llamacpp" else None
    return Sizes(_count(entry, *CONTEXT_KEYS), output, parameters, price=_price(entry))


def _price(entry: Json) -> Price | None:
    """It is listed by the token, and as -1 where it depends on the route."""
    with suppress(*UNREADABLE):
        listed = entry["pricing"]
        cache = (listed.get(name) or listed["prompt"] for name in ("input_cache_read", "input_cache_write"))
        rates = [float(rate) * 1_000_000 for rate in (listed["prompt"], listed["completion"], *cache)]
        if all(0 <= rate < math.inf for rate in rates):
            return Price(*rates)
    return None


async def _props(get: Get, server: Server, model: str) -> Sizes:
    props = await get(server.beside("/props"))
    return Sizes(_count(props["default_generation_settings"], "n_ctx"), passing=True)


async def _studio(get: Get, server: Server, model: str) -> Sizes:
    entries = {entry["id"]: entry for entry in (await get(server.beside("/api/v0/models")))["data"]}
    return Sizes(_count(entries[model], "loaded_context_length"), passing=True)


def _count(entry: Json, *keys: str) -> int | None:
    return next((n for key in keys if isinstance(n := entry.get(key), int) and n >= SMALLEST_CONTEXT), None)
