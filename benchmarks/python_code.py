"""How long a call of run_python takes, and whether other people's code runs in it.

    python -m benchmarks.python_code [--humaneval HumanEval.jsonl.gz] [--ds1000 ds1000.jsonl.gz]

The files are those of openai/human-eval and of DS-1000. Their reference answers run with their own tests.
One that fails runs again in a plain interpreter with no network, to see whether the sandbox is at fault.
"""

import argparse
import asyncio
import gzip
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.isolation.sandbox.launcher import VARIABLES
from agent.tool import Context, ToolError
from agent.tools.python import python_tool

PANDAS = "import pandas as pd\nprint(pd.DataFrame({'k': list('aab'), 'v': [1, 2, 3]}).groupby('k').v.sum())"
ROUNDS = 20
SECONDS = 300
OFFLINE = ["nice", "-n", "19", "unshare", "--map-root-user", "--net"]


def read_lines(path):
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def humaneval(path):
    return {
        task[
            "task_id"
        ]: f"{task['prompt']}{task['canonical_solution']}\n{task['test']}\ncheck({task['entry_point']})"
        for task in read_lines(path)
    }


def ds1000(path):
    return {
        f"{task['metadata']['library']}/{task['metadata']['problem_id']}": (
            f"{task['code_context']}\ntest_execution({task['reference_code']!r})"
        )
        for task in read_lines(path)
    }


def passes_unconfined(code, wrapper=()):
    with TemporaryDirectory() as folder:
        variables = {**VARIABLES, "MPLBACKEND": "agg"}
        command = [*wrapper, sys.executable, "-c", code]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, timeout=SECONDS)
    return done.returncode == 0


async def confined_error(tool, code):
    try:
        await tool.run({"code": code}, Context())
    except ToolError as error:
        return str(error)
    return None


async def measure_speed(tool):
    async def confined():
        began = time.perf_counter()
        error = await confined_error(tool, PANDAS)
        assert error is None, error
        return (time.perf_counter() - began) * 1000

    def fresh():
        began = time.perf_counter()
        assert passes_unconfined(PANDAS)
        return (time.perf_counter() - began) * 1000

    print(f"First call, with the server's start and the probes: {await confined():.0f} ms")
    later, plain = zip(*[(await confined(), fresh()) for _ in range(ROUNDS)], strict=True)
    for name, pick in (("median", statistics.median), ("least", min)):
        print(
            f"Later calls with pandas, {name}: {pick(later):.0f} ms. "
            f"A fresh interpreter: {pick(plain):.0f} ms, or {pick(plain) / pick(later):.1f} times as long."
        )


async def check(tool, title, programs):
    assert passes_unconfined(PANDAS, OFFLINE), "Nothing runs under unshare here, so nothing can be compared."
    passed = 0
    spoilt = 0
    for name, code in programs.items():
        error = await confined_error(tool, code)
        if error is None:
            passed += 1
        elif passes_unconfined(code, OFFLINE):
            spoilt += 1
            print(f"{name} fails only when confined:\n{error[-300:]}", flush=True)
    print(
        f"{title}: {passed} pass confined, {spoilt} only unconfined, and {len(programs) - passed - spoilt} "
        f"neither way. That is {passed / (passed + spoilt):.1%}."
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--humaneval", type=Path)
    parser.add_argument("--ds1000", type=Path)
    options = parser.parse_args()
    tool = python_tool("native")
    await measure_speed(tool)
    if options.humaneval:
        await check(tool, "HumanEval", humaneval(options.humaneval))
    if options.ds1000:
        await check(tool, "DS-1000", ds1000(options.ds1000))


if __name__ == "__main__":
    asyncio.run(main())
