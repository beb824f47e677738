"""Tool search on a labelled set: recall, the time to choose, and the size of requests.

    python benchmarks/tool_search.py TOOLS.jsonl QUESTIONS.jsonl [--tune]

A line of TOOLS has `name`, `description` and `parameters`. One of QUESTIONS has `question`, and the name of
its `tool`. The questions are split in two by tool. --tune chooses weights on the first half alone.
"""

import argparse
import asyncio
import json
import statistics
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

from agent import Agent, NoAnswer, Tool
from agent.models import Models
from agent.providers.vendors import Server, Tuning
from agent.tools.builtin import builtin_tools
from agent.toolsearch.budget import request_bytes
from agent.toolsearch.index import WEIGHTS, Index, digest
from agent.toolsearch.offer import offer
from agent.transcript import Question

STEPS = (0.1, 0.2, 0.3, 0.5, 1.0, 2.0)
MIN_GAIN = 0.004  # less is chance


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def recall(questions, offered):
    """By question, and averaged by tool."""
    hits = defaultdict(list)
    for question in questions:
        hits[question["tool"]].append(question["tool"] in offered(question["question"]))
    return sum(map(sum, hits.values())) / len(questions), statistics.mean(map(statistics.mean, hits.values()))


def tune(tools, questions):
    def score(weights):
        index = Index(tools, [digest(tool, weights) for tool in tools])
        return statistics.mean(recall(questions, lambda text: index.best(text, 5)))

    weights = dict.fromkeys(WEIGHTS, 0.5)
    best = score(weights)
    for part in WEIGHTS:
        gained, step = max((score(weights | {part: step}), step) for step in STEPS)
        if gained > best + MIN_GAIN:
            best, weights = gained, weights | {part: step}
    print(f"Chosen on the first half: {weights}. In use: {WEIGHTS}")


async def report_recall(tools, halves):
    search = await offer(tools, 4_096)
    ways = {
        "in the top five": lambda text: search.index.best(text, 5),
        "listed at 4,096 tokens": lambda text: [tool.name for tool in search.listed([Question(text)], "")],
    }
    for way, offered in ways.items():
        for half, questions in halves.items():
            by_question, by_tool = recall(questions, offered)
            print(f"{way}, {half} ({len(questions)}): {by_question:.1%}; by tool {by_tool:.1%}")


async def report_time(tools, questions):
    """Processor time, so that other programs do not count."""
    times = []
    for question in questions[:1] + questions[::4]:
        began = time.process_time()
        (await offer(list(tools), 4_096)).listed([Question(question["question"])], "")
        times.append(1_000 * (time.process_time() - began))
    first, *rest = times
    middle, slow = statistics.median(rest), statistics.quantiles(rest, n=100)[98]
    print(f"To choose among {len(tools)}: {middle:.1f} ms, p99 {slow:.1f}; {first:.0f} once, in a thread")


async def report_sizes(tools, question):
    sizes = []

    async def refuse(request):
        sizes.append(len(await request.read()))
        return web.json_response({"error": {"message": "Bad key"}}, status=401)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", refuse)
    print(f"All {len(tools)} would take {request_bytes(tools)} bytes. A greeting and a question take:")
    async with TestServer(app) as server:
        for context in (4_096, 128_000):
            for protocol in ("native", "text", "json", "choose"):
                place = Server(str(server.make_url("/v1")))
                models = Models({}, default=place, protocol=protocol, tuning=Tuning(context_tokens=context))
                for own in ([], builtin_tools(models.client)):
                    for text in ("Hello!", question):
                        with suppress(NoAnswer):
                            await Agent(models.get("a-model"), [*own, *tools]).ask(text)
                await models.aclose()
                print(f"{context:>8} {protocol:<7}{sizes[-4:-2]}, beside the built-in tools {sizes[-2:]}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tools", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--tune", action="store_true")
    given = parser.parse_args()
    tools = [Tool(t["name"], t["description"], t["parameters"], run=None) for t in read(given.tools)]
    questions = read(given.questions)
    first = [q for q in questions if zlib.crc32(q["tool"].encode()) % 2 == 0]
    if given.tune:
        return tune(tools, first)
    other = [q for q in questions if q not in first]
    await report_recall(tools, {"first half": first, "other half": other, "all": questions})
    copies = ((n // len(tools), tools[n % len(tools)]) for n in range(1_000))
    thousand = [replace(tool, name=f"s{n}__{tool.name}", source=f"mcp:s{n}") for n, tool in copies]
    await report_time(thousand, questions)
    return await report_sizes(thousand, questions[0]["question"])


if __name__ == "__main__":
    asyncio.run(main())
