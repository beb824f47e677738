"""The names of `agent` itself, which are imported on first use."""

import subprocess
import sys

import pytest

import agent


def printed_by(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


@pytest.mark.parametrize(
    "before", ["", "import agent.tool", "from agent.tool import Output", "from agent import Agent"]
)
def test_tool_is_the_decorator_whatever_was_imported_before(before):
    assert printed_by(f"{before}\nfrom agent import tool\nprint(type(tool).__name__)") == "function"


def test_the_package_alone_imports_none_of_its_modules():
    code = (
        "import sys, agent; print([name for name in sys.modules if name.startswith(('agent', 'pydantic'))])"
    )
    assert printed_by(code) == "['agent']"


def test_each_public_name_is_found_and_no_other():
    assert [getattr(agent, name).__name__ for name in agent.__all__] == agent.__all__
    assert set(agent.__all__) <= set(dir(agent))
    assert not hasattr(agent, "Agnet")
