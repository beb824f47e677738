"""Writes the sample of the present data format: python -m tests.stories.make_sample

Once a format is released its sample never changes, since it stands for the data that operators have.
"""

import asyncio
import json
import tempfile
from pathlib import Path

import pytest

from bot.features.files import file_store
from bot.store.database import FORMAT
from bot.store.embedded.server import embedded_server
from tests.fakes.model import FakeModel, Say
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.stories.world import World, calls

SAMPLES = Path(__file__).with_name("samples")
CENTURY = 100 * 365 * 86_400
DOOR = '''
from agent import tool

@tool(approval=True)
def unlock(door: str) -> str:
    """Unlock a door."""
    return f"The {door} door is open."
'''


def cast(world):
    """The guest and the group. The sample and its test must make them in the same order."""
    (tools := world.folder / "tools").mkdir()
    (tools / "door.py").write_text(DOOR)
    world.environment |= {"TOOLS_DIR": tools, "APPROVAL_SECONDS": CENTURY, "STALE_SECONDS": CENTURY}
    return world.telegram.person("Gus"), world.group(members=[world.member], admins=[world.admin])


async def live(world):
    guest, team = cast(world)
    admin, member, script = world.admin, world.member, world.model.script
    await world.start()
    for command in (f"/allow {guest.id}", "/timezone Asia/Tokyo"):
        await world.ask(admin, command)
    await world.ask(admin, "/model second", team)

    script("Noted, before the new conversation.")
    await world.ask(member, "My word is 榅桲.")
    await world.ask(member, "/new")
    script(calls("calculator", "I will multiply.", expression="6*7"), "It is 42.")
    await world.ask(member, "What is 6 times 7?")
    script(calls("remember", fact="Mel is vegetarian"), "I will remember.")
    await world.ask(member, "Remember that I am vegetarian.")
    script(calls("set_reminder", text="Water the fern", when="0 8 1 7 *"), "Set.")
    await world.ask(member, "Remind me of the fern each July.")
    script("I have the table.")
    member.send(
        "document", "item;price\nTea;1,5\nCafé;2,25\n".encode(), caption="Keep it.", name="prices.csv"
    )
    await world.idle()

    script(calls("unlock", door="garden"))
    assert "Approve" in (await world.ask(admin, "Unlock the garden door.")).buttons

    script(calls("calculator", expression="2**10"), Say("Cut short", hold=asyncio.Event(), hold_after=1))
    running = guest.say("What is 2 to the 10th?")
    await world.telegram.until(lambda: running.reply and "Cut" in running.reply.text)
    queued = guest.say("/ask And a question that had to wait")
    await world.telegram.until(lambda: queued.reply)
    await world.stop()


async def main(folder):
    async with (
        embedded_server(folder) as url,
        FakeTelegram(flood=None) as telegram,
        FakeModel() as model,
        FakeWeb() as web,
    ):
        world = World(telegram, model, web, url, folder, pytest.MonkeyPatch())
        await live(world)
        assert await (await world.spawn("backup", "data.json")).process.wait() == 0
        await world.close()
    SAMPLES.mkdir(exist_ok=True)
    (SAMPLES / f"format-{FORMAT}.json").write_bytes((folder / "data.json").read_bytes())
    chats = {
        chat.id: [[m.sender.id, m.text, m.keyboard] for m in chat.messages.values()]
        for chat in telegram.chats.values()
        if chat.messages
    }
    (SAMPLES / f"format-{FORMAT}-chats.json").write_text(json.dumps(chats, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.chdir(scratch)  # away from any .env
        patch.setattr(file_store, "KEPT_SECONDS", CENTURY)
        asyncio.run(main(Path(scratch)))
