"""The tools that every agent may have."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import httpx

from agent.tool import Tool
from agent.tools.calculator import calculator
from agent.tools.files_and_charts import draw_chart, send_file
from agent.tools.python import Mode, python_tool
from agent.tools.read_url import read_url_tool
from agent.tools.services import Services
from agent.tools.weather import weather_tool
from agent.tools.web_search import search_tool
from agent.tools.wikipedia import wikipedia_tool

__all__ = ["Services", "builtin_tools"]


def builtin_tools(
    client: httpx.AsyncClient,
    services: Services = Services(),  # noqa: B008
    *,
    python_sandbox: Mode = "auto",
    hidden: Iterable[Path] = (),
) -> list[Tool]:
    """run_python's code cannot read `hidden`, even where that lies among the libraries."""
    tools = [
        calculator,
        weather_tool(client, services),
        search_tool(client, services),
        wikipedia_tool(client, services),
        read_url_tool(services),
        python_tool(python_sandbox, hidden),
        send_file,
        draw_chart,
    ]
    return list(map(_terse, tools))


def _terse(tool: Tool) -> Tool:
    """Drops the description's line breaks and empty defaults, which would cost tokens in every request."""
    fields = {name: dict(field) for name, field in tool.parameters["properties"].items()}
    for field in fields.values():
        if field.get("default") == "":
            del field["default"]
    description = " ".join(tool.description.split())
    return replace(tool, description=description, parameters=tool.parameters | {"properties": fields})
