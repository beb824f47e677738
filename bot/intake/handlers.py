"""What a feature may declare in order to get updates."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from telegram import Update

from bot.intake.incoming import Incoming
from bot.policy.access import Right, Role
from bot.runtime import Runtime
from bot.store.ops import Write
from bot.store.queue import Lease

OnUpdate = Callable[[Runtime, Lease, Update], Awaitable[list[Write]]]


@dataclass(frozen=True)
class Command:
    name: str
    handler: Callable[[Incoming, str], Awaitable[None]]  # gets the text after the command
    description: str
    usage: str = ""
    right: Right = Right.ASK  # a handler asks for more where that depends on the arguments
    menu: Role | None = Role.GROUP_ADMIN  # the least role whose menu shows it
    aliases: Sequence[str] = ()
    asks: bool = False  # its text is a question, as a plain message is


@dataclass(frozen=True)
class OnPress:
    pattern: str  # of a button's data; its groups are the handler's arguments
    handler: Callable[..., Awaitable[None]]
    right: Right | None = Right.ASK  # with none, even a stranger's press reaches the handler


@dataclass(frozen=True)
class UpdateHooks:
    """A feature's ways to see updates, listed in the order in which they are called."""

    # Sees each stored update first, and may rewrite the lease's job. True means that it has finished the job.
    screen: Callable[[Runtime, Lease], Awaitable[bool]] | None = None
    # Sees every message before any right is checked. True means that it has taken the message.
    intercept: Callable[[Incoming], Awaitable[bool]] | None = None
    # Sees a member's message that is no command. True means that it has taken the message.
    on_message: Callable[[Incoming], Awaitable[bool]] | None = None
    # Handlers for whole updates, by the Bot API's name for their kind.
    on_update: Mapping[str, OnUpdate] = field(default_factory=dict)
    # Takes secrets out of an update that is about to be set aside.
    redact: Callable[[Runtime, str], str] | None = None


def command_named(runtime: Runtime, name: str | None) -> Command | None:
    for command in runtime.declared(Command):
        if name == command.name or name in command.aliases:
            return command
    return None


def is_question(runtime: Runtime, command_name: str | None) -> bool:
    """Whether a message that starts with that command, or with none, asks something."""
    command = command_named(runtime, command_name)
    return command_name is None or (command is not None and command.asks)
