"""From a model's name to a model that can use tools."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import cache, partial

import httpx

from agent.context import window
from agent.model import Model, ModelError, ModelWrapper, Piece, Request
from agent.net.http import Transport, http_client
from agent.providers.caching import ANTHROPIC, OPENAI, Lifetimes
from agent.providers.errors.overflow import RetrySmaller
from agent.providers.gateway import WithOwnSearch
from agent.providers.host import Host
from agent.providers.remote import RemoteModel
from agent.providers.vendors import NO_ADDRESS, UNLISTED, VENDORS, Price, Server, Tuning
from agent.react import ProtocolName, with_protocol
from agent.toolsearch.offer import relisted
from agent.transcript import Restart
from agent.vision import Describer, WithWordsForImages


class Models:
    """The models of a set of servers, by name.

    A name is `server:model`, or a bare name for `default`, which is otherwise the "openai" server.
    `wrap` goes around each model under its protocol, so it sees what is really sent. `proxy` is for HTTPS,
    but for the addresses that `exempt` picks. `tunings` go by a model's name, and `tuning` fills their gaps.
    `vision` describes a tool's images to a model that refuses them.
    """

    def __init__(
        self,
        servers: Mapping[str, Server],
        *,
        default: Server | None = None,
        protocol: ProtocolName = "auto",
        template: str | None = None,
        fallback: str | None = None,
        vision: str | None = None,
        first_token_timeout: float | None = None,
        stall_timeout: float | None = None,
        wrap: Callable[[Model], Model] | None = None,
        proxy: str | None = None,
        exempt: Callable[[str], bool] = lambda url: False,
        tuning: Tuning | None = None,
        tunings: Mapping[str, Tuning] | None = None,
    ) -> None:
        self.client = http_client(mounts={"https://": _Proxied(proxy, exempt)} if proxy else None)
        self._servers = servers
        self._default = default or servers.get("openai")
        self._protocol = protocol
        self._template = template
        self._fallback = fallback
        self._wrap = wrap
        self._first_token_timeout = first_token_timeout
        self._stall_timeout = stall_timeout
        self._tuning = tuning or Tuning()
        self._tunings = tunings or {}
        self._describer = Describer((lambda: self.get(vision)) if vision else None)
        self.tuning = cache(self._find_tuning)  # each charge asks for its price
        self._hosts: list[Host] = []
        self._models: dict[str, Model] = {}

    def locate(self, name: str) -> tuple[Server, str]:
        """The server, and the model's id there. Raises ValueError."""
        prefix, colon, rest = name.partition(":")
        known = bool(colon) and prefix in self._servers
        server = self._servers[prefix] if known else self._default
        model_id = rest if known else name
        if not model_id.strip():
            raise ValueError(f'"{name}" names no model, so write one as in ollama:qwen3:8b.')
        if server and server.base_url == NO_ADDRESS:
            raise ValueError(f"{name} needs the address of your resource, so set {prefix.upper()}_BASE_URL.")
        if server and (server.api_key or not server.key_variable):
            return server, model_id
        if server and (known or not colon):
            raise ValueError(f"{name} needs an API key, so set {server.key_variable}.")
        names = ", ".join(self._servers)
        raise ValueError(f"{name} names no known server, so start it with one of: {names}.")

    def get(self, name: str) -> Model:
        """The same model each time, so what it learns about its server is kept. Raises ValueError."""
        if name not in self._models:
            server, model_id = self.locate(name)
            host = self._host(server)
            remote = RemoteModel(name, model_id, host, self.tuning(name))
            model = self._wrap(remote) if self._wrap else remote
            if server.wire == "messages":
                model = WithOwnSearch(model, partial(host.route, model_id))
            model = with_protocol(model, self._protocol, self._template, size=remote.size)
            model = RetrySmaller(WithWordsForImages(model, self._describer))
            if self._fallback and name != self._fallback:
                model = WithFallback(model, self.get(self._fallback))
            self._models[name] = model
        return self._models[name]

    def price(self, name: str) -> Price | None:
        """The price that the operator has set, or else the one that the server has listed."""
        server, model_id = self.locate(name)
        return self.tuning(name).price or self._host(server).sizes(model_id).price

    def least_price(self, name: str) -> Price | None:
        """The least that a name costs, whatever the price list makes of it, as for a gateway's alias."""
        server, model_id = self.locate(name)
        known = self._host(server).route(model_id) or UNLISTED.get((server.hostname, model_id))
        return known.price if known else None

    def cache_lifetimes(self, name: str) -> Lifetimes:
        server, model_id = self.locate(name)
        claude = server.wire == "messages" or self._host(server).is_claude(model_id)
        return ANTHROPIC if claude else OPENAI

    def parameters(self, name: str) -> float | None:
        """The model's size, if its server has told it."""
        server, model_id = self.locate(name)
        return self._host(server).sizes(model_id).parameters

    async def warm(self, name: str) -> None:
        """Find out a hosted model's sizes ahead of its first question. Raises ValueError."""
        server, model_id = self.locate(name)
        await self._host(server).warm(model_id)

    async def aclose(self) -> None:
        for host in self._hosts:
            await host.aclose()
        await self.client.aclose()

    def _find_tuning(self, name: str) -> Tuning:
        place = self.locate(name)  # one model may have a bare name and a full one
        for other, tuning in self._tunings.items():
            if self.locate(other) == place:
                stated = {key: value for key, value in vars(tuning).items() if value}
                return replace(self._tuning, **stated)
        return self._tuning

    def _host(self, server: Server) -> Host:
        for host in self._hosts:
            if host.server == server:
                return host
        self._hosts.append(Host(server, self.client, self._first_token_timeout, self._stall_timeout))
        return self._hosts[-1]


class _Proxied(httpx.AsyncBaseTransport):
    def __init__(self, proxy: str, exempt: Callable[[str], bool]) -> None:
        self._through = Transport(proxy)
        self._direct = Transport()
        self._exempt = exempt

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        transport = self._direct if self._exempt(str(request.url)) else self._through
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        await self._through.aclose()
        await self._direct.aclose()


@dataclass(frozen=True)
class WithFallback(ModelWrapper):
    """The fallback stands in while the model is out. It is not a way around a content filter."""

    model: Model
    fallback: Model

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        try:
            async with aclosing(self.model.stream(request)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except ModelError as error:
            if not error.outage:
                raise
            outage = error
        yield Restart(outage.halt)
        # The request was cut to fit the first model, and the fallback might drop the excess silently.
        request = await relisted(request, await self.fallback.context_tokens())
        request = await window.fitted_to(self.fallback, request)
        try:
            async with aclosing(self.fallback.stream(request)) as pieces:
                async for piece in pieces:
                    yield piece
        except ModelError as error:
            if error.reason == "overflow":
                raise
            error.report()
            raise outage from None


def connect(
    name: str, *, base_url: str | None = None, api_key: str | None = None, protocol: ProtocolName = "auto"
) -> Model:
    """`connect("ollama:qwen3:8b")`, or a bare name and the `base_url` of a Chat Completions server.

    There is nothing to close: idle connections end by themselves.
    """
    prefix, colon, _ = name.partition(":")
    vendor = prefix if colon and prefix in VENDORS else None
    if base_url and not vendor:
        return Models({}, default=Server(base_url, api_key), protocol=protocol).get(name)
    row = VENDORS[vendor or "openai"]
    if row.key_variable and not api_key:
        raise ValueError(f"{name} needs an api_key, or the base_url of a server of your own.")
    server = replace(row, base_url=base_url or row.base_url, api_key=api_key)
    return Models({vendor or "openai": server}, protocol=protocol).get(name)
