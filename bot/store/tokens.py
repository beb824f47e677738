"""Where the sign-ins to MCP servers are kept."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.store.database import Database
from bot.store.ops import Op, reply


@dataclass(frozen=True)
class Tokens:
    """The toolbox's `TokenStore`. The toolbox starts first, and seldom needs the database at all."""

    database: Callable[[], Awaitable[Database]]

    async def get(self, key: str) -> str | None:
        found: str | None = await (await self.database()).read(reply("GET", f"oauth:{key}"))
        return found

    async def compare_and_set(
        self, key: str, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        old, new = ("" if text is None else f"={text}" for text in (expected, value))
        swap = Op([("swap_token", f"oauth:{key}", old, new, ttl or 0, secrets.token_hex(8))], bool)
        return (await (await self.database()).run(swap))[swap]


class NoTokens:
    """For the terminal, while there is no Redis to ask."""

    async def get(self, key: str) -> None:
        return None

    async def compare_and_set(
        self, key: str, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        return expected is None
