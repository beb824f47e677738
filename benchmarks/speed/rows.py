"""The workloads. Each yields (measure, bot, figure); `size` scales its counts."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from statistics import median

from benchmarks.speed import bots, stored
from benchmarks.speed.stage import Script, staged

ONE_TOOL = Script(delay=0.2)
STREAMED = Script("word " * 119 + "word", delay=0.5, pace=1 / 40)
PARAGRAPH = (
    "## A heading\n\nSome **bold** words, some `code` and a [link](https://example.com/page), in a sentence "
    "that goes on for about as long as a model's sentences do.\n\n- One point.\n- Another, with *stress*.\n\n"
)


def scaled(count, size):
    return max(1, round(count * size))


def p95(values):
    return sorted(values)[math.ceil(len(values) * 0.95) - 1]


async def start(names, size):
    """Memory is read twice, since a bot may load much of itself only for its first question."""
    for name in names:
        runs = []
        for _ in range(1 + scaled(3, size)):  # the first compiles bytecode
            async with staged(name, warm=False) as stage:
                unused = bots.megabytes(bots.family(stage.pid))
                await stage.ask(Script())
                await stage.quiet()
                runs.append((stage.start_seconds, unused, bots.megabytes(bots.family(stage.pid))))
        seconds, unused, used = map(median, zip(*runs[1:], strict=True))
        yield "Start to the first poll, s", name, seconds
        yield "Idle memory before any question, MB", name, unused
        yield "Idle memory after one question, MB", name, used


async def question(names, size):
    """The bots take turns, so that a slow spell of the machine hits them alike."""
    async with AsyncExitStack() as stack:
        stages = {name: await stack.enter_async_context(staged(name)) for name in names}
        turns = {name: [] for name in names}
        for _ in range(scaled(15, size)):
            for name, stage in stages.items():
                turns[name].append(await stage.ask(ONE_TOOL))
                await stage.quiet()
    for name, taken in turns.items():
        yield "One question: first message, ms", name, 1000 * median(turn.first for turn in taken)
        yield "One question: time added, ms", name, 1000 * median(turn.added for turn in taken)


async def _burst(name, chats):
    async with staged(name) as stage:
        people = [stage.telegram.person() for _ in range(chats)]
        before, fakes, began = stage.cpu_seconds(), time.process_time(), time.monotonic()
        stage.telegram.calls.clear()
        results = await asyncio.gather(*(stage.ask(STREAMED, p) for p in people), return_exceptions=True)
        busy = (time.process_time() - fakes) / (time.monotonic() - began)
        await stage.quiet()
        own, helpers = (after - earlier for after, earlier in zip(stage.cpu_seconds(), before, strict=True))
        turns = [result for result in results if not isinstance(result, BaseException)]
        shown = len(stage.telegram.calls_to("sendMessage") + stage.telegram.calls_to("editMessageText"))
        return {
            "answered": len(turns),
            "429s": stage.floods(),
            "p95 to the answer, s": p95([turn.answered for turn in turns]),
            "CPU a turn, ms": 1000 * (own + helpers) / chats,
            "of that in Redis and helpers, ms": 1000 * helpers / chats,
            "sends and edits a turn": shown / chats,
            "memory, MB": bots.megabytes(bots.family(stage.pid)),
            "p95 of the model's own time, s": p95([turn.model_busy for turn in turns]),
            "the fakes' share of a core, %": 100 * busy,
        }


async def _bursts(name, chats, times):
    runs = [await _burst(name, chats) for _ in range(times)]
    for measure in runs[0]:
        pick = {"answered": min, "429s": max}.get(measure, median)
        yield f"{chats:,} chats: {measure}", name, pick(run[measure] for run in runs)


async def crowd(names, size):
    for name in names:
        async for figure in _bursts(name, scaled(200, size), 1 if name == "nanobot" else scaled(3, size)):
            yield figure


async def thousand(_, size):
    async for figure in _bursts("ours", scaled(1000, size), 1):
        yield figure


async def history(_, size):
    """Three bots take turns, each on a server of its own."""
    turns, chats, samples = scaled(10_000, size), scaled(100_000, size), 15
    async with staged("ours") as empty, staged("ours") as long, staged("ours") as full:
        people = await stored.long_chats(long, turns, samples)
        await stored.idle_chats(full, chats)
        added = {empty: [], long: [], full: []}
        for stage in added:
            await stored.at_rest(stage)
        for person in people:
            for stage, times in added.items():
                times.append((await stage.ask(ONE_TOOL, person if stage is long else None)).added)
                await stage.quiet()
    yield "Time added in a new chat on an empty server, ms", "ours", 1000 * median(added[empty])
    yield f"Time added in a chat of {turns:,} turns, ms", "ours", 1000 * median(added[long])
    yield f"Time added beside {chats:,} idle chats, ms", "ours", 1000 * median(added[full])


async def length(_, size):
    """Ten at once, so that idle ticking hardly counts. A still longer answer would come as a file."""
    async with staged("ours") as stage:
        await stage.ask(Script(PARAGRAPH))
        for characters in (scaled(1500, size), scaled(15_000, size)):
            script = Script((PARAGRAPH * characters)[:characters], chunk=4, pace=0.001)
            await stage.quiet()
            before = sum(stage.cpu_seconds())
            await asyncio.gather(*(stage.ask(script) for _ in range(10)))
            await stage.quiet()
            spent = sum(stage.cpu_seconds()) - before
            yield f"CPU for an answer of {characters:,} characters, ms", "ours", 100 * spent


async def endurance(_, size):
    """Twenty at a time, from so many chats that none waits for its flood budget."""
    tenth = scaled(2000, size)
    async with staged("ours", **bots.HIGH_CAPS) as stage:
        people = [stage.telegram.person() for _ in range(tenth)]

        async def keep_asking(askers):
            for person in askers:
                await stage.ask(Script(), person)

        before, began, memory = stage.cpu_seconds(), time.monotonic(), []
        for _ in range(10):
            askers = iter(people)
            await asyncio.gather(*(keep_asking(askers) for _ in range(20)))
            memory.append(bots.megabytes([stage.pid], "Rss"))
            stage.telegram.calls.clear()
        seconds, after = time.monotonic() - began, stage.cpu_seconds()
    row = f"{10 * tenth:,} turns"
    for done in (1, 5, 10):
        yield f"{row}: the process's memory after {done * tenth:,}, MB", "ours", memory[done - 1]
    yield f"{row}: turns a second", "ours", 10 * tenth / seconds
    yield f"{row}: the process's CPU a turn, ms", "ours", 100 * (after[0] - before[0]) / tenth
    yield f"{row}: Redis's CPU a turn, ms", "ours", 100 * (after[1] - before[1]) / tenth


async def pacing(_, size):
    """Each answer fills two messages, and each question follows the answer before it at once."""
    chunks = scaled(400, size)
    script = Script("A longer chunk. " * chunks, chunk=16, pace=1 / 40)
    async with staged("ours") as stage:
        person, group = stage.telegram.person(), stage.telegram.group()
        turns = [await stage.ask(script, person, group) for _ in range(3)]
        yield "Three long answers in a group: 429s", "ours", stage.floods()
        yield "Three long answers in a group: worst delay, s", "ours", max(turn.added for turn in turns)


ROWS = {row.__name__: row for row in (start, question, crowd, thousand, history, length, endurance, pacing)}
