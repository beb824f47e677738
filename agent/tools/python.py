"""The run_python tool, which runs code in the Monty sandbox.

Each call gets a worker process of its own, with an empty environment.
"""

import ast
import asyncio
import importlib
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from agent.context import clock
from agent.guards.outputs import MAX_RESULT_FILES
from agent.isolation.isolated import tethered
from agent.text.paging import page_tokens
from agent.tool import Context, FormExample, Output, Tool, ToolError, Use, tool
from agent.tools.document import table
from agent.tools.files_and_charts import make_chart, make_file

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
def draw_chart(kind, labels, series, title="", xlabel="", ylabel=""):
    _make("draw_chart", _as_json([kind, labels, series, title, xlabel, ylabel]))
""",
}
EXAMPLES = [
    FormExample(
        "Sort 8, 3 with code.",
        [Use("This is about code.", "run_python", {"code": "sorted([8, 3])"}, "[3, 8]")],
        "3, 8.",
    ),
]


class _FileMaker:
    """Answers send_file and draw_chart for one run of code, and holds the files until it has ended well.

    The functions that `Context.env.switched_off` names are not offered.
    """

    def __init__(self, context: Context) -> None:
        self.made: list[Output] = []
        self._offered = FILE_FUNCTIONS.keys() - getattr(context.env, "switched_off", ())

    def definitions(self, code: str) -> str:
        """Returns the source of the functions that `code` mentions, to be run before it."""
        used = "".join(FILE_FUNCTIONS[name] for name in self._offered if name in code)
        return AS_JSON + used if used else ""

    async def make(
        self, function: object = "", as_json: object = "", name: object = "", *_: object
    ) -> "ExternalResult":
        """Answers `_make()` in the sandbox. The code may pass arguments of any type."""
        if not (isinstance(function, str) and function in self._offered and isinstance(as_json, str)):
            return {"exception": NameError("There is no such function.")}
        try:
            if len(self.made) >= MAX_RESULT_FILES:
                raise ToolError(f"One run can send {MAX_RESULT_FILES} files.")
            if function == "send_file":
                self.made.append(await make_file(str(name), as_json))
            else:
                self.made.append(await make_chart(as_json))
        except ToolError as error:
            return {"exception": ValueError(str(error))}
        return {"return_value": None}

    def output_with(self, printed: str) -> str | Output:
        """Joins what the code printed with the files that it made."""
        texts = [printed, *(output.text for output in self.made)]
        files = tuple(file for output in self.made for file in output.files)
        return Output("\n".join(filter(None, texts)), files).plainest()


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
            file_maker = _FileMaker(context)
            return file_maker.output_with(await _run(code, context, file_maker))

    return run_python


async def _run(code: str, context: Context, file_maker: _FileMaker) -> str:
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
            if definitions := file_maker.definitions(code):
                await session.feed_run(definitions)
            state = await session.feed_start(_with_last_value(code), print_callback=printed)
            while not isinstance(state, monty.MontyComplete):
                if isinstance(state, monty.AsyncFunctionSnapshot) and state.function_name == "_table":
                    state = await state.resume(await _table(context, *state.args[:3]))
                elif isinstance(state, monty.AsyncFunctionSnapshot) and state.function_name == "_make":
                    state = await state.resume(await file_maker.make(*state.args))
                else:
                    state = await state.resume_auto()
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            failure = error.display()[-1_000:] + _advice_for(error.exception())
        except monty.MontyCrashedError:
            failure = f"The code was stopped. The limits are {MAX_SECONDS:g} s and {MAX_MEGABYTES} MB."
        else:
            value = state.output if isinstance(state.output, str) else ""
            shown = _shortened(printed.output + value, context.room)
            return shown if shown or file_maker.made else NO_OUTPUT
    if file_maker.made:
        failure += "\nNo file was sent, since the code failed."
    raise ToolError(f"{_shortened(printed.output, context.room)}\n{failure}".strip())


def _advice_for(error: BaseException) -> str:
    if isinstance(error, TimeoutError | MemoryError):
        return f"\nThe limits are {MAX_SECONDS:g} s, {MAX_MEGABYTES} MB and 1 MB of output."
    if isinstance(error, ImportError):
        return "\nFor a chart or a file, use draw_chart or send_file, if you have them."
    if isinstance(error, OSError):
        return "\nThere is no disk. rows(name) gives an attached table."
    return ""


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
    context: Context, name: object = "", sheet: object = "", raw: object = False
) -> "ExternalResult":
    """Answers `rows()` in the sandbox. The code may pass arguments of any type."""
    context.quotes("outside")
    try:
        return {"return_value": await table(context, str(name), str(sheet), bool(raw))}
    except ToolError as error:
        return {"exception": ValueError(str(error))}


def _shortened(output: str, room: int) -> str:
    """Leaves out the middle of an output that is too long."""
    output = output.rstrip()
    half = max(MAX_SHOWN_CHARS, page_tokens(room)) // 2
    excess = len(output) - 2 * half
    if excess > 0:
        return f"{output[:half]}\n[{excess} characters left out]\n{output[-half:]}"
    return output
