"""What every job may use. `bot.app` wires it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from telegram import Bot

from agent import Tool
from agent.isolation import turns
from agent.models import Models
from agent.tool import Arguments
from agent.tools import suspended
from agent.toolsources.toolbox import Toolbox
from agent.transcript import Call
from bot.jobs import Job, load_job
from bot.logs import run_id
from bot.prices import Prices
from bot.settings import Settings
from bot.store.database import Database
from bot.store.embedded.disk import Disk
from bot.store.questions import LET_GO_SIGNAL, MORE_SIGNAL, NEWS_SIGNAL, STOP_SIGNAL
from bot.store.queue import Lease

T = TypeVar("T")
JobHandler: TypeAlias = Callable[["Runtime", Lease, Any], Awaitable[None]]
Work: TypeAlias = Callable[["Runtime"], Awaitable[object]]
Spawn: TypeAlias = Callable[[Work], None]  # runs it in the background, and logs its failure


@dataclass(slots=True)
class StopSwitch:
    """Cuts a run's loop wherever it is waiting."""

    pulled: bool = False
    scope: asyncio.Timeout | None = None
    may_restart: bool = True  # until the model's first reply, nothing has been done that cannot be undone
    restart: bool = False  # it was pulled because more of the question has come
    news: asyncio.Event = field(default_factory=asyncio.Event)  # a job behind the run may concern it

    @asynccontextmanager
    async def cutting(self) -> AsyncIterator[None]:
        """A pull ends this block, and the code after it goes on."""
        try:
            async with asyncio.timeout(None) as self.scope:
                yield
        except TimeoutError:
            if not self.pulled:
                raise
        finally:
            self.scope = None

    def pull(self) -> None:
        if not self.pulled and self.scope:
            self.scope.reschedule(0)
        self.pulled = True


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    database: Database
    bot: Bot
    models: Models
    toolbox: Toolbox
    prices: Prices
    declarations: Mapping[type, Sequence[Any]]  # all that the features declare, by type
    jobs: Mapping[type[Job], JobHandler]
    feature_tools: Mapping[str, Tool]  # by name, with those that are not in the toolbox
    hidden_switches: frozenset[str]  # those that these settings cannot serve
    running: dict[str, StopSwitch] = field(default_factory=dict)  # this process's runs
    disk: Disk = field(default_factory=Disk)

    def declared(self, kind: type[T]) -> Sequence[T]:
        """In the order of the features. Each layer asks for its own types, and so knows no feature."""
        return self.declarations.get(kind, ())

    def wording(self, call: Call) -> Arguments:
        """The call's arguments as a person reads them."""
        tool = self.feature_tools.get(call.tool)
        return tool.worded(call.arguments) if tool and tool.worded else call.arguments

    async def work(self, lease: Lease) -> None:
        job = load_job(lease.job)
        await self.jobs[type(job)](self, lease, job)

    @contextmanager
    def switch(self, run: str) -> Iterator[StopSwitch]:
        """In place before the stored flag is read, so that no Stop falls between the two."""
        run_id.set(run)
        turns.caller.set(run)
        switch = StopSwitch()
        self.running[run] = switch
        try:
            yield switch
        finally:
            if self.running.get(run) is switch:
                del self.running[run]

    def interrupt(self, signal: str) -> None:
        """Passes a signal on to the run that it names, if that is in this process."""
        self.database.interruptions += 1
        kind, _, run = signal.partition(":")
        if kind == LET_GO_SIGNAL:
            suspended.let_go(run)
        switch = self.running.get(run)
        if not switch:
            return
        if kind == STOP_SIGNAL:
            switch.pull()
        elif kind == MORE_SIGNAL and switch.may_restart:
            switch.restart = switch.restart or not switch.pulled
            switch.pull()
        elif kind in (MORE_SIGNAL, NEWS_SIGNAL):
            switch.news.set()
