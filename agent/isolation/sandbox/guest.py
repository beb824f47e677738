"""The process that runs the code. Once it is confined, nothing in it is trusted."""

import errno
import os
import pickle
import re
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from agent.isolation.sandbox import adjustments, confine, requests, script
from agent.isolation.sandbox.folder import Folder
from agent.isolation.sandbox.job import Job
from agent.isolation.sandbox.setup import Ask, Setup

# The report begins with CONFINED, before any code has run. Then come the error, STATUS and the exit status.
CONFINED = "+"
STATUS = "\0"
FAILED = 1
OUT_OF_MEMORY = 101
OUT_OF_DISK = 102


class Pipes(NamedTuple):
    printing: int
    reporting: int
    requests: int
    replies: int


def read_report(report: str) -> tuple[str, int]:
    """The error, and the status that the guest claims."""
    told = re.fullmatch(rf"(.*){STATUS}([0-9]{{1,3}})", report, re.DOTALL)
    return (told[1], int(told[2])) if told else (report, FAILED)


def live(job: Job, setup: Setup, folder: Folder, file_bytes: int, pipes: Pipes, keeper: int) -> NoReturn:
    status = FAILED
    try:
        try:
            confine.die_with(keeper)
            _keep_only(pipes)
            adjustments.for_this_call(folder, job.timezone)
            confine.confine(setup.readable, [folder.files, folder.scratch], job.limits, file_bytes)
        except Exception as error:
            _report(pipes, str(error))
        else:
            _report(pipes, CONFINED)
            status = _run(job, setup, pipes)
            _report(pipes, f"{STATUS}{status}")
            # Exiting takes longer than most code, so the keeper collects while this process stands still.
            os.close(pipes.reporting)
            os.kill(os.getpid(), signal.SIGSTOP)
    finally:
        os._exit(status)


def _keep_only(pipes: Pipes) -> None:
    os.dup2(pipes.printing, sys.stdout.fileno())
    os.dup2(pipes.printing, sys.stderr.fileno())
    kept = {0, 1, 2, pipes.reporting, pipes.requests, pipes.replies}
    for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - kept:
        with suppress(OSError):  # that of the listing itself
            os.close(descriptor)


def _run(job: Job, setup: Setup, pipes: Pipes) -> int:
    failure = script.run(job.code, setup.environment, _asker(pipes))
    if failure is None:
        return 0
    _report(pipes, failure.text)
    return {errno.ENOMEM: OUT_OF_MEMORY, errno.EFBIG: OUT_OF_DISK}.get(failure.errno, FAILED)


def _report(pipes: Pipes, text: str) -> None:
    os.write(pipes.reporting, text.encode(errors="backslashreplace"))


def _asker(pipes: Pipes) -> Ask:
    asking = os.fdopen(pipes.requests, "wb", closefd=False)
    replies = os.fdopen(pipes.replies, "rb", closefd=False)
    one_at_a_time = threading.Lock()

    def ask(request: requests.Request) -> Any:
        packed = requests.pack(request)
        with one_at_a_time:
            asking.write(packed)
            asking.flush()
            reply = pickle.load(replies)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["value"]

    return ask
