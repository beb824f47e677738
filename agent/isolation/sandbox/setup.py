"""What the server has made ready for all calls."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from agent.isolation.sandbox.requests import Request

Ask = Callable[[Request], Any]


class Environment(Protocol):
    """A module that the server imports once, unconfined. It may load libraries, but keeps no file open."""

    def start(self, ask: Ask) -> dict[str, Any]:
        """Confined, before the code: its globals. `ask` gets the program's reply to a request."""

    def finish(self, failed: bool) -> None:
        """Confined, after the code. If that failed, `sys.last_value` is its error."""


@dataclass(frozen=True)
class Setup:
    environment: Environment
    readable: list[Path]
    temporary: Path  # where calls' folders are made
