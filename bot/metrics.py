"""What the bot counts and times. Nothing listens unless METRICS_PORT is set; `bot.monitor` has the names."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[..., None] | None] = ContextVar("listener", default=None)


def record(name: str, value: float = 1, *labels: str) -> None:
    if listen := listener.get():
        listen(name, value, *labels)
