"""Taking the address at which a sign-in ends out of an update, before all else, since it holds a code."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import parse_qs, urlsplit

from agent.toolsources.sign_in import pasted_address
from bot.runtime import Runtime
from bot.store.ops import Write, reply

REDIRECTS = "sign_in_redirects"
WORD = re.compile(r"""[^\s<>"'`]+""")
QUOTED = ("reply_to_message", "quote", "external_reply", "pinned_message")


def expect(link: str) -> list[Write]:
    """Note where this link's sign-in will end. An operator may have set a redirect address of their own."""
    return [("SADD", REDIRECTS, _bare(uri)) for uri in parse_qs(urlsplit(link).query).get("redirect_uri", ())]


def may_hold_one(runtime: Runtime, update: str) -> bool:
    return bool(runtime.settings.mcp_config) and "state=" in update


def without_any(runtime: Runtime, update: str) -> str:
    """Mask every such address, ours or not. It reads nothing, since a read may be what keeps failing."""
    if not may_hold_one(runtime, update):
        return update
    return json.dumps(_masked(json.loads(update), lambda _: True, []))


async def taken_out(runtime: Runtime, update: str) -> tuple[dict[str, Any], list[str]]:
    """Return the update with our addresses masked, and those that stood in its own message."""
    redirects = await runtime.database.read(reply("SMEMBERS", REDIRECTS))
    found: list[str] = []
    masked = _masked(json.loads(update), lambda address: _is_ours(address, redirects), found)
    return masked, found


def _bare(address: str) -> str:
    return address.partition("?")[0].rpartition("://")[2].rstrip("/").lower()


def _is_ours(address: str, redirects: Collection[str]) -> bool:
    """Whether the address ends one of the bot's sign-ins.

    People also ask about other programs' addresses of this form. A word may cling to the address's start.
    """
    return "127.0.0.1" in _bare(address) or _bare(address).endswith(tuple(redirects))


def _masked(value: Any, is_secret: Callable[[str], bool], found: list[str]) -> Any:
    """Mask the secret addresses in a JSON value, and add to `found` those that are not just quoted."""

    def mask(word: re.Match[str]) -> str:
        address = pasted_address(word[0])
        if not address or not is_secret(address):
            return word[0]
        found.append(address)
        return "•" * (len(word[0].encode("utf-16-le", "replace")) // 2)  # so that entities keep their places

    if isinstance(value, dict):
        return {key: _masked(item, is_secret, [] if key in QUOTED else found) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, is_secret, found) for item in value]
    return WORD.sub(mask, value) if isinstance(value, str) and "state=" in value else value
