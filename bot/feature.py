"""What a feature may declare. `bot.features.FEATURES` lists them, and the core knows none by name."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agent import Tool
from agent.citations import Citation
from bot.chat import Place
from bot.erasures import Erasure
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Incoming
from bot.jobs import Job
from bot.policy.access import Caller
from bot.run.hooks import OwnSurface, RunHooks
from bot.runtime import JobHandler, Spawn, Work
from bot.settings import Settings
from bot.store.database import Database
from bot.store.ops import Op, Write
from bot.view.post import Keyboard


@dataclass(frozen=True)
class Switch:
    """A chat's option that is on or off, with a page in /settings. `Options.is_on` reads it."""

    name: str
    title: Callable[[], str]
    describe: Callable[[Caller], str]  # its present state
    refusal: Callable[[], str] | None = None  # if it is for groups, each by itself: what all others are told
    when: Callable[[Settings], bool] = lambda settings: True  # otherwise it is hidden, and off


@dataclass(frozen=True)
class ProcessHooks:
    at_start: Sequence[Write] = ()  # committed by each process as it starts
    on_start: Callable[[Spawn], None] | None = None  # called in each process; jobs inherit its context
    # Run in each process, once any has committed `changes.announce` with that name.
    on_change: Mapping[str, Work] = field(default_factory=dict)


@dataclass(frozen=True)
class Storage:
    """What a feature keeps in Redis, and how that is erased and exported."""

    # What each key holds, by pattern. /forget deletes those that end in :CONV, and with a whole chat those
    # that end in :CHAT. Others need `erase`, as does one topic's or one person's part of a key.
    keys: Mapping[str, str] = field(default_factory=dict)
    lua: Sequence[Path] = ()  # files that add commands to the store's script
    erase: Callable[[Database, Erasure], Awaitable[list[Write]]] | None = None
    # The files that it deletes on /new, whose text is then taken out of the turns that quote them.
    closing_files: Callable[[Database, Erasure], Awaitable[list[Citation]]] | None = None
    # How many of its jobs may still hold a copy of that conversation's text. An erasure waits for them.
    copies: Callable[[Place], Op[int]] | None = None
    export: Callable[[Place], Op[list[str]]] | None = None  # lines for /export


@dataclass(frozen=True)
class Feature:
    commands: Sequence[Command] = ()
    buttons: Sequence[OnPress] = ()
    switches: Sequence[Switch] = ()
    tools: Sequence[Tool] = ()  # in the toolbox, so /tools switches them
    extra_tools: Sequence[Tool] = ()  # those that `runs.prepare` adds when they are of use
    jobs: Mapping[type[Job], JobHandler] = field(default_factory=dict)
    surfaces: Sequence[OwnSurface] = ()
    storage: Storage = field(default_factory=Storage)
    updates: UpdateHooks = field(default_factory=UpdateHooks)
    runs: RunHooks = field(default_factory=RunHooks)
    process: ProcessHooks = field(default_factory=ProcessHooks)
    # Is told the name of an option that has been changed, and the caller as they were before.
    on_option: Callable[[Incoming, str, Caller], Awaitable[None]] | None = None
    # What this person should know of the tools' sources. /tools and /reload show it, with its buttons.
    source_notice: Callable[[Caller], tuple[str, Keyboard]] | None = None

    def declarations(self) -> Iterator[object]:
        """All that `Runtime.declared` finds."""
        yield from (*self.commands, *self.buttons, *self.switches, *self.surfaces)
        yield from (self, self.storage, self.updates, self.runs)


def source_notices(caller: Caller) -> tuple[str, Keyboard]:
    """Join what the features have to say of the tools' sources."""
    notices = [each.source_notice(caller) for each in caller.runtime.declared(Feature) if each.source_notice]
    text = "\n".join(text for text, _ in notices if text)
    return text, tuple(row for _, buttons in notices for row in buttons)


def lua_of(features: Sequence[Feature]) -> list[Path]:
    return [path for feature in features for path in feature.storage.lua]
