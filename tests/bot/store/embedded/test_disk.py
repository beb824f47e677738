"""How often the append-only file is rewritten."""

import asyncio
from types import SimpleNamespace

import pytest

from bot import app
from bot.store.embedded import disk


class Enough(Exception):
    pass


@pytest.mark.parametrize("seconds", [2, 30])
async def test_unasked_rewrites_take_a_twentieth_of_a_busy_bots_time_at_most(monkeypatch, seconds):
    clock, starts = SimpleNamespace(now=0.0), []

    async def sleep(delay):
        clock.now += max(0, delay)

    async def erasures(_):
        return str(clock.now)

    async def rewrite(_):
        starts.append(clock.now)
        if len(starts) == 3:
            raise Enough
        clock.now += seconds
        runtime.disk.behind.set()
        return ""

    monkeypatch.setattr(asyncio, "sleep", sleep)
    monkeypatch.setattr(disk, "monotonic", lambda: clock.now)
    monkeypatch.setattr(disk, "_rewrite", rewrite)
    runtime = SimpleNamespace(
        settings=SimpleNamespace(redis_url=""), disk=disk.Disk(), database=SimpleNamespace(read=erasures)
    )
    runtime.disk.behind.set()
    with pytest.raises(Enough):
        await app._purge_disk(runtime)
    assert starts[0] <= 5
    assert 20 * seconds <= round(starts[2] - starts[1], 6) <= 20 * seconds + 5
