import subprocess
import sys

import pytest

from agent.isolation import machine

MB = 1 << 20
NO_LIMIT_IN_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 100 * MB}),
        (
            "0::/a.slice/bot.service",
            {"a.slice/memory.max": 100 * MB, "a.slice/bot.service/memory.max": "max"},
        ),
        ("4:memory:/docker/abc\n1:cpu:/\n0::/", {"memory/memory.limit_in_bytes": 100 * MB}),
        (
            "4:cpu,memory:/bot",
            {"memory/memory.limit_in_bytes": NO_LIMIT_IN_V1, "memory/bot/memory.limit_in_bytes": 100 * MB},
        ),
    ],
)
def test_a_cgroups_limit_counts(tmp_path, monkeypatch, groups, files):
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    assert machine.memory() == 100 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore these limits")
@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_a_limit_on_the_process_counts(flag):
    program = "from agent.isolation.machine import memory; print(memory())"
    command = ["sh", "-c", f'ulimit {flag} {500 * 1024}; exec "$@"', "sh", sys.executable, "-c", program]
    assert int(subprocess.check_output(command)) == 500 * MB
