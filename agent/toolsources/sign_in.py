"""What an application needs for signing in to MCP servers. None of it imports the SDK."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

NEEDS_SIGN_IN = "it needs a sign-in, or credentials in its headers (HTTP 401)"

Reason: TypeAlias = Literal[
    "no_server", "needs_client", "unavailable", "no_address", "expired", "other_person", "denied", "failed"
]


class TokenStore(Protocol):
    """Shared by all processes. Keys are ASCII, under 128 characters. Values hold secrets, and up to 64 KB."""

    async def get(self, key: str) -> str | None: ...

    async def compare_and_set(
        self, key: str, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        """Atomically, if `get` would give `expected`. A `value` of None deletes. `ttl` is in seconds."""


@dataclass(frozen=True)
class Vault:
    store: TokenStore
    hide: Callable[[Iterable[str]], None]  # is told of each token and code before it is used


class SignInError(Exception):
    """Its message holds no token or code."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class SignIn(Protocol):
    """One server's. Each method raises SignInError."""

    async def link(self, person: str) -> str: ...

    async def finish(self, address: str, person: str) -> bool:
        """False if that sign-in was begun for another server."""

    async def forget(self) -> None: ...


def pasted_address(text: str) -> str | None:
    """The address at which a sign-in ends, if the text holds one. Keep such a text from logs and models."""
    for word in re.findall(r"""[^\s<>"'`]+""", text):
        if re.search(r"[?&]state=", word) and re.search(r"[?&](code|error)=", word):
            return word if "://" in word.partition("?")[0] else f"http://{word}"  # browsers hide the scheme
    return None
