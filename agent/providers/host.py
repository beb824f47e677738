"""What all models on one server share: its queue, its time-outs, and the sizes that it reports.

Ollama silently drops input that exceeds its context, so there a question waits until that size is known.
"""

import asyncio
import re
import time
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx

from agent.providers import ollama
from agent.providers.gateway import Route, route_of
from agent.providers.request_fields import headers_for
from agent.providers.sizes import UNREADABLE, Sizes, from_price_list, from_server
from agent.providers.vendors import VENDOR_HOSTS, Server
from agent.providers.wires.wire import Json

OLLAMA_PORT = 11434
LOCAL_CONTEXT = 4_096
UNKNOWN_CONTEXT = 16_384
UNKNOWN_SIZES = Sizes()
LOCAL_CONCURRENCY = 2
LONGEST_REPLY = 1800  # seconds, and more for a server that is slow to begin
PATIENCE = 1.0  # the most seconds that a model's very first question waits to hear its size
FRESH_SECONDS = 60  # how long provisional sizes are believed
SETTLED_SECONDS = 3600  # how long all other sizes are believed
RESPONSES_ONLY = re.compile(r"gpt-(5\.[4-9]|[6-9])")  # these reason beside tools only in Responses


class Host:
    """One server. A time-out that is not given depends on whether the server is local."""

    def __init__(
        self, server: Server, client: httpx.AsyncClient, first_token: float | None, stall: float | None
    ) -> None:
        self.server = server
        self.client = client
        self.ollama = False
        self._first_token = first_token
        self._stall = stall
        self._local = server.local or urlsplit(server.base_url).port == OLLAMA_PORT
        self._slots = asyncio.Semaphore(server.max_concurrent or LOCAL_CONCURRENCY)
        self.vendor = server.key_variable is not None and not self._local
        self._identified = self.vendor
        self._sizes: dict[str, Sizes] = {}
        self._routes: dict[str, Route | None] = {}
        self._stale_at: dict[str, float] = {}
        self._probes: dict[str, asyncio.Task[None]] = {}
        self._patience_ends: dict[str, float] = {}

    @property
    def first_token_timeout(self) -> float:
        return self._first_token or (600 if self._local else 180)

    @property
    def stall_timeout(self) -> float:
        return self._stall or (300 if self._local else 90)

    @property
    def reply_timeout(self) -> float:
        return max(LONGEST_REPLY, 10 * self.first_token_timeout)

    @property
    def guessed_context(self) -> int:
        return self.server.usual_context or (LOCAL_CONTEXT if self._local else UNKNOWN_CONTEXT)

    def needs(self, model: str) -> set[str]:
        """Return the model's quirks that are known without a refusal."""
        needs: set[str] = set(self.server.needs)
        if not self.is_claude(model):  # other models cache unasked
            needs.discard("cache_marks")
        elif self.route(model) or self.server.wire == "messages":
            needs.add("cache_marks")
        if "gemini" not in model.lower():  # Google's other models have no thoughts to show
            needs.discard("thought_summaries")
        at_openai = self.server.on_azure or VENDOR_HOSTS.get(self.server.hostname) == "openai"
        # The operator's fields are written for the server's own wire.
        may_switch = at_openai and self.server.wire == "chat" and not self.server.extra_body
        if may_switch and RESPONSES_ONLY.match(model):
            needs.add("responses")
        if self.ollama:  # which ignores that field
            needs.add("tool_choice")
        return needs

    def route(self, model: str) -> Route | None:
        """Return where a gateway sends the model's requests, if it has told that."""
        return self._routes.get(model)

    def is_claude(self, model: str) -> bool:
        route = self.route(model)
        return route.claude if route else "claude" in model.lower()

    def runs_in_ollama(self, model: str) -> bool:
        return self.ollama and not self.sizes(model).relayed

    def slot(self, model: str) -> AbstractAsyncContextManager[None]:
        """Return what a request must hold while it runs, so that a small server is not overloaded."""
        runs_here = self._local and not self.sizes(model).relayed
        return self._slots if runs_here or self.server.max_concurrent else nullcontext()

    def sizes(self, model: str) -> Sizes:
        """Return what is known of the model so far, without asking the server."""
        return self._sizes.get(model, UNKNOWN_SIZES)

    async def refresh_sizes(self, model: str, wait: bool = True) -> None:
        """Ask the server for the model's sizes if they are stale. Only the first answer is waited for."""
        now = time.monotonic()
        probe = self._probes.get(model)
        if not probe or (probe.done() and now >= self._stale_at.get(model, now)):
            probe = asyncio.create_task(self._probe(model))
            self._probes[model] = probe
            self._patience_ends[model] = now + PATIENCE
        answered_before = model in self._stale_at
        if answered_before or not wait:
            return
        patience = self._patience_ends[model] - now
        if patience > 0:
            await asyncio.wait([probe], timeout=patience)
        if self._local:
            await asyncio.wait([probe])

    async def warm(self, model: str) -> None:
        """Start to find the sizes before the first question, except on Ollama, which would load the model."""
        if not (self._identified or self._local):
            await self._identify()
        if self._identified and not self._local:
            await self.refresh_sizes(model, wait=False)

    async def aclose(self) -> None:
        running = [probe for probe in self._probes.values() if probe.cancel()]
        await asyncio.gather(*running, return_exceptions=True)

    async def _probe(self, model: str) -> None:
        if not self._identified:
            await self._identify()
        if self.ollama:
            with suppress(*UNREADABLE):
                self._keep(model, await self._ollama_sizes(model))
        elif self._identified:
            sizes = await from_server(self._fetch_json, self.server, model)
            if sizes.provisional and not sizes.context:
                sizes = replace(self.sizes(model), provisional=True)
            # Without a key it is a server of one's own, where a model may have any part of its full context.
            if not (sizes.context or self._local) and self.server.api_key:
                sizes = replace(sizes, context=await asyncio.to_thread(from_price_list, self.server, model))
            self._keep(model, sizes)
            if not (self._local or self.server.on_azure or self.server.hostname in VENDOR_HOSTS):
                with suppress(*UNREADABLE):
                    self._routes[model] = await route_of(self._fetch_json, self.server, model)

    def _keep(self, model: str, sizes: Sizes) -> None:
        self._sizes[model] = sizes
        self._stale_at[model] = time.monotonic() + (FRESH_SECONDS if sizes.provisional else SETTLED_SECONDS)

    async def _identify(self) -> None:
        """Find out whether the server is Ollama. If it seems to be down, the question stays open."""
        try:
            await self._ollama_models()
            self.ollama = True
            self._local = True
        except (httpx.ConnectError, httpx.ConnectTimeout):
            return  # it may only be down for now
        except httpx.HTTPStatusError as error:
            if error.response.status_code in (502, 503, 504):  # likewise, behind a proxy
                return
        except UNREADABLE:
            pass
        self._identified = True

    async def _ollama_sizes(self, model: str) -> Sizes:
        known = self.sizes(model)
        shown: Json = {}
        with suppress(*UNREADABLE):
            shown = dict(await self._fetch_json(self.server.outside_api("/api/show"), {"model": model}))
        blind = ollama.is_blind(shown) if shown else known.blind
        if known.relayed or ollama.is_relayed(model, shown):
            stated = ollama.full_context(shown)
            context = stated or known.context or UNKNOWN_CONTEXT
            return Sizes(context, provisional=not stated, blind=blind, relayed=True)
        sampling = ollama.sampling(shown) if shown else known.sampling
        return replace(await self._loaded_sizes(model), sampling=sampling, blind=blind)

    async def _loaded_sizes(self, model: str) -> Sizes:
        """Load the model if need be, because only a loaded one has a context size.

        The question would have to wait for the loading anyway.
        """
        name = (model if ":" in model else f"{model}:latest").lower()
        loaded = await self._ollama_models()
        if name not in loaded and model not in self._sizes:
            load = {"model": model, "stream": False}
            await self._fetch_json(self.server.outside_api("/api/generate"), load, self.first_token_timeout)
            loaded = await self._ollama_models()
        if name not in loaded:
            return replace(self.sizes(model), provisional=True)
        return ollama.loaded_sizes(loaded[name])

    async def _ollama_models(self) -> dict[str, Json]:
        """Return the models that Ollama has loaded, by name. Any other server makes this raise."""
        models = (await self._fetch_json(self.server.outside_api("/api/ps")))["models"]
        return {str(model["name"]).lower(): model for model in models}

    async def _fetch_json(self, url: str, body: Json | None = None, timeout: float = 5) -> Any:
        method = "POST" if body else "GET"
        headers = headers_for(self.server)
        response = await self.client.request(method, url, headers=headers, json=body, timeout=timeout)
        return response.raise_for_status().json()
