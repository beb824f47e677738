"""Print the saved results as a Markdown table. Its one argument is their folder, if not the usual one."""

import json
import sys
from pathlib import Path

from benchmarks.quality.harness import RESULTS

KINDS = ["arithmetic", "look-up", "two steps", "no tool"]
COLUMNS = {"GSM8K": ["gsm8k"], "Tool use": KINDS} | {kind: [kind] for kind in KINDS}


def table(folder: Path) -> str:
    lines = [["Contestant", *COLUMNS, "Tokens in", "Tokens out"], ["---"] * (len(COLUMNS) + 3)]
    for path in sorted(folder.glob("*.jsonl")):
        if rows := [json.loads(line) for line in path.read_text().splitlines()]:
            marks = [[row["right"] for row in rows if row["kind"] in kinds] for kinds in COLUMNS.values()]
            means = [sum(row[key] for row in rows) / len(rows) for key in ("input_tokens", "output_tokens")]
            lines.append([path.stem, *(f"{sum(m)}/{len(m)}" for m in marks), *(f"{m:,.0f}" for m in means)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    print(table(Path(sys.argv[1]) if len(sys.argv) > 1 else RESULTS))
