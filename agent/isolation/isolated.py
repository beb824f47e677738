"""Work on untrusted input, done in a child process so that it can neither stall nor crash the program."""

import asyncio
import json
import os
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from agent.isolation import machine
from agent.isolation.turns import Turns
from agent.tool import ToolError

T = TypeVar("T")

MAX_CHILDREN = 4
MAX_EACH = 2
PROGRAM = Path(__file__).with_name("child.py")


def _children_at_once() -> int:
    gigabytes = round(machine.memory() / (1 << 30))
    return min(MAX_CHILDREN, max(1, gigabytes))


TURNS = Turns(_children_at_once, MAX_EACH)


async def isolated(function: Callable[..., T], *args: Any, seconds: float = 20, megabytes: int = 1024) -> T:
    """Call an importable function in a fresh process with an empty environment. Any failure is a ToolError.

    The result comes back as JSON, never as a pickle, since the child may have been subverted by its input.
    """
    megabytes = min(megabytes, (machine.memory() >> 20) // 2)
    job = pickle.dumps((function, args, megabytes))
    command = [sys.executable, "-I", str(PROGRAM), *sys.path]
    async with TURNS.take():
        child = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env={}
        )
        try:
            async with tethered(child.pid), asyncio.timeout(seconds):
                output, _ = await child.communicate(job)
        except TimeoutError:
            raise ToolError(f"It took over {seconds:g} s, so it was given up.") from None
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if child.returncode or not output:
        raise ToolError("The work on it crashed. It is damaged, or needs too much memory.")
    reply = json.loads(output)
    if "error" in reply:
        raise ToolError(reply["error"])
    return cast(T, reply["value"])


@asynccontextmanager
async def tethered(pid: int | None) -> AsyncIterator[None]:
    """Give a child a low priority, and kill it if the block is left early, even through kill -9."""
    if sys.platform == "win32" or pid is None:
        yield
        return
    for thread in [pid, *_threads(pid)]:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread, 19)
    with suppress(OSError):  # if memory runs out, Linux then kills this child and not the bot or its Redis
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")  # noqa: ASYNC240
    # The system closes the pipe however this process dies, and then `read` fails.
    guard = await asyncio.create_subprocess_shell(
        f"read _ || kill -9 {pid}", stdin=PIPE, stderr=DEVNULL, env={}, start_new_session=True
    )
    farewell = b""
    try:
        yield
        farewell = b"\n"
    finally:
        assert guard.stdin
        guard.stdin.write(farewell)
        guard.stdin.close()
        await guard.wait()


def _threads(pid: int) -> list[int]:
    """On Linux each thread has a priority of its own."""
    return [int(task.name) for task in Path(f"/proc/{pid}/task").glob("*")]
