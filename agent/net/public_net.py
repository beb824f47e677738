"""Fetching from the public internet, and from nowhere else."""

import asyncio
import re
import socket
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from agent.net.http import ssl_context
from agent.net.user_agent import is_wikimedia, user_agent
from agent.tool import ToolError

Address = IPv4Address | IPv6Address
Rule = Callable[[Address], bool]

HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip"}
MAX_BYTES = 10 << 20
MAX_REDIRECTS = 5
MAX_SECONDS = 20.0
MAX_URL_CHARS = 2_000
GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
# What some versions of `ipaddress` call global: protocol ranges, tunnels, and Azure's host agent.
NOT_PUBLIC = ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16", "3fff::/20")


@dataclass(frozen=True)
class Download:
    url: str  # after redirects
    content_type: str
    data: bytes


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in GLOBAL_UNICAST:
            return False
    listed = any(address in ip_network(network) for network in NOT_PUBLIC)
    return address.is_global and not address.is_multicast and not listed


def parse(text: str) -> httpx.URL:
    """Returns an address as it will be requested: https by default, and without its fragment."""
    text = text.strip().partition("#")[0]
    with suppress(httpx.InvalidURL, ValueError):
        has_scheme = re.match(r"[a-zA-Z]+:(?!\d)", text)
        url = httpx.URL(text if has_scheme else f"https://{text}")
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
        if usable and not url.userinfo and len(text) <= MAX_URL_CHARS:
            return url
    raise ToolError(f"Give an http or https address of up to {MAX_URL_CHARS} characters, without a login.")


async def download(url: httpx.URL, may_connect: Rule = is_public, contact: str = "") -> Download:
    """Fetches an address, checking each redirect with `may_connect`, or raises ToolError.

    It uses a bare transport, since a client would add proxies, cookies and redirects of its own.
    The operator's `contact` goes to Wikimedia's sites alone.
    """
    try:
        async with asyncio.timeout(MAX_SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                certificates = await asyncio.to_thread(ssl_context, url.scheme)
                async with httpx.AsyncHTTPTransport(certificates) as transport:
                    response = await _get(transport, url, may_connect, contact)
                    if response.is_success:
                        kind = response.headers.get("content-type", "")
                        return Download(str(url), kind, await _body(response))
                if not response.has_redirect_location:
                    raise ToolError(f"The site answered HTTP {response.status_code}. Try another source.")
                url = parse(str(url.join(response.headers["location"])))
    except TimeoutError:
        raise ToolError(f"The site took over {MAX_SECONDS:g} s. Try another source.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, zlib.error) as error:
        raise ToolError(f"The site could not be read ({type(error).__name__}). Try another source.") from None
    raise ToolError("The site redirects too many times. Try another source.")


async def _get(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, may_connect: Rule, contact: str
) -> httpx.Response:
    """Connect to the very address that was checked, so that a second look-up cannot give another."""
    host = url.raw_host.decode()
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        raise ToolError("No site of that name was found. Check the address.") from None
    addresses = list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))
    if not all(map(may_connect, addresses)):
        raise ToolError("That address is not on the public internet, so it cannot be read.")
    introduction = user_agent(contact if is_wikimedia(host) else "")
    headers = HEADERS | {"Host": url.netloc.decode(), "User-Agent": introduction}
    options = {"sni_hostname": host, "timeout": {"connect": 5}}
    *others, last = (
        httpx.Request("GET", url.copy_with(host=str(address)), headers=headers, extensions=options)
        for address in addresses
    )
    for request in others:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await transport.handle_async_request(request)
    return await transport.handle_async_request(last)


async def _body(response: httpx.Response) -> bytes:
    """Reads a body of up to MAX_BYTES.

    It inflates gzip itself, since httpx would inflate a chunk of any size.
    """
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip"):
        raise ToolError("The site sent a compression that was not asked for. Try another source.")
    inflater = zlib.decompressobj(wbits=31)
    data = bytearray()
    received = 0
    async for chunk in response.aiter_raw():
        received += len(chunk)
        if encoding == "gzip":
            data += inflater.decompress(chunk, MAX_BYTES + 1 - len(data))
        else:
            data += chunk
        announced = int(response.headers.get("content-length", 0))
        if max(received, len(data), announced) > MAX_BYTES:
            raise ToolError(f"It is over {MAX_BYTES >> 20} MB, which is too large to read.")
    return bytes(data)
