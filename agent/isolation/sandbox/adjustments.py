"""Small changes with which ordinary code works under confinement."""

import asyncio.selector_events
import importlib.machinery
import importlib.resources
import mimetypes
import multiprocessing.context
import multiprocessing.process
import os
import selectors
import socket
import sys
import tempfile
import threading
import time
import warnings
import zoneinfo
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from agent.isolation.sandbox.folder import Folder
from agent.isolation.sandbox.script import without_host_paths

ZONES = Path(str(importlib.resources.files("tzdata") / "zoneinfo"))
THREAD_STACK_BYTES = 4 << 20  # stacks count toward the memory limit


def readable() -> list[Path]:
    return [ZONES, Path("/dev/urandom")]


def for_all_calls() -> None:
    """In the server. The system's lists of types and zones are out of reach, so Python's own are used."""
    mimetypes.knownfiles = []
    zoneinfo.reset_tzpath([ZONES])
    os.environ["TZDIR"] = str(ZONES)
    threading.stack_size(THREAD_STACK_BYTES)
    _run_asyncio_on_pipes()
    _keep_multiprocessing_to_threads()
    format_warning = warnings.formatwarning

    def format_without_paths(*args: Any, **options: Any) -> str:
        return without_host_paths(format_warning(*args, **options))

    warnings.formatwarning = format_without_paths


def for_this_call(folder: Folder, timezone: str) -> None:
    """In the guest, just before it is confined."""
    # Some folders on the import path cannot be listed later, so the importer's cache must be fresh.
    importlib.machinery.PathFinder.find_spec("__no_such_module__")
    sys.path.append(str(folder.files))
    sys.dont_write_bytecode = True
    os.chdir(folder.files)
    os.environ.update(HOME=str(folder.scratch), TMPDIR=str(folder.scratch), TZ=timezone)
    tempfile.tempdir = str(folder.scratch)
    time.tzset()
    if "numpy.random" in sys.modules:  # `random` reseeds itself at a fork
        sys.modules["numpy.random"].seed()


def _run_asyncio_on_pipes() -> None:
    sockets = SimpleNamespace(**{**vars(socket), "socketpair": _pipe_pair})
    vars(asyncio.selector_events)["socket"] = sockets
    vars(selectors)["DefaultSelector"] = selectors.PollSelector


def _keep_multiprocessing_to_threads() -> None:
    """Its own locks need /dev/shm, so each of its pools would fail with a bare "Permission denied"."""
    context: Any = multiprocessing.context.BaseContext
    context.Lock = staticmethod(threading.Lock)
    context.BoundedSemaphore = staticmethod(threading.BoundedSemaphore)
    process: Any = multiprocessing.process.BaseProcess
    process.start = _refuse_to_start


def _refuse_to_start(process: object) -> NoReturn:
    raise OSError("No process can be started here. Use a plain loop, or threads.")


class _PipeEnd:
    """As much of a socket as an event loop needs to wake itself."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def setblocking(self, blocking: bool) -> None:
        os.set_blocking(self._descriptor, blocking)

    def send(self, data: bytes) -> int:
        return os.write(self._descriptor, data)

    def recv(self, size: int) -> bytes:
        return os.read(self._descriptor, size)

    def close(self) -> None:
        os.close(self._descriptor)


def _pipe_pair() -> tuple[_PipeEnd, _PipeEnd]:
    reading, writing = os.pipe()
    return _PipeEnd(reading), _PipeEnd(writing)
