"""Starts the server when it is needed, and hands calls to it. Nothing here belongs to an event loop."""

import json
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# All of the server's environment. Each thread of a pool, and each arena, would take from the memory limit.
VARIABLES = {"LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
PROGRAM = """
import json, sys
sys.path[:] = sys.argv[2:]
from agent.isolation.sandbox.server import serve
serve(**json.loads(sys.argv[1]))
"""


class Launcher:
    def __init__(
        self, environment: str, readable: Iterable[Path], hidden: Iterable[Path], idle_seconds: float
    ) -> None:
        self._environment = environment
        self._readable = list(readable)
        self._hidden = list(hidden)
        self._idle_seconds = idle_seconds
        self._control: socket.socket | None = None
        self._lock = threading.Lock()

    def hand_over(self, descriptors: list[int]) -> None:
        with self._lock:
            if self._control:
                with suppress(ConnectionError):  # the server has ended
                    socket.send_fds(self._control, [b"."], descriptors, socket.MSG_NOSIGNAL)
                    return
                self._control.close()
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            weakref.finalize(self, self._control.close)
            with theirs:
                socket.send_fds(self._control, [b"."], descriptors)
                self._start(theirs)

    def close(self) -> None:
        with self._lock:
            if self._control:
                self._control.close()
                self._control = None

    def _start(self, control: socket.socket) -> None:
        """A new interpreter, since a fork of this one would hold its secrets."""
        options = {
            "environment": self._environment,
            "readable": _absolute(self._readable),
            "hidden": _absolute([*self._hidden, Path.cwd(), Path(".env")]),
            "temporary": tempfile.gettempdir(),
            "idle_seconds": self._idle_seconds,
        }
        import_path = _absolute(map(Path, sys.path))
        server = subprocess.Popen(
            [sys.executable, "-I", "-u", "-X", "utf8", "-c", PROGRAM, json.dumps(options), *import_path],
            stdin=control.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=VARIABLES,
            cwd="/",
            # Not a new session, which Linux would give an equal share of the CPU whatever its priority.
            process_group=0,
        )
        threading.Thread(target=server.wait, name="sandbox reaper", daemon=True).start()


def _absolute(paths: Iterable[Path]) -> list[str]:
    return [str(path.absolute()) for path in paths]
