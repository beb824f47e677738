"""The addresses and keys of the web services that the built-in tools use, and how they are asked."""

from dataclasses import dataclass, field
from typing import Any

import httpx

from agent.net.public_net import Rule, is_public
from agent.tool import ToolError

MAX_QUERY_CHARS = 300


@dataclass(frozen=True)
class Services:
    geocoding_url: str = "https://geocoding-api.open-meteo.com/v1/search"
    forecast_url: str = "https://api.open-meteo.com/v1/forecast"
    wikipedia_url: str = "https://{language}.wikipedia.org/w/api.php"
    wikipedia_contact: str = ""  # the operator's email or site; it raises Wikipedia's rate limit
    searxng_url: str = field(default="", repr=False)  # the instance's root, which may hold a password
    brave_api_key: str = field(default="", repr=False)
    tavily_api_key: str = field(default="", repr=False)
    brave_url: str = "https://api.search.brave.com/res/v1/web/search"
    tavily_url: str = "https://api.tavily.com/search"
    may_connect: Rule = is_public  # the addresses that read_url may open


async def fetch_json(
    client: httpx.AsyncClient, name: str, url: str, if_refused: str = "", **request: Any
) -> Any:
    """Returns a service's JSON reply, or raises ToolError with the advice `if_refused` for HTTP 4xx.

    Errors quote neither the address nor the body, since either may hold a key.
    """
    method = "POST" if "json" in request else "GET"
    try:
        response = await client.request(method, url, timeout=15, **request)
    except httpx.HTTPError as error:
        raise ToolError(f"{name} cannot be reached ({type(error).__name__}). Tell the user.") from None
    if response.status_code == 429:
        raise ToolError(f"{name} is over its rate limit. Tell the user to try again in a minute.")
    if not response.is_success:
        advice = if_refused if if_refused and response.is_client_error else "Tell the user."
        raise ToolError(f"{name} answered with HTTP {response.status_code}. {advice}")
    try:
        return response.json()
    except ValueError:
        raise ToolError(f"{name} sent a reply that is not JSON. Tell the user.") from None


def checked_query(text: str, name: str) -> str:
    """Puts a query on one line, and refuses a length that some service would not take."""
    text = " ".join(text.split())
    if not 0 < len(text) <= MAX_QUERY_CHARS:
        raise ToolError(f"Give a {name} of 1 to {MAX_QUERY_CHARS} characters.")
    return text
