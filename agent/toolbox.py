"""The built-in tools and the operator's own, as one list that follows servers coming and going."""

import asyncio
import hashlib
import logging
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import httpx

from agent.tool import Tool
from agent.tools import folder as folders
from agent.tools.scrubber import Scrubber
from agent.tools.source import Source, cause

log = logging.getLogger(__name__)

MAX_NAME_CHARS = 56
MAX_PREFIX_CHARS = 20
FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 30.0
STARTING = "still starting"


class Toolbox:
    """Reads the configs when made (ValueError if it cannot), and keeps the sources up while entered."""

    def __init__(
        self,
        builtin: Sequence[Tool],
        *,
        client: httpx.AsyncClient,
        folder: Path | None = None,
        mcp_config: Path | None = None,
        openapi_config: Path | None = None,
        no_approval: Collection[str] = (),
        secrets: Collection[str] = (),
        variables: Mapping[str, str] = {},
    ) -> None:
        self._sources = folders.sources(folder) if folder else []
        if mcp_config:
            from agent.tools import mcp

            self._sources += mcp.sources(mcp_config, variables)
        if openapi_config:
            from agent.tools import openapi

            self._sources += openapi.sources(openapi_config, variables, client)
        self._prefixes = _prefixes(self._sources)
        self._scrubber = Scrubber([*secrets, *(s for source in self._sources for s in source.secrets)])
        self._no_approval = frozenset(no_approval)
        self._tools = {"built-in": [self._offered(tool, tool.name, "built-in") for tool in builtin]}
        self._tools |= {source.name: [] for source in self._sources}
        self._status = {source.name: STARTING for source in self._sources}
        self._tried = {source.name: asyncio.Event() for source in self._sources}
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        self._tasks = [asyncio.create_task(self._keep_up(source)) for source in self._sources]
        return self

    async def __aexit__(self, *exception: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def tools(self) -> list[Tool]:
        """What is available now: the built-in tools, then each source's."""
        return [tool for tools in self._tools.values() for tool in tools]

    @property
    def secrets(self) -> frozenset[str]:
        """Those given and those in the configs, also as they are spelled in addresses and in JSON."""
        return self._scrubber.secrets

    def status(self) -> dict[str, str]:
        """For each of the operator's sources, "" or what is wrong with it."""
        return dict(self._status)

    async def settled(self, timeout: float) -> None:
        """Wait until each source has connected or failed once, but no longer than `timeout` seconds."""
        try:
            async with asyncio.timeout(timeout):
                for tried in self._tried.values():
                    await tried.wait()
        except TimeoutError:
            log.info("Going on without %s", ", ".join(n for n, s in self._status.items() if s == STARTING))

    async def _keep_up(self, source: Source) -> None:
        delay, task = FIRST_RETRY_SECONDS, asyncio.current_task()
        while True:
            began = time.monotonic()
            try:
                return await source.serve(partial(self._publish, source))
            except Exception as error:
                if task and task.cancelling():  # a failure while closing took the cancellation's place
                    return None
                self._publish(source, [], cause(error))
            if not source.retry:
                return None
            if time.monotonic() - began > LAST_RETRY_SECONDS:
                delay = FIRST_RETRY_SECONDS
            await asyncio.sleep(delay)
            delay = min(delay * 2, LAST_RETRY_SECONDS)

    def _publish(self, source: Source, tools: Sequence[Tool], problem: str = "") -> None:
        prefix = self._prefixes.get(source.name, "")
        self._tools[source.name] = []
        taken = {tool.name for tool in self.tools}
        # A prefix is its server's even while that is down, so a name never passes to another source.
        reserved = tuple(other for other in self._prefixes.values() if other != prefix)
        for name, tool in sorted(_named(tools, prefix), key=lambda pair: pair[0]):
            if name in taken or name.startswith(reserved):
                problem = f"the name {name} is taken, so that tool is left out"
            else:
                taken.add(name)
                self._tools[source.name].append(self._offered(tool, name, source.name))
        problem = " ".join(self._scrubber.text(problem).split())[:500]
        if problem != self._status[source.name]:
            level = logging.WARNING if problem else logging.INFO
            log.log(level, "Tools from %s: %s", source.name, problem or f"{len(tools)} ready")
        self._status[source.name] = problem
        self._tried[source.name].set()

    def _offered(self, tool: Tool, name: str, source: str) -> Tool:
        if name in self._no_approval:
            tool = replace(tool, approval=False, guarded=False)
        return replace(self._scrubber.tool(tool), name=name, source=source)


def _prefixes(sources: Sequence[Source]) -> dict[str, str]:
    """None holds a double underscore before its end, so none is the start of another."""
    owners: dict[str, str] = {}
    for source in sources:
        if source.prefix is not None:
            prefix = re.sub("_+", "_", _valid(source.prefix, MAX_PREFIX_CHARS)).rstrip("_") + "__"
            if owners.setdefault(prefix, source.name) != source.name:
                raise ValueError(f"{owners[prefix]} and {source.name} would share tool names: rename one.")
    return {name: prefix for prefix, name in owners.items()}


def _named(tools: Sequence[Tool], prefix: str) -> list[tuple[str, Tool]]:
    uses = Counter(_valid(prefix + tool.name, MAX_NAME_CHARS) for tool in tools)
    clashing = {name for name, count in uses.items() if count > 1}
    return [(_valid(prefix + tool.name, MAX_NAME_CHARS, clashing), tool) for tool in tools]


def _valid(name: str, limit: int, clashing: Collection[str] = ()) -> str:
    """A name that every provider takes. Where that loses what told it apart, a digest makes up for it."""
    plain = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
    distinct = name.isascii() and plain.strip("_") and (plain == name or plain not in clashing)
    if distinct and len(plain) <= limit:
        return plain
    return f"{plain[: limit - 7]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
