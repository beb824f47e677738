"""Runs code in Monty, an interpreter for a subset of Python that works on any system.

Each call gets a worker process of its own, with an empty environment.
"""

import ast
import asyncio
import importlib
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING

from agent.context import clock
from agent.isolation.isolated import tethered
from agent.tool import Context, Output, ToolError
from agent.tools.python import report
from agent.tools.python.functions import Functions
from agent.tools.python.subset_errors import what_it_lacks

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, AsyncMontySession, ExternalResult, ResourceLimits

MAX_SECONDS = 5.0
MAX_MEGABYTES = 128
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
# Values cross as one string, as a table does on its way in.
AS_JSON = """
def _as_json(value):
    import datetime, decimal, json
    def plain(item):
        if isinstance(item, decimal.Decimal):
            return int(item) if item.is_finite() and item == int(item) else float(item)
        if isinstance(item, (datetime.date, datetime.time, datetime.timedelta)):
            return str(item)
        if isinstance(item, bytes):
            return item.decode()
        return list(item)
    def with_plain_keys(item):
        if isinstance(item, dict):
            return {str(key): with_plain_keys(inner) for key, inner in item.items()}
        return [with_plain_keys(inner) for inner in item] if isinstance(item, (list, tuple)) else item
    try:
        return json.dumps(value, default=plain, ensure_ascii=False)
    except TypeError:
        return json.dumps(with_plain_keys(value), default=plain, ensure_ascii=False)
"""
FILE_FUNCTIONS = {
    "send_file": """
def send_file(name, content):
    _make("send_file", _as_json(content), str(name))
""",
    "draw_chart": """
def draw_chart(kind, labels, series, title="", xlabel="", ylabel="", stacked=False):
    if stacked:
        kind = f"stacked {kind}"
    _make("draw_chart", _as_json([kind, labels, series, title, xlabel, ylabel]))
""",
}


async def run(code: str, context: Context) -> Output:
    await asyncio.to_thread(importlib.import_module, "pydantic_monty")  # the first import is slow
    import pydantic_monty as monty

    limits: ResourceLimits = {
        "max_feed_duration_secs": MAX_SECONDS,
        "max_total_sleep_secs": MAX_SECONDS,
        "max_memory": MAX_MEGABYTES << 20,
    }
    functions = Functions(context)
    printed = monty.CollectString(1 << 20)
    pool = monty.AsyncMonty(max_processes=1, request_timeout=MAX_SECONDS + 2)
    async with pool, _session(pool, limits, context.timezone) as session, tethered(session.worker_pid):
        try:
            if "rows" in code:
                await session.feed_run(ROWS)
            if definitions := _definitions(code, functions):
                await session.feed_run(definitions)
            state = await session.feed_start(_with_last_value(code), print_callback=printed)
            while not isinstance(state, monty.MontyComplete):
                if isinstance(state, monty.AsyncFunctionSnapshot) and state.function_name == "_table":
                    state = await state.resume(await _table(functions, *state.args[:3]))
                elif isinstance(state, monty.AsyncFunctionSnapshot) and state.function_name == "_make":
                    state = await state.resume(await _make(functions, *state.args))
                else:
                    state = await state.resume_auto()
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            lines = [error.display()[-1_000:], _advice_for(error.exception())]
        except monty.MontyCrashedError:
            lines = [f"The code was stopped. The limits are {MAX_SECONDS:g} s and {MAX_MEGABYTES} MB."]
        else:
            value = state.output if isinstance(state.output, str) else ""
            return report.success(printed.output + value, functions.made, context.room)
    if functions.made:
        lines.append(report.NOTHING_SENT)
    raise report.failure(printed.output, lines, context.room)


def _definitions(code: str, functions: Functions) -> str:
    """Returns the source of the functions that `code` mentions, to be run before it."""
    used = "".join(FILE_FUNCTIONS[name] for name in functions.makers if name in code)
    return AS_JSON + used if used else ""


def _advice_for(error: BaseException) -> str:
    if isinstance(error, TimeoutError | MemoryError):
        return f"The limits are {MAX_SECONDS:g} s, {MAX_MEGABYTES} MB and 1 MB of output."
    return what_it_lacks(error)


def _session(pool: "AsyncMonty", limits: "ResourceLimits", zone: tzinfo | None) -> "AsyncMontySession":
    """Opens a session in the asker's time zone.

    A zone that the sandbox knows by name brings its summer time along. Any other is passed as its present
    offset.
    """
    if name := clock.place(zone):
        with suppress(ValueError):
            return pool.checkout(limits=limits, os_policy={"timezone": name})
    offset = datetime.now().astimezone(zone).utcoffset() or timedelta()
    return pool.checkout(
        limits=limits, os_policy={"timezone": {"offset_seconds": int(offset.total_seconds())}}
    )


def _with_last_value(code: str) -> str:
    """Rewrites the code to end in the repr of its last expression.

    A huge value is then cut inside the sandbox, at the sandbox's cost.
    """
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        last = None  # Monty words the error
    if not isinstance(last, ast.Expr):
        return f"{code}\nNone"
    source = code.encode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    statements = source[:start].decode()
    expression = source[start:].decode()
    return f"{statements}_ = {expression}\nNone if _ is None else f'{{_!r}}'[:1 << 20]"


async def _table(
    functions: Functions, name: object = "", sheet: object = "", raw: object = False
) -> "ExternalResult":
    """Answers `rows()` in the sandbox. The code may pass arguments of any type."""
    try:
        return {"return_value": await functions.rows(str(name), str(sheet), bool(raw))}
    except ToolError as error:
        return {"exception": ValueError(str(error))}


async def _make(
    functions: Functions, function: object = "", as_json: object = "", name: object = "", *_: object
) -> "ExternalResult":
    """Answers `_make()` in the sandbox. The code may pass arguments of any type."""
    if not (isinstance(function, str) and function in functions.makers and isinstance(as_json, str)):
        return {"exception": NameError("There is no such function.")}
    try:
        await functions.make(function, as_json, str(name))
    except ToolError as error:
        return {"exception": ValueError(str(error))}
    return {"return_value": None}
