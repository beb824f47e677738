"""What confined code cannot reach. Every target is made by the test."""

import os
import platform
import resource
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from agent.isolation.sandbox import probes
from agent.isolation.sandbox.job import Job, SandboxError

PRELUDE = """
import ctypes, errno, fcntl, mmap, os, resource, signal, socket, subprocess, sys
def attempt(source):
    try:
        eval(source)
    except (OSError, ValueError):  # setrlimit raises the latter
        return
    print("got through:", source)
def call(name, *args):
    libc = ctypes.CDLL(None, use_errno=True)
    if getattr(libc, name)(*args) == -1:
        raise OSError(ctypes.get_errno(), name)
"""
OLDER_LANDLOCK = """
import functools, landlockpy
from agent.isolation.sandbox import confine
def Ruleset(scoped):
    return landlockpy.Ruleset(handled_fs=landlockpy.fs_for_abi({0}), handled_net=landlockpy.net_for_abi({0}))
confine.Ruleset = Ruleset
"""


async def assert_all_refused(box, attempts):
    outcome = await box.run(Job(f"{PRELUDE}\nfor source in {attempts!r}: attempt(source)"))
    assert (outcome.error, outcome.printed) == (None, "")


@pytest.mark.parametrize("version", [1, 2, 3, 11])
async def test_files_outside_are_neither_read_nor_changed(sandbox_with, tmp_path, version):
    secret = tmp_path / "secret"
    library = tmp_path / "library"
    for file in (secret, library):
        file.write_text("whole")
    before = [file.stat() for file in (secret, library)]
    box = sandbox_with(OLDER_LANDLOCK.format(version), readable=[library])
    attempts = [f"open('{secret}')", f"os.listdir('{tmp_path}')", f"os.mkdir('{tmp_path}/new')"]
    for file in (secret, library):
        attempts += [
            f"open('{file}', 'a')",
            f"os.open('{file}', os.O_RDONLY | os.O_TRUNC)",
            f"os.open('{file}', os.O_ACCMODE)",
            f"os.open('{file}', os.O_PATH)",
            f"os.truncate('{file}', 0)",
            f"os.remove('{file}')",
            f"os.rename('{file}', 'mine')",
            f"os.link('{file}', 'mine')",
            f"os.symlink('{file}', 'mine')",
            f"os.setxattr('{file}', 'user.a', b'1')",
            f"os.listxattr('{file}')",
            # The first three seem to work, and change nothing.
            f"os.chmod('{file}', 0), os.chown('{file}', 1, 1), os.utime('{file}', (0, 0)), "
            f"os.utime('{file}')",
        ]
    await assert_all_refused(box, attempts)
    assert [file.stat().st_ctime_ns for file in (secret, library)] == [old.st_ctime_ns for old in before]
    assert (await box.run(Job(f"open('{library}').read()"))).printed == "'whole'\n"


async def test_another_process_is_out_of_reach(sandbox):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, env={}) as other:  # noqa: ASYNC220
        pid = other.pid
        try:
            await assert_all_refused(
                sandbox,
                [
                    f"os.kill({pid}, 0)",
                    "os.kill(0, 0)",
                    f"os.pidfd_open({pid})",
                    f"os.setpriority(os.PRIO_PROCESS, {pid}, 19)",
                    f"os.sched_setaffinity({pid}, [0])",
                    f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
                    f"fcntl.fcntl(1, fcntl.F_SETOWN, {pid})",
                    f"call('ptrace', 0x4206, {pid}, 0, 0)",
                    f"call('process_vm_readv', {pid}, 0, 0, 0, 0, 0)",
                    *(f"open('/proc/{pid}/{name}')" for name in ("environ", "cmdline", "mem", "fd/0")),
                    f"os.readlink('/proc/{pid}/cwd')",
                    f"os.stat('/proc/{pid}/cwd/')",
                    f"__import__('time').clock_gettime({~pid << 3 | 2})",  # its CPU time
                ],
            )
        finally:
            other.communicate(b"\n")


async def test_what_would_loosen_the_limits_is_refused(sandbox):
    await assert_all_refused(
        sandbox,
        [
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
            "os.setpriority(os.PRIO_PROCESS, 0, 0)",
            "os.setsid()",
            "os.kill(os.getpid(), signal.SIGCONT)",
            "signal.raise_signal(signal.SIGCONT)",
            "call('prctl', 1, 0, 0, 0, 0)",
            "call('inotify_init')",
            "call('unshare', 0)",
            "os.memfd_create('a')",
            "mmap.mmap(-1, 4096)",
            "os.mkfifo('pipe')",
            "socket.socketpair()",
            "fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20)",
            "fcntl.fcntl(os.open('.', 0), fcntl.F_NOTIFY, fcntl.DN_CREATE)",
            "subprocess.run([sys.executable, '-c', ''])",
            "open('/proc/self/oom_score_adj', 'w')",
        ],
    )


async def test_quotas_that_the_code_shares_with_the_program_cannot_be_used_up(sandbox):
    """Linux counts epoll's watches and queued signals by user."""
    await assert_all_refused(
        sandbox,
        [
            "__import__('select').epoll()",
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN]), "
            "[signal.raise_signal(signal.SIGRTMIN) for _ in range(500)]",
        ],
    )


async def test_a_crash_is_not_handed_to_the_systems_dump_program(run):
    outcome = await run("import resource\nresource.getrlimit(resource.RLIMIT_CORE)")
    forbidden_already = resource.getrlimit(resource.RLIMIT_CORE)[1] == 0
    assert outcome.printed == ("(0, 0)\n" if forbidden_already else "(1, 1)\n")


async def test_a_thread_is_confined_too(run, tmp_path):
    (tmp_path / "secret").write_text("secret")
    outcome = await run(
        f"""
        import concurrent.futures, socket
        pool = concurrent.futures.ThreadPoolExecutor()
        [type(pool.submit(*call).exception()) for call in ([open, "{tmp_path}/secret"], [socket.socket])]
        """
    )
    assert outcome.printed == "[<class 'PermissionError'>, <class 'PermissionError'>]\n"


async def test_no_code_runs_beside_a_thread_that_would_stay_free(sandbox_with):
    box = sandbox_with(
        """
        import os, threading
        os.register_at_fork(after_in_child=lambda: threading.Thread(target=threading.Event().wait).start())
        """
    )
    assert "a library started a thread" in await box.fault()


async def test_only_pipes_are_inherited(sandbox_with):
    box = sandbox_with("import socket\nheld = open(__file__), socket.socket(socket.AF_UNIX)")
    code = """
        import os, stat
        for descriptor in range(1024):
            try:
                print(stat.filemode(os.fstat(descriptor).st_mode)[0], end="")
            except OSError:
                pass
        """
    assert (await box.run(Job(textwrap.dedent(code)))).printed == "cppppp"


def memory_of(pid):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            if rights.startswith("rw"):
                start, end = (int(address, 16) for address in span.split("-"))
                yield os.pread(memory.fileno(), end - start, start)


async def test_the_server_holds_no_secret_and_nothing_of_a_call(sandbox_with, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "marker of the token")
    box = sandbox_with("import os\nSERVER = os.getpid()\nKNOWN = 'marker that is there'")
    code = "# marker of the code\nimport environment_0\nprint(environment_0.SERVER)"
    outcome = await box.run(Job(code, {"marker of a name": b"marker of a file"}))
    memory = b"".join(memory_of(int(outcome.printed)))
    assert b"marker that is there" in memory
    assert b"marker of " not in memory


async def test_one_call_cannot_find_another(sandbox_with, calls_folder):
    box = sandbox_with("start = lambda ask: {'ask': ask}")

    async def meanwhile(first):
        pid, folder = first["pid"], first["folder"]
        (outer,) = calls_folder.iterdir()
        attempts = [f"os.listdir('{path}')" for path in (calls_folder, outer, folder)]
        attempts += [f"open('{folder}/mine')", f"os.readlink('/proc/{pid}/cwd')"]
        await assert_all_refused(box, attempts)
        return "checked"

    job = Job("import os\nask({'pid': os.getpid(), 'folder': os.getcwd()})", {"mine": b"1"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("agent.isolation.machine.memory", lambda: 8 << 30)  # room for two
        assert (await box.run(job, meanwhile)).printed == "'checked'\n"


async def test_a_folder_on_the_import_path_shows_only_what_was_installed(sandbox_with, tmp_path):
    project = tmp_path / "project"
    (project / "thing-1.dist-info").mkdir()
    installed = ["thing.py", "__pycache__/thing.pyc", "tools/mine.py"]
    private = [".env", "tool.py", "__pycache__/tool.pyc", "tools/mine.py"]
    (project / "thing-1.dist-info/RECORD").write_text(",,\n".join([*installed, "../calls", ""]))
    for name in installed + private:
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("x = 1")
    box = sandbox_with(hidden=[project / "tools"])
    await assert_all_refused(
        box, [f"os.listdir('{project}')", *(f"open('{project}/{name}')" for name in private)]
    )
    (project / "newer").touch()
    assert (await box.run(Job("import thing\nthing.x"))).printed == "1\n"


async def test_packages_that_are_installed_as_links_can_be_imported(sandbox_with, tmp_path):
    site_packages = tmp_path / "site-packages"
    store = tmp_path / "store"
    by_file = ["by_file/__init__.py", "by_file-1.dist-info/METADATA", "by_file-1.dist-info/RECORD"]
    for name in [*by_file, "whole/__init__.py", "secret"]:
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).write_text("x = 1")
    (store / "by_file-1.dist-info/RECORD").write_text(",,\n".join([*by_file, ""]))
    for name in [*by_file, "whole"]:
        (site_packages / name).parent.mkdir(parents=True, exist_ok=True)
        (site_packages / name).symlink_to(store / name)
    box = sandbox_with(
        f"import site, sys\nsite.USER_SITE = '{site_packages}'\nsys.path.append(site.USER_SITE)"
    )
    outcome = await box.run(Job("import by_file, whole\nby_file.x + whole.x"))
    assert (outcome.error, outcome.printed) == (None, "2\n")
    await assert_all_refused(box, [f"open('{store}/secret')"])


async def test_private_files_within_a_library_stay_hidden(sandbox_with, tmp_path, monkeypatch):
    for name in ("lib/font", "lib/.env", "lib/deep/data/dump", "lib/deep/data/venv/module", "lib/deep/other"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    lib = tmp_path / "lib"
    (lib / "shortcut").symlink_to(lib / "deep/data")
    monkeypatch.chdir(lib)
    box = sandbox_with(readable=[lib, lib / "deep/data/venv"], hidden=[lib / "deep/data"])
    await assert_all_refused(box, [f"open('{lib}/{name}')" for name in (".env", "deep/data/dump")])
    code = f"[open('{lib}/' + name).read() for name in ('font', 'deep/other', 'deep/data/venv/module')]"
    assert (await box.run(Job(code))).printed == "['1', '1', '1']\n"


@pytest.mark.slow
async def test_each_probe_gets_through_when_its_layers_are_off(sandbox_with):
    async def breaches(*layers):
        source = "from agent.isolation.sandbox import confine\n"
        box = sandbox_with(source + "".join(f"confine.{name} = lambda *_: None\n" for name in layers))
        fault = await box.fault()
        with pytest.raises(SandboxError, match="does not hold"):
            await box.run(Job("1"))
        return {name for name in probes.PROBES if name in fault}

    assert {"read a file", "list a folder", "write to a file"} <= await breaches("limit_paths")
    assert {"open a Unix socket", "start a process", "change a file's mode"} <= await breaches("limit_calls")
    assert await breaches("limit_resources") == {"pass its memory limit", "pass its disk limit"}
    everything = await breaches("limit_paths", "limit_calls", "limit_resources", "drop_capabilities")
    assert everything == set(probes.PROBES)


def test_the_filter_is_built_for_arm_too(monkeypatch):
    from seccompy import syscall_nr

    from agent.isolation.sandbox import syscalls

    names = f"{syscalls.FILES} {syscalls.MEMORY} {syscalls.WAITING} {syscalls.ITSELF} {syscalls.FACTS}"
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    intel = syscalls.allow_list(1).program
    assert all(syscall_nr(name) >= 0 for name in names.split())  # none is misspelt
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert syscalls.allow_list(1).program != intel
