"""What one heavy chat costs the others in time, and the process in memory."""

import asyncio
from pathlib import Path

from benchmarks.speed import bots, heavy
from benchmarks.speed.rows import scaled
from benchmarks.speed.stage import Script, staged

PAUSE_SECONDS = 0.02
LARGE_CONTEXT = "128000"  # so that each read gives many pages


async def _longest_wait(stage, work):
    """From a question to its answer, of new chats that ask one after another for as long as it lasts."""
    waits = []
    async with asyncio.TaskGroup() as group:
        working = group.create_task(work())
        while not working.done():
            waits.append((await stage.ask(Script())).answered)
            await asyncio.sleep(PAUSE_SECONDS)
    await stage.quiet()
    return max(waits)


async def neighbours(_, size):
    row = "Longest wait of other chats beside"
    async with staged("ours", CONTEXT_TOKENS=LARGE_CONTEXT, **bots.HIGH_CAPS) as stage:
        yield f"{row} nothing, s", "ours", await _longest_wait(stage, lambda: asyncio.sleep(3 * size))
        for workload in (heavy.reads, heavy.answer, heavy.chart):
            name, work = workload(heavy.Chat(stage), size)
            yield f"{row} {name}, s", "ours", await _longest_wait(stage, work)
        await (chat := heavy.Chat(stage)).fill(scaled(100_000, size))
        for workload in (heavy.export, heavy.search):
            name, work = workload(chat, size)
            yield f"{row} {name}, s", "ours", await _longest_wait(stage, work)


def _peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


async def export(_, size):
    """Each on a new bot, since a process keeps some of the memory that it has once had."""
    for turns in (scaled(25_000, size), scaled(100_000, size)):
        async with staged("ours") as stage:
            await (chat := heavy.Chat(stage)).fill(turns)
            before = bots.megabytes([stage.pid], "Rss")
            exported, row = await chat.export(), f"/export of {turns:,} turns"
            yield f"{row}: its files, MB", "ours", exported / 1e6
            yield (
                f"{row}: the process's peak memory above idle, MB",
                "ours",
                _peak_megabytes(stage.pid) - before,
            )
