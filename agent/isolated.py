"""Work on untrusted input, done in a child process so that it can neither stall nor crash the program."""

import asyncio
import json
import os
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from agent.tool import ToolError

T = TypeVar("T")

MAX_CHILDREN = 4
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from agent.isolated import _serve; _serve()"


async def isolated(function: Callable[..., T], *args: Any, seconds: float = 20, megabytes: int = 1024) -> T:
    """Call an importable function in a fresh process with an empty environment. Any failure is a ToolError.

    The result comes back as JSON, never as a pickle, since the child may have been subverted by its input.
    """
    job = pickle.dumps((function, args, megabytes))
    async with _slots(asyncio.get_running_loop()):
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-I", "-c", BOOT, *sys.path, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env={}
        )
        try:
            async with tethered(child.pid), asyncio.timeout(seconds):
                output, _ = await child.communicate(job)
        except TimeoutError:
            raise ToolError(f"Reading it took over {seconds:g} s, so it was given up.") from None
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if child.returncode or not output:
        raise ToolError("The reader crashed on it. It is damaged, or needs too much memory.")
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


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(MAX_CHILDREN)


def _serve() -> None:
    function, args, megabytes = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)  # what a library prints must not mix with the reply
        if sys.platform == "linux":
            import resource

            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        try:
            reply = json.dumps({"value": function(*args)})
        except ToolError as error:
            reply = json.dumps({"error": str(error)})
        except MemoryError:
            reply = json.dumps({"error": f"Reading it needs over {megabytes} MB of memory."})
        except Exception as error:
            reply = json.dumps({"error": f"It could not be read ({type(error).__name__})."})
        parent.write(reply)
    os._exit(0)  # the caller need not wait for the interpreter to tidy up
