"""Times each command, tool and kind of attachment, on a small and a large input, and lists the worst first.

python -m benchmarks.everything.run                       # the whole table
python -m benchmarks.everything.run 'library.*pdf|/export'  # the cases whose "INTERFACE NAME" has a match
"""

import argparse
import asyncio
import re
import sys
import traceback
from dataclasses import dataclass

from benchmarks.everything import library, telegram, terminal
from benchmarks.everything.coverage import untimed
from benchmarks.everything.inputs import Sample, Unavailable
from benchmarks.everything.scene import Timing, staged

INTERFACES = {"telegram": telegram.CASES, "terminal": terminal.CASES, "library": library.CASES}
HEADING = (
    "| Case | Through | Small input | ms | CPU, ms | Large input | ms | CPU, ms |\n"
    "|---|---|---|--:|--:|---|--:|--:|"
)


@dataclass
class Row:
    name: str
    interface: str
    sizes: list[tuple[str, Timing]]

    @property
    def worst(self):
        return max(timing.seconds for _, timing in self.sizes)

    def __str__(self):
        cells = (
            f"{label} | {t.seconds * 1000:,.0f} | {t.cpu_seconds * 1000:,.0f}" for label, t in self.sizes
        )
        return f"| {self.name} | {self.interface} | {' | '.join(cells)} |"


async def _timed(scene, case, sample):
    scene.lines.clear()
    scene.timing = None
    await case(scene, sample)
    assert scene.timing, "nothing was timed"
    return sample.label, scene.timing


async def measure(pattern, seed, scale):
    """The rows, worst first, and the cases that gave a wrong result."""
    rows, failed = [], []
    for interface, cases in INTERFACES.items():
        if not (chosen := [name for name in cases if re.search(pattern, f"{interface} {name}")]):
            continue
        async with staged() as scene:
            for name in chosen:
                try:
                    samples = Sample(f"{seed} {name}", None), Sample(f"{seed} {name} large", scale)
                    rows.append(Row(name, interface, [await _timed(scene, cases[name], s) for s in samples]))
                    print(rows[-1], file=sys.stderr)
                except Unavailable as reason:
                    print(f"Not timed: {interface} {name}. {reason}.")
                except Exception:
                    failed.append(f"{interface} {name}")
                    print(f"{failed[-1]} failed. {traceback.format_exc(-2)}", file=sys.stderr)
    return sorted(rows, key=lambda row: -row.worst), failed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", metavar="PATTERN")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--scale", type=float, default=1, help="of the large inputs; over 1, some meet a limit"
    )
    options = parser.parse_args()
    if missing := untimed([name for cases in INTERFACES.values() for name in cases]):
        sys.exit(f"There is no case for: {', '.join(missing)}")
    rows, failed = asyncio.run(measure(options.pattern, options.seed, options.scale))
    print(HEADING, *rows, sep="\n")
    if failed or not rows:
        sys.exit(f"These gave a wrong result: {', '.join(failed)}" if failed else "No case was timed.")


if __name__ == "__main__":
    main()
