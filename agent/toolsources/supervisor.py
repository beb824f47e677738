"""Keeping one source up, and letting it go once no run holds its tools."""

import asyncio
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress

from agent.tool import Tool
from agent.toolsources.source import Source, cause

FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 30.0
RETIRING_SECONDS = 3_600  # longer than a run; a tool that is held after that was forgotten in some cache
RETIRING_CHECK_SECONDS = 0.5
STARTING = "still starting"


class SourceSupervisor:
    """`offer` gives a tool as it is to be used, and `name` gives each its name."""

    def __init__(
        self,
        source: Source,
        name: Callable[[Sequence[Tool]], list[tuple[str, Tool]]],
        offer: Callable[[Tool, str, str], Tool],
        on_change: Callable[[], None],
    ) -> None:
        self.source, self._name, self._offer, self._on_change = source, name, offer, on_change
        self.problem, self.tried = STARTING, asyncio.Event()
        self.before: SourceSupervisor | None = (
            None  # the one that it replaces, which stands in until this one works
        )
        self._tools: dict[str, tuple[Tool, Tool]] = {}  # as published and as offered
        self._held = weakref.WeakSet[object]()
        self._wake, self._retired = asyncio.Event(), asyncio.Event()

    @property
    def tools(self) -> list[Tool]:
        return self.before.tools if self.before else [offered for _, offered in self._tools.values()]

    @property
    def version(self) -> object:
        """That of the tools on offer."""
        return (self.before or self).source.version

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            serving = group.create_task(self._keep_up())
            await self._retired.wait()
            deadline = time.monotonic() + RETIRING_SECONDS
            while self._held and time.monotonic() < deadline:
                await asyncio.sleep(RETIRING_CHECK_SECONDS)
            serving.cancel()

    def renew(self) -> None:
        """If it is a connection: try again now if it is down, and list its tools again if it is up."""
        if self.source.refresh:
            self.tried.clear()
            self._wake.set()
            self.source.refresh()

    def retire(self) -> None:
        """Its connection stays for as long as anything refers to one of its tools."""
        self._dismiss_stand_in()
        self._tools = {}
        self._retired.set()
        self.tried.set()

    def replace(self, old: "SourceSupervisor") -> None:
        if old.before or not old.tools:
            self.before, old.before = old.before, None
            old.retire()
        else:
            self.before = old

    def _dismiss_stand_in(self) -> None:
        if self.before:
            self.before.retire()
        self.before = None

    async def _keep_up(self) -> None:
        delay, task = FIRST_RETRY_SECONDS, asyncio.current_task()
        while True:
            began = time.monotonic()
            self._wake.clear()
            try:
                return await self.source.serve(self._publish)
            except Exception as error:
                if task and task.cancelling():  # a failure while closing took the cancellation's place
                    return None
                if not self._wake.is_set():  # otherwise it may have failed on what is no longer so
                    self._set([], cause(error))
            if not self.source.retry:
                return None
            if time.monotonic() - began > LAST_RETRY_SECONDS:
                delay = FIRST_RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self._wake.wait()
            delay = min(delay * 2, LAST_RETRY_SECONDS)

    def _publish(self, tools: Sequence[Tool], problem: str = "") -> None:
        self._wake.clear()
        self._dismiss_stand_in()
        self._set(tools, problem)

    def _set(self, tools: Sequence[Tool], problem: str) -> None:
        if self._retired.is_set():
            return
        known, self._tools = self._tools, {}
        for name, tool in sorted(self._name(tools), key=lambda pair: pair[0]):
            if name in self._tools:
                problem = "; ".join(filter(None, [problem, taken(name)]))
                continue
            same = name in known and known[name][0] == tool
            self._tools[name] = known[name] if same else (tool, self._offer(tool, name, self.source.name))
            self._held.add(self._tools[name][1].run)
        self.problem = problem
        self._on_change()
        self.tried.set()


def taken(name: str) -> str:
    return f"the name {name} is taken, so that tool is left out"
