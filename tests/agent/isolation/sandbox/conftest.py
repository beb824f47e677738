import sys
import textwrap

import pytest

from agent.isolation.sandbox import support
from agent.isolation.sandbox.client import Sandbox
from agent.isolation.sandbox.job import Job, Limits


@pytest.fixture(autouse=True)
def _needs_the_kernels_support():
    if support.lack():
        pytest.skip(support.lack())


@pytest.fixture(scope="session")
def sandbox():
    box = Sandbox()
    yield box
    box.close()


@pytest.fixture
def run(sandbox):
    async def run(code, given=None, **limits):
        return await sandbox.run(Job(textwrap.dedent(code), given or {}, limits=Limits(**limits)))

    return run


@pytest.fixture
def calls_folder(tmp_path, monkeypatch):
    """Where the sandboxes of `sandbox_with` put their calls."""
    folder = tmp_path / "calls"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture
def sandbox_with(tmp_path, calls_folder, monkeypatch):
    """Makes a sandbox whose server first runs some source, from a project's folder on the import path."""
    project = tmp_path / "project"
    project.mkdir()
    monkeypatch.setattr(sys, "path", [str(project), *sys.path])
    boxes = []

    def make(source="", **options):
        name = f"environment_{len(boxes)}"
        (project / f"{name}.py").write_text(
            "from agent.isolation.sandbox.plain import *\n" + textwrap.dedent(source)
        )
        boxes.append(Sandbox(name, **options))
        return boxes[-1]

    yield make
    for box in boxes:
        box.close()
