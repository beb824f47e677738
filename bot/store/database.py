"""The connection to Redis. All goes through one script, so a batch is atomic and costs one round trip."""

import asyncio
import hashlib
import logging
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import Redis

from bot.backoff import backoff
from bot.errors import SetupError
from bot.store.gauge import Gauge
from bot.store.ops import Op, Replies, Words, Write, commands_of
from bot.store.pipe import Pipe
from bot.store.primary import REPLICA_SECONDS, Primary

log = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 3
NO_FENCE: Words = ("", "", "", 0, 0)
FEATURES_GO_HERE = "-- The features' commands."


def _lua(*names: str) -> str:
    return "\n".join((Path(__file__).with_name("lua") / f"{name}.lua").read_text("utf-8") for name in names)


_COMMANDS = _lua("prelude", "queue", "pace", "records", "space", "tokens", "upkeep", "migration")
SCRIPT = "\n".join([f"local FORMAT = {FORMAT}", _COMMANDS, FEATURES_GO_HERE, _lua("batch")])
# Replies with which a server says "not now": full, read-only, failing over, or unable to save.
PASSING = ("OOM", "READONLY", "MISCONF", "MASTERDOWN", "NOREPLICAS", "BUSY", "LOADING", "UNBLOCKED")
MOVING = ("MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN")
USED_UP = re.compile(
    r"\bmax [\w ]*(requests?|bandwidth) limit exceeded|quota exceeded", re.I
)  # a hosted plan
LARGE_CHARS = 100_000  # a batch of this size goes on a connection of its own
SLOWEST_CHARS_A_SECOND = 50_000
MOST_PATIENCE_SECONDS = 300
CLOCK_SECONDS = 300


class Unavailable(Exception):
    """Redis is down, slow or full. The call may or may not have taken effect."""


class TooSlow(Unavailable):
    """No reply came in time."""


class LeaseLost(BaseException):
    """Another worker has this job now. Like a cancellation, it is not for `except Exception` to catch."""


class Database:
    """Calls wait out an outage and are repeated, so a write must be fenced by a lease or safe to repeat."""

    def __init__(self, primary: Primary, prefix: str, timeout: float, lua: Sequence[Path] = ()) -> None:
        self._script = SCRIPT.replace(FEATURES_GO_HERE, "\n".join(path.read_text("utf-8") for path in lua))
        self._script_name = hashlib.sha1(self._script.encode(), usedforsecurity=False).hexdigest()
        self._primary = primary
        self.prefix = prefix
        self._timeout = timeout
        self.waiting = 0  # calls that an outage holds up
        self.outage = (0.0, "")  # while any call waits: since when, and the latest cause
        self.gauge = Gauge()
        # Where scripts cannot read the time: the server's last reading, and when that was made.
        self._clock: tuple[float, float] | None = None
        # By queue. Each is told the first job pushed to each lane, and says if it claims right behind that.
        self.claimers: dict[object, Callable[[dict[str, str]], bool]] = {}
        self.interruptions = 0  # signals heard that were meant for a job at work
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
            raise TooSlow("no reply in time") from error
        except exceptions.RedisError as error:
            broken = isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError)
            if USED_UP.search(str(error)):
                raise Unavailable(f"its plan's allowance is used up, so raise the plan: {error}") from error
            if broken or error.status_code in PASSING + MOVING:
                raise Unavailable(error) from error
            raise

    async def read(self, op: Op[T]) -> T:
        return (await self.gather(op))[op]

    async def gather(self, *ops: Op[Any]) -> Replies:
        """Reads them all in one round trip."""
        return Replies(ops, await self._persist(commands_of(ops)))

    async def run(self, *batch: Write, fence: Words = NO_FENCE) -> Replies:
        return Replies(batch, await self._persist(commands_of(batch), fence=fence, replicated=True))

    async def _persist(self, commands: list[Words], **options: Any) -> list[Any]:
        """A batch that timed out may be too large for the link, or its reply may. So each try gets longer."""
        patience = 0.0

        async def once() -> list[Any]:
            nonlocal patience
            try:
                return await self.attempt(*commands, patience=patience, **options)
            except TooSlow:
                patience = min(2 * patience + self._timeout, MOST_PATIENCE_SECONDS)
                raise

        return await self.patiently(once)

    async def attempt(
        self, *commands: Words, fence: Words = NO_FENCE, replicated: bool = False, patience: float = 0
    ) -> list[Any]:
        """One try. With `patience`, it gets that much longer and holds up no other. Raises Unavailable."""
        words = [word for command in commands for word in (len(command), *command)]
        size = sum(len(word) for word in words if isinstance(word, str))
        if size > LARGE_CHARS:
            patience += size / SLOWEST_CHARS_A_SECOND
        may_claim = not (patience or self.waiting)  # otherwise the claim may overtake the push
        claimed = self._claim_behind(commands) if may_claim else ""
        async with self.calling(patience) as client:
            pipe = self._pipes.get(client) or self._pipes.setdefault(client, Pipe(client, self._timeout))
            send = client.execute_command if patience else pipe.call
            script = ("EVALSHA", self._script_name)
            forced = 0
            while True:  # a refused try has written nothing
                now = await self._time(client) if self._clock else ""
                try:
                    replies: list[Any] | None = await send(
                        *script, 1, self.prefix, *fence, claimed, now, forced, *words
                    )
                    break
                except exceptions.ResponseError as refusal:
                    if isinstance(refusal, exceptions.NoScriptError) and script[0] == "EVALSHA":
                        script = ("EVAL", self._script)
                    elif refusal.status_code == "OOM" and not forced:
                        # Or nobody could delete anything. The gauge keeps new questions and files out.
                        forced = 1
                        self.gauge.refused = True
                    elif "NOCLOCK" in str(refusal) and not now:
                        self._clock = self._clock or (0, -math.inf)
                    else:
                        raise
                claimed = ""  # that claim has gone ahead
        if replicated and self._primary.topology:  # a refusal too, which may come from a deposed primary
            async with self.calling(REPLICA_SECONDS):
                await self._primary.confirm(client)
        if replies is None:
            raise LeaseLost
        return replies

    def _claim_behind(self, commands: Iterable[Words]) -> str:
        """Gives the queue whose worker claims in the same round trip, if any."""
        pushed: dict[str, dict[str, str]] = {}
        for command in commands:
            if command[0] in ("push", "push_update") and command[1] in self.claimers:
                queue, lane, job = map(str, command[1:4])
                pushed.setdefault(queue, {}).setdefault(lane, job)
        return next((queue for queue, jobs in pushed.items() if self.claimers[queue](jobs)), "")

    async def _time(self, client: Redis) -> int:
        """In ms: the server's, or this machine's if the server tells nobody."""
        if not self._clock or time.monotonic() - self._clock[1] > CLOCK_SECONDS:
            seconds = time.time()
            micros = 0
            with suppress(exceptions.ResponseError):
                seconds, micros = await client.time()
            self._clock = (seconds + micros / 1e6, time.monotonic())
        return int((self._clock[0] + time.monotonic() - self._clock[1]) * 1000)

    async def aclose(self) -> None:
        for pipe in self._pipes.values():
            await pipe.aclose()
        await self._primary.aclose()

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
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
                    self.outage = (self.outage[0] if self.waiting else time.monotonic(), str(error))
                    if not delays:
                        delays = backoff(0.05, 0.5)
                        self.waiting += 1
                await asyncio.sleep(next(delays))
        finally:
            if delays:
                self.waiting -= 1


def check_format(found: int) -> None:
    if found > FORMAT:
        raise SetupError(f"The data has format {found}, newer than {FORMAT}; upgrade thinkaloud.")


@asynccontextmanager
async def open_database(
    url: str,
    bot_id: int,
    *,
    patient: bool = False,
    timeout: float = 5,
    any_format: bool = False,
    lua: Sequence[Path] = (),
) -> AsyncIterator[Database]:
    """With `patient`, it waits for a server that is loading or failing over.

    `lua` adds the features' commands to the script.
    `any_format` is for a caller that copies or replaces the data without reading it. Then nothing is written.
    """
    prefix = f"thinkaloud:{{{bot_id}}}:"  # one hash tag, so that a script works on a cluster
    try:
        primary = Primary(url, prefix)
    except ValueError:
        raise SetupError(
            "REDIS_URL is not a Redis address; write it as redis://host:6379/0, "
            "redis+sentinel://host:26379,host:26379/service or redis+cluster://host:6379,host:6379."
        ) from None
    async with aclosing(Database(primary, prefix, timeout, lua)) as database:
        for delay in backoff(0.5):
            try:
                if primary.topology:
                    await primary.locate()
                async with database.calling() as client:
                    found = await client.get(prefix + "format")
                    if not any_format:
                        check_format(int(found or FORMAT))
                        if not found:
                            await client.set(prefix + "format", FORMAT, nx=True)
                break
            except (Unavailable, exceptions.RedisError) as error:
                code = getattr(error.__cause__, "status_code", None)
                if code == "MOVED" and not primary.topology:
                    raise SetupError(
                        "REDIS_URL names a Cluster, so start it with redis+cluster://."
                    ) from None
                problem = f"Redis cannot be used ({error}); check the server and REDIS_URL."
                if not patient or not (primary.topology or code in PASSING or USED_UP.search(str(error))):
                    raise SetupError(problem) from None
                log.error("%s Trying again.", problem)
                await asyncio.sleep(delay)
        watching = asyncio.create_task(primary.watch())
        try:
            yield database
        finally:
            watching.cancel()
