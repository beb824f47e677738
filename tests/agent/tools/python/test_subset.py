import asyncio
from datetime import timedelta, timezone
from importlib.resources import files
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from agent import Context, ToolError
from agent.documents.reader import parse
from agent.tools.document import Shelf
from agent.tools.python import python_tool, subset
from tests.fakes import samples


async def run(code, *documents):
    context = Context(env=SimpleNamespace(documents=Shelf(*documents)))
    return await python_tool("subset").run({"code": code}, context)


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("print('é'); x = 2; (x +\n 1)  # three", "é\n3"),
        ("print(1)", "1"),
        ("'a', 0", "('a', 0)"),
        ("0", "0"),
        ("import datetime as d\r\n(d.date(2024, 3, 1) - d.date(2024, 2, 1)).days", "29"),
        ("x = 1", "It ran and gave no output. Use print() to see a value."),
        ("import math, re, json, decimal, statistics, random, itertools, collections, csv\n1", "1"),
    ],
)
async def test_output_and_last_value(code, output):
    assert await run(code) == output


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('before')\n1 / 0", "(?s)before.*line 2.*ZeroDivisionError"),
        ("x = (", "SyntaxError"),
        ("unknown()", "NameError"),
        ("import numpy", "ModuleNotFoundError"),
        ("import socket", "ModuleNotFoundError"),
        (f"open({__file__!r}).read()", "PermissionError"),
        ("import os\nos.environ", "not supported"),
        ("'a' * 10**9", "128 MB"),
        ("#" * 20_001, "over 20000 characters"),
    ],
    ids=lambda value: value[:20],
)
async def test_failures_are_explained(code, message):
    with pytest.raises(ToolError, match=message):
        await run(code)


@pytest.mark.parametrize(
    ("code", "lacks"),
    [
        ("d = {'a': 1}\nmax(d, key=d.get)", "dict.get as it is used here.*lambda"),
        ("sorted('a', key=str.lower)", "str.lower"),
        ("import datetime\ndatetime.date.today().isocalendar()", "datetime.date.isocalendar"),
        ("import statistics\nstatistics.linear_regression", "statistics.linear_regression"),
        ("from statistics import NormalDist", "statistics.NormalDist"),
        ("vars()", "vars"),
        ("next((x for x in [1]), None)", "generators"),
        ("import zoneinfo", "that module. It has math, re"),
    ],
)
async def test_an_error_names_what_the_interpreter_lacks(code, lacks):
    with pytest.raises(ToolError, match=f"subset of Python, and lacks {lacks}"):
        await run(code)


@pytest.mark.parametrize("code", ["[].push(1)", "total", "import math\nmath.cube", "None.lower()"])
async def test_the_codes_own_mistake_is_not_blamed_on_the_interpreter(code):
    with pytest.raises(ToolError) as raised:
        await run(code)
    assert "subset" not in str(raised.value)


@pytest.mark.parametrize(
    "code", ["while True: pass", "import time\ntime.sleep(9)", "a = [1]\nfor _ in range(60): a = [a, a]\na"]
)
@pytest.mark.slow
async def test_time_limit(code, monkeypatch):
    monkeypatch.setattr(subset, "MAX_SECONDS", 0.2)
    with pytest.raises(ToolError, match=r"limits are 0\.2 s"):
        await run(code)


async def test_long_output_keeps_both_ends():
    output = await run("for n in range(20000): print(n)")
    assert output.startswith("0\n1\n") and output.endswith("19999") and len(output) < 4100


async def test_endless_loops_in_one_chat_do_not_hold_up_another(monkeypatch):
    monkeypatch.setattr(subset, "MAX_SECONDS", 600)
    tool, busy = python_tool("subset"), Context([])
    loops = [asyncio.create_task(tool.run({"code": "while True: pass"}, busy)) for _ in range(20)]
    try:
        assert await asyncio.create_task(tool.run({"code": "6 * 7"}, Context([]))) == "42"
        assert not any(loop.done() for loop in loops)
    finally:
        for loop in loops:
            loop.cancel()
        await asyncio.wait(loops)


async def test_a_large_table_is_summed():
    table = samples.sales(50_000)
    code = "rows = rows('sales.csv')\nlen(rows), sum(r['units'] for r in rows), rows[-1]['price']"
    expected = 50_000, sum(row[3] for row in table[1:]), table[-1][4]
    assert await run(code, parse("sales.csv", samples.csv(table))) == repr(expected)


async def test_a_sheet_is_chosen_by_name_and_never_guessed():
    book = parse("b.xlsx", samples.xlsx(In=[["n"], [1]], Out=[["n"], [2]]))
    assert await run("rows('b.xlsx', sheet='Out')", book) == "[{'n': 2}]"
    for code, advice in [
        ("rows()", "'In', 'Out'"),
        ("rows('c.csv')", "b.xlsx"),
        ("rows('a.md')", "no table"),
    ]:
        with pytest.raises(ToolError, match=advice):
            await run(code, parse("a.md", b"Hello"), book)


def tokyo_called(name):
    with files("tzdata.zoneinfo.Asia").joinpath("Tokyo").open("rb") as file:
        return ZoneInfo.from_file(file, name)


@pytest.mark.parametrize(
    ("zone", "july"),
    [
        (ZoneInfo("Europe/Oslo"), "02:00"),
        (timezone(timedelta(hours=-3.5)), "20:30"),
        (tokyo_called("local"), "09:00"),
        (tokyo_called("Mars/Olympus"), "09:00"),
    ],
)
async def test_the_clock_is_in_the_askers_zone(zone, july):
    code = "from datetime import datetime\nprint(datetime.fromtimestamp(1_782_864_000).strftime('%H:%M'))"
    assert await python_tool("subset").run({"code": code}, Context(timezone=zone)) == july


async def test_raw_rows_undo_every_guess():
    file = parse("a.csv", b"May\nItem;N\nTea; 1,5\nJam;2\nTotal;3,5\n\nJune\nItem;N\nTea;4\n")
    assert await run("rows('a.csv', raw=True)[2:6]", file) == str(
        [["Tea", " 1,5"], ["Jam", "2"], ["Total", "3,5"], []]
    )
    book = parse("b.xlsx", samples.xlsx(In=[["n"], [1]], Out=[["Costs"], [], ["n", "m"], [2, "3"]]))
    assert await run("rows('b.xlsx', 'Out', raw=True)[-1] == [2, '3']", book) == "True"
    with pytest.raises(ToolError, match="Say which"):
        await run("rows('b.xlsx', raw=True)", book)
