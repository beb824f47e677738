"""Measures what no rlimit bounds for one process: its disk in all, its count of files and its threads."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agent.isolation.sandbox.folder import walk
from agent.isolation.sandbox.job import Limit, Limits

LIBRARIES_PAGE_TABLES = 4 << 20
# What /proc gives for a thread that has ended.
GONE = (FileNotFoundError, ProcessLookupError, PermissionError)

Measure = Callable[[os.stat_result], int]
Counted = tuple[Hashable, int]  # what tells one file from another, and its size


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
        threads = _threads(pid) if pid else []
        if len(threads) > self._threads:
            return Limit.THREADS
        if _page_table_bytes(threads) > self._page_tables:
            return Limit.MEMORY
        counted = set()
        total = 0
        try:
            for key, size in self._sizes(threads, _room if pid else _size):
                if key not in counted:
                    counted.add(key)
                    total += size
                if len(counted) > self._files:
                    return Limit.FILES
                if total > self.bytes:
                    return Limit.DISK
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            return Limit.FILES
        return None

    def used_by_all(self) -> int:
        """Of the whole file system."""
        return shutil.disk_usage(self._root).used

    def exceeded_unseen(self, pid: int, used_before: int) -> bool:
        """A write goes on after another thread has deleted and closed its file, and no list shows that file.

        Others use the file system too, so this is asked only while the process fails to stop.
        """
        return self.used_by_all() - used_before > self.bytes and len(_threads(pid)) > 1

    def _sizes(self, threads: list[Path], measure: Measure) -> Iterator[Counted]:
        for _, status in walk(self._root):
            yield status.st_ino, measure(status)
        # All threads share their files and memory, but one that has ended shows neither.
        for thread in threads:
            # By lines, since long paths can make this list far larger than the memory limit.
            with suppress(*GONE), (thread / "maps").open("rb") as mappings:
                if mappings.peek():
                    yield from self._deleted_but_open(thread)
                    yield from self._deleted_but_mapped(mappings)
                    return

    def _deleted_but_open(self, thread: Path) -> Iterator[Counted]:
        for descriptor in (thread / "fd").iterdir():
            with suppress(FileNotFoundError):
                status = descriptor.stat()
                if status.st_nlink:
                    continue
                yield status.st_ino, _room(status)
                # It keeps the folders above it too, and those may all be deleted.
                above = descriptor.readlink().parents
                for level in range(len(above) - len(self._root.parts) - 1):
                    yield (status.st_ino, level), 0

    def _deleted_but_mapped(self, mappings: Iterable[bytes]) -> Iterator[Counted]:
        """With no descriptor left, such a file's size is unknown, so it counts as the most that it may be."""
        secret_name = os.fsencode(self._root.name)
        for mapping in mappings:
            if secret_name in mapping and mapping.endswith(b" (deleted)\n"):
                yield int(mapping.split()[4]), self.bytes


def _threads(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


def _page_table_bytes(threads: list[Path]) -> int:
    for thread in threads:
        with suppress(*GONE):
            found = re.search(rb"^VmPTE:\s*(\d+) kB", (thread / "status").read_bytes(), re.MULTILINE)
            if found:
                return int(found[1]) << 10
    return 0


def _size(status: os.stat_result) -> int:
    """At the end holes count too, since the file is read back whole."""
    return max(status.st_size, _room(status))


def _room(status: os.stat_result) -> int:
    return status.st_blocks * 512
