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
    """GNOME writes socks:// for SOCKS5, and people leave the scheme out."""
    scheme, found, rest = proxy.strip().partition("://")
    if not found:
        return scheme and f"http://{scheme}"
    return f"{'socks5' if scheme.lower() == 'socks' else scheme.lower()}://{rest}"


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
        """Plain HTTP to this machine or its own network always goes directly."""
        parts = urlsplit(url)
        if self.exempt(url) or (parts.scheme == "http" and _is_near(parts.hostname or "")):
            return None
        plain = self._usable("HTTP_PROXY") or self._usable("ALL_PROXY")
        return (plain if parts.scheme == "http" else self.https) or None

    def exempt(self, url: str) -> bool:
        """Whether NO_PROXY lists it: by name, domain, wildcard, address or range, and perhaps with a port."""
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip("."), parts.port or (80 if parts.scheme == "http" else 443)
        entries = re.findall(r"""[^\s,;'"]+""", self._variable("NO_PROXY").lower())
        return any(_covers(entry, host, port) for entry in entries)

    def _variable(self, name: str) -> str:
        return self._variables.get(name) or self._variables.get(name.lower(), "")

    def _usable(self, name: str) -> str:
        """These are mostly set for other programs, so one that we cannot use is no fault."""
        return proxy if ADDRESS.fullmatch(proxy := usual_form(self._variable(name))) else ""


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "<local>":  # as Windows has it
        return not re.search(r"[.:]", host)
    entry = entry.rpartition("://")[2].rstrip("/")
    if ported := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        return int(ported[2]) == port and _covers(ported[1], host, port)
    entry = re.sub(r"[\[\]]", "", entry)
    if short := re.fullmatch(r"([0-9]+(?:\.[0-9]+){0,2})(/[0-9]+)", entry):  # macOS writes 169.254/16
        entry = short[1] + ".0" * (3 - short[1].count(".")) + short[2]
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry.removeprefix("*.").strip(".")
    return fnmatchcase(host, domain) or fnmatchcase(host, f"*.{domain}")


def _is_near(host: str) -> bool:
    with suppress(ValueError):
        return not ip_address(host).is_global
    return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))
