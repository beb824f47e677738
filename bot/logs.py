"""Log lines: each names its run, and none holds a secret."""

import logging
from collections.abc import Iterable
from contextvars import ContextVar

from agent.tools.scrubber import Scrubber

run_id: ContextVar[str] = ContextVar("run_id", default="")


class _Formatter(logging.Formatter):
    scrubber = Scrubber(())

    def format(self, record: logging.LogRecord) -> str:
        record.run = f" run={run_id.get()}" if run_id.get() else ""
        return self.scrubber.text(super().format(record))


_FORMATTER = _Formatter("%(asctime)s %(levelname)s %(name)s%(run)s: %(message)s")


def hide(secrets: Iterable[str]) -> None:
    _FORMATTER.scrubber = Scrubber(secrets)


def configure(level: str, prompts: bool = False) -> None:
    """`level` is for our own loggers. Libraries keep to warnings: below that they log URLs and messages."""
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMATTER)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("agent", "bot"):
        logging.getLogger(name).setLevel(level)
    logging.getLogger("agent.prompts").setLevel(logging.DEBUG if prompts else logging.WARNING)
