"""Put each case that has no saved result to a contestant."""

import argparse
import asyncio
import json
import time
from dataclasses import asdict, replace
from pathlib import Path

import httpx

from agent.tool import Arguments, Context
from agent.tools.builtin import builtin_tools
from benchmarks.quality import bfcl, own_cases
from benchmarks.quality.contestants import CONTESTANTS
from tests.fakes.web import FakeWeb

RESULTS = Path(__file__).with_name("results")


async def no_page(arguments: Arguments, context: Context) -> str:
    return "The page is empty."


async def compete(options: argparse.Namespace) -> None:
    folder = options.results / ("tuning" if options.tuning else "reported")
    path = folder / f"{options.model} {options.contestant}.jsonl".replace("/", "-")
    folder.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = {json.loads(line)["id"] for line in path.read_text().splitlines()}
    async with FakeWeb() as web, httpx.AsyncClient() as client:
        # read_url would go wherever the model says, so it goes nowhere.
        built_in = [
            replace(tool, run=no_page, approval=False) if tool.name == "read_url" else tool
            for tool in builtin_tools(client, web.services)
        ]
        published = bfcl.cases(options.bfcl, options.tuning) if options.bfcl else []
        for case in [*published, *own_cases.cases(built_in, options.tuning)]:
            if case.id in done or (options.kind and case.kind not in options.kind):
                continue
            if case.upload and options.contestant != "thinkaloud":  # the others take no files
                continue
            began = time.monotonic()
            attempt = await CONTESTANTS[options.contestant](case, options.model, options.base_url)
            marks = {"right": case.is_right(attempt), "seconds": time.monotonic() - began}
            with path.open("a") as file:
                print(json.dumps({"id": case.id, "kind": case.kind} | marks | asdict(attempt)), file=file)
            print(case.id, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contestant", choices=CONTESTANTS)
    parser.add_argument("model")
    parser.add_argument("--base-url", default="http://127.0.0.1:11434/v1")
    parser.add_argument("--bfcl", type=Path, help="the leaderboard's bfcl_eval/data folder")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--tuning", action="store_true", help="ask the sample that is set aside for tuning")
    parser.add_argument("--kind", action="append", help="ask only this kind of case")
    asyncio.run(compete(parser.parse_args()))
