from importlib.metadata import version

import pytest

from agent import Context, ToolError
from agent.tools import python
from agent.tools.python import descriptions, python_tool

WHY = "The kernel offers no Landlock."


@pytest.fixture
def failing_probes(monkeypatch):
    async def fault(hidden):
        return WHY

    monkeypatch.setattr(python, "sandbox_fault", fault)


def test_the_description_names_what_is_installed(monkeypatch):
    monkeypatch.setattr(descriptions, "LIBRARIES", ("pandas", "not-installed"))
    pandas = version("pandas").rpartition(".")[0]
    assert descriptions.installed() == [f"pandas {pandas}"]


async def test_a_system_without_the_sandbox_is_described_as_the_subset(monkeypatch, caplog):
    monkeypatch.setattr(python, "lack", lambda: WHY)
    tool = python_tool()
    assert tool.description == descriptions.SUBSET and WHY in caplog.text
    assert await tool.run({"code": "6 * 7"}, Context()) == "42"
    assert not tool.opens_files


async def test_the_model_is_told_when_the_probes_fail_after_it_was_promised_pandas(failing_probes, caplog):
    tool = python_tool()
    assert "pandas 3" in tool.description
    output = await tool.run({"code": "6 * 7"}, Context())
    assert (output.text, output.note) == ("42", descriptions.FELL_BACK)
    with pytest.raises(ToolError, match="Despite its description"):
        await tool.run({"code": "import pandas"}, Context())
    assert caplog.text.count(WHY) == 1 and not await tool.opens_files()


async def test_native_runs_nothing_without_the_sandbox(failing_probes):
    with pytest.raises(ToolError, match=f"No code can run.*{WHY}"):
        await python_tool("native").run({"code": "6 * 7"}, Context())


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="auto, native, subset"):
        python_tool("off")
