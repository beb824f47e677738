"""How the bot names itself to web sites."""

import string
from functools import cache
from urllib.parse import quote

import httpx

# They share one rate limit, which is twenty times higher for a client that names its operator.
WIKIMEDIA = {
    "mediawiki", "wikibooks", "wikidata", "wikimedia", "wikinews", "wikipedia",
    "wikiquote", "wikisource", "wikiversity", "wikivoyage", "wiktionary",
}  # fmt: skip


def user_agent(contact: str = "") -> str:
    """Returns the header in the form that Wikimedia's policy asks for."""
    operator = f" ({quote(contact, safe=string.punctuation + ' ')})" if contact else ""
    return f"Thinkaloud/{own_version()}{operator} httpx/{httpx.__version__}"


def is_wikimedia(host: str) -> bool:
    name, _, ending = host.rpartition(".")
    return ending == "org" and name.rpartition(".")[2] in WIKIMEDIA


@cache
def own_version() -> str:
    from importlib.metadata import version  # it is slow to import

    return version("thinkaloud")
