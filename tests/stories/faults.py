"""What the stories of faults share."""

import asyncio
import re
import sys
from pathlib import Path
from unittest.mock import patch

from bot import worker
from bot.delivery import sender
from bot.store import queue
from bot.store.database import NO_FENCE, Database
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


class Fuse:
    """Ends the bot's life at one boundary: from there on, none of its calls starts or returns."""

    def __init__(self, monkeypatch):
        self.left, self.blown, self._buried = -1, asyncio.Event(), asyncio.Event()
        attempt, show = Database.attempt, sender.show

        async def fused_attempt(database, *commands, fence=NO_FENCE, **options):
            # Reads, renewals and claims leave nothing behind but a lease that runs out.
            counts = fence[0] in ("poll", "updates", "turns")
            await self._pass(counts and f"before {commands[0][0]}")
            replies = await attempt(database, *commands, fence=fence, **options)
            await self._pass(counts and f"after {commands[0][0]}")
            return replies

        async def fused_show(*arguments):
            await self._pass(None)
            shown = await show(*arguments)
            await self._pass("after Telegram")
            return shown

        monkeypatch.setattr(Database, "attempt", fused_attempt)
        monkeypatch.setattr(sender, "show", fused_show)

    async def _pass(self, boundary):
        if boundary and not self.blown.is_set():
            self.left -= 1
            if self.left == 0:
                self.boundary = boundary
                self.blown.set()
        if self.blown.is_set():
            await self._buried.wait()
            raise asyncio.CancelledError

    async def blows(self, world):
        """Before all is done."""
        waits = [asyncio.create_task(wait) for wait in (self.blown.wait(), world.idle())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        return self.blown.is_set()

    async def bury(self, world):
        await world.stop()
        self._buried.set()
        self.blown, self._buried = asyncio.Event(), asyncio.Event()
        for name in ("poll", "updates", "turns", "outbox", "menus", "chores"):  # the leases run out
            for lane in await world.redis.zrange(key := f"{world.prefix}{name}:due", 0, -1):
                if lane.startswith("approval:"):  # a timer
                    continue
                await world.redis.zadd(key, {lane: 0})
                await world.redis.hset(f"{world.prefix}{name}:lease:{lane}", "overdue", 1)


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
