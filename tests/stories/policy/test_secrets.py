"""An operator's secrets, which no setting names."""

import pytest

from tests.stories.world import calls, eventually

TOOLS = '''
import os, threading, warnings
from pathlib import Path
from dotenv import dotenv_values
from agent import Context, File, tool

def secrets():
    in_file = Path(os.environ["VAULT_TOKEN_FILE"]).read_text().strip()
    return " ".join([os.environ["JIRA_TOKEN"], in_file, *dotenv_values(".env").values()])

def fail():
    raise RuntimeError(f"401 for {secrets()}")

@tool(writes=False)
def jira(context: Context) -> str:
    """Look in Jira."""
    context.progress(secrets())
    print("printed", secrets(), flush=True)
    warnings.warn(secrets())
    thread = threading.Thread(target=fail)
    thread.start()
    thread.join()
    fail()

@tool(writes=False)
def export() -> list:
    """Export."""
    file = File(f"{os.environ['JIRA_TOKEN']}.txt", secrets().encode())
    return [f"{os.environ['MAX_TOKENS']} {secrets()}", file]
'''
MASKED = "[secret] [secret] [secret] [secret]"


@pytest.fixture
def operator(world):
    (world.folder / "tools").mkdir()
    (world.folder / "tools" / "jira.py").write_text(TOOLS)
    (world.folder / ".env").write_text("WIKI_PASSWORD=quince-1\nJIRA_TOKEN=quince-2\n")
    (world.folder / "vault").write_text("quince-3\n")
    world.environment |= {"TOOLS_DIR": "tools", "JIRA_TOKEN": "quince-4", "VAULT_TOKEN_FILE": "vault"}
    world.environment["MAX_TOKENS"] = "4096"
    world.model.respond = lambda request: f"I read: {request.last}"


async def test_no_secret_of_a_python_tool_reaches_the_model_the_chat_redis_or_the_log(world, operator):
    process = await world.spawn()
    await eventually(lambda: "2 ready" in process.output, 60)
    world.model.script(calls("jira"))
    assert f"401 for {MASKED}" in (await world.ask(world.admin, "Look")).text
    assert f"printed {MASKED}" in process.output

    with (world.folder / ".env").open("a") as file:
        file.write("NEW_API_KEY=quince-5\n")
    await world.ask(world.admin, "/reload")
    world.model.script(calls("export"), calls("jira"))
    await world.ask(world.admin, "Export")
    assert f"4096 {MASKED} [secret]" in world.model.requests[-1].text
    (file,) = [message.file for message in world.admin.chat.sent if message.file]
    assert file.data.decode() == f"{MASKED} [secret]"
    seen = [world.telegram.dump(), await world.stored(), [request.body for request in world.model.requests]]
    assert "quince" not in f"{seen} {process.output}"


async def test_nor_does_one_reach_the_terminal(world, operator):
    world.model.script(calls("jira"), calls("export"))
    process = await world.spawn("ask", "Look")
    assert await process.process.wait() == 0
    assert f"401 for {MASKED}" in process.output
    assert (world.folder / "[secret].txt").read_text() == MASKED
    assert "quince" not in process.output + world.model.requests[-1].text


async def test_a_tool_that_joins_for_one_run_is_masked_too(world):
    await world.start(JIRA_TOKEN="quince-4")
    world.model.script("Kept.", calls("read_document", name="notes.txt"), "Done.")
    world.member.send("document", b"The token is quince-4.", caption="Keep it.", name="notes.txt")
    await world.idle()
    await world.ask(world.member, "Read it again.")
    assert "The token is [secret]." in world.model.requests[-1].last
