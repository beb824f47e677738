"""Ordinary code runs as it would anywhere."""

import io
import zipfile

import pytest

from agent.isolation.sandbox.job import Job

ORDINARY = {
    "the last expression": ("x = 20\nx + 1", "21\n"),
    "no value": ("print('a', end='')\nNone", "a"),
    "both streams": ("import sys\nprint(1)\nprint(2, file=sys.stderr)\nprint('я')", "1\n2\nя\n"),
    "exit": ("import sys\nprint(1)\nsys.exit(0)\nprint(2)", "1\n"),
    "pickle": (
        """
        import dataclasses, pickle
        @dataclasses.dataclass
        class Point:
            x: "int"
        __name__, pickle.loads(pickle.dumps(Point(1)))
        """,
        "('__main__', Point(x=1))\n",
    ),
    "copies": (
        """
        import os, pathlib, shutil, tempfile
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "a").touch()
            shutil.copy(f"{folder}/a", "b")
            shutil.copy2("b", "c")
            shutil.copytree(folder, "d")
            shutil.move("c", "d")
        sorted(os.listdir("d"))
        """,
        "['a', 'c']\n",
    ),
    "sqlite": (
        """
        import sqlite3
        db = sqlite3.connect("a.db")
        db.executescript("pragma journal_mode=wal; create table t(x); insert into t values (7); vacuum")
        db.execute("select x from t").fetchall()
        """,
        "[(7,)]\n",
    ),
    "zones": (
        """
        import datetime, zoneinfo
        str(datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")))
        """,
        "'2024-07-01 00:00:00+02:00'\n",
    ),
    "types": ("import mimetypes\nmimetypes.guess_type('a.pdf')[0]", "'application/pdf'\n"),
    "a pool left open": (
        "import concurrent.futures as f\nsum(f.ThreadPoolExecutor(32).map(abs, range(100)))",
        "4950\n",
    ),
    "a thread that outlives the script": (
        "import threading\nthreading.Timer(0.01, print, [1]).start()",
        "1\n",
    ),
    "multiprocessing's threads": (
        "from multiprocessing.pool import ThreadPool\nwith ThreadPool(2) as pool: print(pool.map(abs, [-1]))",
        "[1]\n",
    ),
    "a larger stack": ("import resource as r\nr.setrlimit(r.RLIMIT_STACK, (16 << 20, 16 << 20))", ""),
    "its own clocks": ("import time\ntime.process_time() > 0 and time.thread_time() > 0", "True\n"),
    "asyncio": ("import asyncio\nasyncio.run(asyncio.to_thread(abs, -3))", "3\n"),
    "an alarm": (
        """
        import signal, time
        signal.signal(signal.SIGALRM, lambda *_: print("rang") or exit())
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        time.sleep(60)
        """,
        "rang\n",
    ),
    "its own module": ("open('mine.py', 'w').write('x = 5')\nimport mine\nmine.x", "5\n"),
    "the system's libraries": ("import bz2, lzma\nlzma.decompress(lzma.compress(b'a'))", "b'a'\n"),
}


@pytest.mark.parametrize(("code", "printed"), ORDINARY.values(), ids=ORDINARY)
async def test_ordinary_code(run, code, printed):
    outcome = await run(code)
    assert (outcome.error, outcome.printed) == (None, printed)


async def test_an_error_shows_the_codes_lines_and_no_others(run):
    outcome = await run("import json\nprint('before')\ndef f():\n    json.loads('')\nf()")
    assert outcome.printed == "before\n"
    assert "File \"<code>\", line 4, in f\n    json.loads('')\n" in outcome.error
    assert outcome.error.endswith("JSONDecodeError: Expecting value: line 1 column 1 (char 0)")
    assert ".py" not in outcome.error


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("input()", "EOFError: EOF when reading a line"),
        ("x = (", "x = (\n        ^\nSyntaxError: '(' was never closed"),
        ("return 1", "return 1\n    ^^^^^^^^\nSyntaxError: 'return' outside function"),
        ("raise SystemExit('no data')", "SystemExit: no data"),
        ("import os\nos._exit(3)", "Python ended with status 3."),
        ("from json import nothing", "cannot import name 'nothing' from 'json' (json/__init__.py)"),
        ("import subprocess\nsubprocess.run(['true'])", "PermissionError: [Errno 1] Operation not permitted"),
        ("def f(): f()\nf()", "RecursionError: maximum recursion depth exceeded"),
    ],
)
async def test_errors(run, code, ending):
    assert (await run(code)).error.endswith(ending)


@pytest.mark.parametrize(
    "use", ["multiprocessing.Pool(2)", "multiprocessing.Process().start()", "Pool().submit(abs, 1)"]
)
async def test_code_that_wants_processes_is_told_what_to_use(run, use):
    outcome = await run(
        f"import multiprocessing\nfrom concurrent.futures import ProcessPoolExecutor as Pool\n{use}"
    )
    assert outcome.error.endswith("No process can be started here. Use a plain loop, or threads.")


async def test_output_before_a_crash_is_kept(run):
    outcome = await run("import ctypes\nprint('so far', end='')\nctypes.string_at(0)")
    assert outcome.printed == "so far"
    assert outcome.error.startswith("Python crashed: Segmentation fault")


async def test_files_that_are_left_open_are_completed(run):
    outcome = await run(
        """
        import zipfile
        text = open("a.txt", "w")
        text.write("kept")
        archive = zipfile.ZipFile("a.zip", "w")
        archive.writestr("inner", "too")
        """
    )
    assert outcome.files["a.txt"] == b"kept"
    assert zipfile.ZipFile(io.BytesIO(outcome.files["a.zip"])).read("inner") == b"too"


async def test_local_time_is_the_jobs(sandbox):
    outcome = await sandbox.run(Job("import time\ntime.localtime(0)[3:5]", timezone="Asia/Kolkata"))
    assert outcome.printed == "(5, 30)\n"


async def test_the_environment_gives_globals_and_a_last_step(sandbox_with):
    box = sandbox_with(
        """
        import sys
        def start(ask):
            return {"double": lambda x: ask({"double": x})}
        def finish(failed):
            print("failed:", failed and sys.last_value)
        """
    )

    async def answer(request):
        return request["double"] * 2

    assert (await box.run(Job("double(4)"), answer)).printed == "8\nfailed: False\n"
    assert (await box.run(Job("1 / 0"))).printed == "failed: division by zero\n"
    assert (await box.run(Job("double(4)"))).error.endswith("RuntimeError: Nothing answers requests here.")


async def test_each_call_has_its_own_random_numbers(sandbox_with):
    box = sandbox_with("import random, numpy.random")
    job = Job("import random, numpy\nprint(random.random(), numpy.random.rand())")
    first = (await box.run(job)).printed.split()
    second = (await box.run(job)).printed.split()
    assert len({*first, *second}) == 4


async def test_an_error_is_worded_while_the_codes_names_still_exist(run):
    outcome = await run("UNIT = 'kg'\nclass Heavy(Exception):\n    __str__ = lambda _: UNIT\nraise Heavy")
    assert outcome.error.endswith("Heavy: kg")
