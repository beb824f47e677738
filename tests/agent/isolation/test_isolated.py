import asyncio
import os
import sys
import time
from pathlib import Path

import pytest

from agent import ToolError
from agent.documents import outcome, pdf
from agent.isolation import machine
from agent.isolation.isolated import isolated
from agent.isolation.turns import caller

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a limit on address space")


def busy_children(pid):
    """Those that have been tethered, which is what lowers their priority."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [
        int(child) for each in lists for child in each.read_text().split() if stat(child)[16:17] == ["19"]
    ]


def stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


async def until(condition):
    async with asyncio.timeout(20):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


async def test_result_is_not_mixed_with_what_is_printed():
    assert await isolated(eval, "print('noise', flush=True) or ['é', 1]") == ["é", 1]


@linux
async def test_on_a_small_machine_a_child_gets_half_and_is_the_first_to_be_killed(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 900 << 20)
    with pytest.raises(ToolError, match="over 450 MB"):
        await isolated(bytearray, 500 << 20)
    assert await isolated(eval, "open('/proc/self/oom_score_adj').read()") == "1000\n"


async def test_environment_is_not_inherited(monkeypatch):
    monkeypatch.setenv("API_KEY", "secret")
    assert await isolated(os.getenv, "API_KEY") is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((pdf.pages, b"nonsense"), "damaged"),
        ((int, "x"), "ValueError"),
        ((os._exit, 1), "crashed"),
        pytest.param((bytearray, 600 << 20), "over 500 MB", marks=linux),
    ],
)
async def test_failures(call, message):
    with pytest.raises(ToolError, match=message):
        await isolated(*call, megabytes=500)


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("documents.formats", "read('a.csv', b'a,b')"),
        ("documents.downloaded", "text(b'a', 'text/plain')"),
        ("writers.by_extension", """write('csv', '"a,b"')"""),
        ("writers.charts.process", "checked('bar', ['a'], {'b': [1]}, '')"),
    ],
)
async def test_readers_and_writers_start_without_the_rest_of_the_library(module, call):
    slow = "{'pydantic', 'httpx'} & set(__import__('sys').modules)"
    code = f"__import__('agent.{module}').{module}.{call} and list({slow})"
    assert await isolated(outcome, eval, code) == {"value": []}


async def test_one_caller_cannot_hold_all_the_slots():
    caller.set("busy")
    tasks = [asyncio.create_task(isolated(time.sleep, 600, seconds=600)) for _ in range(40)]
    await asyncio.sleep(0)
    caller.set("other")
    try:
        assert await isolated(abs, -1) == 1
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def test_callers_take_turns(monkeypatch):
    monkeypatch.setattr("agent.isolation.isolated.MAX_CHILDREN", 1)
    order = []

    async def call(name):
        caller.set(name)
        order.append(await isolated(str, name))

    await asyncio.gather(*map(call, "aaaab"))
    assert "".join(order) == "aabaa"


async def test_time_limit():
    with pytest.raises(ToolError, match=r"over 0\.1 s"):
        await isolated(time.sleep, 600, seconds=0.1)


@linux
async def test_few_run_at_once_and_cancelling_kills_them():
    tasks = [asyncio.create_task(isolated(time.sleep, 600)) for _ in range(6)]
    await until(lambda: len(busy_children(os.getpid())) >= 4)
    children = busy_children(os.getpid())
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert len(children) == 4
    assert not any(map(stat, children))


@linux
@pytest.mark.parametrize(
    "call",
    [
        "isolated(exec, 'while True: pass')",
        "python.python_tool('subset').run({'code': 'while True: pass'}, Context())",
    ],
)
async def test_a_child_ends_with_the_program_after_kill_9(call):
    imports = "from agent import Context; from agent.isolation.isolated import isolated"
    imports += "; from agent.tools import python; from agent.tools.python import subset"
    code = f"{imports}; import asyncio; subset.MAX_SECONDS = 60; asyncio.run({call})"
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, env=os.environ | {"API_KEY": "x"}
    )
    try:
        [child] = await until(lambda: busy_children(program.pid))
        await until(lambda: int(stat(child)[11]) > 5)  # it has used CPU time
        assert not await asyncio.to_thread(Path(f"/proc/{child}/environ").read_bytes)
    finally:
        program.kill()
        await program.wait()
    await until(lambda: stat(child)[:1] in ([], ["Z"]))
