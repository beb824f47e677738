"""Runs that nobody attends, each in a conversation of its own that goes when the run has ended."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

from agent import Context, Tool, ToolError, steering
from agent.tool import Arguments, Output
from agent.transcript import Call, last_turn
from bot.chat import Person, Place
from bot.jobs import Ask
from bot.options import BUILT_IN, FUNCTIONS
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.queue import Lease

# The built-in tools that touch no stored data and make no file.
COMPUTING = ("calculator", "run_python")
FETCHING = ("get_weather", "web_search", "wikipedia", "read_url")
WITHOUT_FILES = SimpleNamespace(switched_off={function.name for function in FUNCTIONS})
NOBODY_TO_ASK = (
    "Not run: this call needs a person's approval, and none can be given here. "
    "An address needs none if the user writes it out."
)


@dataclass(frozen=True, slots=True)
class Sweep:
    """Waits behind the run in its lane, so it comes however that ends."""

    run: str
    place: Place
    author: Person

    def apology(self) -> str:
        return ""


async def sweep(runtime: Runtime, lease: Lease, job: Sweep) -> None:
    # With no address, what was set aside in the real chat stays. Nobody asked for the disk to be rewritten.
    erased = [
        w for w in conversations.erase(replace(job.place, address=0)) if w != conversations.note_erasure()
    ]
    settled = questions.settled(Ask(job.run, job.place, job.author, "", 0))
    await lease.finish(*erased, *settled, questions.unhold(job.place, job.run))


def self_contained(tool: Tool) -> bool:
    return tool.source == BUILT_IN and tool.name in COMPUTING + FETCHING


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
