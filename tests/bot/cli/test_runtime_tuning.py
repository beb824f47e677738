import asyncio
import gc
import subprocess
import sys
import weakref

import pytest

from bot.cli import runtime_tuning

PROGRAM = """
import sys
from bot.cli.runtime_tuning import UNUSED_EXTRAS, import_without_extras
import_without_extras(*UNUSED_EXTRAS)
import bot.app
print(*sys.modules)
import cryptography.x509
"""
EXTRAS = {"click", "cryptography", "opentelemetry", "pygments", "pytz", "rich"}
LOADED_WHEN_USED = {"PIL", "genai_prices", "lxml", "markdown_it", "matplotlib", "mcp", "starlette", "yaml"}


@pytest.mark.slow
def test_the_bot_starts_without_heavy_libraries_and_can_load_them_later():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
    assert "bot.app" in loaded
    assert not (EXTRAS | LOADED_WHEN_USED) & set(loaded)


async def test_garbage_that_is_too_little_to_set_the_collector_off_is_freed_by_the_clock(monkeypatch):
    class Knot:
        def __init__(self):
            self.itself = self

    monkeypatch.setattr(runtime_tuning, "SECONDS_BETWEEN_COLLECTIONS", 0.01)
    usual, freed, collecting = (
        gc.get_threshold(),
        asyncio.Event(),
        asyncio.create_task(runtime_tuning.collect_seldom()),
    )
    await asyncio.sleep(0)
    knots = [Knot() for _ in range(10 * usual[0])]
    watch = weakref.ref(knots[0], lambda _: freed.set())
    del knots
    assert watch()
    await freed.wait()
    collecting.cancel()
    await asyncio.wait([collecting])
    assert gc.get_threshold() == usual
