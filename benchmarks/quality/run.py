"""Put each question that has no saved result to a contestant."""

import argparse
import asyncio
import json
import time
from dataclasses import asdict, replace
from pathlib import Path

import httpx

from agent.tool import Arguments, Context
from agent.tools.builtin import builtin_tools
from benchmarks.quality import tools
from benchmarks.quality.contestants import CONTESTANTS
from benchmarks.quality.questions import problems
from tests.fakes.web import FakeWeb

RESULTS = Path(__file__).with_name("results")


async def no_page(arguments: Arguments, context: Context) -> str:
    return "The page is empty."


async def compete(options: argparse.Namespace) -> None:
    folder = options.results / ("tuning" if options.tuning else "")
    path = folder / f"{options.model} {options.contestant}.jsonl".replace("/", "-")
    folder.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = {json.loads(line)["question"] for line in path.read_text().splitlines()}
    async with FakeWeb() as web, httpx.AsyncClient() as client:
        # read_url would go wherever the model says, so it goes nowhere.
        offered = [
            replace(tool, run=no_page, approval=False) if tool.name == "read_url" else tool
            for tool in builtin_tools(client, web.services)
        ] + (tools.TUNING if options.tuning else tools.REPORTED)
        for problem in problems(options.gsm8k, options.tuning):
            if problem.question in done or (options.kind and problem.kind not in options.kind):
                continue
            questions, began = list(filter(None, [problem.after, problem.question])), time.monotonic()
            made = await CONTESTANTS[options.contestant](questions, offered, options.model, options.base_url)
            marks = {"right": problem.solved_by(made.answer), "seconds": time.monotonic() - began}
            with path.open("a") as file:
                print(json.dumps(asdict(problem) | asdict(made) | marks), file=file)
            verdict = "right" if marks["right"] else "WRONG"
            print(verdict, problem.question[:70], "->", repr(made.answer[-70:]), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contestant", choices=CONTESTANTS)
    parser.add_argument("model")
    parser.add_argument("--base-url", default="http://127.0.0.1:11434/v1")
    parser.add_argument("--gsm8k", type=Path, help="GSM8K's test.jsonl, to ask its problems too")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--tuning", action="store_true", help="ask the questions set aside for tuning")
    parser.add_argument("--kind", action="append", help="ask only this kind of question")
    asyncio.run(compete(parser.parse_args()))
