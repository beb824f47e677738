"""How much memory the program has."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def memory() -> int:
    """In bytes: the machine's, or less where a container, a service or `ulimit` sets a limit."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits = [limit for limit in limits if limit != resource.RLIM_INFINITY]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # no such group is mounted, or it says "max"
            limits.append(int(file.read_text()))
    return min([physical, *limits])


def _limit_files() -> Iterator[Path]:
    """Of the process's cgroup and all above it. A container has its own group mounted as the root."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:  # version 2
                yield CGROUPS / level / "memory.max"
            elif "memory" in controllers.split(","):
                yield CGROUPS / "memory" / level / "memory.limit_in_bytes"
