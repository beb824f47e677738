"""Log lines: each names its run, and none holds a secret."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, TextIO

from agent.secrets.scrubber import Scrubber

run_id: ContextVar[str] = ContextVar("run_id", default="")


class _Formatter(logging.Formatter):
    scrubber = Scrubber(())
    as_json = False

    def format(self, record: logging.LogRecord) -> str:
        text = self.scrubber.text(super().format(record))
        # Pydantic's errors quote what they could not read, which may be someone's message.
        text = re.sub(r"input_value=.*, input_type=", "input_type=", text)
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        run = run_id.get()
        if self.as_json:
            fields = {"time": time, "level": record.levelname, "logger": record.name, "run": run or None}
            return json.dumps(fields | {"message": text})
        source = f"{record.name} run={run}" if run else record.name
        return f"{time} {record.levelname} {source}: {text}"


_FORMATTER = _Formatter()


class _MaskedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(_FORMATTER.scrubber.text(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def mask_standard_streams() -> None:
    """Hides secrets in what does not go through `logging`, such as a tool's prints and warnings."""
    sys.stdout = _MaskedStream(sys.stdout)
    sys.stderr = _MaskedStream(sys.stderr)


def hide(secrets: Iterable[str]) -> None:
    _FORMATTER.scrubber = Scrubber(secrets)


def configure(level: str, prompts: bool = False, as_json: bool = False) -> None:
    """`level` is for our own loggers. Libraries keep to warnings: below that they log URLs and messages."""
    _FORMATTER.as_json = as_json
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMATTER)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("agent", "bot"):
        logging.getLogger(name).setLevel(level)
    logging.getLogger("agent.prompts").setLevel(logging.DEBUG if prompts else logging.WARNING)
