"""Whether this system has what the sandbox rests on. Asking starts nothing."""

import platform
import sys

MACHINES = ("x86_64", "aarch64")


def lack() -> str | None:
    """What is missing and how to get it."""
    if sys.platform != "linux":
        return "The sandbox needs Linux. On this system, run the program in Docker or a virtual machine."
    if platform.machine() not in MACHINES or sys.maxsize < 1 << 32:
        return "The sandbox needs a 64-bit Python on x86_64 or aarch64."
    import landlockpy
    import seccompy

    try:
        has_landlock = landlockpy.supported()
        has_seccomp = seccompy.supported()
    except OSError as error:
        return (
            f"Landlock or seccomp is forbidden here ({error.strerror}). Let the container or service make "
            "the system calls landlock_* and seccomp, as a current Docker does by default."
        )
    if not has_landlock:
        return (
            "The kernel offers no Landlock. It needs Linux 5.13 or later, with landlock in the boot option "
            "lsm=. A container must also allow the system calls landlock_*, as a current Docker does."
        )
    if not has_seccomp:
        return "The kernel offers no seccomp filters. Use one that was built with CONFIG_SECCOMP_FILTER."
    return None
