"""Runs that nobody attends, each in a conversation of its own that goes when the run has ended."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import ClassVar

from agent import Context, Tool, ToolError, steering
from agent.tool import Arguments, Output
from agent.transcript import Call, last_turn
from bot.ask import Ask, Content
from bot.chat import Person, Place
from bot.jobs import Job
from bot.policy import spending
from bot.policy.options import BUILT_IN, FUNCTIONS
from bot.records import load
from bot.run import state
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.database import Database
from bot.store.ops import Write, reply
from bot.store.queue import Lease, drop

WITHOUT_FILES = SimpleNamespace(switched_off={function.name for function in FUNCTIONS})
NOBODY_TO_ASK = (
    "Not run: this call needs a person's approval, and none can be given here. "
    "An address needs none if the user writes it out."
)


@dataclass(frozen=True, slots=True)
class Origin:
    """Who set the work up, and in which topic. It is erased with them."""

    topic: int
    author: int


@dataclass(frozen=True, kw_only=True)
class TemporaryJob(Job):
    """The last job in a temporary conversation's lane is always one of these."""

    origin: Origin | None = None  # with none, no erasure would find its text, so that leaves the disk at once


@dataclass(frozen=True)
class Sweep(TemporaryJob):
    """Erases a temporary conversation. It is queued behind the run, so it comes however that ends."""

    kind: ClassVar[str] = "sweep"

    run: str
    place: Place
    author: Person

    def apology(self) -> str:
        return ""


async def sweep(runtime: Runtime, lease: Lease, job: Sweep) -> None:
    writes = _erased(job.place)
    if job.origin:  # the disk is rewritten when its origin is erased, so it need not be now
        writes.remove(conversations.note_erasure())
    settled = questions.settled(Ask(job.run, job.place, job.author, Content(""), 0))
    await lease.finish(*writes, *settled)
    if not job.origin:
        runtime.disk.behind.set()


async def under_way(database: Database, place: Place) -> dict[Place, Origin]:
    """Finds the temporary conversations of a place's chat that have an origin."""
    found = {}
    for lane in await database.read(reply("ZRANGE", "turns:due", 0, -1)):
        chat, topic = map(int, lane.split(":"))
        if chat != place.chat or topic >= 0:
            continue
        last_job = await database.read(reply("LINDEX", f"turns:lane:{lane}", -1))
        origin = load(TemporaryJob, last_job).origin if last_job else None
        if origin:
            found[replace(place, topic=topic)] = origin
    return found


async def abandon(lease: Lease, place: Place, erased: Callable[[int, int], bool]) -> None:
    """Ends and erases a chat's unattended runs, if `erased` is true of their topic and author."""
    for own, origin in (await under_way(lease.database, place)).items():
        if erased(origin.topic, origin.author):
            runs = state.runs(own)  # as they stand once their worker has lost them
            got = await lease.commit(drop("turns", own.key), runs, *_erased(own))
            for name, run in got[runs].items():
                owed = [] if run.outcome else spending.write_off(run.reservation)
                await lease.commit(questions.signal(questions.STOP_SIGNAL, name), *owed)


def _erased(place: Place) -> list[Write]:
    """Erases a temporary conversation. Its address is left out, to spare the real chat's failed jobs."""
    return [*conversations.erase(replace(place, address=0)), ("DEL", f"held:{place.key}")]


def self_contained(tool: Tool) -> bool:
    """Whether it touches no stored data and makes no file."""
    return tool.source == BUILT_IN and tool.reach != "anything"


def unattended(tool: Tool) -> Tool:
    """Returns the tool changed so that a call that would wait for a person fails, and says why."""

    async def run(arguments: Arguments, context: Context) -> str | Output:
        call = Call("", tool.name, arguments)
        turn = last_turn(context.transcript)
        if tool.needs_approval(arguments, context) or steering.holds(call, {tool.name: tool}, turn, context):
            raise ToolError(NOBODY_TO_ASK)
        if self_contained(tool):
            context = replace(context, env=WITHOUT_FILES)
        output = await tool.run(arguments, context)
        if isinstance(output, Output) and output.options:
            raise ToolError(NOBODY_TO_ASK)
        return output

    return replace(tool, run=run, approval=False, guarded=False)
