"""Runs code as a script would run, and words its error as Python does."""

import ast
import atexit
import errno
import gc
import io
import linecache
import mmap
import os
import sys
import threading
import traceback
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from agent.isolation.sandbox.setup import Ask, Environment

FILENAME = "<code>"
# Set aside while the code runs, so that there is memory left to word a MemoryError.
SPARE_BYTES = 4 << 20


class Failure(NamedTuple):
    text: str
    errno: int  # or 0, if the system refused nothing


def run(code: str, environment: Environment, ask: Ask) -> Failure | None:
    main = ModuleType("__main__")
    names = vars(main)
    sys.modules["__main__"] = main  # pickle and dataclasses look for classes there
    sys.argv = [FILENAME]
    atexit._clear()  # those of the server
    failure = None
    try:
        spare = mmap.mmap(-1, SPARE_BYTES, mmap.MAP_PRIVATE)
        try:
            names.update(environment.start(ask))
            _execute(code, names)
        finally:
            spare.close()
    except BaseException as error:
        failure = _failure(error)
    try:
        _wind_up()
        environment.finish(failure is not None)
    except BaseException as error:
        failure = failure or _failure(error)
    names.clear()  # an archive that was left open is completed when it is freed
    gc.collect()
    return failure


def _failure(error: BaseException) -> Failure | None:
    if isinstance(error, SystemExit) and error.code in (None, 0):
        return None
    sys.last_value = error
    if isinstance(error, MemoryError):
        return Failure(_describe(error), errno.ENOMEM)
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return Failure(_describe(error), error.errno)
    return Failure(_describe(error), 0)


def _execute(code: str, names: dict[str, Any]) -> None:
    lines = io.StringIO(code + "\n", newline=None).readlines()
    linecache.cache[FILENAME] = (len(code), None, lines, FILENAME)
    tree = ast.parse(code, FILENAME)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        exec(_compiled(tree, "exec"), names)
        return
    tree.body.pop()
    statements = _compiled(tree, "exec")
    expression = _compiled(ast.Expression(last.value), "eval")
    exec(statements, names)
    sys.displayhook(eval(expression, names))


def _compiled(tree: ast.Module | ast.Expression, mode: str) -> CodeType:
    try:
        compiled: CodeType = compile(tree, FILENAME, mode)
    except SyntaxError as error:
        error.text = linecache.getline(FILENAME, error.lineno or 0)  # the compiler looked for it in a file
        raise
    return compiled


def _wind_up() -> None:
    """What Python does at its exit, less the unloading of libraries, which takes longer than most calls.

    `multiprocessing` ends its forks through the same private functions.
    """
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for thing in gc.get_objects():
        if issubclass(type(thing), io.IOBase):
            with suppress(Exception):
                thing.flush()


def _describe(error: BaseException) -> str:
    """Only the code's own frames are shown: the others are long, and name paths of this machine."""
    described = traceback.TracebackException.from_exception(error, lookup_lines=False)
    pending = [described]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if frame.filename == FILENAME]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or [])])
    return without_host_paths("".join(described.format()))


def without_host_paths(text: str) -> str:
    for folder in sorted(sys.path, key=len, reverse=True):
        if folder != os.sep:
            text = text.replace(folder + os.sep, "")
    return text
