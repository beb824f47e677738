"""The one queue mechanism: jobs in lanes, each lane in order and held by one worker at a time."""

import asyncio
import json
import math
import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

from bot.jobs import Job, dump_job
from bot.store.database import Database, LeaseLost
from bot.store.ops import Op, Replies, Words, Write, reply
from bot.store.prefetch import ReadAhead

T = TypeVar("T")
Queue: TypeAlias = Literal["poll", "updates", "turns", "outbox", "chores", "menus", "migration"]

LEASE_SECONDS = 8.0
REMEMBERED_UPDATES = 10_000
DAY = 86_400


def lease_ms() -> int:
    return int(LEASE_SECONDS * 1000)


def push(
    queue: Queue, lane: str, job: str, *, due: float = 0, cap: int = 0, once: str = "", every: int = DAY
) -> Words:
    """Add a job, unless the lane holds `cap` already, or one named `once` was added in `every` seconds.

    `due` is a Unix time. It holds for the first job of a lane, so a timer needs a lane of its own.
    """
    return ("push", queue, lane, job, int(due * 1000), cap, once, every)


def push_update(update: dict[str, Any]) -> Words:
    """Once an id, in its chat's lane. It is parsed as a job, so one that cannot be blocks no other."""
    lane: int | str = 0
    for kind, content in update.items():
        match content:
            case dict() if kind == "guest_message" or "inline_message_id" in content:
                sender = content.get("from")
                lane = person_lane(sender.get("id", 0) if isinstance(sender, dict) else 0)
            case {"chat": {"id": int(chat)}} | {"message": {"chat": {"id": int(chat)}}}:
                lane = chat
    return ("push_update", "updates", lane, json.dumps(update), update["update_id"], REMEMBERED_UPDATES)


def person_lane(person: int) -> str:
    """For a person's updates from chats that the bot is not in, whose ids may be other chats' too."""
    return f"guest:{person}"


def push_chore(lane: str, job: Job, due: float = 0) -> Words:
    return push("chores", lane, dump_job(job), due=due, cap=1)


def drop(queue: Queue, lane: str) -> Words:
    """Remove a lane's jobs. A worker that holds it can write no more."""
    return ("drop", queue, lane)


def length(queue: Queue, lane: str) -> Op[int]:
    return Op([("LLEN", f"{queue}:lane:{lane}")], int)


def due_in(queue: Queue) -> Op[float]:
    """The seconds until a claim may find something."""
    return Op([("due_in", queue, lease_ms())], lambda ms: math.inf if ms is None else ms / 1000)


def forget_once(once: str) -> Words:
    return ("DEL", f"once:{once}")


def aside_key(queue: Queue, lane: str) -> str:
    return f"{queue}:aside:{lane}"


@dataclass(eq=False)
class Lease:
    """The right to work on a lane's first job. Every write through it checks that the right still stands."""

    database: Database
    queue: Queue
    lane: str
    token: str
    job: str
    failures: int
    takeovers: int  # how often a worker's lease on this job ran out
    contested: bool  # a worker that lost this lane lately may still have an edit on its way
    renewed_at: float  # by the wall clock, which runs on while a machine is suspended
    ended: bool = False
    ahead: ReadAhead | None = None
    # Held from a send until it is recorded. To cancel the work without repeating a message, take it first.
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)
    _batches: int = 0
    _in_doubt: bool = False  # a batch may or may not have run, so the next could pass for a repeat of it
    _in_order: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def fresh(self) -> bool:
        """False if this process may have been frozen for long enough to lose the lease."""
        return abs(time.time() - self.renewed_at) < LEASE_SECONDS / 2

    @property
    def fence(self) -> Words:
        return (self.queue, self.lane, self.token, lease_ms())

    async def first_read(self, op: Op[T]) -> T:
        """As things stood at the claim or later. If it was read ahead, that takes no round trip."""
        replies = await self.ahead.replies(op.commands) if self.ahead else None
        return await self.database.read(op) if replies is None else op.parse(*replies)

    async def commit(self, *commands: Write) -> Replies:
        """Apply the commands together and once, even if the caller is cancelled. Raises LeaseLost."""
        self.ahead = None
        replies = await asyncio.shield(self._commit(commands))
        if replies is None:
            raise LeaseLost
        return replies

    async def finish(self, *commands: Write) -> None:
        await self._end(*commands, ("finish", self.queue, self.lane))

    async def release(self, delay: float = 0, failed: bool = False) -> None:
        """The job is tried again after `delay`, or one lease if that is shorter."""
        await self._end(("release", self.queue, self.lane, min(int(delay * 1000), lease_ms()), int(failed)))

    async def set_aside(self, *commands: Write) -> None:
        """Finish a job that keeps failing. A lane's last such job is kept a week, for the operator."""
        await self.finish(*commands, ("SET", aside_key(self.queue, self.lane), self.job, "EX", 7 * DAY))

    async def _end(self, *commands: Write) -> None:
        self.ended = True
        try:
            await self.commit(*commands)
        except Exception:
            self.ended = False
            raise

    async def _commit(self, commands: tuple[Write, ...]) -> Replies | None:
        async with self._in_order:
            if self._in_doubt:
                return None
            started = time.time()
            try:
                replies = await self.database.run(*commands, fence=(*self.fence, self._batches + 1))
            except LeaseLost:
                self.renewed_at = 0
                return None
            except asyncio.CancelledError:
                self._in_doubt = True
                self.renewed_at = 0
                raise
            self._batches += 1
            self.renewed_at = started
            return replies


def new_token() -> str:
    return secrets.token_hex(8)


def if_claimed(queue: Queue, lane: str, token: str, job: str) -> Words:
    """Ends its batch otherwise."""
    return ("if_claimed", queue, lane, token, job)


async def claim(
    database: Database, queue: Queue, limit: int, token: str = ""
) -> tuple[list[Lease], float | None]:
    """Leases on the lanes that are due, and the seconds until the next is."""
    token = token or new_token()
    started = time.time()
    # It goes as a read: its first commit is replicated.
    claimed, wait = await database.read(reply("claim", queue, token, lease_ms(), limit))
    leases = [
        Lease(database, queue, lane, token, job, failures, takeovers, bool(contested), started)
        for lane, job, failures, takeovers, contested in claimed
    ]
    return leases, None if wait is None else wait / 1000


async def renew(database: Database, leases: list[Lease]) -> list[Lease]:
    """Gives those that are lost. It goes as a read, since a slow replica must not make leases run out."""
    held = await database.read(Op([("renew", *lease.fence) for lease in leases], lambda *found: found))
    return [lease for lease, is_held in zip(leases, held, strict=True) if not is_held and not lease.ended]
