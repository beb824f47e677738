"""Takes from the calling process, for good, all that code has no need of."""

import ctypes
import math
import os
import resource
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from landlockpy import AccessFS, Ruleset, Scope

from agent.isolation.sandbox.job import Limits, SandboxError
from agent.isolation.sandbox.syscalls import allow_list

MAX_OPEN_FILES = 256
MAX_QUEUED_SIGNALS = 128  # they come out of a quota that all of a user's processes share

READ = AccessFS.READ_FILE | AccessFS.READ_DIR
WRITE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
# Nothing but plain files and folders can be made, so there is never a link or a device to follow.
ARRANGE = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER

PR_SET_PDEATHSIG = 1
CAPABILITY_VERSION_3 = 0x20080522
# CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH, with which root reads libraries in another user's home.
FILE_CAPABILITIES = 0b110

libc = ctypes.CDLL(None, use_errno=True)


def confine(readable: Iterable[Path], writable: Iterable[Path], limits: Limits, file_bytes: int) -> None:
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        raise SandboxError("a library started a thread, which the confinement would not cover")
    give_way()
    drop_capabilities()
    limit_resources(limits, file_bytes)
    limit_paths(readable, writable)
    limit_calls()


def die_with(parent: int) -> None:
    _checked(libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)))
    if os.getppid() != parent:
        os._exit(1)


def give_way() -> None:
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    with suppress(OSError):  # if memory runs out, Linux then kills this process first
        Path("/proc/self/oom_score_adj").write_text("1000")


def drop_capabilities() -> None:
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable: the low words, and then the high
    _checked(libc.capget(header, held))
    kept = held[0] & FILE_CAPABILITIES
    _checked(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def limit_resources(limits: Limits, file_bytes: int) -> None:
    loaded = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _lower(resource.RLIMIT_AS, loaded + (limits.megabytes << 20))
    _lower(resource.RLIMIT_FSIZE, file_bytes)
    _lower(resource.RLIMIT_NOFILE, MAX_OPEN_FILES)
    _lower(resource.RLIMIT_CPU, math.ceil(limits.seconds) + 1)  # of all threads together
    _lower(resource.RLIMIT_SIGPENDING, MAX_QUEUED_SIGNALS)
    # No dump fits in one byte. With 0, Linux would still start the program that dumps are piped to.
    _lower(resource.RLIMIT_CORE, 1)
    with suppress(OSError):  # a system that sends dumps to a socket ignores that limit
        Path("/proc/self/coredump_filter").write_text("0")


def limit_paths(readable: Iterable[Path], writable: Iterable[Path]) -> None:
    """The ruleset denies every right that this kernel's Landlock knows, except those granted here."""
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for path in readable:
            with suppress(FileNotFoundError):
                rules.allow_path(path, READ if path.is_dir() else AccessFS.READ_FILE)
        for folder in writable:
            rules.allow_path(folder, READ | WRITE | ARRANGE)
        rules.allow_path(os.devnull, AccessFS.READ_FILE | WRITE)
        rules.restrict()


def limit_calls() -> None:
    allow_list(os.getpid()).load()


def _lower(kind: int, value: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)
    resource.setrlimit(kind, (value, value))


def _checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
