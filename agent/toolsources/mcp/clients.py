"""The HTTP clients that the MCP SDK is given."""

from collections.abc import Mapping
from functools import cache

import httpx2

from agent.net.proxies import Proxies
from agent.toolsources.source import SourceError

FAREWELL_SECONDS = 1.0

certificates = cache(httpx2.create_ssl_context)  # slow to load, and every retry makes a new client


def plain_client(proxies: Proxies) -> httpx2.AsyncClient:
    """Make a client that reads the proxy variables our way, as httpx2 fails on socks:// and IPv6 ranges."""
    return httpx2.AsyncClient(transport=_Routed(proxies), trust_env=False)


def server_client(
    proxies: Proxies, headers: Mapping[str, str], auth: httpx2.Auth | None
) -> httpx2.AsyncClient:
    client = plain_client(proxies)
    client.headers.update(headers)
    client.timeout = httpx2.Timeout(30, read=None)  # a stream of changes may be quiet for days
    client.event_hooks = {"request": [_hurry_farewell], "response": [] if auth else [_name_refusal]}
    if auth:
        client.auth = auth
    return client


class _Routed(httpx2.AsyncBaseTransport):
    """Sends each request through the proxy that applies to its address."""

    def __init__(self, proxies: Proxies) -> None:
        self._proxies = proxies
        self._routes: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = self._proxies.for_url(str(request.url))
        if proxy not in self._routes:
            self._routes[proxy] = httpx2.AsyncHTTPTransport(verify=certificates(), proxy=proxy)
        return await self._routes[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()


async def _hurry_farewell(request: httpx2.Request) -> None:
    """Limit the DELETE that ends a session, so that a frozen server delays no retry and no exit."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(FAREWELL_SECONDS).as_dict()


async def _name_refusal(response: httpx2.Response) -> None:
    """Explain a 401, of which the SDK would say only that the server returned an error."""
    if response.status_code == 401 and response.request.method == "POST":
        raise SourceError("it answered HTTP 401, so check the credentials in its headers")
