"""What the contestants share: their limits, their command line, and results that survive an interruption."""

import argparse
import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.quality.questions import problems

MAX_STEPS = 4
MAX_REPLY_TOKENS = 320
RESULTS = Path(__file__).with_name("results")


@dataclass(frozen=True)
class Attempt:
    answer: str
    input_tokens: int
    output_tokens: int
    steps: list[str]


def compete(name: str, attempt: Callable[[str, str, str], Awaitable[Attempt]]) -> None:
    """Put each question that has no saved result to `attempt(question, model, base_url)`."""
    parser = argparse.ArgumentParser(description=f"Run the quality benchmark for {name}.")
    parser.add_argument("gsm8k", type=Path, help="GSM8K's test.jsonl")
    parser.add_argument("--model", default="smollm2")
    parser.add_argument("--base-url", default="http://127.0.0.1:11434/v1")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--tuning", action="store_true", help="ask the questions set aside for tuning")
    parser.add_argument("--kind", action="append", help="ask only this kind of question")
    options = parser.parse_args()
    path = (
        options.results
        / ("tuning" if options.tuning else "")
        / f"{name}-{options.model}.jsonl".replace("/", "-")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = {json.loads(line)["question"] for line in path.read_text().splitlines()}
    with asyncio.Runner() as runner:
        for problem in problems(options.gsm8k, options.tuning):
            if problem.question in done or (options.kind and problem.kind not in options.kind):
                continue
            made = runner.run(attempt(problem.question, options.model, options.base_url))
            right = problem.solved_by(made.answer)
            with path.open("a") as file:
                print(json.dumps(asdict(problem) | asdict(made) | {"right": right}), file=file)
            print(
                "right" if right else "WRONG",
                problem.question[:70],
                "->",
                repr(made.answer[-70:]),
                flush=True,
            )
