"""What every job may use. `bot.app` wires it."""

import asyncio
from dataclasses import dataclass, field

from telegram import Bot

from agent.models import Models
from agent.toolbox import Toolbox
from bot.prices import Prices
from bot.settings import Settings
from bot.store.database import Database


@dataclass(slots=True)
class StopSwitch:
    """Cuts a run's loop wherever it is waiting."""

    pulled: bool = False
    scope: asyncio.Timeout | None = None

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
