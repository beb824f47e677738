"""An HTTP client whose cost for a request does not grow with the number of open connections.

httpcore's pool rescans every connection for every request, which stalls the event loop at a few hundred
streams. So each pool here holds one connection, and the idle pools of an origin form a stack.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, cast

import httpx

IDLE_SECONDS = 50.0  # under the minute after which many load balancers drop a connection
TIMEOUT = httpx.Timeout(30, connect=10)

Origin = tuple[str, str, int | None]


def http_client(*, proxy: str | None = None, **options: Any) -> httpx.AsyncClient:
    """`proxy` is an http, https, socks5 or socks5h URL. Other options are those of `httpx.AsyncClient`."""
    # It keeps no cookies: all chats share it, and a cookie would go to every port of the host that set it.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    options.setdefault("timeout", TIMEOUT)
    return httpx.AsyncClient(transport=Transport(proxy), cookies=no_cookies, **options)


@cache
def ssl_context(scheme: str) -> ssl.SSLContext:
    """Loading the certificates is slow, so plain HTTP gets a context that trusts nobody."""
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Transport(httpx.AsyncBaseTransport):
    """A connection is used again if its response was read to the end. The transport outlives `aclose`."""

    def __init__(self, proxy: str | None = None) -> None:
        self._proxy = httpx.Proxy(proxy) if proxy else None
        self._busy: set[httpx.AsyncHTTPTransport] = set()
        self._idle: dict[Origin, list[tuple[float, httpx.AsyncHTTPTransport]]] = {}
        self._sweeper: asyncio.Task[None] | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = (request.url.scheme, request.url.host, request.url.port)
        if idle := self._idle.get(origin):
            _, pool = idle.pop()
        else:
            limits = httpx.Limits(max_keepalive_connections=1, keepalive_expiry=IDLE_SECONDS)
            pool = httpx.AsyncHTTPTransport(ssl_context(request.url.scheme), limits=limits, proxy=self._proxy)
        self._busy.add(pool)
        try:
            response = await pool.handle_async_request(request)
        except BaseException:
            self._busy.discard(pool)
            await pool.aclose()
            raise
        body = cast(httpx.AsyncByteStream, response.stream)
        response.stream = _Body(body, on_close=lambda: self._rest(origin, pool))
        return response

    async def aclose(self) -> None:
        busy, self._busy = self._busy, set()
        if self._sweeper and not self._sweeper.done():
            self._sweeper.cancel()
            await asyncio.wait([self._sweeper])
        await self._close_idle(since=float("inf"))
        for pool in busy:
            await pool.aclose()

    def _rest(self, origin: Origin, pool: httpx.AsyncHTTPTransport) -> None:
        if pool in self._busy:
            self._busy.remove(pool)
            self._idle.setdefault(origin, []).append((asyncio.get_running_loop().time(), pool))
            if not self._sweeper or self._sweeper.done():
                self._sweeper = asyncio.create_task(self._sweep())

    async def _sweep(self) -> None:
        try:
            while self._idle:
                await asyncio.sleep(IDLE_SECONDS / 2)
                await self._close_idle(since=asyncio.get_running_loop().time() - IDLE_SECONDS)
        finally:  # a connection must not outlive its event loop
            await self._close_idle(since=float("inf"))

    async def _close_idle(self, since: float) -> None:
        stale = [pool for stack in self._idle.values() for rested, pool in stack if rested <= since]
        fresh = {origin: [i for i in stack if i[0] > since] for origin, stack in self._idle.items()}
        self._idle = {origin: stack for origin, stack in fresh.items() if stack}
        for pool in stale:
            await pool.aclose()


class _Body(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, on_close: Callable[[], None]) -> None:
        self._stream = stream
        self._on_close = on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            self._on_close()
