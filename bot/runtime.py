"""What every job may use. `bot.app` wires it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from telegram import Bot

from agent.models import Models
from agent.toolbox import Toolbox
from bot.prices import Prices
from bot.settings import Settings
from bot.store.database import Database
from bot.store.disk import Disk
from bot.store.questions import MORE_SIGNAL, STOP_SIGNAL


@dataclass(slots=True)
class StopSwitch:
    """Cuts a run's loop wherever it is waiting."""

    pulled: bool = False
    scope: asyncio.Timeout | None = None
    may_restart: bool = True  # until the model's first reply, nothing has been done that cannot be undone
    restart: bool = False  # it was pulled because more of the question has come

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
    running: dict[str, StopSwitch] = field(default_factory=dict)  # this process's runs
    disk: Disk = field(default_factory=Disk)

    def interrupt(self, signal: str) -> None:
        if switch := self.running.get(signal.removeprefix(STOP_SIGNAL)):
            switch.pull()
        elif (switch := self.running.get(signal.removeprefix(MORE_SIGNAL))) and switch.may_restart:
            switch.restart = switch.restart or not switch.pulled
            switch.pull()
