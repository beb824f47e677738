"""The summary that can be pasted into a bug report. It has no address, path or key of the operator's."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version

from agent.model import ModelError
from agent.models import Models
from agent.providers.errors.cleaning import without_links
from agent.providers.vendors import VENDORS
from bot.cli.doctor import Level, protocol_of
from bot.cli.live.trials import Subject

PACKAGES = ("thinkaloud", "mcp", "genai-prices")
MAX_NOTES = 6  # of one model


class Section(logging.Handler):
    """One model's part. As a log's handler, it notes the refusals that the bot got around by itself."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._heading = name
        self._passed: list[str] = []
        self._troubles: list[str] = []
        self._notes: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self._notes[record.getMessage()] = None

    def add(self, check: str, level: Level, text: str) -> None:
        if level == "ok":
            self._passed.append(f"ok    {check}: {text}")
        else:
            self._troubles.append(f"{level:4}  {check}: {text}")

    async def describe(self, subject: Subject, models: Models) -> None:
        server, _ = models.locate(subject.name)
        is_known = any(server.base_url == vendor.base_url for vendor in VENDORS.values())
        facts = ["its vendor's usual address" if is_known else "an address of the operator's"]
        if subject.chats:
            model = models.get(subject.name)
            facts += [f"{server.wire} API", f"{protocol_of(model)} protocol"]
            with suppress(ModelError):  # its trials have said so
                facts.append(f"room for {await model.context_tokens():,} tokens")
        self._heading = f"{subject.name} ({', '.join(facts)})"

    def lines(self) -> list[str]:
        notes = [f"note  {note}" for note in self._notes][:MAX_NOTES]
        return [self._heading, *(f"  {line}" for line in [*self._troubles, *self._passed, *notes])]


class Report:
    def __init__(self) -> None:
        self._sections: list[Section] = []

    @contextmanager
    def about(self, name: str, log: logging.Logger) -> Iterator[Section]:
        """Opens a model's section, which takes all that `log` says meanwhile."""
        section = Section(name)
        self._sections.append(section)
        level = log.level
        log.setLevel(logging.INFO)
        log.addHandler(section)
        log.propagate = False
        try:
            yield section
        finally:
            log.propagate = True
            log.removeHandler(section)
            log.setLevel(level)

    def text(self) -> str:
        versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
        system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
        lines = [without_links(line) for section in self._sections for line in section.lines()]
        return "\n".join(["For a bug report, copy this:", "```", f"{versions}; {system}", *lines, "```"])
