"""Takes out of a server's words what their readers must not see."""

import re
from urllib.parse import urlsplit

from agent.providers.vendors import VENDORS, Server

MAX_CHARS = 500
_LINK = re.compile(r"\w{1,20}://\S+")
# A page such as the provider's billing settings, which is often the remedy.
_PAGE = re.compile(r"https://[a-z\d-]+(\.[a-z\d-]+)+(?=$|[^\w:@.-]|\.\W|\.$)(/[\w./#-]*)?", re.ASCII)
# Numeric addresses, hosts with a port, masked keys, and anything long enough to be a key or an account's id.
_PRIVATE = re.compile(
    r"\b\d+(\.\d+){3}\S*|\[[\da-f]*:[\da-f:]+\]\S*|\b[\w.-]+:\d{2,5}\b|\S*\*{3}\S*|(?=[\w-]*\d)[\w-]{24,}",
    re.ASCII,
)
_HOST = re.compile(r"\b([a-z\d-]+\.)+[a-z]{2,}\b(?![_\[])", re.ASCII)


def cleaned(words: str, server: Server, *, for_anyone: bool = False) -> str:
    """Return the words on one short line, without keys, accounts' ids or the server's address.

    The operator's form keeps links to pages, and dotted names, since `reasoning.effort` looks like a host.
    """
    text = words
    for secret in _secrets_of(server):
        text = re.sub(rf"(?<![A-Za-z\d]){re.escape(secret)}(?![A-Za-z\d])", "…", text)
    text = text[: 4 * MAX_CHARS]
    text = _HOST.sub("…", _LINK.sub("…", text)) if for_anyone else _LINK.sub(_page_alone, text)
    text = _PRIVATE.sub("…", text).encode(errors="replace").decode()
    text = " ".join(text.split()).rstrip(".")
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS - 1]}…"


def gist(words: str) -> str:
    """Return the words without their figures and ids, so that the same refusal is known again."""
    return " ".join(word for word in words.split() if not re.search(r"\d", word))


def _secrets_of(server: Server) -> list[str]:
    url = urlsplit(server.base_url)
    public_hosts = {urlsplit(vendor.base_url).hostname for vendor in VENDORS.values() if not vendor.local}
    own_host = None if url.hostname in public_hosts else url.hostname
    return list(filter(None, (*server.secrets, url.password, own_host)))


def _page_alone(link: re.Match[str]) -> str:
    """Keep a link to a page, but not its query, which may hold a key."""
    page = _PAGE.match(link[0])
    return page[0] if page else "…"
