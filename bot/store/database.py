"""The connection to Redis. All goes through one script, so a batch is atomic and costs one round trip."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import Redis

from bot.backoff import backoff
from bot.errors import SetupError
from bot.store.ops import Op, Replies, Words, Write, commands_of, reply
from bot.store.pipe import Pipe
from bot.store.primary import REPLICA_SECONDS, Primary

log = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 2
NO_FENCE: Words = ("", "", "", 0, 0)
_CORE = [
    Path(__file__).with_name("lua") / f"{part}.lua"
    for part in ("prelude", "queue", "pace", "records", "space", "upkeep", "batch")
]
_PARTS = [*_CORE[:-1], *sorted((Path(__file__).parents[1] / "features").rglob("*.lua")), _CORE[-1]]
SCRIPT = "\n".join(part.read_text("utf-8") for part in _PARTS)
SCRIPT_NAME = hashlib.sha1(SCRIPT.encode(), usedforsecurity=False).hexdigest()
# Replies with which a server says "not now": full, read-only, failing over, or unable to save.
PASSING = ("OOM", "READONLY", "MISCONF", "MASTERDOWN", "NOREPLICAS", "BUSY", "LOADING", "UNBLOCKED")
MOVING = ("MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN")


class Unavailable(Exception):
    """Redis is down, slow or full. The call may or may not have taken effect."""


class LeaseLost(BaseException):
    """Another worker has this job now. Like a cancellation, it is not for `except Exception` to catch."""


class Database:
    """Calls wait out an outage and are repeated, so a write must be fenced by a lease or safe to repeat."""

    def __init__(self, primary: Primary, prefix: str, timeout: float) -> None:
        self._primary, self.prefix, self._timeout = primary, prefix, timeout
        self.waiting = 0  # calls that an outage holds up
        self.claimers: dict[object, Callable[[], bool]] = {}  # by queue: will it claim right behind a push?
        self._pipes: dict[Redis, Pipe] = {}  # one a server, so that a dead primary holds up no other

    @property
    def client(self) -> Redis:
        return self._primary.client

    @asynccontextmanager
    async def calling(self, more_seconds: float = 0) -> AsyncIterator[Redis]:
        """Raises Unavailable. The client's own time-out would lose cancellations on Python 3.11."""
        try:
            async with asyncio.timeout(self._timeout + more_seconds):
                yield self.client
        except TimeoutError as error:
            raise Unavailable("no reply in time") from error
        except exceptions.RedisError as error:
            broken = isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError)
            if broken or error.status_code in PASSING + MOVING:
                raise Unavailable(error) from error
            raise

    async def read(self, op: Op[T]) -> T:
        return (await self.gather(op))[op]

    async def gather(self, *ops: Op[Any]) -> Replies:
        """Reads them all in one round trip."""
        return Replies(ops, await self._patiently(lambda: self.attempt(*commands_of(ops))))

    async def run(self, *batch: Write, fence: Words = NO_FENCE) -> Replies:
        commands = commands_of(batch)
        raw = await self._patiently(lambda: self.attempt(*commands, fence=fence, replicated=True))
        return Replies(batch, raw)

    async def attempt(self, *commands: Words, fence: Words = NO_FENCE, replicated: bool = False) -> list[Any]:
        """One try. Raises Unavailable."""
        pushed_to = (command[1] for command in commands if command[0] in ("push", "push_update"))
        claimed = next(
            (queue for queue in pushed_to if queue in self.claimers and self.claimers[queue]()), ""
        )
        words = [*fence, claimed, *(word for command in commands for word in (len(command), *command))]
        async with self.calling() as client:
            pipe = self._pipes.get(client) or self._pipes.setdefault(client, Pipe(client, self._timeout))
            try:
                replies: list[Any] | None = await pipe.call("EVALSHA", SCRIPT_NAME, 1, self.prefix, *words)
            except exceptions.NoScriptError:
                replies = await pipe.call("EVAL", SCRIPT, 1, self.prefix, *words)
        if replicated and self._primary.topology:  # a refusal too, which may come from a deposed primary
            async with self.calling(REPLICA_SECONDS):
                await self._primary.confirm(client)
        if replies is None:
            raise LeaseLost
        return replies

    async def signals(self) -> AsyncIterator[str]:
        """What any process signals from now on. A signal is a hint: what it tells of is also stored."""
        latest = await self.read(reply("XREVRANGE", "signals", "+", "-", "COUNT", 1))
        position: dict[Any, Any] = {self.prefix + "signals": latest[0][0] if latest else "0"}

        async def wait() -> Any:
            async with self.calling() as client:
                return await client.xread(position, block=2000)

        while True:
            for stream, entries in await self._patiently(wait):
                position[stream] = entries[-1][0]
                for _, fields in entries:
                    yield fields["name"]

    async def aclose(self) -> None:
        for pipe in self._pipes.values():
            await pipe.aclose()
        await self._primary.aclose()

    async def _patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        delays = None
        try:
            while True:
                try:
                    result = await call()
                    if delays and self.waiting == 1:
                        log.info("Redis answers again")
                    return result
                except Unavailable as error:
                    if not self.waiting:
                        log.error("Redis is unavailable, so work waits: %s", error)
                    if not delays:
                        delays, self.waiting = backoff(0.05, 0.5), self.waiting + 1
                await asyncio.sleep(next(delays))
        finally:
            self.waiting -= bool(delays)


def check_format(found: int) -> None:
    if found > FORMAT:
        raise SetupError(f"The data has format {found}, newer than {FORMAT}; upgrade thinkaloud.")


@asynccontextmanager
async def open_database(
    url: str, bot_id: int, *, patient: bool = False, timeout: float = 5
) -> AsyncIterator[Database]:
    """With `patient`, it waits for a server that is loading or failing over."""
    prefix = f"thinkaloud:{{{bot_id}}}:"  # one hash tag, so that a script works on a cluster
    try:
        primary = Primary(url, prefix)
    except ValueError:
        raise SetupError(
            "REDIS_URL is not a Redis address; write it as redis://host:6379/0, "
            "redis+sentinel://host:26379,host:26379/service or redis+cluster://host:6379,host:6379."
        ) from None
    async with aclosing(Database(primary, prefix, timeout)) as database:
        for delay in backoff(0.5):
            try:
                if primary.topology:
                    await primary.locate()
                async with database.calling() as client:
                    if not (found := await client.get(prefix + "format")):
                        await client.set(prefix + "format", FORMAT, nx=True)
                check_format(int(found or FORMAT))
                break
            except (Unavailable, exceptions.RedisError) as error:
                code = getattr(error.__cause__, "status_code", None)
                if code == "MOVED" and not primary.topology:
                    raise SetupError(
                        "REDIS_URL names a Cluster, so start it with redis+cluster://."
                    ) from None
                problem = f"Redis cannot be used ({error}); check the server and REDIS_URL."
                if not patient or not (primary.topology or code in PASSING):
                    raise SetupError(problem) from None
                log.error("%s Trying again.", problem)
                await asyncio.sleep(delay)
        watching = asyncio.create_task(primary.watch())
        try:
            yield database
        finally:
            watching.cancel()
