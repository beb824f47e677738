"""Takes out of a server's words what their readers must not see."""

import re
from base64 import b64encode
from urllib.parse import unquote, urlsplit

from agent.providers.vendors import VENDOR_HOSTS, Server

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
    text = "".join(filter(str.isprintable, " ".join(words.split())))
    for secret in _secrets_of(server):
        text = re.sub(rf"(?<![A-Za-z\d]){re.escape(secret)}(?![A-Za-z\d])", "…", text, flags=re.IGNORECASE)
    text = text[: 4 * MAX_CHARS]
    text = _HOST.sub("…", without_links(text)) if for_anyone else _LINK.sub(_page_alone, text)
    text = _PRIVATE.sub("…", text).rstrip(". ")
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS - 1]}…"


def without_links(text: str) -> str:
    return _LINK.sub("…", text)


def gist(words: str) -> str:
    """Return the words without their figures and ids, so that the same refusal is known again."""
    return " ".join(word for word in words.split() if not re.search(r"\d", word))


def _secrets_of(server: Server) -> list[str]:
    url = urlsplit(server.base_url)
    written = re.findall(r"=([^&]{8,})", url.query)  # long enough to be a key
    if url.password:
        login = unquote(f"{url.username}:{url.password}")
        written += [url.password, b64encode(login.encode()).decode()]
    own_host = [] if server.hostname in VENDOR_HOSTS else [server.hostname]
    return [*server.secrets, *written, *map(unquote, written), *own_host]


def _page_alone(link: re.Match[str]) -> str:
    """Keep a link to a page, but not its query, which may hold a key."""
    page = _PAGE.match(link[0])
    return page[0] if page else "…"
