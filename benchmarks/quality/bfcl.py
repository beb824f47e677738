"""The live cases of the Berkeley Function Calling Leaderboard v4, marked by their published answers."""

import json
import random
import re
from functools import partial
from itertools import permutations
from pathlib import Path

from agent import Tool
from benchmarks.quality.case import Attempt, Case

SEED = 20270102
EACH_KIND = 15  # in each sample
MAX_BYTES = 8_000  # a larger case would not fit Ollama's default context
SETS = {
    "simple": ["simple"],
    "multiple": ["multiple"],
    "parallel": ["parallel", "parallel_multiple"],
    "irrelevance": ["irrelevance"],
}
TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
LEFT_OUT = ""  # among an argument's right values, this means that it may be missing


def cases(folder: Path, tuning: bool) -> list[Case]:
    """One of two samples that share no case. `folder` is the leaderboard's bfcl_eval/data."""
    sample = []
    for kind, sets in SETS.items():
        rows = [row for name in sets for row in _rows(folder, name) if _usable(row)]
        answers = {row["id"]: row["ground_truth"] for name in sets for row in _answers(folder, name)}
        drawn = random.Random(f"{SEED} {kind}").sample(rows, 2 * EACH_KIND)
        half = drawn[:EACH_KIND] if tuning else drawn[EACH_KIND:]
        sample += [_case(kind, row, answers.get(row["id"], [])) for row in half]
    return sample


def _rows(folder, name):
    return [json.loads(line) for line in (folder / f"BFCL_v4_live_{name}.json").read_text().splitlines()]


def _answers(folder, name):
    return [] if name == "irrelevance" else _rows(folder / "possible_answer", name)


def _usable(row):
    roles = [message["role"] for message in row["question"][0]]
    return roles in (["user"], ["system", "user"]) and row["function"] and len(json.dumps(row)) <= MAX_BYTES


def _case(kind, row, expected):
    *system, question = row["question"][0]
    tools = [
        Tool(_name(each["name"]), each["description"], _schema(each["parameters"]), _done, writes=False)
        for each in row["function"]
    ]
    return Case(
        row["id"],
        kind,
        question["content"],
        tools,
        is_right=partial(is_right, expected),
        is_decided=partial(_is_decided, expected),
        system=system[0]["content"] if system else "",
    )


async def _done(arguments, context):
    return "Done."


def _name(function):
    """Servers take no dot in a tool's name."""
    return function.replace(".", "_")


def _schema(schema):
    """The data names its types as Python does."""
    converted = dict(schema)
    if "type" in schema:
        converted["type"] = TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        converted["properties"] = {name: _schema(field) for name, field in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _schema(schema["items"])
    return converted


def is_right(expected: list[dict], attempt: Attempt) -> bool:
    """The calls are those expected, in any order. Where none is, there must be an answer."""
    if not expected:
        return not attempt.calls and bool(attempt.answer.strip())
    return len(attempt.calls) == len(expected) and _all_expected(attempt.calls, expected)


def _is_decided(expected, attempt):
    """Parallel calls may come one at a time, so a contestant goes on while it can still be right."""
    return len(attempt.calls) >= len(expected) or not _all_expected(attempt.calls, expected)


def _all_expected(calls, expected):
    return any(all(map(_is_call, calls, some)) for some in permutations(expected, len(calls)))


def _is_call(call, expected):
    ((function, arguments),) = expected.items()
    return call.tool == _name(function) and _fills(call.arguments, arguments)


def _fills(given, expected):
    """`expected` has the right values for each key."""
    if not isinstance(given, dict) or given.keys() - expected.keys():
        return False
    return all(
        any(_equals(given[key], value) for value in values) if key in given else LEFT_OUT in values
        for key, values in expected.items()
    )


def _equals(given, expected):
    if isinstance(expected, dict):
        return _fills(given, expected)
    if isinstance(expected, list):
        return isinstance(given, list) and len(given) == len(expected) and all(map(_equals, given, expected))
    if isinstance(expected, str):
        return isinstance(given, str) and _plain(given) == _plain(expected)
    return given == expected and isinstance(given, bool) == isinstance(expected, bool)


def _plain(text):
    """As the leaderboard compares strings: without case, spaces or most punctuation."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
