"""Keeps one source of tools running, and lets it go once no run holds its tools."""

import asyncio
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from agent.tool import Tool
from agent.toolsources.source import SignInNeeded, Source, cause, innermost

FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 30.0
RETIRING_SECONDS = 3_600  # longer than a run; a tool that is held after that was forgotten in some cache
RETIRING_CHECK_SECONDS = 0.5


class _Entry(NamedTuple):
    published: Tool  # as the source gave it
    offered: Tool  # as a run gets it


class SourceSupervisor:
    """Runs one source, starts it again when it fails, and holds the tools that it last published.

    `name` pairs the tools with their full names. `prepare` takes a tool, its full name and the source's
    name, and returns the tool that runs are given. `on_change` is called when tools or problem change.
    """

    def __init__(
        self,
        source: Source,
        name: Callable[[Sequence[Tool]], list[tuple[str, Tool]]],
        prepare: Callable[[Tool, str, str], Tool],
        on_change: Callable[[], None],
    ) -> None:
        self.source = source
        self.starting = True  # it has neither published nor failed yet
        self.made_at = time.monotonic()
        self.problem = "still starting"
        self.needs_sign_in = False
        self.tried = asyncio.Event()  # the latest attempt to connect has had an outcome
        self.stand_in: SourceSupervisor | None = None  # the one that it replaces, until this one works
        self._name = name
        self._prepare = prepare
        self._on_change = on_change
        self._tools: dict[str, _Entry] = {}
        self._in_use = weakref.WeakSet[object]()  # the functions of its tools, while anything holds them
        self._wake = asyncio.Event()
        self._retired = asyncio.Event()

    @property
    def tools(self) -> list[Tool]:
        if self.stand_in:
            return self.stand_in.tools
        return [entry.offered for entry in self._tools.values()]

    @property
    def version(self) -> object:
        """The version of the source whose tools are on offer."""
        return (self.stand_in or self).source.version

    async def run(self) -> None:
        """Keep the source up until it is retired and its tools are no longer in use."""
        async with asyncio.TaskGroup() as group:
            serving = group.create_task(self._keep_up())
            await self._retired.wait()
            deadline = time.monotonic() + RETIRING_SECONDS
            while self._in_use and time.monotonic() < deadline:
                await asyncio.sleep(RETIRING_CHECK_SECONDS)
            serving.cancel()

    def renew(self) -> None:
        """Make a lasting connection try again now if it is down, or list its tools if it is up."""
        if self.source.refresh:
            self.tried.clear()
            self._wake.set()
            self.source.refresh()

    def retire(self) -> None:
        """Stop offering its tools. Its connection stays for as long as anything holds one."""
        self._dismiss_stand_in()
        self._tools = {}
        self._retired.set()
        self.tried.set()

    def replace(self, old: "SourceSupervisor") -> None:
        """Take over from `old`. The last tools that worked stay on offer until new ones come."""
        if old.stand_in or not old.tools:
            self.stand_in = old.stand_in
            old.stand_in = None
            old.retire()
        else:
            self.stand_in = old

    def _dismiss_stand_in(self) -> None:
        if self.stand_in:
            self.stand_in.retire()
        self.stand_in = None

    async def _keep_up(self) -> None:
        delay = FIRST_RETRY_SECONDS
        task = asyncio.current_task()
        while True:
            began = time.monotonic()
            self._wake.clear()
            try:
                return await self.source.serve(self._publish)
            except Exception as error:
                if task and task.cancelling():  # a failure while closing took the cancellation's place
                    return None
                if not self._wake.is_set():  # otherwise it may have failed on what is no longer so
                    self._set([], cause(error), needs_sign_in=isinstance(innermost(error), SignInNeeded))
            if not self.source.retry:
                return None
            if time.monotonic() - began > LAST_RETRY_SECONDS:
                delay = FIRST_RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self._wake.wait()
            delay = min(delay * 2, LAST_RETRY_SECONDS)

    def _publish(self, tools: Sequence[Tool], problem: str = "", needs_sign_in: bool = False) -> None:
        self._wake.clear()
        self._dismiss_stand_in()
        self._set(tools, problem, needs_sign_in)

    def _set(self, tools: Sequence[Tool], problem: str, needs_sign_in: bool) -> None:
        if self._retired.is_set():
            return
        earlier = self._tools
        self._tools = {}
        for name, tool in sorted(self._name(tools), key=lambda pair: pair[0]):
            if name in self._tools:
                problem = "; ".join(filter(None, [problem, name_taken(name)]))
                continue
            entry = earlier.get(name)
            if not entry or entry.published != tool:
                entry = _Entry(tool, self._prepare(tool, name, self.source.name))
            self._tools[name] = entry
            self._in_use.add(entry.offered.run)
        self.starting = False
        self.problem = problem
        self.needs_sign_in = needs_sign_in
        self._on_change()
        self.tried.set()


def name_taken(name: str) -> str:
    return f"the name {name} is taken, so that tool is left out"
