"""The machine's proxy variables, as desktops and shells really set them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

ADDRESS = re.compile(r"(https?|socks5h?)://([^/#?]*@)?([\w.-]+|\[[\w:]+\])(:[0-9]+)?/?")
HOW_TO_WRITE = "write it as http://host:port or socks5://host:port, and percent-encode a password"


def usual_form(proxy: str) -> str:
    """Spells a proxy's scheme as libraries expect it.

    GNOME writes socks:// for SOCKS5, and people leave the scheme out.
    """
    scheme, found, rest = proxy.strip().partition("://")
    if not found:
        address = proxy.strip()
        return f"http://{address}" if address else ""
    scheme = scheme.lower()
    if scheme == "socks":
        scheme = "socks5"
    return f"{scheme}://{rest}"


class Proxies:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables

    @property
    def https(self) -> str:
        """The proxy for HTTPS, or "". Raises ValueError if HTTPS_PROXY names none that can be used."""
        proxy = usual_form(self._variable("HTTPS_PROXY"))
        if proxy and not ADDRESS.fullmatch(proxy):
            raise ValueError(f"HTTPS_PROXY: {HOW_TO_WRITE}.")
        return proxy or self._usable("ALL_PROXY")

    def for_url(self, url: str) -> str | None:
        """Returns the proxy for an address, if any.

        Plain HTTP to this machine or its network goes directly.
        """
        parts = urlsplit(url)
        if self.exempt(url) or (parts.scheme == "http" and _is_local(parts.hostname or "")):
            return None
        if parts.scheme == "http":
            return self._usable("HTTP_PROXY") or self._usable("ALL_PROXY") or None
        return self.https or None

    def exempt(self, url: str) -> bool:
        """Whether NO_PROXY lists it: by name, domain, wildcard, address or range, and perhaps with a port."""
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".")
        default_port = 80 if parts.scheme == "http" else 443
        port = parts.port or default_port
        entries = re.findall(r"""[^\s,;'"]+""", self._variable("NO_PROXY").lower())
        return any(_covers(entry, host, port) for entry in entries)

    def _variable(self, name: str) -> str:
        return self._variables.get(name) or self._variables.get(name.lower(), "")

    def _usable(self, name: str) -> str:
        """Returns the proxy in a variable, or "" if we cannot use it: it may be meant for other programs."""
        proxy = usual_form(self._variable(name))
        return proxy if ADDRESS.fullmatch(proxy) else ""


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY applies to this host and port."""
    if entry == "<local>":  # as Windows has it
        return not re.search(r"[.:]", host)
    entry = entry.rpartition("://")[2].rstrip("/")
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        return int(with_port[2]) == port and _covers(with_port[1], host, port)
    entry = re.sub(r"[\[\]]", "", entry)
    if short := re.fullmatch(r"([0-9]+(?:\.[0-9]+){0,2})(/[0-9]+)", entry):  # macOS writes 169.254/16
        entry = short[1] + ".0" * (3 - short[1].count(".")) + short[2]
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry.removeprefix("*.").strip(".")
    return fnmatchcase(host, domain) or fnmatchcase(host, f"*.{domain}")


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return not ip_address(host).is_global
    return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))
