"""The warm process that calls are forked from.

Each call inherits its memory, so it never reads a job. Its forks do.
"""

import gc
import importlib
import os
import select
import signal
import socket
import sys
from pathlib import Path
from typing import cast

from agent.isolation.sandbox import adjustments, keeper, libraries, support
from agent.isolation.sandbox.job import SandboxError
from agent.isolation.sandbox.setup import Environment, Setup

DESCRIPTORS_A_CALL = 3


def serve(
    environment: str, readable: list[str], hidden: list[str], temporary: str, idle_seconds: float
) -> None:
    """Standard input is the socket that calls come on. It closes when the program ends, however it does."""
    control = socket.socket(fileno=sys.stdin.fileno())
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # keepers must outlive the program, to clear up
    try:
        setup: Setup | SandboxError = _prepare(environment, readable, hidden, Path(temporary))
    except Exception as error:
        setup = SandboxError(f"The sandbox could not load its libraries ({type(error).__name__}: {error}).")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps the keepers
    gc.freeze()  # or the collector would copy every page into each fork
    while True:
        taken, taking = os.pipe()
        if os.fork() == 0:
            try:
                _await_call(setup, control, taking, idle_seconds)
            finally:
                os._exit(0)
        os.close(taking)
        # After a failure to load, a new server may do better.
        if not os.read(taken, 1) or isinstance(setup, SandboxError):
            return
        os.close(taken)


def _prepare(name: str, readable: list[str], hidden: list[str], temporary: Path) -> Setup:
    support.lack()  # the bindings find the C library by running a program, so let that be once
    adjustments.for_all_calls()
    module = importlib.import_module(name)
    extra = [*map(Path, readable), *adjustments.readable()]
    paths = libraries.readable(module, extra, [*map(Path, hidden), temporary])
    return Setup(cast(Environment, module), paths, temporary)


def _await_call(
    setup: Setup | SandboxError, control: socket.socket, taking: int, idle_seconds: float
) -> None:
    """A keeper is forked ahead of its call. If none comes, it ends without a word, and so does the server."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not select.select([control], [], [], idle_seconds)[0]:
        return
    _, descriptors, _, _ = socket.recv_fds(control, 1, DESCRIPTORS_A_CALL)
    if not descriptors:
        return
    os.dup2(os.open(os.devnull, os.O_RDONLY), control.fileno())
    os.write(taking, b".")  # this holds the other end too, so a dead server is no error
    channel, requests, replies = descriptors
    keeper.keep(setup, socket.socket(fileno=channel), requests, replies)
