"""Print the saved results as a Markdown table. Its one argument is their folder, if not the usual one."""

import json
import math
import sys
from pathlib import Path

from benchmarks.quality import bfcl
from benchmarks.quality.run import RESULTS

TOOL_KINDS = [*bfcl.SETS, "two steps"]
OTHER_KINDS = ["everyday", "table", "classic"]
Z = 1.96  # for 95%


def table(folder: Path) -> str:
    heading = ["Model", "Contestant", "Tool cases", *map(str.capitalize, [*TOOL_KINDS, *OTHER_KINDS])]
    lines = [heading, ["---"] * len(heading)]
    for path in sorted(folder.glob("*.jsonl")):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        overall = _share([row["right"] for row in rows if row["kind"] in TOOL_KINDS])
        by_kind = [[row["right"] for row in rows if row["kind"] == kind] for kind in TOOL_KINDS + OTHER_KINDS]
        counts = [f"{sum(marks)}/{len(marks)}" if marks else "" for marks in by_kind]
        lines.append([*path.stem.rsplit(" ", 1), overall, *counts])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _share(marks: list[bool]) -> str:
    """The share that is right, with Wilson's interval."""
    if not marks:
        return ""
    count = len(marks)
    right = sum(marks)
    middle = (right + Z**2 / 2) / (count + Z**2)
    margin = Z * math.sqrt(right * (count - right) / count + Z**2 / 4) / (count + Z**2)
    return f"{right / count:.0%} ({abs(middle - margin):.0%} to {middle + margin:.0%})"


if __name__ == "__main__":
    print(table(Path(sys.argv[1]) if len(sys.argv) > 1 else RESULTS / "reported"))
