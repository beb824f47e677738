"""What goes into the sandbox, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from agent.isolation import machine


class SandboxError(Exception):
    """The sandbox could not run the code. The code itself is not at fault."""


class Limit(Enum):
    TIME = auto()
    MEMORY = auto()
    DISK = auto()
    FILES = auto()
    THREADS = auto()
    OUTPUT = auto()


def _memory_allowed() -> int:
    return min(1024, (machine.memory() >> 20) // 2)


def _disk_allowed() -> int:
    """The temporary folder may be in memory, and what is made there is handed over in memory."""
    return _memory_allowed() // 4


@dataclass(frozen=True)
class Limits:
    """Memory is counted beyond the preloaded libraries, and disk and files beyond those of the job."""

    seconds: float = 60
    megabytes: int = field(default_factory=_memory_allowed)
    disk_megabytes: int = field(default_factory=_disk_allowed)
    files: int = 1000
    threads: int = 128
    output_megabytes: int = 32

    def explain(self, limit: Limit) -> str:
        return {
            Limit.TIME: f"The code was stopped at its time limit of {self.seconds:g} s.",
            Limit.MEMORY: f"The code reached its memory limit of {self.megabytes} MB.",
            Limit.DISK: f"The code reached its disk limit of {self.disk_megabytes} MB, so no file was kept.",
            Limit.FILES: f"The code made over {self.files} files and folders, or nested them too deeply, "
            "so no file was kept.",
            Limit.THREADS: f"The code was stopped at its limit of {self.threads} threads.",
            Limit.OUTPUT: f"The code was stopped at its output limit of {self.output_megabytes} MB.",
        }[limit]


@dataclass(frozen=True)
class Job:
    code: str
    files: Mapping[str, bytes] = field(default_factory=dict)  # by their paths in the code's folder
    timezone: str = "UTC"
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class Outcome:
    printed: str  # both streams, and then the last expression's value
    error: str | None = None  # it names the limit, if one was hit
    limit: Limit | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)  # new or changed
    removed: frozenset[str] = frozenset()
