"""Times search_history and /export's files in one long chat, and weighs the index.

    uv run python -m benchmarks.search [TURNS ...]

docs/performance.md has the method.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

from agent import Context
from agent.transcript import Question, Reply
from bot.chat import Person, Place
from bot.features.history import export
from bot.features.search import FEATURE, index, search_history
from bot.store import conversations
from bot.store.database import open_database
from bot.store.embedded.server import embedded_server
from bot.store.ops import reply

PLACE = Place.private_chat(1)
SEARCHES = 200
WORDS = 30_000
SYLLABLES = {
    "en": [c + v for c in "bdfgklmnprstvz" for v in "aeiou"],
    "ru": [c + v for c in "бвгдзклмнпрстх" for v in "аеиоу"],
    "zh": [chr(0x4E00 + 7 * n) for n in range(2500)],
}


class Speech:
    """Made-up words with Zipf's frequencies, from rank 30: the ranking drops the commonest words."""

    def __init__(self):
        self.draw = draw = random.Random(1)
        self.weights = list(accumulate(1 / rank for rank in range(30, 30 + WORDS)))
        self.words = {
            language: ["".join(draw.choices(parts, k=2 if language == "zh" else 3)) for _ in range(WORDS)]
            for language, parts in SYLLABLES.items()
        }

    def language(self):
        return self.draw.choice(["en", "en", "ru", "zh"])

    def say(self, language, count):
        words = self.draw.choices(self.words[language], cum_weights=self.weights, k=count)
        return ("" if language == "zh" else " ").join(words)


async def fill(database, speech, turns):
    for start in range(0, turns, 200):
        entries = []
        for number in range(start, min(start + 200, turns)):
            language, at = speech.language(), "Monday 2026-03-02 12:00 Europe/Oslo"
            asked = Question(speech.say(language, 12), time=at, author_id=1, id=str(10**8 + number))
            entries += [asked, Reply(speech.say(language, 50))]
        await database.run(*conversations.append(PLACE, entries, 1))


@asynccontextmanager
async def neighbour(database):
    """Gives a list of how long each small read of another chat took, with the loop's delay."""
    waits = [0.0]

    async def keep_reading():
        while True:
            due = time.perf_counter() + 0.005
            await asyncio.sleep(0.005)
            await database.read(reply("GET", "other"))
            waits.append(time.perf_counter() - due)

    task = asyncio.create_task(keep_reading())
    yield waits
    task.cancel()


async def megabytes(database, pattern):
    keys = await database.client.keys(database.prefix + pattern)
    return sum([await database.client.memory_usage(key, samples=0) for key in keys]) / 1e6


async def export_all(caller):
    plan, position = await export._plan(caller, 0), 0
    job = export.Export(PLACE, caller.person)
    while position := (await export._next_file(caller, replace(job, position=position), plan))[1]:
        pass


async def measure(database, turns):
    speech = Speech()
    await fill(database, speech, turns)
    runtime = SimpleNamespace(database=database, features=[])
    caller = SimpleNamespace(place=PLACE, person=Person(1, "Ann"), runtime=runtime)
    context = Context(
        env=SimpleNamespace(lease=SimpleNamespace(database=database), caller=caller), room=16_000
    )
    async with neighbour(database) as beside_indexing:
        began = time.perf_counter()
        await index.catch_up(database, PLACE, float("inf"))
        indexing = time.perf_counter() - began
    sizes, times = [await megabytes(database, f"{kind}:*") for kind in ("history", "index")], []
    async with neighbour(database) as beside_searches:
        for _ in range(SEARCHES):
            await fill(database, speech, 1)  # as in a chat, each search has a new turn to index
            query, began = speech.say(speech.language(), 4), time.perf_counter()
            await search_history.run({"query": query}, context)
            times.append(1000 * (time.perf_counter() - began))
    async with neighbour(database) as beside_export:
        await export_all(caller)
    tracemalloc.start()
    await export_all(caller)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    waits = " / ".join(f"{1000 * max(w):.0f}" for w in (beside_indexing, beside_searches, beside_export))
    search = f"{statistics.median(times):.0f} / {statistics.quantiles(times, n=20)[-1]:.0f}"
    print(
        f"| {turns:,} | {sizes[0]:.1f} | {sizes[1]:.1f} | {indexing:.1f} | {search} | {waits} | {peak:.0f} |",
        flush=True,
    )


async def main(sizes):
    print(
        "| Turns | History, MB | Index, MB | Indexing it all, s | Search, median / p95, ms "
        "| Another chat's longest wait beside indexing / searches / export, ms | Export's memory, MB |"
    )
    print("|--:" * 7 + "|")
    for turns in sizes:
        with tempfile.TemporaryDirectory() as folder:
            async with (
                embedded_server(Path(folder)) as url,
                open_database(url, 1, timeout=60, lua=FEATURE.storage.lua) as database,
            ):
                await measure(database, turns)


if __name__ == "__main__":
    asyncio.run(main(list(map(int, sys.argv[1:])) or [1000, 10_000, 100_000]))
