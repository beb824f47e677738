"""How a feature takes part in a run. It sees the run, and gives back what is to be committed."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from agent import Agent
from agent.transcript import Entry, Halt, Question, Result, Turn
from bot.ask import CHAT, Ask
from bot.policy.access import Caller
from bot.run.prepare import Prepare
from bot.run.state import Run
from bot.run.surface import ChatSurface, Surface
from bot.runtime import Runtime
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.view.post import Post


@dataclass(frozen=True)
class RunView:
    """A run at one moment. The lease is for a feature's own keys."""

    caller: Caller
    lease: Lease
    agent: Agent
    run: Run
    turn: Turn
    transcript: Sequence[Entry]
    stopped: bool


@dataclass(frozen=True)
class Reworded:
    """A fuller question, to take the place of the turn's own."""

    question: Question
    writes: Sequence[Write] = ()
    heading: str = ""  # for the card


@dataclass(frozen=True)
class RunHooks:
    """In the order in which a run in a chat meets them."""

    prepare: Prepare[Any] | None = None
    # Reads the question's attachments.
    on_reading: Callable[[RunView], Awaitable[Reworded | Halt]] | None = None
    # Its writes are committed with the result.
    on_result: Callable[[RunView, Result], Awaitable[list[Write]]] | None = None
    # May let the run go on with another question, or end it with another halt.
    on_halt: Callable[[RunView, Halt], Awaitable[Reworded | Halt | None]] | None = None
    # The next two are called whenever the run stops: at an answer, at a halt, at each wait for a person, and
    # when it gives way to an edit. To act only on answers, check `view.turn.answer`.
    # Its posts follow the run's ending.
    more_posts: Callable[[RunView], Awaitable[list[Post]]] | None = None
    # Its writes are committed with the end of the job.
    on_end: Callable[[RunView], Awaitable[list[Write]]] | None = None


@dataclass(frozen=True)
class OwnSurface:
    """A feature's place to show runs. They are shaped by its `prepare` alone, and meet no other hook."""

    name: str  # as in `Destination.surface`
    make: Callable[[Runtime, Lease, Ask], Surface]
    prepare: Prepare[Any]


def hooks_for(runtime: Runtime, ask: Ask) -> Sequence[RunHooks]:
    if ask.destination.surface == CHAT:
        return runtime.declared(RunHooks)
    return [RunHooks(_own_surface(runtime, ask).prepare)]


def prepares_for(runtime: Runtime, ask: Ask) -> list[Prepare[Any]]:
    return [hooks.prepare for hooks in hooks_for(runtime, ask) if hooks.prepare]


def surface_for(runtime: Runtime, lease: Lease, ask: Ask) -> Surface:
    if ask.destination.surface == CHAT:
        return ChatSurface(runtime.bot, lease, ask.place)
    return _own_surface(runtime, ask).make(runtime, lease, ask)


def _own_surface(runtime: Runtime, ask: Ask) -> OwnSurface:
    return {surface.name: surface for surface in runtime.declared(OwnSurface)}[ask.destination.surface]
