"""What the models of one server share: its queue, its time-outs, and what it says of them.

Ollama drops input past its context without a word, so there a question waits until that size is known.
"""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx

from agent.providers.request_fields import headers_for
from agent.providers.sizes import UNREADABLE, Sizes, from_ollama, from_price_list, from_server
from agent.providers.vendors import Server
from agent.providers.wires.wire import Json

OLLAMA_PORT = 11434
LOCAL_CONTEXT, UNKNOWN_CONTEXT = 4_096, 16_384
UNKNOWN_SIZES = Sizes()
LOCAL_CONCURRENCY = 2
LONGEST_REPLY = 1800  # seconds, and more for a server that is slow to begin
PATIENCE = 1.0  # the most seconds that a model's very first question waits to hear its size
FRESH_SECONDS, SETTLED_SECONDS = 60, 3600  # how long sizes are believed: passing ones, and others


class Host:
    def __init__(
        self, server: Server, client: httpx.AsyncClient, first_token: float | None, stall: float | None
    ) -> None:
        self.server, self.client = server, client
        self.ollama = False
        self._first_token, self._stall = first_token, stall
        self._local = server.local or urlsplit(server.base_url).port == OLLAMA_PORT
        self._slots = asyncio.Semaphore(server.max_concurrent or LOCAL_CONCURRENCY)
        self.vendor = server.key_variable is not None and not self._local
        self._identified = self.vendor
        self._sizes: dict[str, Sizes] = {}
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

    def slot(self) -> AbstractAsyncContextManager[None]:
        return self._slots if self._local or self.server.max_concurrent else nullcontext()

    def sizes(self, model: str) -> Sizes:
        """What is known so far."""
        return self._sizes.get(model, UNKNOWN_SIZES)

    async def study(self, model: str, wait: bool = True) -> None:
        """Bring `sizes` up to date. Only the first time is waited for."""
        now, probe = time.monotonic(), self._probes.get(model)
        if not probe or (probe.done() and now >= self._stale_at.get(model, now)):
            probe = self._probes[model] = asyncio.create_task(self._learn(model))
            self._patience_ends[model] = now + PATIENCE
        if wait and model not in self._stale_at:
            if (patience := self._patience_ends[model] - now) > 0:
                await asyncio.wait([probe], timeout=patience)
            if self._local:
                await asyncio.wait([probe])

    async def warm(self, model: str) -> None:
        """Not on Ollama, which would have to load the model."""
        if not (self._identified or self._local):
            await self._identify()
        if self._identified and not self._local:
            await self.study(model, wait=False)

    async def aclose(self) -> None:
        running = [probe for probe in self._probes.values() if probe.cancel()]
        await asyncio.gather(*running, return_exceptions=True)

    async def _learn(self, model: str) -> None:
        if not self._identified:
            await self._identify()
        if self.ollama:
            with suppress(*UNREADABLE):
                self._keep(model, await self._measure(model))
        elif self._identified:
            sizes = await from_server(self._ask, self.server, model)
            if sizes.passing and not sizes.context:
                sizes = replace(self.sizes(model), passing=True)
            # Without a key it is a server of one's own, where a model may have any part of its full context.
            if not (sizes.context or self._local) and self.server.api_key:
                sizes = replace(sizes, context=await asyncio.to_thread(from_price_list, self.server, model))
            self._keep(model, sizes)

    def _keep(self, model: str, sizes: Sizes) -> None:
        self._sizes[model] = sizes
        self._stale_at[model] = time.monotonic() + (FRESH_SECONDS if sizes.passing else SETTLED_SECONDS)

    async def _identify(self) -> None:
        try:
            await self._loaded()
            self.ollama = self._local = True
        except (httpx.ConnectError, httpx.ConnectTimeout):
            return  # it may only be down for now
        except httpx.HTTPStatusError as error:
            if error.response.status_code in (502, 503, 504):  # likewise, behind a proxy
                return
        except UNREADABLE:
            pass
        self._identified = True

    async def _measure(self, model: str) -> Sizes:
        """Only a loaded model has a context size. The question would have to wait for the loading anyway."""
        name = (model if ":" in model else f"{model}:latest").lower()
        loaded = await self._loaded()
        if name not in loaded and model not in self._sizes:
            load = {"model": model, "stream": False}
            await self._ask(self.server.beside("/api/generate"), load, self.first_token_timeout)
            loaded = await self._loaded()
        return from_ollama(loaded[name]) if name in loaded else replace(self.sizes(model), passing=True)

    async def _loaded(self) -> dict[str, Json]:
        models = (await self._ask(self.server.beside("/api/ps")))["models"]
        return {str(model["name"]).lower(): model for model in models}

    async def _ask(self, url: str, body: Json | None = None, timeout: float = 5) -> Any:
        method, headers = "POST" if body else "GET", headers_for(self.server)
        response = await self.client.request(method, url, headers=headers, json=body, timeout=timeout)
        return response.raise_for_status().json()
