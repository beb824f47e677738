"""The system calls that confined code may make. All others fail."""

import errno
import fcntl
import mmap
import os
import resource
import signal
import termios
import time
from contextlib import suppress

from seccompy import Action, ArgCmp, CmpOp, Filter, syscall_nr

# Landlock decides which paths these may open or change.
FILES = """
    read readv pread64 write writev pwrite64 lseek ftruncate close dup dup2 dup3 pipe pipe2
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename renameat
"""
MEMORY = "brk munmap mremap mprotect msync"
# Not epoll: no limit here counts its watches, and they come out of a quota that the program needs too.
WAITING = "poll ppoll select pselect6 nanosleep pause sched_yield restart_syscall"
ITSELF = """
    exit exit_group getpid gettid getppid getuid geteuid getgid getegid getrusage times set_robust_list rseq
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack alarm setitimer getitimer
"""
FACTS = "gettimeofday time getrandom uname sysinfo getcpu"

# Landlock does not guard a file's mode or owner. Neither is kept, but `shutil.copy` must seem to set them.
# Nor is there anything to make durable, or another process to lock out.
IGNORED = "chmod fchmod fchmodat chown fchown lchown fchownat fsync fdatasync flock"
# These would fail anyway, but "not permitted" tells the code's author more than "not implemented".
FORBIDDEN = """
    socket socketpair fork vfork clone execve execveat kill tgkill link linkat symlink symlinkat mknod mknodat
    open openat truncate mmap prlimit64 setpriority sched_setaffinity utimensat fcntl
"""
UNSUPPORTED = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr"

# From linux/sched.h: VM, FS, FILES, SIGHAND and THREAD. So threads share one memory and one table of files.
CLONE_A_THREAD = 0x100 | 0x200 | 0x400 | 0x800 | 0x10000
# SYSVSEM, SETTLS, PARENT_SETTID, CHILD_CLEARTID and DETACHED, which a C library may add.
CLONE_OPTIONS = 0x40000 | 0x80000 | 0x100000 | 0x200000 | 0x400000
# From linux/futex.h: WAIT, WAKE, REQUEUE, CMP_REQUEUE, WAKE_OP, WAIT_BITSET and WAKE_BITSET.
FUTEX_OPERATIONS = (0, 1, 3, 4, 5, 9, 10)
FUTEX_OPERATION_BITS = 0x7F
ALL_BITS = (1 << 64) - 1


def allow_list(pid: int) -> Filter:
    """The first rule that fits a call decides it."""
    rules = Filter(default=Action.ERRNO | errno.ENOSYS)  # on ENOSYS, a C library tries an older call
    for name in _native(FILES, MEMORY, WAITING, ITSELF, FACTS):
        rules.allow(name)
    for name in _native(IGNORED):
        rules.errno(name, 0)
    _allow_opening(rules)
    _allow_descriptors(rules)
    _allow_memory(rules)
    _allow_own_process(rules, pid)
    for name in _native(FORBIDDEN):
        rules.errno(name, errno.EPERM)
    for name in _native(UNSUPPORTED):
        rules.errno(name, errno.ENOTSUP)
    return rules


def _allow_opening(rules: Filter) -> None:
    """Landlock checks an open by its reading and writing, so one that does neither is refused.

    Before its third version it also lets a file that is opened for reading be truncated.
    """
    mode = os.O_RDONLY | os.O_WRONLY | os.O_RDWR | os.O_PATH
    for name in _native("open openat"):
        flags = 1 if name == "open" else 2
        rules.allow(name, args=[_bits(flags, mode | os.O_TRUNC, os.O_RDONLY)])
        rules.allow(name, args=[_bits(flags, mode, os.O_WRONLY)])
        rules.allow(name, args=[_bits(flags, mode, os.O_RDWR)])
    rules.allow("renameat2", args={4: 0})
    # Given times are ignored, as modes are. With none the call fails, and then `Path.touch` creates its file.
    rules.errno("utimensat", 0, args=[ArgCmp(2, CmpOp.NE, 0)])


def _allow_descriptors(rules: Filter) -> None:
    """Other commands could signal a process, watch a folder, enlarge a pipe or change a file's attributes."""
    for command in (fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD):
        rules.allow("fcntl", args={1: command})
    for command in (fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_GETLK):
        rules.allow("fcntl", args={1: command})
    for command in (fcntl.F_SETLK, fcntl.F_SETLKW):
        rules.errno("fcntl", 0, args={1: command})
    for command in (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO):
        rules.allow("ioctl", args={1: command})
    rules.errno("ioctl", errno.ENOTTY)


def _allow_memory(rules: Filter) -> None:
    """Shared anonymous memory stays whole while one page of it is mapped, so it would escape the limit."""
    rules.allow("mmap", args=[_bits(3, mmap.MAP_SHARED, 0)])
    rules.allow("mmap", args=[_bits(3, mmap.MAP_ANONYMOUS, 0)])
    for advice in (mmap.MADV_DONTNEED, mmap.MADV_FREE, mmap.MADV_HUGEPAGE):
        rules.allow("madvise", args={2: advice})
    rules.errno("madvise", errno.EINVAL)


def _allow_own_process(rules: Filter, pid: int) -> None:
    rules.allow("clone", args=[_bits(0, ALL_BITS & ~CLONE_OPTIONS, CLONE_A_THREAD)])
    for operation in FUTEX_OPERATIONS:
        rules.allow("futex", args=[_bits(1, FUTEX_OPERATION_BITS, operation)])
    for name, number in (("kill", 1), ("tgkill", 2)):
        # Any signal but SIGCONT, which would undo the keeper's stop.
        for lowest, highest in ((0, signal.SIGCONT - 1), (signal.SIGCONT + 1, signal.SIGRTMAX)):
            within = [ArgCmp(number, CmpOp.GE, lowest), ArgCmp(number, CmpOp.LE, highest)]
            rules.allow(name, args=[ArgCmp(0, CmpOp.EQ, pid), *within])
    rules.allow("sched_getaffinity", args={0: 0})
    rules.allow("prlimit64", args={0: 0, 2: 0})  # its own limits, and only to read them
    rules.allow("prlimit64", args={0: 0, 1: resource.RLIMIT_STACK})  # the memory limit covers the stack
    # The other clocks have negative numbers, and tell the CPU time of any process.
    for name in ("clock_gettime", "clock_getres", "clock_nanosleep"):
        rules.allow(name, args=[ArgCmp(0, CmpOp.LE, time.CLOCK_TAI)])


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)


def _native(*lists: str) -> list[str]:
    """aarch64 has only the newer form of some calls, such as `openat` for `open`."""
    names = []
    for name in " ".join(lists).split():
        with suppress(ValueError):
            syscall_nr(name)
            names.append(name)
    return names
