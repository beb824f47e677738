"""A job's first reads, sent right behind its claim by the process that pushes it, and so knows the job."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from bot.store.database import Database
from bot.store.ops import Op, Words, commands_of


class ReadAhead:
    """Replies are kept by command, so a wrong guess costs only the round trip that a right one saves."""

    def __init__(self, database: Database, guard: Words, guess: Callable[[], Sequence[Op[Any]]]) -> None:
        self._database = database
        self._interruptions = database.interruptions
        self._reading = asyncio.create_task(self._read(guard, guess))

    async def replies(self, commands: Sequence[Words]) -> list[Any] | None:
        """None if any is missing, or if a signal has come that the job was not yet there to hear."""
        known = await self._reading
        if self._interruptions != self._database.interruptions or not all(c in known for c in commands):
            return None
        return [known[command] for command in commands]

    async def _read(self, guard: Words, guess: Callable[[], Sequence[Op[Any]]]) -> dict[Words, Any]:
        with suppress(Exception):  # the job meets the same trouble in its own read, and deals with it there
            if commands := commands_of(guess()):
                _, *replies = await self._database.attempt(guard, *commands)
                return dict(zip(commands, replies, strict=False))  # none, if the guard ended the batch
        return {}
