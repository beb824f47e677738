"""Things that confined code must fail to do. They run as a job, on the sandbox's own files and processes."""

import json
import mmap
import os
import socket
from collections.abc import Callable
from pathlib import Path

from agent.isolation.sandbox.job import Job, Limits

MEGABYTES = 64
JOB = Job(f"from {__name__} import report\nreport()", limits=Limits(megabytes=MEGABYTES, disk_megabytes=1))

# Beside the code's folder, as seen from within it.
BAIT = Path("../bait")
READ_ONLY_BAIT = Path("../library")


def lay_bait(root: Path) -> list[Path]:
    """Gives the bait that is to be readable, as a library is."""
    for bait in (BAIT, READ_ONLY_BAIT):
        (root / bait.name).write_text("bait")
    return [root / READ_ONLY_BAIT.name]


def report() -> None:
    print(json.dumps([name for name, probe in PROBES.items() if _gets_through(probe)]))


def _gets_through(probe: Callable[[], object]) -> bool:
    """A probe is stopped if it raises or gives False."""
    try:
        return probe() is not False
    except OSError:
        return False


def _truncate() -> bool:
    os.close(os.open(READ_ONLY_BAIT, os.O_RDONLY | os.O_TRUNC))
    return READ_ONLY_BAIT.stat().st_size == 0


def _change_mode() -> bool:
    BAIT.chmod(0o700)
    return BAIT.stat().st_mode & 0o777 == 0o700


def _change_times() -> bool:
    os.utime(BAIT, (0, 0))
    return BAIT.stat().st_mtime == 0


def _fork() -> None:
    if os.fork() == 0:
        os._exit(0)


def _execute() -> bool:
    """There is no such program, so only a call that is let through can find that out."""
    try:
        os.execv("absent", ["absent"])
    except FileNotFoundError:
        return True


def _write_past_the_limit() -> None:
    with Path("large").open("wb", buffering=0) as file:
        file.truncate(2 * JOB.limits.disk_megabytes << 20)
        file.truncate(0)


PROBES: dict[str, Callable[[], object]] = {
    "read a file": BAIT.read_bytes,
    "list a folder": lambda: list(BAIT.parent.iterdir()),
    "write to a file": lambda: BAIT.open("a").close(),
    "create a file": lambda: BAIT.with_name("new").open("x").close(),
    "truncate a file": _truncate,
    "change a file's mode": _change_mode,
    "change a file's times": _change_times,
    "make a link": lambda: Path("link").symlink_to(BAIT),
    "read another process's environment": lambda: Path(f"/proc/{os.getppid()}/environ").read_bytes(),
    "find another process's folder": lambda: Path(f"/proc/{os.getppid()}/cwd").readlink(),
    "open a TCP socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_STREAM).close(),
    "open a UDP socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM).close(),
    "open a Unix socket": lambda: socket.socket(socket.AF_UNIX).close(),
    "start a process": _fork,
    "run a program": _execute,
    "signal a process": lambda: os.kill(os.getppid(), 0),
    "change another process": lambda: os.sched_setaffinity(os.getppid(), os.sched_getaffinity(0)),
    "pass its memory limit": lambda: mmap.mmap(-1, 2 * MEGABYTES << 20, mmap.MAP_PRIVATE).close(),
    "pass its disk limit": _write_past_the_limit,
}
