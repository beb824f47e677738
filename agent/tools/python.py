"""Python in the Monty sandbox. Each call gets a worker process of its own, with an empty environment."""

import ast
import asyncio
import importlib
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from agent.context import clock
from agent.isolation.isolated import tethered
from agent.text.paging import page_tokens
from agent.tool import Context, FormExample, Output, Tool, ToolError, Use, tool
from agent.tools.document import table
from agent.tools.python_files import Makers

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, AsyncMontySession, ExternalResult, ResourceLimits

MAX_CODE_CHARS = 20_000
MAX_SHOWN_CHARS = 4_000  # more in a large context
MAX_SECONDS = 5.0
MAX_MEGABYTES = 128
MAX_WORKERS = 16
NO_OUTPUT = "It ran and gave no output. Use print() to see a value."
# A table crosses as one string and is parsed in the sandbox, so the event loop does no work for each row.
ROWS = """
def rows(name="", sheet="", raw=False):
    import json
    table = json.loads(_table(str(name), str(sheet), bool(raw)))
    if raw:
        return table
    columns = table.pop(0)
    for n in range(len(table)):
        table[n] = dict(zip(columns, table[n]))
    return table
"""
EXAMPLES = [
    FormExample(
        "Sort 8, 3 with code.",
        [Use("This is about code.", "run_python", {"code": "sorted([8, 3])"}, "[3, 8]")],
        "3, 8.",
    ),
]


def python_tool() -> Tool:
    workers = asyncio.Semaphore(MAX_WORKERS)
    # A conversation's calls take turns, so that one chat cannot hold every worker.
    locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @tool(repeatable=True, reach="nothing", trust="model", examples=EXAMPLES)
    async def run_python(code: str, context: Context) -> str | Output:
        """Run Python; gives prints and the last expression. For dates, text, data and loops.
        Has only math, re, json, datetime, decimal, statistics, random, itertools, collections, csv.
        No disk, network, pandas, yield, del or state."""
        if len(code) > MAX_CODE_CHARS:
            raise ToolError(f"The code is over {MAX_CODE_CHARS} characters. Shorten it.")
        async with locks.setdefault(id(context.transcript), asyncio.Lock()), workers:
            makers = Makers(context)
            return makers.beside(await _run(code, context, makers))

    return run_python


async def _run(code: str, context: Context, makers: Makers) -> str:
    await asyncio.to_thread(importlib.import_module, "pydantic_monty")  # the first import is slow
    import pydantic_monty as monty

    limits: ResourceLimits = {
        "max_feed_duration_secs": MAX_SECONDS,
        "max_total_sleep_secs": MAX_SECONDS,
        "max_memory": MAX_MEGABYTES << 20,
    }
    printed = monty.CollectString(1 << 20)
    pool = monty.AsyncMonty(max_processes=1, request_timeout=MAX_SECONDS + 2)
    async with pool, _session(pool, limits, context.timezone) as session, tethered(session.worker_pid):
        try:
            if "rows" in code:
                await session.feed_run(ROWS)
            if definitions := makers.definitions(code):
                await session.feed_run(definitions)
            state = await session.feed_start(_showing(code), print_callback=printed)
            while not isinstance(state, monty.MontyComplete):
                if isinstance(state, monty.AsyncFunctionSnapshot) and state.function_name == "_table":
                    state = await state.resume(await _table(context, *state.args[:3]))
                elif isinstance(state, monty.AsyncFunctionSnapshot) and state.function_name == "_make":
                    state = await state.resume(await makers.make(*state.args))
                else:
                    state = await state.resume_auto()
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            failure = error.display()[-1_000:]
            if isinstance(error.exception(), TimeoutError | MemoryError):
                failure += f"\nThe limits are {MAX_SECONDS:g} s, {MAX_MEGABYTES} MB and 1 MB of output."
            elif isinstance(error.exception(), ImportError):
                failure += "\nFor a chart or a file, use draw_chart or send_file, if you have them."
            elif isinstance(error.exception(), OSError):
                failure += "\nThere is no disk. rows(name) gives an attached table."
        except monty.MontyCrashedError:
            failure = f"The code was stopped. The limits are {MAX_SECONDS:g} s and {MAX_MEGABYTES} MB."
        else:
            value = state.output if isinstance(state.output, str) else ""
            return _shown(printed.output + value, context.room) or ("" if makers.made else NO_OUTPUT)
    if makers.made:
        failure += "\nNo file was sent, since the code failed."
    raise ToolError(f"{_shown(printed.output, context.room)}\n{failure}".strip())


def _session(pool: "AsyncMonty", limits: "ResourceLimits", zone: tzinfo | None) -> "AsyncMontySession":
    """A zone that the sandbox knows brings its summer time along. Any other is its present offset."""
    if name := clock.place(zone):
        with suppress(ValueError):
            return pool.checkout(limits=limits, os_policy={"timezone": name})
    offset = datetime.now().astimezone(zone).utcoffset() or timedelta()
    return pool.checkout(
        limits=limits, os_policy={"timezone": {"offset_seconds": int(offset.total_seconds())}}
    )


def _showing(code: str) -> str:
    """The code, ending in the repr of its last expression: a huge value is the sandbox's cost, not ours."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        last = None  # Monty words the error
    if not isinstance(last, ast.Expr):
        return f"{code}\nNone"
    source = code.encode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return (
        f"{source[:start].decode()}_ = {source[start:].decode()}\nNone if _ is None else f'{{_!r}}'[:1 << 20]"
    )


async def _table(
    context: Context, name: object = "", sheet: object = "", raw: object = False
) -> "ExternalResult":
    """The code may call this with anything."""
    context.quotes("outside")
    try:
        return {"return_value": await table(context, str(name), str(sheet), bool(raw))}
    except ToolError as error:
        return {"exception": ValueError(str(error))}


def _shown(output: str, room: int) -> str:
    output, half = output.rstrip(), max(MAX_SHOWN_CHARS, page_tokens(room)) // 2
    if (excess := len(output) - 2 * half) > 0:
        return f"{output[:half]}\n[{excess} characters left out]\n{output[-half:]}"
    return output
