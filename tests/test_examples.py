"""The examples and the library's manual, each in a process of its own against a scripted model server."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.fakes.model import FakeModel, Say
from tests.fakes.web import FakeWeb

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@pytest.fixture
async def model():
    async with FakeModel(key="example-key") as model:
        yield model
    assert not model.refusals


@pytest.fixture
def python(model, tmp_path):
    settings = {"MODEL": "any", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": model.key}
    env = os.environ | settings | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, EXAMPLES]))}

    async def run(*arguments):
        process = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, cwd=tmp_path, env=env, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode()

    return run


def action(tool, bare_input):
    return f"Thought: I need {tool}.\nAction: {tool}\nAction Input: {bare_input}"


def observation(request):
    return request.last.rpartition("Observation: ")[2].partition("\n")[0]


async def test_add_and_subtract(model, python):
    def respond(request):
        if len(model.requests) == 2:
            return action("subtract", f"{observation(request)},5,6")
        return f"Final Answer: {observation(request)}"

    model.script(action("add", "1,2,3,4"))
    model.respond = respond
    assert await python(EXAMPLES / "add_and_subtract.py") == "-1\n"
    assert not any(request.tools for request in model.requests)


async def test_weather(model, python):
    model.script(action("calculator", "25 + 3"), action("get_weather", "Guangzhou"), "Final Answer: Stay in.")
    async with FakeWeb() as web:
        services = f"weather.Services({web.services.geocoding_url!r}, {web.services.forecast_url!r})"
        output = await python("-c", f"import asyncio, weather; asyncio.run(weather.main({services}))")
    assert re.findall(r"Action: (\w+)", output) == ["calculator", "get_weather"]
    assert output.endswith("Answer: Stay in.\n")
    assert observation(model.requests[1]) == "28"
    assert re.search("Guangzhou.*thunderstorm", model.requests[2].last, re.DOTALL)
    assert not any(request.tools for request in model.requests)


async def test_redaction(model, python):
    model.script(Say(calls=[("find_order", {"number": 17})]), "Yes. Write to shop@example.com.")
    assert await python(EXAMPLES / "redaction.py") == "Yes. Write to [e-mail].\n"
    assert "shipped on Monday" in model.requests[1].last
    assert not any("@" in request.text for request in model.requests)


async def test_audit(model, python, tmp_path):
    model.script(Say(calls=[("calculator", {"expression": "90417 * 2683"})]), "Done.")
    await python(EXAMPLES / "audit.py")
    lines = [json.loads(line) for line in (tmp_path / "audit.jsonl").read_text().splitlines()]
    assert [line["event"] for line in lines] == ["request", "reply", "call", "result", "request", "reply"]
    assert (lines[2]["arguments"], lines[3]["text"]) == ({"expression": "90417 * 2683"}, "242588811")


@pytest.mark.parametrize(
    ("choice", "told", "notes"), [("approve", "Noted.", ["No tea\n"]), ("deny", "not approve", [])]
)
@pytest.mark.slow
async def test_approval_across_processes(model, python, tmp_path, choice, told, notes):
    model.script(Say(calls=[("write_note", {"text": "No tea"})]), "Finished.")
    assert "Approve or deny: write_note" in await python(EXAMPLES / "approval.py", "ask", "Note it.")
    assert not (tmp_path / "notes.txt").exists()
    for _ in range(2):  # the second finds nothing left to do
        assert await python(EXAMPLES / "approval.py", choice) == "Finished.\n"
    assert told in model.requests[1].last
    assert [file.read_text() for file in tmp_path.glob("notes.txt")] == notes


async def test_the_manual(model, python):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text("utf-8"), re.DOTALL)
    program = (
        "import ast, asyncio, sys\n"
        "asyncio.run(eval(compile(sys.argv[1], 'library.md', 'exec', ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))"
    )
    model.script(Say(calls=[("stock", {"item": "tea"})]), "Twelve.")
    doubled = "send_file('prices.txt', str([2 * row['cost'] for row in rows('prices.csv')]))"
    model.script(Say(calls=[("run_python", {"code": doubled})]), "Doubled.")
    model.script(Say(calls=[("stock", {"item": "coffee"})]), "Three.\n")
    model.script(Say(calls=[("order", {"item": "coffee", "count": 5})]), "Ordered.")
    output = await python("-c", program, "\n".join(blocks))
    assert output == "Twelve.\nprices.txt 7\nObservation: 3\nThree.\nOrdered 5 of coffee.\n"
