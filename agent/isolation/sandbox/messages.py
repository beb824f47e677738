"""What the program and a keeper say to each other. Both are trusted: the guest has no end of their socket.

The keeper sends READY, and gets a `Call`. It sends DONE, and then an `Outcome` or a `SandboxError`.
"""

import pickle
import socket
from dataclasses import dataclass
from typing import Any

from agent.isolation.sandbox.job import Job

READY = b"r"
DONE = b"d"


@dataclass(frozen=True)
class Call:
    job: Job
    probing: bool = False


def send(channel: socket.socket, message: object) -> None:
    with channel.makefile("wb") as stream:
        pickle.dump(message, stream, protocol=5)  # which streams large files without copying them


def receive(channel: socket.socket) -> Any:
    with channel.makefile("rb") as stream:
        return pickle.load(stream)
