"""What the stories of faults share."""

import re
import sys
from pathlib import Path
from unittest.mock import patch

from bot import worker
from bot.store import queue
from tests.stories.world import calls, untimed

LAUNCHER = Path(__file__).with_name("launcher.py")
TOOLS = '''
from agent import tool

def note(line):
    with open({effects!r}, "a") as file:
        file.write(line + "\\n")

@tool(repeatable=True)
def look_up(item: str) -> str:
    """Find an item's price."""
    note("look_up " + item)
    return "price of " + item

@tool
def pay(item: str) -> str:
    """Pay for an item."""
    note("pay " + item)
    return "paid for " + item
'''


def shorten_leases(monkeypatch, seconds):
    for module in (queue, worker):
        monkeypatch.setattr(module, "LEASE_SECONDS", seconds)


async def launch(world, **settings):
    """A process of its own, through the launcher."""
    with patch("tests.stories.world.THINKALOUD", sys.executable):
        return await world.spawn(LAUNCHER, "run", **settings)


def give_tools(world):
    """`look_up` is repeatable and `pay` is not. Gives a function that lists the calls made so far."""
    folder, effects = world.folder / "tools", world.folder / "effects"
    folder.mkdir()
    effects.touch()
    (folder / "shop.py").write_text(TOOLS.format(effects=str(effects)))
    world.environment["TOOLS_DIR"] = folder
    return lambda: effects.read_text().splitlines()


def progress(request):
    """The question that a request is about, and the number of results that it has for it."""
    start = max(at for at, message in enumerate(request.messages) if message.role == "user")
    return untimed(request.messages[start].text), sum(
        message.role == "tool" for message in request.messages[start:]
    )


def shopper(request):
    """A model that answers "buy X" with two calls, and all else at once."""
    question, results = progress(request)
    if (item := re.fullmatch("buy (.*)", question)) and results < 2:
        return calls(("look_up", "pay")[results], "Next.", item=item[1])
    return f"Done: {question}."


def answers(question):
    return [m for m in question.replies if not m.deleted and m.text.startswith(f"Done: {question.text}.")]
