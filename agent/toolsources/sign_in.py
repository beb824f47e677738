"""What an application needs for signing in to MCP servers. None of it imports the SDK."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

Reason: TypeAlias = Literal[
    "no_server", "needs_client", "unavailable", "no_address", "expired", "other_person", "denied", "failed"
]


class TokenStore(Protocol):
    """A store that all processes share. Keys are ASCII and under 128 characters; values are up to 64 KB."""

    async def get(self, key: str) -> str | None: ...

    async def compare_and_set(
        self, key: str, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        """Store `value` atomically if `get` would give `expected`. None deletes; `ttl` is in seconds."""


@dataclass(frozen=True)
class Vault:
    """Where tokens are kept, and who is told to keep them out of results and logs."""

    store: TokenStore
    hide: Callable[[Iterable[str]], None]  # is told of each token and code before it is used


class SignInError(Exception):
    """A sign-in failed. The message holds no token or code."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class SignIn(Protocol):
    """The steps of signing in to one server. Each method may raise SignInError."""

    async def link(self, person: str) -> str: ...

    async def finish(self, address: str, person: str) -> bool:
        """Complete the sign-in, or return False if it was begun for another server."""

    async def forget(self) -> None: ...


def pasted_address(text: str) -> str | None:
    """Find the address at which a sign-in ends. Keep a text that holds one from logs and models."""
    for word in re.findall(r"""[^\s<>"'`]+""", text):
        if re.search(r"[?&]state=", word) and re.search(r"[?&](code|error)=", word):
            return word if "://" in word.partition("?")[0] else f"http://{word}"  # browsers hide the scheme
    return None
