"""Print the saved results as Markdown tables. Its one argument is their folder, if not the usual one."""

import json
import sys
from pathlib import Path
from statistics import mean

from benchmarks.quality.harness import RESULTS

KINDS = ["arithmetic", "look-up", "two steps", "no tool"]
TOOL_USE = {"Tool use": KINDS} | {kind.capitalize(): [kind] for kind in KINDS}
GSM8K = {"GSM8K": ["gsm8k"]}


def table(folder: Path, columns: dict[str, list[str]]) -> str:
    """`columns` gives the kinds of question that each score counts. Tokens are means over those kinds."""
    counted = {kind for kinds in columns.values() for kind in kinds}
    lines = [["Contestant", *columns, "Tokens in", "Tokens out"], ["---"] * (len(columns) + 3)]
    for path in sorted(folder.glob("*.jsonl")):
        if rows := [row for row in map(json.loads, path.read_text().splitlines()) if row["kind"] in counted]:
            marks = [[row["right"] for row in rows if row["kind"] in kinds] for kinds in columns.values()]
            means = [mean(row[key] for row in rows) for key in ("input_tokens", "output_tokens")]
            lines.append([path.stem, *(f"{sum(m)}/{len(m)}" for m in marks), *(f"{m:,.0f}" for m in means)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else RESULTS
    print(table(folder, TOOL_USE), table(folder, GSM8K), sep="\n\n")
