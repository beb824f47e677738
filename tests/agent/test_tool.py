import asyncio
import functools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Annotated

import pytest
from pydantic import Field

from agent import Context, ToolError, tool


@tool
def book(day: date, context: Context, name: Annotated[str, Field(description="Who")] = "me"):
    """Book a table."""
    return {"day": day, "name": name, "language": context.language}


def test_the_schema_hides_the_context_and_has_no_titles():
    assert (book.name, book.description, book.approval, book.repeatable) == (
        "book",
        "Book a table.",
        False,
        False,
    )
    assert book.parameters == {
        "type": "object",
        "properties": {
            "day": {"type": "string", "format": "date"},
            "name": {"type": "string", "description": "Who", "default": "me"},
        },
        "required": ["day"],
    }


def test_a_misspelled_trust_is_refused():
    def mail():
        """Read."""

    with pytest.raises(TypeError, match="model, unknown, outside, reader"):
        tool(trust="outsider")(mail)


async def test_arguments_are_converted_and_the_value_becomes_json():
    text = await book.run({"day": "2030-01-02", "name": 7}, Context(language="zh"))
    assert text == '{"day":"2030-01-02","name":"7","language":"zh"}'


async def test_bad_arguments_are_named():
    with pytest.raises(ToolError, match=r"day: Field required; context: Extra.* It takes: day, name\."):
        await book.run({"context": "x"}, Context())


@pytest.mark.filterwarnings("error")
async def test_a_parameter_may_have_any_name():
    @tool
    def query(schema: str, json: int, _id: int, model_config: int, title: int = Field(5, description="T")):
        """Query."""
        return [schema, json, _id, model_config, title]

    assert list(query.parameters["properties"]) == ["schema", "json", "_id", "model_config", "title"]
    assert (
        await query.run({"schema": "s", "json": 2, "_id": 3, "model_config": 4}, Context()) == '["s",2,3,4,5]'
    )


async def test_an_async_function_behind_a_plain_decorator_is_awaited():
    async def ping():
        """Ping."""
        return "pong"

    assert await tool(functools.wraps(ping)(lambda: ping())).run({}, Context()) == "pong"


def undocumented(x: int): ...
def untyped(x):
    """Doc."""


def starred(*x: int):
    """Doc."""


def 加法(x: int):
    """Doc."""


@pytest.mark.parametrize(
    ("function", "advice"),
    [(undocumented, "docstring"), (untyped, "needs a type"), (starred, "named"), (加法, "Rename")],
)
def test_a_function_that_cannot_be_a_tool_says_why(function, advice):
    with pytest.raises(TypeError, match=advice):
        tool(function)


async def test_hung_tools_leave_the_default_executor_free():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    release, entered = threading.Event(), threading.Barrier(4)

    @tool
    def hang():
        """Hang."""
        entered.wait(10)
        return release.wait(10)

    calls = asyncio.gather(*(hang.run({}, Context()) for _ in range(3)))
    await asyncio.to_thread(entered.wait, 10)
    release.set()
    assert await calls == ["true"] * 3


def test_a_hung_tool_does_not_keep_the_process_from_exiting():
    program = '''
import asyncio, threading
from agent import Agent, tool
from agent.testing import ScriptedModel, calling

@tool(timeout=0.01)
def hang():
    """Hang."""
    threading.Event().wait()

print(asyncio.run(Agent(ScriptedModel(calling("hang"), "Gave up."), [hang]).ask("Go")))
'''
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=30) == "Gave up.\n"


async def test_null_for_an_optional_argument_is_its_default_unless_it_takes_none():
    @tool
    def pick(first: int = 1, second: int | None = 2) -> list:
        """Pick."""
        return [first, second]

    assert await pick.run({"first": None, "second": None}, Context()) == "[1,null]"
