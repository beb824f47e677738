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
    """Returns a client whose `proxy` is an http, https, socks or socks5 URL.

    Other options are those of `httpx.AsyncClient`.
    """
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
    """Sends httpx's requests through aiohttp.

    A connection is used again if its response was read to the end. After `aclose`, the next request opens a
    new session.
    """

    def __init__(self, proxy: str | None = None) -> None:
        self._socks: httpx.Proxy | None = None
        self._proxy: URL | None = None
        address = usual_form(proxy or "")
        if address:
            parsed = httpx.Proxy(address)
            if parsed.url.scheme.startswith("socks"):
                self._socks = parsed
            else:
                self._proxy = URL(address)
        self._session: aiohttp.ClientSession | None = None
        self._idle_closer: asyncio.Task[None] | None = None
        self._open_requests: set[httpx.Request] = set()
        self._recently_used = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        limits = request.extensions.get("timeout", {})
        connect, write, read = (limits.get(stage) for stage in ("connect", "write", "read"))
        # aiohttp has no limit for writing, so that is a part of the limit for the reply's head.
        head_timeout = connect + write + read if connect and write and read else None
        self._open_requests.add(request)
        try:
            with _as_httpx_errors():
                async with asyncio.timeout(head_timeout):
                    session = self._session or self._open()
                    response = await session.request(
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
        return body.response

    async def aclose(self) -> None:
        session = self._session
        self._session = None
        if session and self._idle_closer:
            self._idle_closer.cancel()
            await session.close()

    def _finished(self, request: httpx.Request) -> None:
        self._open_requests.discard(request)
        self._recently_used = True

    def _open(self) -> aiohttp.ClientSession:
        pooling: dict[str, Any] = {"limit": 0, "keepalive_timeout": IDLE_SECONDS}
        self._session = aiohttp.ClientSession(
            connector=_socks_connector(self._socks, pooling)
            if self._socks
            else aiohttp.TCPConnector(**pooling),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["Content-Type"],
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
            middlewares=[_send_once],
        )
        self._idle_closer = asyncio.create_task(self._close_when_idle(self._session))
        return self._session

    async def _close_when_idle(self, session: aiohttp.ClientSession) -> None:
        """Closes a session that nobody uses, or whose event loop ends."""
        try:
            while self._open_requests or self._recently_used:
                self._recently_used = False
                await asyncio.sleep(IDLE_SECONDS)
        finally:
            if self._session is session:
                self._session = None
            await session.close()


def _socks_connector(socks: httpx.Proxy, pooling: dict[str, Any]) -> aiohttp.TCPConnector:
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
    """Hides a broken connection from aiohttp, which would otherwise repeat a PUT or a DELETE."""
    with _as_httpx_errors():
        return await send(request)


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """Turns aiohttp's errors into httpx's.

    A text that quotes an address is dropped, since it may hold a key.
    """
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
        self.response = httpx.Response(source.status, headers=source.raw_headers, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for data in self._source.content.iter_any():
                yield data

    async def aclose(self) -> None:
        self._source.close()  # a whole response has given its connection back already
        self._on_close()
        # The response and its stream point at each other. Left so, each upload would stay in memory until
        # the next garbage collection.
        self.response.stream = httpx.ByteStream(b"")
