"""What a feature may declare. `bot.features.FEATURES` lists them, and the core knows none by name."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from telegram import Update

from agent import Agent, Tool
from agent.citations import Citation
from agent.transcript import Halt, Result
from bot.chat import Place
from bot.intake.incoming import Incoming
from bot.jobs import dump_job
from bot.language import t
from bot.policy.access import Caller, Right, Role
from bot.run.journal import Journal
from bot.run.prepare import Prepare
from bot.run.surface import Surface
from bot.runtime import Runtime
from bot.settings import Settings
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Op, Write
from bot.store.queue import Lease, push
from bot.view.post import Post

OnUpdate = Callable[[Runtime, Lease, Update], Awaitable[list[Write]]]
Work = Callable[[Runtime], Awaitable[object]]
Spawn = Callable[[Work], None]  # runs it in the background, and logs its failure


@dataclass(frozen=True)
class Command:
    name: str
    handler: Callable[[Incoming, str], Awaitable[None]]  # gets the text after the command
    description: str
    usage: str = ""
    right: Right = Right.ASK  # a handler asks for more where that depends on the arguments
    menu: Role | None = Role.GROUP_ADMIN  # the least role whose menu shows it
    aliases: Sequence[str] = ()


@dataclass(frozen=True)
class OnPress:
    pattern: str  # of a button's data; its groups are the handler's arguments
    handler: Callable[..., Awaitable[None]]
    right: Right | None = Right.ASK  # with none, even a stranger's press reaches the handler


@dataclass(frozen=True)
class Switch:
    """A chat's option that is on or off, with a page in /settings. `Options.is_on` reads it."""

    name: str
    title: Callable[[], str]
    describe: Callable[[Caller], str]  # its present state
    refusal: Callable[[], str] | None = None  # if it is for groups, each by itself: what all others are told
    when: Callable[[Settings], bool] = lambda settings: True  # otherwise it is hidden, and off


@dataclass(frozen=True)
class Erasure:
    """What is to go from one conversation: by /files, /listen off, /new, retention or /forget."""

    place: Place
    reach: Literal["file", "log", "new", "idle", "topic", "chat", "person"]
    person: int = 0
    names: tuple[str, ...] = ()  # the person's, for older records that have no id
    files: tuple[Citation, ...] = ()  # those that /files or /new deletes

    def takes(self, topic: int, author: int, name: str = "") -> bool:
        """For a record that the whole chat keeps, and that outlives /new and retention."""
        if self.reach == "person":
            return author == self.person if author else name in self.names
        return self.reach == "chat" or (self.reach == "topic" and topic == self.place.topic)

    def covers(self, source: Citation) -> bool:
        """Whether what is quoted from there goes too."""
        here = source.kind != "pin" and source.topic == self.place.topic
        match self.reach:
            case "file":
                return source in self.files
            case "log":
                return source.kind == "log"
            case "new":  # also their files that made room for later ones
                return source in self.files or (
                    here and (source.kind, source.author_id) == ("file", self.person)
                )
            case "idle":
                return here and source.kind != "log"
            case "topic":
                return here
            case "chat":  # a private chat's other topics keep their histories
                return here or source.kind in ("pin", "log")
            case "person":
                return source.sender == self.person or self.takes(source.topic, source.author_id, source.name)


@dataclass(frozen=True)
class Withdraw:
    """The job that takes erased things out of the turns that quote them. Any feature may queue one."""

    place: Place  # where it was asked for
    erased: tuple[Erasure, ...]
    left: tuple[Place, ...] = ()  # the conversations to visit next
    looked: bool = False  # for them once already
    then: tuple[str, str] | None = None  # a chore to follow it: its lane, and the job

    def queued(self) -> Write:
        if self.left:
            return questions.push_turn(self.left[0], self)
        return push("chores", f"withdraw:{self.place.chat}", dump_job(self))

    def apology(self) -> str:
        if self.erased[0].reach == "idle":
            return ""
        return "⚠️ " + t("Something went wrong, and quotations of what was deleted may remain.")


@dataclass(frozen=True)
class Feature:
    commands: Sequence[Command] = ()
    buttons: Sequence[OnPress] = ()
    switches: Sequence[Switch] = ()
    # Sees each stored update first, and may rewrite the lease's job. True: it has finished that job.
    screen: Callable[[Runtime, Lease], Awaitable[bool]] | None = None
    redact: Callable[[Runtime, str], str] | None = None  # an update that is about to be set aside
    # These two say whether they took the message. The first sees all, before any right is checked.
    intercept: Callable[[Incoming], Awaitable[bool]] | None = None
    on_message: Callable[[Incoming], Awaitable[bool]] | None = None  # a member's that is no command
    # What those two ask of `Lease.first_read`, so that it is read ahead: by place, person and update id.
    first_read: Callable[[Place, int, int], Op[Any]] | None = None
    on_update: Mapping[str, OnUpdate] = field(default_factory=dict)  # by kind
    on_option: Callable[[Incoming, str, Caller], Awaitable[None]] | None = None  # with the caller as before

    tools: Sequence[Tool] = ()  # in the toolbox, so /tools switches them
    extra_tools: Sequence[Tool] = ()  # those that `prepare` adds when they are of use
    prepare: Prepare[Any] | None = None
    on_reading: Callable[[Journal, Agent], Awaitable[None]] | None = None  # does a run's Reading phase
    on_halt: Callable[[Journal, Halt], Awaitable[bool]] | None = None  # True: the halt is dealt with
    on_result: Callable[[Journal, Result], Awaitable[list[Write]]] | None = None  # are committed with it
    more_posts: Callable[[Journal], Awaitable[list[Post]]] | None = None  # follow a run's ending
    on_end: Callable[[Journal, Agent], Awaitable[list[Write]]] | None = None  # go with a run's last commit
    surfaces: Mapping[str, Callable[..., Surface]] = field(default_factory=dict)  # by `Ask.surface`

    # A job is a dataclass. Its `apology()`, if it has one, is said at its `place` when it keeps failing.
    jobs: Mapping[type, Callable[[Runtime, Lease, Any], Awaitable[None]]] = field(default_factory=dict)
    at_start: Sequence[Write] = ()
    on_start: Callable[[Spawn], None] | None = None  # in each process; jobs inherit its context
    # Run in each process, once any has committed `changes.announce` with that name.
    on_change: Mapping[str, Work] = field(default_factory=dict)
    # What each holds, by pattern. /forget deletes those that end in :CONV, and with a whole chat those that
    # end in :CHAT. Others need `erase`, as does one topic's or one person's part of a key.
    keys: Mapping[str, str] = field(default_factory=dict)
    erase: Callable[[Database, Erasure], Awaitable[list[Write]]] | None = None
    # The files that it deletes on /new, whose text is then taken out of the turns that quote them.
    closing_files: Callable[[Database, Erasure], Awaitable[list[Citation]]] | None = None
    # How many of its jobs may still hold a copy of that conversation's text. An erasure waits for them.
    copies: Callable[[Place], Op[int]] | None = None
    export: Callable[[Place], Op[list[str]]] | None = None  # lines for /export
