"""Measures what no rlimit bounds for one process: its disk in all, its count of files and its threads."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from agent.isolation.sandbox.folder import walk
from agent.isolation.sandbox.job import Limit, Limits

LIBRARIES_PAGE_TABLES = 4 << 20
# What /proc gives for a thread that has ended.
GONE = (FileNotFoundError, ProcessLookupError, PermissionError)

Measure = Callable[[os.stat_result], int]


class Allowance:
    """What the limits allow, on top of what the folder holds at the start."""

    def __init__(self, root: Path, limits: Limits) -> None:
        given = [status for _, status in walk(root)]
        self.bytes = sum(map(_size, given)) + (limits.disk_megabytes << 20)
        self._files = len(given) + limits.files
        self._threads = limits.threads
        # No rlimit counts these, and for scattered pages they take more than the pages do.
        self._page_tables = (limits.megabytes << 20) // 16 + LIBRARIES_PAGE_TABLES
        self._root = root

    def exceeded(self, pid: int | None = None) -> Limit | None:
        """By the folder, and by the process if it still lives."""
        threads = list(Path(f"/proc/{pid}/task").iterdir()) if pid else []
        if len(threads) > self._threads:
            return Limit.THREADS
        if _page_table_bytes(threads) > self._page_tables:
            return Limit.MEMORY
        sizes: dict[int, int] = {}
        try:
            for inode, size in self._sizes(threads, _room if pid else _size):
                sizes.setdefault(inode, size)
                if len(sizes) > self._files:
                    return Limit.FILES
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            return Limit.FILES
        return Limit.DISK if sum(sizes.values()) > self.bytes else None

    def _sizes(self, threads: list[Path], measure: Measure) -> Iterator[tuple[int, int]]:
        for _, status in walk(self._root):
            yield status.st_ino, measure(status)
        # All threads share their files and memory, but one that has ended shows neither.
        for thread in threads:
            with suppress(*GONE):
                mappings = (thread / "maps").read_bytes()
                if mappings:
                    yield from _deleted_but_open(thread)
                    yield from self._deleted_but_mapped(mappings)
                    return

    def _deleted_but_mapped(self, mappings: bytes) -> Iterator[tuple[int, int]]:
        """With no descriptor left, such a file's size is unknown, so it counts as the most that it may be."""
        secret_name = os.fsencode(self._root.name)
        for mapping in mappings.split(b"\n"):
            if secret_name in mapping and mapping.endswith(b" (deleted)"):
                yield int(mapping.split()[4]), self.bytes


def _page_table_bytes(threads: list[Path]) -> int:
    for thread in threads:
        with suppress(*GONE):
            found = re.search(rb"^VmPTE:\s*(\d+) kB", (thread / "status").read_bytes(), re.MULTILINE)
            if found:
                return int(found[1]) << 10
    return 0


def _deleted_but_open(thread: Path) -> Iterator[tuple[int, int]]:
    for descriptor in (thread / "fd").iterdir():
        with suppress(FileNotFoundError):
            status = descriptor.stat()
            if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                yield status.st_ino, _room(status)


def _size(status: os.stat_result) -> int:
    """At the end holes count too, since the file is read back whole."""
    return max(status.st_size, _room(status))


def _room(status: os.stat_result) -> int:
    return status.st_blocks * 512
