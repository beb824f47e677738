"""The sandbox, as the program uses it."""

import asyncio
import json
import os
import pickle
import socket
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from agent.errors import ToolError
from agent.isolation import machine
from agent.isolation.sandbox import messages, probes, support
from agent.isolation.sandbox.answering import Answer, serve
from agent.isolation.sandbox.job import Job, Limits, Outcome, SandboxError
from agent.isolation.sandbox.launcher import Launcher
from agent.isolation.turns import Turns

MAX_AT_ONCE = 4
IDLE_SECONDS = 300
# For loading the libraries, and for moving the files.
SPARE_SECONDS = 120


def calls_at_once() -> int:
    """Together they may fill half the memory."""
    return max(1, min(MAX_AT_ONCE, (machine.memory() >> 20) // 2 // Limits().megabytes))


TURNS = Turns(calls_at_once, each=1)


async def no_answer(request: Any) -> Any:
    raise ToolError("Nothing answers requests here.")


class Line(NamedTuple):
    """The program's ends of one call."""

    keeper: socket.socket
    requests: IO[bytes]
    replies: IO[bytes]


class Sandbox:
    def __init__(
        self,
        environment: str = "agent.isolation.sandbox.plain",
        readable: Iterable[Path] = (),
        hidden: Iterable[Path] = (),
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        """`environment` names a module that follows `setup.Environment`.

        Code may read the libraries and `readable`. Where `hidden`, the current folder or its `.env` lie
        within those, they are left out.
        """
        self._launcher = Launcher(environment, readable, hidden, idle_seconds)
        self._probed = False
        self._fault: str | None = None

    async def fault(self) -> str | None:
        """Why the sandbox cannot be used here, and how to get it. The first call runs the probes."""
        if not self._probed:
            try:
                self._fault = support.lack() or await self._probe()
            except SandboxError as error:
                return str(error)  # it may pass, so the next call tries again
            self._probed = True
        return self._fault

    async def run(self, job: Job, answer: Answer = no_answer) -> Outcome:
        """`answer` serves the code's requests, which may hold any JSON. Its ToolError is raised in the code.

        Cancelling ends the code at once.
        """
        async with TURNS.take():
            fault = await self.fault()
            if fault:
                raise SandboxError(fault)
            return await self._call(messages.Call(replace(job, files=dict(job.files))), answer)

    def close(self) -> None:
        """End the server now. A later call starts another."""
        self._launcher.close()

    async def _probe(self) -> str | None:
        outcome = await self._call(messages.Call(probes.JOB, probing=True), no_answer)
        if outcome.error:
            raise SandboxError(f"The sandbox's probes did not finish. {outcome.error}")
        breaches = json.loads(outcome.printed)
        if not breaches:
            return None
        return (
            f"The sandbox does not hold on this system: its probes could {', '.join(breaches)}. "
            "It needs a Linux kernel that enforces Landlock, seccomp and resource limits."
        )

    async def _call(self, call: messages.Call, answer: Answer) -> Outcome:
        deadline = asyncio.timeout(call.job.limits.seconds + SPARE_SECONDS)
        try:
            async with deadline:
                # A server may end just as a call is handed to it. No code has run by then.
                for _ in range(2):
                    with ExitStack() as stack:
                        line = self._connect(stack)
                        if await _next_byte(line.keeper) == messages.READY:
                            return await _converse(line, call, answer)
        except TimeoutError:
            if not deadline.expired():
                raise
        self.close()
        raise SandboxError("The sandbox's server does not answer. The machine may be short of memory.")

    def _connect(self, stack: ExitStack) -> Line:
        try:
            with ExitStack() as theirs:
                keeper, channel = socket.socketpair()
                stack.callback(_hang_up, keeper)
                theirs.enter_context(channel)
                requests, requesting = _pipe(stack, theirs)
                replied, replies = _pipe(theirs, stack)
                self._launcher.hand_over([channel.fileno(), requesting.fileno(), replied.fileno()])
        except OSError as error:
            raise SandboxError(f"The sandbox could not start: {error.strerror}.") from None
        return Line(keeper, requests, replies)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return (
        reader.enter_context(os.fdopen(reading, "rb", buffering=0)),
        writer.enter_context(os.fdopen(writing, "wb", buffering=0)),
    )


def _hang_up(keeper: socket.socket) -> None:
    """The keeper then ends the code. Closing alone would not wake a thread that waits on the socket."""
    with keeper, suppress(OSError):
        keeper.shutdown(socket.SHUT_RDWR)


async def _next_byte(keeper: socket.socket) -> bytes:
    keeper.setblocking(False)
    try:
        return await asyncio.get_running_loop().sock_recv(keeper, 1)
    except ConnectionError:
        return b""


async def _converse(line: Line, call: messages.Call, answer: Answer) -> Outcome:
    serving = asyncio.create_task(serve(line.requests, line.replies, answer))
    result = asyncio.create_task(_exchange(line.keeper, call))
    try:
        await asyncio.wait([serving, result], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            serving.result()  # raises what `answer` raised
        return await result
    finally:
        serving.cancel()
        result.cancel()
        await asyncio.gather(serving, result, return_exceptions=True)


async def _exchange(keeper: socket.socket, call: messages.Call) -> Outcome:
    """Files may be large, so threads move them."""
    try:
        keeper.setblocking(True)
        with suppress(ConnectionError):  # a keeper that cannot take the job has said why
            await asyncio.to_thread(messages.send, keeper, call)
        await _next_byte(keeper)
        keeper.setblocking(True)
        result: Outcome | SandboxError = await asyncio.to_thread(messages.receive, keeper)
    except (ConnectionError, EOFError, pickle.UnpicklingError):
        raise SandboxError("The sandbox was killed. The machine may be short of memory.") from None
    if isinstance(result, SandboxError):
        raise result
    return result
