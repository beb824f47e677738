"""The benchmark of small models marks rightly, and runs."""

import json
from argparse import Namespace

import pytest

from benchmarks.quality import bfcl
from benchmarks.quality.case import Attempt, Made
from benchmarks.quality.run import compete
from benchmarks.quality.table import table
from tests.fakes.model import FakeModel
from tests.stories.world import calls

OSLO = {"weather.get": {"city": ["Oslo, NO"], "days": ["", 1]}}
ROME = {"weather.get": {"city": ["Rome"], "options": [{"metric": [True]}]}}


def weather(**arguments):
    return Made("weather_get", arguments)


@pytest.mark.parametrize(
    ("expected", "attempt", "is_right"),
    [
        ([OSLO], Attempt(calls=[weather(city="oslo NO")]), True),
        ([OSLO], Attempt(calls=[weather(city="Oslo")]), False),
        ([OSLO], Attempt(calls=[weather(city="Oslo, NO", days=True)]), False),
        ([OSLO], Attempt(calls=[weather(city="Oslo, NO", unit="C")]), False),
        ([OSLO], Attempt(calls=[weather(days=1)]), False),
        (
            [OSLO, ROME],
            Attempt(calls=[weather(city="Rome", options={"metric": True}), weather(city="Oslo, NO")]),
            True,
        ),
        ([OSLO, ROME], Attempt(calls=[weather(city="Oslo, NO")] * 2), False),
        ([OSLO, ROME], Attempt(calls=[weather(city="Oslo, NO")]), False),
        ([], Attempt("I cannot do that."), True),
        ([], Attempt(""), False),
        ([], Attempt("Done.", [weather(city="Rome")]), False),
    ],
)
def test_calls_are_marked_by_the_published_answers(expected, attempt, is_right):
    assert bfcl.is_right(expected, attempt) == is_right


@pytest.fixture
def leaderboard(tmp_path):
    """Every case asks for the weather in Oslo."""
    parameters = {"type": "dict", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    case = {
        "question": [[{"role": "user", "content": "Oslo?"}]],
        "function": [{"name": "weather.get", "description": "The weather.", "parameters": parameters}],
        "ground_truth": [OSLO],
    }
    (tmp_path / "possible_answer").mkdir()
    for name in (name for names in bfcl.SETS.values() for name in names):
        lines = "\n".join(json.dumps(case | {"id": f"{name} {n}"}) for n in range(40))
        for folder in (tmp_path, tmp_path / "possible_answer"):
            (folder / f"BFCL_v4_live_{name}.json").write_text(lines)
    return tmp_path


def test_the_samples_share_no_case_and_are_the_same_each_time(leaderboard):
    tuning, reported, again = (
        {case.id for case in bfcl.cases(leaderboard, each)} for each in (True, False, False)
    )
    assert (len(tuning), len(reported), tuning & reported, again) == (60, 60, set(), reported)


async def test_a_model_that_always_calls_is_right_only_where_a_call_is_due(leaderboard):
    async with FakeModel(respond=lambda request: calls("weather_get", city="Oslo, NO")) as server:
        options = Namespace(contestant="thinkaloud", model="m", base_url=server.url, tuning=False)
        options.bfcl = options.results = leaderboard
        options.kind = ["simple", "irrelevance"]
        await compete(options)
    assert "| m | thinkaloud | 50% (33% to 67%) | 15/15 |  |  | 0/15 |" in table(leaderboard / "reported")
