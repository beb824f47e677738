"""What the models of one server share: its queue, its time-outs, and finding out whether it is Ollama.

Ollama drops input past its context without a word, so that size has to be asked for.
"""

import asyncio
import re
import time
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from urllib.parse import urlsplit

import httpx

from agent.providers.vendors import Server
from agent.providers.wire import Json, bearer

OLLAMA_PORT = 11434
LOCAL_CONTEXT, UNKNOWN_CONTEXT = 4_096, 16_384
LOCAL_CONCURRENCY = 2
PATIENCE = 0.25  # the seconds that the very first question waits to hear what an unknown server is
FRESH_SECONDS = 60


class Host:
    def __init__(
        self, server: Server, client: httpx.AsyncClient, first_token: float | None, stall: float | None
    ) -> None:
        self.server, self.client = server, client
        self.ollama = False
        self._first_token, self._stall = first_token, stall
        self._local = server.local or urlsplit(server.base_url).port == OLLAMA_PORT
        self._slots = asyncio.Semaphore(server.max_concurrent or LOCAL_CONCURRENCY)
        self._identified = server.key_variable is not None and not self._local
        self._patience_ends = 0.0
        self._contexts: dict[str, int] = {}  # as Ollama reported them
        self._parameters: dict[str, float] = {}
        self._asked_at: dict[str, float] = {}
        self._probes: dict[str | None, asyncio.Task[None]] = {}

    @property
    def first_token_timeout(self) -> float:
        return self._first_token or (600 if self._local else 180)

    @property
    def stall_timeout(self) -> float:
        return self._stall or (300 if self._local else 90)

    def slot(self) -> AbstractAsyncContextManager[None]:
        return self._slots if self._local or self.server.max_concurrent else nullcontext()

    async def context_tokens(self, model: str) -> int:
        await self._meet(wait=not self.server.context_tokens)
        if self.server.context_tokens or not self.ollama:
            return self.server.context_tokens or (LOCAL_CONTEXT if self._local else UNKNOWN_CONTEXT)
        await self._study(model)
        return self._contexts.get(model, LOCAL_CONTEXT)

    async def parameters(self, model: str) -> float | None:
        await self._meet(wait=True)
        if self.ollama:
            await self._study(model)
        return self._parameters.get(model)

    def reply_limit(self, model: str) -> int | None:
        """Without one, Ollama lets a looping model fill its context ten times over, while others wait."""
        return (self.server.context_tokens or self._contexts.get(model)) if self.ollama else None

    async def cut_input(self, model: str, input_tokens: int) -> bool:
        """Whether Ollama seems to have cut a request to fit. The window aims to leave an eighth free."""
        if not self.ollama:
            return False
        context = await self.context_tokens(model)
        return 0 <= context - input_tokens < context // 16

    async def aclose(self) -> None:
        running = [probe for probe in self._probes.values() if probe.cancel()]
        await asyncio.gather(*running, return_exceptions=True)

    async def _meet(self, wait: bool) -> None:
        if not self._identified:
            if self._start_probe(None):
                self._patience_ends = time.monotonic() + PATIENCE
            if wait:
                patience = None if self._local else max(0, self._patience_ends - time.monotonic())
                await asyncio.wait([self._probes[None]], timeout=patience)

    async def _study(self, model: str) -> None:
        if model not in self._asked_at:
            self._start_probe(model)
            await asyncio.wait([self._probes[model]])
        elif time.monotonic() - self._asked_at[model] > FRESH_SECONDS:
            self._start_probe(model)

    def _start_probe(self, model: str | None) -> bool:
        if idle := model not in self._probes or self._probes[model].done():
            self._probes[model] = asyncio.create_task(self._measure(model) if model else self._identify())
        return idle

    async def _identify(self) -> None:
        try:
            await self._loaded()
            self.ollama = self._local = True
        except (httpx.ConnectError, httpx.ConnectTimeout):
            return  # it may only be down for now
        except httpx.HTTPStatusError as error:
            if error.response.status_code in (502, 503, 504):  # likewise, behind a proxy
                return
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            pass
        self._identified = True

    async def _measure(self, model: str) -> None:
        """Only a loaded model has a context size. The question would have to wait for the loading anyway."""
        name = (model if ":" in model else f"{model}:latest").lower()
        with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
            loaded = await self._loaded()
            if name not in loaded and model not in self._asked_at:
                await self._ask("generate", self.first_token_timeout, {"model": model, "stream": False})
                loaded = await self._loaded()
            if size := loaded.get(name, {}).get("context_length"):
                self._contexts[model] = size
            details = loaded.get(name, {}).get("details") or {}
            if count := re.fullmatch(r"(\d+(?:\.\d+)?)([KMBT])", str(details.get("parameter_size"))):
                self._parameters[model] = float(count[1]) * 1000 ** ("KMBT".index(count[2]) + 1)
            self._asked_at[model] = time.monotonic()

    async def _loaded(self) -> dict[str, Json]:
        models = (await self._ask("ps", 5)).json()["models"]
        return {str(model["name"]).lower(): model for model in models}

    async def _ask(self, path: str, timeout: float, body: object = None) -> httpx.Response:
        url = f"{self.server.url('').removesuffix('/v1')}/api/{path}"
        method, headers = "POST" if body else "GET", bearer(self.server.api_key)
        response = await self.client.request(method, url, headers=headers, json=body, timeout=timeout)
        return response.raise_for_status()
