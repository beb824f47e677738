"""Keeps the process quick to start and light to run."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# What a library loads if it finds it installed, for parts of itself that the bot never uses.
UNUSED_EXTRAS = {
    "httpx": ("httpx._main",),  # its command line
    "telegram": ("cryptography", "pytz"),  # Passport, and an older kind of time zone
    "redis": ("cryptography", "opentelemetry"),  # OCSP, and its own metrics
}
# Python's 700 is less than one turn holds, so in a crowd it would scan living objects again and again.
OBJECTS_BETWEEN_COLLECTIONS = 20_000
# Beside a busy thread, the event loop waits this long after each of its system calls. Python's is 5 ms.
THREAD_SWITCH_SECONDS = 0.0005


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
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def favour_the_event_loop() -> None:
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
