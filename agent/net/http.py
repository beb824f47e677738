"""httpx's interface on aiohttp's connections.

httpx's own pool rescans every connection for every request, which stalls the event loop at a few hundred
streams, and its parser costs several times as much for each streamed chunk.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import aiohttp
import httpx
from yarl import URL

from agent.net.proxies import usual_form

IDLE_SECONDS = 50.0  # under the minute after which many load balancers drop a connection
TIMEOUT = httpx.Timeout(30, connect=10)
MAX_HEADER_BYTES = 65_536


def http_client(*, proxy: str | None = None, **options: Any) -> httpx.AsyncClient:
    """`proxy` is an http, https, socks or socks5 URL. Other options are those of `httpx.AsyncClient`."""
    options.setdefault("timeout", TIMEOUT)
    # All chats share a client, and a cookie would go to every port of the host that set it.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx.AsyncClient(transport=Transport(proxy), cookies=no_cookies, **options)


# Parsing an address takes longer than building the rest of its request.
parsed_url = lru_cache(64)(httpx.URL)


@cache
def ssl_context(scheme: str) -> ssl.SSLContext:
    """Loading the certificates is slow, so plain HTTP gets a context that trusts nobody."""
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Transport(httpx.AsyncBaseTransport):
    """A connection is used again if its response was read to the end. The transport outlives `aclose`."""

    def __init__(self, proxy: str | None = None) -> None:
        proxy = proxy and usual_form(proxy)
        parsed = httpx.Proxy(proxy) if proxy else None
        self._socks = parsed if parsed and parsed.url.scheme.startswith("socks") else None
        self._proxy = URL(proxy) if proxy and not self._socks else None
        self._session: aiohttp.ClientSession | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._busy: set[httpx.Request] = set()
        self._used = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        limits = request.extensions.get("timeout", {})
        connect, write, read = (limits.get(stage) for stage in ("connect", "write", "read"))
        self._busy.add(request)
        try:
            with _translated():
                # aiohttp has no limit for writing, so that is a part of the limit for the reply's head.
                async with asyncio.timeout(connect + write + read if connect and write and read else None):
                    response = await (self._session or self._open()).request(
                        request.method,
                        URL(f"{url.scheme}://{(url.netloc + url.raw_path).decode()}", encoded=True),
                        headers=[(name.decode(), value.decode()) for name, value in request.headers.raw],
                        data=await request.aread() or None,
                        allow_redirects=False,
                        proxy=self._proxy,
                        ssl=ssl_context("https" if self._proxy else url.scheme),
                        timeout=aiohttp.ClientTimeout(connect=connect, sock_read=read),
                    )
        except BaseException:
            self._finished(request)
            raise
        body = _Body(response, on_close=lambda: self._finished(request))
        return httpx.Response(response.status, headers=response.raw_headers, stream=body)

    async def aclose(self) -> None:
        session = self._session
        self._session = None
        if session and self._keeper:
            self._keeper.cancel()
            await session.close()

    def _finished(self, request: httpx.Request) -> None:
        self._busy.discard(request)
        self._used = True

    def _open(self) -> aiohttp.ClientSession:
        pooling: dict[str, Any] = {"limit": 0, "keepalive_timeout": IDLE_SECONDS}
        self._session = aiohttp.ClientSession(
            connector=_through(self._socks, pooling) if self._socks else aiohttp.TCPConnector(**pooling),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["Content-Type"],
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
            middlewares=[_send_once],
        )
        self._keeper = asyncio.create_task(self._keep(self._session))
        return self._session

    async def _keep(self, session: aiohttp.ClientSession) -> None:
        """Closes a session that nobody uses, or whose event loop ends."""
        try:
            while self._busy or self._used:
                self._used = False
                await asyncio.sleep(IDLE_SECONDS)
        finally:
            if self._session is session:
                self._session = None
            await session.close()


def _through(socks: httpx.Proxy, pooling: dict[str, Any]) -> aiohttp.TCPConnector:
    from aiohttp_socks import ProxyConnector, ProxyType

    class Connector(ProxyConnector):
        async def connect(self, *arguments: Any, **options: Any) -> Any:
            try:
                return await super().connect(*arguments, **options)
            except Exception as error:  # its errors share no base class
                raise httpx.ConnectError(str(error)) from None

    user, password = socks.auth or (None, None)
    port = socks.url.port or 1080
    return Connector(socks.url.host, port, ProxyType.SOCKS5, user, password, rdns=True, **pooling)


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """If aiohttp saw its own error for a broken connection, it would repeat a PUT or a DELETE."""
    with _translated():
        return await send(request)


@contextmanager
def _translated() -> Iterator[None]:
    """Without the text of the errors that quote an address, which may hold a key."""
    try:
        yield
    except aiohttp.ConnectionTimeoutError:
        raise httpx.ConnectTimeout("no connection in time") from None
    except TimeoutError:
        raise httpx.ReadTimeout("no reply in time") from None
    except aiohttp.ClientConnectorError as error:
        raise httpx.ConnectError(str(error)) from None
    except aiohttp.ClientHttpProxyError as error:
        raise httpx.ProxyError(f"the proxy answered {error.status}") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise httpx.ReadError(type(error).__name__) from None


class _Body(httpx.AsyncByteStream):
    def __init__(self, source: aiohttp.ClientResponse, on_close: Callable[[], None]) -> None:
        self._source = source
        self._on_close = on_close

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _translated():
            async for data in self._source.content.iter_any():
                yield data

    async def aclose(self) -> None:
        self._source.close()  # a whole response has given its connection back already
        self._on_close()
