"""The connection to Redis. All goes through one script, so a batch is atomic and costs one round trip."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Generic, TypeAlias, TypeVar

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis

from bot.backoff import backoff
from bot.errors import SetupError

log = logging.getLogger(__name__)

T = TypeVar("T")
U = TypeVar("U")
Command: TypeAlias = tuple[str | int, ...]

FORMAT = 1
NO_FENCE: Command = ("", "", "", 0, 0)
SCRIPT = "\n".join(
    (files("bot.store") / "lua" / f"{part}.lua").read_text("utf-8")
    for part in ("prelude", "queue", "pace", "records", "batch")
)
# Replies with which a server says "not now": full, read-only, failing over, or unable to save.
PASSING = ("OOM", "READONLY", "MISCONF", "MASTERDOWN", "NOREPLICAS", "BUSY", "TRYAGAIN", "CLUSTERDOWN")


class LeaseLost(BaseException):
    """Another worker has this job now. Like a cancellation, it is not for `except Exception` to catch."""


@dataclass(frozen=True, slots=True)
class Query(Generic[T]):
    """Reads, and how to make a value of their replies. `a & b` reads both in one round trip."""

    commands: Sequence[Command]
    parse: Callable[..., T]

    def __and__(self, other: "Query[U]") -> "Query[tuple[T, U]]":
        split = len(self.commands)
        return Query(
            [*self.commands, *other.commands],
            lambda *replies: (self.parse(*replies[:split]), other.parse(*replies[split:])),
        )


def as_dict(flat: Sequence[str]) -> dict[str, str]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


class Database:
    """Calls wait out an outage and are repeated, so a write must be fenced by a lease or safe to repeat."""

    def __init__(self, client: Redis, bot_id: int) -> None:
        self.client = client
        self.prefix = f"thinkaloud:{{{bot_id}}}:"  # one hash tag, so that a script works on a cluster
        self.down = False
        self._script = client.register_script(SCRIPT)

    async def read(self, query: Query[T]) -> T:
        return query.parse(*await self.run(*query.commands))

    async def run(self, *commands: Command, fence: Command = NO_FENCE) -> list[Any]:
        arguments = [*fence, *(word for command in commands for word in (len(command), *command))]
        replies: list[Any] = await self._patiently(lambda: self._script([self.prefix], arguments))
        return replies

    async def signals(self) -> AsyncIterator[str]:
        """What any process signals from now on. A signal is a hint: what it tells of is also stored."""
        (latest,) = await self.run(("XREVRANGE", "signals", "+", "-", "COUNT", 1))
        position: dict[Any, Any] = {self.prefix + "signals": latest[0][0] if latest else "0"}
        while True:
            streams: Any = await self._patiently(lambda: self.client.xread(position, block=2000))
            for stream, entries in streams:
                position[stream] = entries[-1][0]
                for _, fields in entries:
                    yield fields["name"]

    async def _patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        delays = backoff(0.05, 1)
        while True:
            try:
                result = await call()
            except exceptions.RedisError as error:
                if "LEASELOST" in str(error):
                    raise LeaseLost from None
                if not _passing(error):
                    raise
                if not self.down:
                    log.error("Redis is unavailable, so work waits: %s", error)
                self.down = True
                await asyncio.sleep(next(delays))
            else:
                if self.down:
                    log.info("Redis answers again")
                self.down = False
                return result


def _passing(error: exceptions.RedisError) -> bool:
    outage = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.OutOfMemoryError,
        exceptions.ReadOnlyError,
    )
    return isinstance(error, outage) or str(error).startswith(PASSING)


@asynccontextmanager
async def open_database(url: str, bot_id: int) -> AsyncIterator[Database]:
    try:
        pool = BlockingConnectionPool.from_url(url, decode_responses=True, protocol=2)
    except ValueError:
        raise SetupError("REDIS_URL is not a Redis address; write it as redis://host:6379/0.") from None
    async with Redis.from_pool(pool) as client:
        database = Database(client, bot_id)
        try:
            await client.set(database.prefix + "format", FORMAT, nx=True)
            found = int(await client.get(database.prefix + "format") or 0)
        except exceptions.RedisError as error:
            raise SetupError(f"Redis cannot be used ({error}); check the server and REDIS_URL.") from None
        if found > FORMAT:
            raise SetupError(f"The stored data has format {found}, newer than {FORMAT}; upgrade thinkaloud.")
        yield database
