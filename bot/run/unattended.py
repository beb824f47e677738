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
    """The last job of a temporary lane is always one of these."""

    origin: Origin | None = None  # with none, its text has no home, and must leave the disk as it ends


@dataclass(frozen=True)
class Sweep(TemporaryJob):
    """Waits behind the run in its lane, so it comes however that ends."""

    kind: ClassVar[str] = "sweep"

    run: str
    place: Place
    author: Person

    def apology(self) -> str:
        return ""


async def sweep(runtime: Runtime, lease: Lease, job: Sweep) -> None:
    writes = _erased(job.place)
    if job.origin:  # whatever erases that has the disk rewritten
        writes.remove(conversations.note_erasure())
    settled = questions.settled(Ask(job.run, job.place, job.author, Content(""), 0))
    await lease.finish(*writes, *settled)
    if not job.origin:
        runtime.disk.behind.set()


async def under_way(database: Database, place: Place) -> dict[Place, Origin]:
    """The temporary conversations of its chat that have an origin."""
    found = {}
    for lane in await database.read(reply("ZRANGE", "turns:due", 0, -1)):
        chat, topic = map(int, lane.split(":"))
        if chat == place.chat and topic < 0:
            last = await database.read(reply("LINDEX", f"turns:lane:{lane}", -1))
            if last and (origin := load(TemporaryJob, last).origin):
                found[replace(place, topic=topic)] = origin
    return found


async def abandon(lease: Lease, place: Place, erased: Callable[[int, int], bool]) -> None:
    """Ends at once, and erases, its chat's unattended work of the topics and authors that are erased."""
    for own, origin in (await under_way(lease.database, place)).items():
        if erased(origin.topic, origin.author):
            runs = state.runs(own)  # as they stand once their worker has lost them
            got = await lease.commit(drop("turns", own.key), runs, *_erased(own))
            for name, run in got[runs].items():
                owed = [] if run.outcome else spending.write_off(run.reservation)
                await lease.commit(questions.signal(questions.STOP_SIGNAL, name), *owed)


def _erased(place: Place) -> list[Write]:
    """With no address, what was set aside in the real chat stays."""
    return [*conversations.erase(replace(place, address=0)), ("DEL", f"held:{place.key}")]


def self_contained(tool: Tool) -> bool:
    """Whether it touches no stored data and makes no file."""
    return tool.source == BUILT_IN and tool.reach != "anything"


def unattended(tool: Tool) -> Tool:
    """A call that would wait for a person fails instead, and the model is told why."""

    async def run(arguments: Arguments, context: Context) -> str | Output:
        call, turn = Call("", tool.name, arguments), last_turn(context.transcript)
        if tool.needs_approval(arguments, context) or steering.holds(call, {tool.name: tool}, turn, context):
            raise ToolError(NOBODY_TO_ASK)
        output = await tool.run(
            arguments, replace(context, env=WITHOUT_FILES) if self_contained(tool) else context
        )
        if isinstance(output, Output) and output.options:
            raise ToolError(NOBODY_TO_ASK)
        return output

    return replace(tool, run=run, approval=False, guarded=False)
