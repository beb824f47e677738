import json
import subprocess
import sys

import pytest

from agent import Context
from agent.tools.builtin import builtin_tools
from bot.app import all_features
from tests.fakes.model_schemas import schema_fault

TOOLS = {tool.name: tool for tool in builtin_tools(None)}


def test_eight_repeatable_tools_within_their_budget():
    looking = ["get_weather", "web_search", "wikipedia", "read_url"]
    assert list(TOOLS) == ["calculator", *looking, "run_python", "send_file", "draw_chart"]
    functions = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for t in TOOLS.values()
    ]
    assert len(json.dumps([{"type": "function", "function": each} for each in functions])) < 3000
    assert all(tool.repeatable for tool in TOOLS.values())
    for tool in map(TOOLS.get, ["calculator", "get_weather", "web_search", "run_python"]):
        assert set(tool.examples[0].uses[0].arguments) == set(tool.parameters["required"])


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "gemini", "xai"])
def test_every_vendor_takes_the_schemas_as_they_are(vendor):
    tools = [*TOOLS.values(), *(tool for feature in all_features() for tool in feature.tools)]
    assert [fault for tool in tools if (fault := schema_fault(vendor, tool.parameters))] == []


@pytest.mark.parametrize("name", ["calculator", "run_python"])
async def test_example_is_true(name):
    uses = [use for example in TOOLS[name].examples for use in example.uses]
    assert [await TOOLS[use.tool].run(use.arguments, Context()) for use in uses] == [u.result for u in uses]


def test_building_imports_nothing_heavy():
    code = "import sys, agent.tools.builtin as b; b.builtin_tools(None); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"pydantic_monty", "trafilatura", "pypdfium2", "ddgs", "lxml"}
    assert not modules & {"matplotlib", "xlsxwriter", "docx", "markdown_it"}
    assert not modules & {"pandas", "numpy", "reportlab", "agent.isolation.sandbox.client"}
