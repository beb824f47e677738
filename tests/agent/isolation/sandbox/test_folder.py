import os

import pytest

from agent.isolation.sandbox.folder import new_folder, sweep
from agent.isolation.sandbox.job import Job, Limit, SandboxError


async def test_only_changes_come_back(run):
    given = {"same": b"1", "rewritten": b"2", "changed": b"3", "work/gone": b"4"}
    outcome = await run(
        """
        import os, tempfile
        open("rewritten", "w").write("2")
        open("changed", "w").write("5")
        os.rename("work/gone", "work/new")
        tempfile.mkstemp()
        """,
        given,
    )
    assert outcome.files == {"changed": b"5", "work/new": b"4"}
    assert outcome.removed == {"work/gone"}


async def test_odd_names_and_modes_come_back(run):
    outcome = await run(
        r"""
        import os
        os.mkdir("closed", 0o300)
        for name in (b"\xff", b"a\nb", b"closed/x"):
            os.write(os.open(name, os.O_CREAT | os.O_WRONLY, 0), b"1")
        """
    )
    assert outcome.files == {"\\xff": b"1", "a\nb": b"1", "closed/x": b"1"}


@pytest.mark.parametrize("name", ["../up", "/absolute", "a/../b", "", "a\0", "x" * 256, "\ud800"])
async def test_a_name_that_is_no_path_in_the_folder_is_refused(run, name):
    with pytest.raises(SandboxError, match="folder"):
        await run("1", {name: b""})


async def test_a_tree_too_deep_to_read_is_refused_and_removed(sandbox_with, calls_folder):
    code = "import os\nfor _ in range(100):\n    os.mkdir('d' * 200)\n    os.chdir('d' * 200)"
    assert (await sandbox_with().run(Job(code))).limit is Limit.FILES
    assert not list(calls_folder.iterdir())


def test_no_link_or_pipe_is_opened_or_followed(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    with new_folder(tmp_path) as folder:
        (folder.files / "file").symlink_to(tmp_path / "outside/secret")
        (folder.files / "folder").symlink_to(tmp_path / "outside")
        os.mkfifo(folder.files / "pipe")
        assert folder.changes() == ({}, frozenset())
    assert [path.name for path in tmp_path.rglob("*")] == ["outside", "secret"]


def test_a_sweep_takes_only_folders_that_nobody_keeps(tmp_path):
    (tmp_path / "thinkaloud-python-left/inner").mkdir(parents=True)
    (tmp_path / "other/inner").mkdir(parents=True)
    (tmp_path / "thinkaloud-python-link").symlink_to(tmp_path / "other")
    with new_folder(tmp_path) as folder:
        sweep(tmp_path)
        assert folder.files.exists()
    assert {path.name for path in tmp_path.iterdir()} == {"other", "thinkaloud-python-link"}
    assert (tmp_path / "other/inner").exists()
