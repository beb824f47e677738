"""What a LiteLLM gateway tells of the model behind a name, and the tool name that it takes for its own."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace

from agent.model import Model, ModelWrapper, Piece, Request
from agent.providers.sizes import Get, price_from
from agent.providers.vendors import Price, Server
from agent.providers.wires.wire import Json
from agent.transcript import Reply

HOSTED_SEARCH = "web_search"
RATES = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)


@dataclass(frozen=True)
class Route:
    """Where a gateway sends a name. It may pick among several models."""

    claude: bool  # all of them are
    price: Price | None  # of the dearest


async def route_of(get: Get, server: Server, model: str) -> Route | None:
    """Ask the gateway. Any other server makes this raise."""
    entries = [
        entry for entry in (await get(server.url("/model/info")))["data"] if entry["model_name"] == model
    ]
    if not entries:
        return None
    claude = all("claude" in entry["litellm_params"]["model"].lower() for entry in entries)
    prices = filter(None, (_price(entry["model_info"]) for entry in entries))
    return Route(claude, max(prices, key=lambda price: price.input + price.output, default=None))


def _price(info: Json) -> Price | None:
    price = price_from(info, *RATES)
    return price if price and (price.input or price.output) else None  # an unknown model is listed as free


@dataclass(frozen=True)
class WithOwnSearch(ModelWrapper):
    """Offers `web_search` under another name, for a model that is reached through the Messages endpoint.

    Unless that model is Claude, the gateway would put the provider's own search in the tool's place.
    """

    model: Model
    route: Callable[[], Route | None]

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        route = self.route()
        taken = {tool.name for tool in request.tools}
        own_names = {}
        if route and not route.claude and HOSTED_SEARCH in taken:
            alias = f"{HOSTED_SEARCH}_tool"
            while alias in taken:
                alias += "_"
            own_names[alias] = HOSTED_SEARCH
            request = _renamed(request, {HOSTED_SEARCH: alias})
        async with aclosing(self.model.stream(request)) as pieces:
            async for piece in pieces:
                yield _renamed_calls(piece, own_names) if isinstance(piece, Reply) else piece


def _renamed(request: Request, names: Mapping[str, str]) -> Request:
    tools = [replace(tool, name=names[tool.name]) if tool.name in names else tool for tool in request.tools]
    messages = [
        _renamed_calls(message, names) if isinstance(message, Reply) else message
        for message in request.messages
    ]
    return replace(request, tools=tools, messages=messages)


def _renamed_calls(reply: Reply, names: Mapping[str, str]) -> Reply:
    calls = tuple(replace(call, tool=names.get(call.tool, call.tool)) for call in reply.calls)
    return replace(reply, calls=calls)
