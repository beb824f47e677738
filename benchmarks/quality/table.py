"""Print the saved results as a Markdown table. Its one argument is their folder, if not the usual one."""

import json
import sys
from pathlib import Path
from statistics import mean

from benchmarks.quality.questions import TOOL_KINDS
from benchmarks.quality.run import RESULTS

SCORES = {"Tool questions": TOOL_KINDS, "Two steps": ["two steps"], "Everyday": ["everyday"]}
SCORES |= {"Follow-ups": ["follow-up"], "GSM8K": ["gsm8k"]}


def table(folder: Path) -> str:
    """Tokens are means over the tool questions."""
    lines = [["Model", "Contestant", *SCORES, "Tokens in", "Tokens out"], ["---"] * (len(SCORES) + 4)]
    for path in sorted(folder.glob("*.jsonl")):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        marks = [[row["right"] for row in rows if row["kind"] in kinds] for kinds in SCORES.values()]
        scores = [f"{sum(mark)}/{len(mark)}" if mark else "" for mark in marks]
        used = [(row["input_tokens"], row["output_tokens"]) for row in rows if row["kind"] in TOOL_KINDS]
        means = [f"{mean(column):,.0f}" for column in zip(*used, strict=True)] or ["", ""]
        lines.append([*path.stem.rsplit(" ", 1), *scores, *means])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    print(table(Path(sys.argv[1]) if len(sys.argv) > 1 else RESULTS))
