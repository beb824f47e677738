"""Keeps the process quick to start and light to run."""

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

# What a library loads if it finds it installed, for parts of itself that the bot never uses.
UNUSED_EXTRAS = {
    "httpx": ("httpx._main",),  # its command line
    "telegram": ("cryptography", "pytz"),  # Passport, and an older kind of time zone
    "redis": ("cryptography", "opentelemetry"),  # OCSP, and its own metrics
}
OBJECTS_BETWEEN_COLLECTIONS, SECONDS_BETWEEN_COLLECTIONS = 100_000, 30.0
# Beside a busy thread, the event loop waits this long after each of its system calls. Python's is 5 ms.
THREAD_SWITCH_SECONDS = 0.0005
M_ARENA_MAX = -8  # from glibc's malloc.h


def import_without_extras(*libraries: str) -> None:
    """Whatever else needs an extra can still import it afterwards."""
    for library in libraries:
        hidden = [name for name in UNUSED_EXTRAS[library] if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            import_module(library)
        finally:
            for name in hidden:
                del sys.modules[name]


@contextmanager
def loading_for_good() -> Iterator[None]:
    """What exists by the block's end lives as long as the process, so the collector never scans it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def collect_seldom() -> None:
    """Until cancelled. At Python's own pace, the collector would scan a crowd's runs again and again.

    The clock sees to it that a little garbage, which may hold a failed run's files, does not stay for long.
    """
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_COLLECTIONS)
            young, older, _ = gc.get_count()
            if older or young > usual[0]:
                gc.collect()
    finally:
        gc.set_threshold(*usual)


def spare_address_space() -> None:
    """glibc reserves 64 MB for each thread's heap, so under `ulimit -v` a few tool calls would use all up."""
    if sys.platform != "linux":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        with suppress(AttributeError):  # musl has neither the function nor such heaps
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def favour_the_event_loop() -> None:
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
