"""The agent as one run has it: the chat's options, and what each feature adds."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from agent import Agent, Tool
from agent.tools.ask_user import ask_user
from agent.tools.document import Documents
from agent.tools.workspace import Workspace
from agent.transcript import Entry, last_turn
from bot.ask import Ask
from bot.chat import Audience, Person, Place
from bot.policy.access import Caller, Role
from bot.policy.options import BUILT_IN
from bot.store.ops import Op, combined
from bot.store.queue import Lease

S = TypeVar("S")

IN_A_GROUP = "You are in a group chat. Each question starts with its author's name."
STILL_STARTING = (
    "These sources of tools were still starting when the question came: {sources}. "
    "If you need one and have none of its tools, tell the user to ask again in a minute."
)


@dataclass(frozen=True)
class Scope:
    """What a tool may know of the run that calls it, as its Context's `env`: one chat, and one asker."""

    caller: Caller
    lease: Lease
    ask: Ask
    transcript: list[Entry]
    attended: bool = True  # a person is there to answer a question
    documents: Documents | None = None
    workspace: Workspace | None = None
    # What a person is told of outside text in the instructions, when that makes a call wait.
    outside_text_hints: list[str] = field(default_factory=list)

    @property
    def owner(self) -> Person:
        """The person who asked, also when an admin retries or continues. What a tool saves is theirs."""
        if self.ask.owner == self.ask.author.id:
            return self.ask.author
        return Person(self.ask.owner, last_turn(self.transcript).question.author)

    @property
    def switched_off(self) -> frozenset[str]:
        return self.caller.options.switched_off


@dataclass(frozen=True)
class Prepare(Generic[S]):
    """How a feature changes the agent. `load` joins the run's first read, so it costs no round trip.

    That read may be made ahead, so its commands should depend on the place alone, and not on the time.
    """

    apply: Callable[[S, Scope, Agent], Awaitable[Agent]]
    load: Callable[[Place], Op[S]] = lambda place: Op([], lambda: None)  # type: ignore[arg-type,return-value]


def loading(prepares: Sequence[Prepare[Any]], place: Place) -> Op[list[tuple[Prepare[Any], Any]]]:
    """Reads what each of `prepares` needs, and pairs it with that, as `agent_for` takes them."""
    loads = [prepare.load(place) for prepare in prepares]
    return combined(lambda *loaded: list(zip(prepares, loaded, strict=True)), *loads)


def with_instruction(agent: Agent, line: str) -> Agent:
    return replace(agent, instructions=f"{agent.instructions}\n{line}".strip())


def plain_agent(caller: Caller) -> Agent:
    """Returns the agent that the settings and the chat's options describe, with no feature's part."""
    settings = caller.runtime.settings
    options = caller.options
    group_line = IN_A_GROUP if caller.audience is Audience.GROUP else ""
    return Agent(
        caller.runtime.models.get(options.model),
        _tools_of(caller),
        "\n".join(filter(None, [settings.system_prompt, group_line, options.prompt])),
        options.steps,
        settings.window_tokens,
        options.timezone,
        caller.language,
        max_seconds=settings.max_run_seconds,
    )


def _tools_of(caller: Caller) -> list[Tool]:
    tools = caller.options.tools
    if caller.place.private and caller.role < Role.BOT_ADMIN:
        # Only a bot admin may approve such a tool's calls, and there is none in someone else's private chat.
        return [tool for tool in tools if tool.approval is not True]
    return tools


def _following_the_toolbox(agent: Agent, caller: Caller) -> Agent:
    """Lets a run wait for this chat's servers that are starting, and gain the tools that appear later."""
    toolbox = caller.runtime.toolbox
    starting = [
        source
        for source, prefix in toolbox.starting().items()
        if caller.options.may_use_source(source, prefix)
    ]
    changes_seen = toolbox.changes

    async def later_tools() -> list[Tool]:
        nonlocal changes_seen
        await toolbox.wait_for_start(starting)
        if toolbox.changes == changes_seen:
            return []
        changes_seen = toolbox.changes
        return [tool for tool in _tools_of(caller) if tool.source != BUILT_IN]

    if starting:
        agent = with_instruction(agent, STILL_STARTING.format(sources=", ".join(starting)))
    return replace(agent, later_tools=later_tools)


async def agent_for(scope: Scope, loaded: Sequence[tuple[Prepare[Any], Any]]) -> Agent:
    caller = scope.caller
    agent = replace(
        plain_agent(caller),
        env=scope,
        # A group's forms are filled in in private, which one who writes as a chat cannot do.
        attended=scope.attended and caller.person.id > 0,
        respondent=f"{caller.place.key}:{caller.person.id}",
    )
    if not caller.place.temporary:  # a guest's or a watcher's run has only the tools picked for it
        agent = _following_the_toolbox(agent, caller)
    if not scope.attended:
        agent = replace(agent, tools=[tool for tool in agent.tools if tool.name != ask_user.name])
    for prepare, stored in loaded:
        agent = await prepare.apply(stored, scope, agent)
    return agent
