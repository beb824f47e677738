"""docs/tutorial.md, followed from top to bottom with the commands, code and messages that stand on it."""

import asyncio
import os
import pty
import re
import shutil
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.fakes.model import Rules
from tests.stories.cli.test_setup import Screen
from tests.stories.world import calls

ROOT = Path(__file__).parents[3]
TRIAL = calls("calculator", expression="1234*5678")  # what setup and doctor expect of a model


class Reader:
    """Someone with a fresh clone, who takes the page's blocks in their order."""

    def __init__(self, world):
        self.folder = world.folder
        page = (ROOT / "docs/tutorial.md").read_text("utf-8")
        self.blocks = list(
            re.finditer(r"(?s)(?:as `(?P<path>\S+)`:\n\n)?```(?P<kind>\w+)\n(?P<text>.*?)```", page)
        )

        # The dependencies are installed already, so the clone gets this environment and an idle uv.
        shutil.copytree(ROOT / "scripts", self.folder / "scripts")
        (self.folder / ".venv").symlink_to(sys.prefix)
        programs = self.folder / "bin"
        programs.mkdir()
        (programs / "uv").symlink_to(shutil.which("true"))

        addresses = ("TELEGRAM_API_URL", "REDIS_URL", "SEARXNG_URL", "SERVICE_URLS")
        self.environment = {name: world.environment[name] for name in addresses}
        self.environment["OLLAMA_BASE_URL"] = world.model.url
        self.environment["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])

    def next_block(self, kind):
        block = self.blocks.pop(0)
        assert block["kind"] == kind
        return block

    def save_file(self):
        block = self.next_block("python")
        (self.folder / block["path"]).write_text(block["text"])

    async def start_commands(self, **streams):
        commands = self.next_block("sh")["text"]
        return await asyncio.create_subprocess_exec(
            "sh", "-ec", commands, cwd=self.folder, env=self.environment, start_new_session=True, **streams
        )

    async def run_commands(self):
        process = await self.start_commands(stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT)
        output, _ = await process.communicate()
        assert process.returncode == 0, output.decode()
        return output.decode()

    @asynccontextmanager
    async def commands_on_a_terminal(self):
        keyboard, line = pty.openpty()
        os.set_blocking(keyboard, False)
        process = await self.start_commands(stdin=line, stdout=line, stderr=line)
        screen = Screen(keyboard)
        try:
            yield screen, process
        finally:
            print(screen.text)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            os.close(keyboard)
            os.close(line)


async def test_from_a_clone_to_a_first_answer_and_two_tools(world):
    reader = Reader(world)
    you = world.member
    world.model.models = {"qwen3:8b": Rules()}

    world.model.script(TRIAL)
    async with reader.commands_on_a_terminal() as (screen, setup):
        await screen.answer("Token.*: ", world.telegram.token)
        await screen.answer("ollama:qwen3:8b.*Number.*: ", "")
        await screen.answer("Start the bot now", "n")
        assert await setup.wait() == 0

    world.model.script(
        calls("calculator", "I will multiply them.", expression="1234*5678"), "It is 7,006,652."
    )
    assert await reader.run_commands() == reader.next_block("text")["text"]

    await reader.run_commands()
    reader.save_file()
    world.model.script(
        calls("stock", "I will check the stock.", item="tea"), "There are 12 boxes of tea left."
    )
    assert await reader.run_commands() == reader.next_block("text")["text"]

    async with reader.commands_on_a_terminal() as (screen, _):
        link = await screen.shows(r"https://t.me/\w+\?start=(\S+)\s")
        assert "admin" in (await world.ask(you, f"/start {link[1]}")).text
        world.model.script(calls("stock", item="coffee"), "Three boxes.")
        answer = await world.ask(you, reader.next_block("text")["text"].strip())
        assert answer.text.startswith("Three boxes.")
        assert world.model.requests[-1].last == "3"

        reader.save_file()
        reload, question = reader.next_block("text")["text"].splitlines()
        assert "Added: order" in (await world.ask(you, reload)).text
        world.model.script(calls("order", item="coffee", boxes=5), "They are on their way.")
        card = await world.ask(you, question)
        orders = world.folder / "orders.txt"
        assert not orders.exists()
        await world.press(you, card, "Approve")
        assert orders.read_text() == "5 coffee\n"

    world.model.script(TRIAL)
    report = await reader.run_commands()
    assert "stock.py" in report
    assert "order.py" in report
    assert reader.blocks == []
