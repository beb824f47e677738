"""Thinkaloud's overhead, beside a bare bot's and nanobot's. docs/performance.md has the method.

python -m benchmarks.speed.run                                    # the whole table
python -m benchmarks.speed.run crowd --bots ours bare --size 0.25  # one row, smaller
"""

import argparse
import asyncio
import gc
import os
import resource
import sys

from benchmarks.speed import bill, idle, neighbours, rows, trips
from benchmarks.speed.bots import BOTS, install_nanobot

ROWS = rows.ROWS | {
    row.__name__: row for row in (trips.trips, bill.bill, neighbours.neighbours, neighbours.export, idle.idle)
}
COMPARED = ("start", "question", "crowd", "bill")


def isolate():
    """Start again where only loopback exists, since nanobot reaches for outside hosts by default."""
    if not os.environ.get("SPEED_ISOLATED"):
        os.environ["SPEED_ISOLATED"] = "1"
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        command = [sys.executable, *sys.orig_argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *shell, *command])


def cell(figure):
    if figure is None:
        return ""
    return f"{figure:,.0f}" if isinstance(figure, int) or figure >= 100 else f"{figure:#.3g}"


async def measure(options):
    table = {}
    for row in options.rows or ROWS:
        async for what, bot, figure in ROWS[row](options.bots, options.size):
            table.setdefault(what, {})[bot] = figure
            print(f"{what} [{bot}] {cell(figure)}", file=sys.stderr)
        gc.collect()
    columns = [bot for bot in BOTS if any(bot in figures for figures in table.values())]
    print("| Measure |", " | ".join(BOTS[bot] for bot in columns), "|")
    print("|---|" + "--:|" * len(columns))
    for what, figures in table.items():
        print(f"| {what} |", " | ".join(cell(figures.get(bot)) for bot in columns), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument(
        "--bots", nargs="+", choices=BOTS, default=list(BOTS), help=f"for {', '.join(COMPARED)}"
    )
    parser.add_argument("--size", type=float, default=1, help="scales the counts of chats, turns and repeats")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row called {', '.join(unknown)}")
    if "nanobot" in options.bots and set(COMPARED) & set(options.rows or ROWS):
        install_nanobot()
    isolate()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.disable()  # a pause in the fakes would count against a bot
    asyncio.run(measure(options))


if __name__ == "__main__":
    main()
