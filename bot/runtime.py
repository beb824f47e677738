"""What every job may use. `bot.app` wires it."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from telegram import Bot

from agent.isolation import isolated
from agent.models import Models
from agent.toolsources.toolbox import Toolbox
from bot.jobs import Ask, kind_of
from bot.logs import run_id
from bot.prices import Prices
from bot.settings import Settings
from bot.store.database import Database
from bot.store.embedded.disk import Disk
from bot.store.ops import load
from bot.store.questions import MORE_SIGNAL, NEWS_SIGNAL, STOP_SIGNAL
from bot.store.queue import Lease

if TYPE_CHECKING:
    from bot.feature import Command, Feature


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
    features: Sequence["Feature"]
    jobs: Mapping[type, Callable[["Runtime", Lease, Any], Awaitable[None]]]
    running: dict[str, StopSwitch] = field(default_factory=dict)  # this process's runs
    disk: Disk = field(default_factory=Disk)

    @cached_property
    def commands(self) -> dict[str, "Command"]:
        """By name and by alias."""
        return {name: c for f in self.features for c in f.commands for name in (c.name, *c.aliases)}

    def serving(self, ask: Ask) -> Sequence["Feature"]:
        return [f for f in self.features if ask.surface in f.surfaces] if ask.scratch else self.features

    def job_of(self, stored: str) -> Any:
        name = json.loads(stored)["kind"]
        return load(next(kind for kind in self.jobs if kind_of(kind) == name), stored)

    async def work(self, lease: Lease) -> None:
        await self.jobs[type(job := self.job_of(lease.job))](self, lease, job)

    @contextmanager
    def switch(self, run: str) -> Iterator[StopSwitch]:
        """In place before the stored flag is read, so that no Stop falls between the two."""
        run_id.set(run)
        isolated.caller.set(run)
        switch = self.running[run] = StopSwitch()
        try:
            yield switch
        finally:
            if self.running.get(run) is switch:
                del self.running[run]

    def interrupt(self, signal: str) -> None:
        self.database.interruptions += 1
        if switch := self.running.get(signal.removeprefix(STOP_SIGNAL)):
            switch.pull()
        elif (switch := self.running.get(signal.removeprefix(MORE_SIGNAL))) and switch.may_restart:
            switch.restart = switch.restart or not switch.pulled
            switch.pull()
        elif switch := switch or self.running.get(signal.removeprefix(NEWS_SIGNAL)):
            switch.news.set()
