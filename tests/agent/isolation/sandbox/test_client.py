"""The life of the server and of a call."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agent.isolation.sandbox.client import Sandbox
from agent.isolation.sandbox.job import Job, Limit, Limits, SandboxError
from agent.isolation.turns import caller

ASKING = "import os\nSERVER = os.getpid()\nstart = lambda ask: {'ask': ask, 'SERVER': SERVER}"
ENDLESS = "import os\nask({'ids': [os.getpid(), os.getppid(), SERVER]})\nwhile True: pass"


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def start_endless(box):
    """The task, and the ids of its guest, keeper and server."""
    told = asyncio.Queue()
    task = asyncio.create_task(box.run(Job(ENDLESS), told.put))
    return task, (await told.get())["ids"]


async def test_cancelling_ends_the_code_and_removes_its_folder(sandbox_with, calls_folder):
    task, (guest, keeper, _) = await start_endless(sandbox_with(ASKING))
    assert os.getpriority(os.PRIO_PROCESS, guest) == 19
    task.cancel()
    await until(lambda: not alive(guest) and not alive(keeper))
    assert task.cancelled()
    assert not list(calls_folder.iterdir())


async def test_code_dies_with_its_keeper_and_the_next_call_clears_up(sandbox_with, calls_folder):
    box = sandbox_with(ASKING)
    task, (guest, keeper, _) = await start_endless(box)
    os.kill(keeper, signal.SIGKILL)
    with pytest.raises(SandboxError, match="killed"):
        await task
    await until(lambda: not alive(guest))
    await box.run(Job("1"))
    await until(lambda: not list(calls_folder.iterdir()))


async def test_nothing_outlives_a_killed_program(sandbox_with, calls_folder):
    sandbox_with(ASKING)
    program = f"""
import asyncio
from agent.isolation.sandbox.client import Sandbox, Job
async def tell(request):
    print(*request["ids"], flush=True)
asyncio.run(Sandbox("environment_0").run(Job({ENDLESS!r}), tell))
"""
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(calls_folder)}
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, env=variables, stdout=subprocess.PIPE
    )
    pids = (await child.stdout.readline()).decode().split()
    assert len(pids) == 3
    assert list(calls_folder.iterdir())
    child.kill()
    await child.wait()
    await until(lambda: not any(map(alive, pids)))
    assert not list(calls_folder.iterdir())


async def test_a_finished_call_leaves_no_process(run):
    pids = (await run("import os\nprint(os.getpid(), os.getppid())")).printed.split()
    await until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids))


async def test_a_dead_server_is_replaced(sandbox_with):
    box = sandbox_with(ASKING)
    first = int((await box.run(Job("SERVER"))).printed)
    assert int((await box.run(Job("SERVER"))).printed) == first
    os.kill(first, signal.SIGKILL)
    assert (await box.run(Job("1"))).printed == "1\n"  # its last fork may still take this call
    assert int((await box.run(Job("SERVER"))).printed) != first


async def test_an_idle_server_ends(sandbox_with):
    box = sandbox_with(ASKING, idle_seconds=0.2)
    server = int((await box.run(Job("SERVER"))).printed)
    await until(lambda: not Path(f"/proc/{server}").exists())
    assert (await box.run(Job("1"))).printed == "1\n"


def test_one_sandbox_serves_several_event_loops(sandbox):
    assert [asyncio.run(sandbox.run(Job(code))).printed for code in "12"] == ["1\n", "2\n"]


async def test_chats_take_turns(sandbox, monkeypatch):
    monkeypatch.setattr("agent.isolation.sandbox.client.MAX_AT_ONCE", 1)
    order = []

    async def call(name):
        caller.set(name)
        await sandbox.run(Job("1"))
        order.append(name)

    await asyncio.gather(*map(call, "aaab"))
    assert "".join(order) == "abaa"


async def test_a_library_that_does_not_load_is_a_fault_until_it_does(sandbox_with, tmp_path):
    box = sandbox_with("import late_arrival")
    assert "No module named 'late_arrival'" in await box.fault()
    (tmp_path / "project/late_arrival.py").touch()
    assert await box.fault() is None


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("sys.platform", "darwin", "needs Linux"),
        ("platform.machine", lambda: "armv7l", "x86_64 or aarch64"),
        ("landlockpy.supported", lambda: False, "Linux 5.13"),
    ],
)
async def test_another_system_is_told_what_it_lacks(monkeypatch, name, value, advice):
    monkeypatch.setattr(name, value)
    assert advice in await Sandbox().fault()
    with pytest.raises(SandboxError, match=advice):
        await Sandbox().run(Job("1"))


async def test_requests(sandbox_with):
    box = sandbox_with(ASKING)

    async def echo(request):
        return request

    async def never(request):
        await asyncio.Event().wait()

    async def broken(request):
        raise KeyError(request)

    code = "request = {'a': 'я\\n' * 500_000, 'b': [1, 'я'], 'c': ''}\nask(request) == request"
    assert (await box.run(Job(code), echo)).printed == "True\n"
    assert "Over 8 MB" in (await box.run(Job("ask({'a': 'x' * (8 << 20)})"), echo)).error
    assert "too many values" in (await box.run(Job("ask({'a': [[]] * 100_000})"), echo)).error
    assert (await box.run(Job("ask({})", limits=Limits(seconds=0.2)), never)).limit is Limit.TIME
    with pytest.raises(KeyError):
        await box.run(Job("ask({})"), broken)


@pytest.mark.parametrize("junk", [r"b'\xff\xfe'", r"b'[' * 50_000 + b'\xfe'", "bytes(9 << 20)"])
async def test_junk_on_every_pipe_harms_only_the_code(run, junk):
    code = f"""
        import contextlib, os
        for descriptor in range(3, 256):
            with contextlib.suppress(OSError):
                os.write(descriptor, {junk})
        print("done")
        """
    assert (await run(code)).printed == "done\n"
