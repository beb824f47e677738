"""The run_python tool. It runs CPython in a sandbox, or a subset of Python where that cannot be had."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args
from weakref import WeakValueDictionary

from agent.isolation.sandbox.support import lack
from agent.tool import Context, FormExample, Output, Tool, ToolError, Use, tool
from agent.tools.python import descriptions

if TYPE_CHECKING:
    from agent.isolation.sandbox.client import Sandbox

log = logging.getLogger(__name__)

Mode = Literal["auto", "native", "subset"]

MAX_CODE_CHARS = 20_000
MAX_WORKERS = 16
TIMEOUT = 300  # the code has its own limit; this one also covers its wait, its downloads and the checks
EXAMPLES = [
    FormExample(
        "Sort 8, 3 with code.",
        [Use("This is about code.", "run_python", {"code": "sorted([8, 3])"}, "[3, 8]")],
        "3, 8.",
    ),
]


def python_tool(mode: Mode = "auto", hidden: Iterable[Path] = ()) -> Tool:
    choice = _Choice(mode, tuple(hidden))
    workers = asyncio.Semaphore(MAX_WORKERS)
    # A conversation's calls take turns, so that one chat cannot hold every worker.
    locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @tool(repeatable=True, reach="nothing", trust="model", examples=EXAMPLES, timeout=TIMEOUT)
    async def run_python(code: str, context: Context) -> str | Output:
        """Run Python."""
        if len(code) > MAX_CODE_CHARS:
            raise ToolError(f"The code is over {MAX_CODE_CHARS} characters. Shorten it.")
        async with locks.setdefault(id(context.transcript), asyncio.Lock()), workers:
            return (await choice.run(code, context)).plainest()

    if not choice.promises_native:
        return replace(run_python, description=descriptions.SUBSET)
    return replace(run_python, description=descriptions.native(), opens_files=choice.is_native)


async def sandbox_fault(hidden: Iterable[Path] = ()) -> str | None:
    """Returns why CPython cannot be confined here, and how to get that. It starts the sandbox to find out."""
    return await _sandbox(tuple(hidden)).fault()


@cache
def _sandbox(hidden: tuple[Path, ...]) -> "Sandbox":
    """All of a program's tools share one warm server."""
    from agent.isolation.sandbox.client import Sandbox

    return Sandbox("agent.tools.python_environment", hidden=hidden)


class _Choice:
    """Picks the interpreter. The description is written at the start, but the probes run on first use."""

    def __init__(self, mode: Mode, hidden: tuple[Path, ...]) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"Python's sandbox must be one of: {', '.join(get_args(Mode))}.")
        self._mode = mode
        self._hidden = hidden
        self._known_fault: str | None = None
        lacking = None if mode == "subset" else lack()
        self._note(lacking)
        self.promises_native = mode == "native" or (mode == "auto" and not lacking)

    async def is_native(self) -> bool:
        """As far as is known. Asking must not start the sandbox, since any upload asks."""
        return not self._known_fault

    async def run(self, code: str, context: Context) -> Output:
        from agent.tools.python import native, subset

        if not self.promises_native:
            return await subset.run(code, context)
        fault = await sandbox_fault(self._hidden)
        self._note(fault)
        if not fault:
            return await native.run(_sandbox(self._hidden), code, context)
        if self._mode == "native":
            raise ToolError(f"No code can run, since its sandbox does not work. Tell the user. {fault}")
        try:
            return replace(await subset.run(code, context), note=descriptions.FELL_BACK)
        except ToolError as error:
            raise ToolError(f"{error}\n{descriptions.FELL_BACK}") from None

    def _note(self, fault: str | None) -> None:
        if fault and fault != self._known_fault:
            outcome = "cannot run code" if self._mode == "native" else "has only a subset of Python"
            log.warning("run_python %s. %s", outcome, fault)
        self._known_fault = fault
