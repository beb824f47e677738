"""The connection to Redis. All goes through one script, so a batch is atomic and costs one round trip."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Generic, TypeAlias, TypeVar

from redis import exceptions
from redis.asyncio import Redis

from bot.backoff import backoff
from bot.errors import SetupError
from bot.store.primary import Primary

log = logging.getLogger(__name__)

T = TypeVar("T")
U = TypeVar("U")
Command: TypeAlias = tuple[str | int, ...]

FORMAT = 1
NO_FENCE: Command = ("", "", "", 0, 0)
SCRIPT = "\n".join(
    (files("bot.store") / "lua" / f"{part}.lua").read_text("utf-8")
    for part in ("prelude", "queue", "pace", "records", "upkeep", "batch")
)
SCRIPT_NAME = hashlib.sha1(SCRIPT.encode(), usedforsecurity=False).hexdigest()
# Replies with which a server says "not now": full, read-only, failing over, or unable to save.
PASSING = ("OOM", "READONLY", "MISCONF", "MASTERDOWN", "NOREPLICAS", "BUSY", "UNBLOCKED")
MOVING = ("MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN")


class Unavailable(Exception):
    """Redis is down, slow or full. The call may or may not have taken effect."""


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

    def __init__(self, primary: Primary, prefix: str) -> None:
        self._primary, self.prefix = primary, prefix
        self.waiting = 0  # calls that an outage holds up

    @property
    def client(self) -> Redis:
        return self._primary.client

    async def read(self, query: Query[T]) -> T:
        return query.parse(*await self._patiently(lambda: self.attempt(*query.commands)))

    async def run(self, *commands: Command, fence: Command = NO_FENCE) -> list[Any]:
        return await self._patiently(lambda: self.attempt(*commands, fence=fence, replicated=True))

    async def attempt(
        self, *commands: Command, fence: Command = NO_FENCE, replicated: bool = False
    ) -> list[Any]:
        """One try. Raises Unavailable."""
        words = [*fence, *(word for command in commands for word in (len(command), *command))]
        client = self.client
        with _translated():
            try:
                replies: list[Any] = await client.evalsha(SCRIPT_NAME, 1, self.prefix, *words)
            except exceptions.NoScriptError:
                replies = await client.eval(SCRIPT, 1, self.prefix, *words)
            if replicated:
                await self._primary.confirm(client)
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
        delays = None
        try:
            while True:
                try:
                    with _translated():
                        result = await call()
                    if delays and self.waiting == 1:
                        log.info("Redis answers again")
                    return result
                except Unavailable as error:
                    if not self.waiting:
                        log.error("Redis is unavailable, so work waits: %s", error)
                    if not delays:
                        delays, self.waiting = backoff(0.05, 1), self.waiting + 1
                await asyncio.sleep(next(delays))
        finally:
            self.waiting -= bool(delays)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except exceptions.RedisError as error:
        if "LEASELOST" in str(error):
            raise LeaseLost from None
        broken = isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError)
        if broken or error.status_code in PASSING + MOVING:
            raise Unavailable(error) from error
        raise


def check_format(found: int) -> None:
    if found > FORMAT:
        raise SetupError(f"The data has format {found}, newer than {FORMAT}; upgrade thinkaloud.")


@asynccontextmanager
async def open_database(
    url: str, bot_id: int, *, patience: float = 0, timeout: float = 5
) -> AsyncIterator[Database]:
    """`patience` is for a server that is still starting, and `timeout` for each reply; both are seconds."""
    prefix = f"thinkaloud:{{{bot_id}}}:"  # one hash tag, so that a script works on a cluster
    try:
        primary = Primary(url, prefix, timeout)
    except ValueError:
        raise SetupError(
            "REDIS_URL is not a Redis address; write it as redis://host:6379/0, "
            "redis+sentinel://host:26379,host:26379/service or redis+cluster://host:6379,host:6379."
        ) from None
    async with aclosing(primary):
        deadline = time.monotonic() + patience
        for delay in backoff(0.1, 1):
            try:
                if primary.topology:
                    await primary.locate()
                if not (found := await primary.client.get(prefix + "format")):
                    await primary.client.set(prefix + "format", FORMAT, nx=True)
                check_format(int(found or FORMAT))
                break
            except exceptions.RedisError as error:
                if error.status_code == "MOVED" and not primary.topology:
                    raise SetupError(
                        "REDIS_URL names a Cluster, so start it with redis+cluster://."
                    ) from None
                if time.monotonic() > deadline or isinstance(error, exceptions.AuthenticationError):
                    raise SetupError(f"Redis cannot be used ({error}); check it and REDIS_URL.") from None
                await asyncio.sleep(delay)
        watching = asyncio.create_task(primary.watch())
        try:
            yield Database(primary, prefix)
        finally:
            watching.cancel()
