"""Runs code through the tool, with a shelf of files."""

from types import SimpleNamespace

from agent import Context
from agent.tool import output_of
from agent.tools.python import python_tool
from agent.tools.shelf import Shelf


def context_with(shelf=None, switched_off=(), **fields):
    shelf = Shelf() if shelf is None else shelf
    return Context(env=SimpleNamespace(documents=shelf, workspace=shelf, switched_off=switched_off), **fields)


async def run(code, shelf=None, mode="native", **options):
    return output_of(await python_tool(mode).run({"code": code}, context_with(shelf, **options)))


def files(output):
    return {file.name: file.data for file in output.files}
