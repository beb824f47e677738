"""One connection that all calls share. Those that wait together go in one write, and cost one disk sync."""

import asyncio
from typing import Any

from hiredis import pack_command
from redis.asyncio import Redis
from redis.exceptions import ConnectionError, ResponseError

Call = tuple[bytes, asyncio.Future[Any]]


class Pipe:
    def __init__(self, client: Redis, timeout: float) -> None:
        self._connection = client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        self._timeout = timeout
        self._waiting: list[Call] = []
        self._sender: asyncio.Task[None] | None = None

    async def call(self, *words: str | int) -> Any:
        """For a command that does not block. Its reply is raw."""
        packed = pack_command(words)  # type: ignore[arg-type]
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((packed, reply))
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        result = await reply
        if isinstance(result, Exception):
            raise result
        return result

    async def aclose(self) -> None:
        if self._sender:
            self._sender.cancel()
        await self._connection.disconnect(nowait=True)

    async def _send_all(self) -> None:
        while calls := [call for call in self._waiting if not call[1].cancelled()]:
            self._waiting = []
            try:
                async with asyncio.timeout(self._timeout):
                    await self._exchange(calls)
            except Exception as error:
                await self._connection.disconnect(nowait=True)  # or late replies would go to other calls
                for _, reply in calls:
                    _settle(reply, error if isinstance(error, TimeoutError) else ConnectionError(error))
        self._waiting = []

    async def _exchange(self, calls: list[Call]) -> None:
        await self._connection.send_packed_command(b"".join(packed for packed, _ in calls))
        for _, reply in calls:
            try:
                _settle(reply, await self._connection.read_response())
            except ResponseError as refusal:
                _settle(reply, refusal)


def _settle(reply: asyncio.Future[Any], result: object) -> None:
    if not reply.done():
        reply.set_result(result)
