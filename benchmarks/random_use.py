"""Several people use a real bot at random, and invariants are checked. The long form of tests/random_use.

python -m benchmarks.random_use SEED [SEED ...] [--actions 500]
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from bot.store.embedded.server import embedded_server
from tests.random_use.play import Breach, play_at_random, playing


async def passes(seed, actions):
    folder = Path(tempfile.mkdtemp(prefix=f"random-use-{seed}-"))
    try:
        async with embedded_server(folder) as url, playing(seed, url, folder, 7_100_000_000) as scene:
            await play_at_random(scene, actions)
    except Breach as breach:
        print(breach, flush=True)
        return False
    record = scene.record
    counts = {
        "messages": len(record.sent),
        "presses": len(record.presses),
        "requests": len(record.requests),
        "effects": len(record.effects),
        "erasures": len(record.erasures),
        "kills": len(scene.processes) - 1,
    }
    print(f"Seed {seed} passes:", ", ".join(f"{count} {name}" for name, count in counts.items()), flush=True)
    shutil.rmtree(folder)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", type=int, nargs="+", metavar="SEED")
    parser.add_argument("--actions", type=int, default=500, help="for each seed")
    options = parser.parse_args()
    failed = [seed for seed in options.seeds if not asyncio.run(passes(seed, options.actions))]
    sys.exit(f"These seeds failed: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
