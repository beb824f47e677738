import re
from pathlib import Path

import pytest

from agent.isolation.sandbox import client
from agent.isolation.sandbox.job import Job, Limit, Limits

WAIT = "\nimport time\ntime.sleep(60)"
MEGABYTE = "bytes(1 << 20)"


async def test_time(run):
    outcome = await run("print('so far')\nwhile True: pass", seconds=0.7)
    assert (outcome.printed, outcome.limit) == ("so far\n", Limit.TIME)
    assert outcome.error == "The code was stopped at its time limit of 0.7 s."


async def test_code_that_closes_its_pipes_is_ended(run):
    outcome = await run("import os\nos.closerange(0, 256)\nwhile True: pass")
    assert outcome.error == "Python ended with status 1."


async def test_memory(run):
    assert (await run("len(bytes(40 << 20))", megabytes=64)).error is None
    outcome = await run("x = []\nwhile True: x.append([0] * 100)", megabytes=64)
    assert outcome.limit is Limit.MEMORY
    assert "line 2" in outcome.error
    assert outcome.error.endswith("MemoryError\nThe code reached its memory limit of 64 MB.")


async def test_the_error_is_worded_when_small_objects_fill_the_memory(run):
    code = "def grow():\n    x = [0] * 500_000\n    for n in range(len(x)): x[n] = str(n)\ngrow()"
    outcome = await run(code, megabytes=16)
    assert outcome.limit is Limit.MEMORY
    assert "line 4, in <module>\n    grow()" in outcome.error


async def test_scattered_pages_do_not_get_round_the_memory_limit(run):
    code = """
        import ctypes, mmap, time
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        place = ctypes.CDLL(None).mmap
        for n in range(1, 5000):
            place(ctypes.c_void_p(n << 31), 1, mmap.PROT_READ, flags | mmap.MAP_POPULATE, -1, None)
        time.sleep(5)
        """
    assert (await run(code, megabytes=64)).limit is Limit.MEMORY


WAYS_TO_FILL_THE_DISK = {
    "one file": "open('a', 'wb').write(bytes(5 << 20))",
    "many files, quickly": f"for n in range(5): open(str(n), 'wb').write({MEGABYTE})",
    "many files": f"for n in range(5): open(str(n), 'wb').write({MEGABYTE})" + WAIT,
    "holes": "for n in range(5): open(str(n), 'wb').truncate(1 << 20)",
    "deleted files": f"""
import tempfile
held = [tempfile.TemporaryFile() for _ in range(5)]
for file in held: file.write({MEGABYTE})"""
    + WAIT,
    "deleted files that are only mapped": f"""
import ctypes, mmap, tempfile
for _ in range(5):
    with tempfile.TemporaryFile() as file:
        file.write({MEGABYTE})
        ctypes.CDLL(None).mmap(None, 1, mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno(), None)"""
    + WAIT,
    "after the first thread has ended": f"""
import ctypes, tempfile, threading, time
def fill():
    held = [tempfile.TemporaryFile() for _ in range(5)]
    for file in held: file.write({MEGABYTE})
    time.sleep(60)
threading.Timer(0.01, fill).start()
ctypes.CDLL(None).pthread_exit(None)""",
}


@pytest.mark.parametrize("code", WAYS_TO_FILL_THE_DISK.values(), ids=WAYS_TO_FILL_THE_DISK)
async def test_disk(run, code):
    outcome = await run(code, disk_megabytes=4, seconds=20)
    assert (outcome.limit, outcome.files) == (Limit.DISK, {})


@pytest.mark.slow
async def test_writes_count_that_outlast_their_files_name_and_descriptor(run):
    code = """
        import os, tempfile, threading
        data = bytes(120 << 20)
        while True:
            for _ in range(8):
                with tempfile.TemporaryFile(buffering=0) as file:
                    threading.Thread(target=os.write, args=[file.fileno(), data]).start()
                    while not os.fstat(file.fileno()).st_size: pass
        """
    assert (await run(code, disk_megabytes=128, seconds=10)).limit is Limit.DISK


async def test_the_jobs_own_files_do_not_count(run):
    given = {str(number): bytes(1 << 20) for number in range(5)}
    outcome = await run("open('new', 'w').write('1')", given, disk_megabytes=1, files=1)
    assert outcome.files == {"new": b"1"}


async def test_count_of_files(run):
    outcome = await run("for n in range(10**9): open(str(n), 'w')", files=20)
    assert (outcome.limit, outcome.files) == (Limit.FILES, {})


async def test_deleted_folders_count_while_they_are_held(run):
    code = """
        import os
        for _ in range(10):
            os.makedirs("a/b/c/d/e")
            os.open("a/b/c/d/e", os.O_RDONLY)
            os.removedirs("a/b/c/d/e")
        """
    assert (await run(code + "import time; time.sleep(5)", files=20)).limit is Limit.FILES


async def test_the_keeper_stays_small_however_much_is_mapped(sandbox_with):
    box = sandbox_with("start = lambda ask: {'ask': ask}")
    peaks = []

    async def note(request):
        status = Path(f"/proc/{request['keeper']}/status").read_text()  # noqa: ASYNC240
        peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10)

    code = """
import ctypes, mmap, os, signal
ask({"keeper": os.getppid()})
folder = "/".join(["\\n" * 250] * 12)
os.makedirs(folder)
file = os.open(folder + "/a", os.O_CREAT | os.O_RDWR)
for _ in range(2000):
    ctypes.CDLL(None).mmap(None, 1, mmap.PROT_READ, mmap.MAP_PRIVATE, file, None)
os.kill(os.getpid(), signal.SIGSTOP)  # until the keeper has counted
ask({"keeper": os.getppid()})
"""
    assert (await box.run(Job(code), note)).error is None
    assert peaks[1] - peaks[0] < 10


async def test_threads(run):
    code = "import threading, time\nfor _ in range(9): threading.Thread(target=time.sleep, args=[60]).start()"
    assert (await run(code, threads=8)).limit is Limit.THREADS


async def test_long_output_keeps_its_ends(run):
    outcome = await run("print('first', 'x' * 1_000_000, 'last')")
    assert outcome.error is None
    assert outcome.printed.startswith("first x")
    assert outcome.printed.endswith("x last\n")
    assert "x\n[868,940 bytes are left out]\nx" in outcome.printed


async def test_endless_output(run):
    assert (await run("while True: print('x' * 9999)", output_megabytes=1)).limit is Limit.OUTPUT


@pytest.mark.parametrize(
    ("machine", "each", "at_once"), [(512, 256, 1), (2048, 1024, 1), (4096, 1024, 2), (65536, 1024, 4)]
)
def test_the_machines_memory_bounds_calls(monkeypatch, machine, each, at_once):
    monkeypatch.setattr("agent.isolation.machine.memory", lambda: machine << 20)
    assert (Limits().megabytes, client.calls_at_once()) == (each, at_once)
