"""What the stories of edits, remarks and choices share."""

import asyncio
import re

from bot import worker
from tests.fakes.model import Say
from tests.stories.faults import Fuse
from tests.stories.world import untimed


def said(request):
    """The people's messages in a request, without the bot's notes on them."""
    return [re.sub(r"\n\[The user.*", "", untimed(m.text)) for m in request.messages if m.role == "user"]


def echo(request):
    return "Re: " + re.sub(r"\n+", " | ", "\n".join(said(request)))


def body(message):
    """Without the steps below it."""
    return message.text.partition("\n\n")[0]


async def working(world, person, text, chat=None, **say):
    """Ask, and give the message and the gate that holds the model's first reply."""
    gate, count = asyncio.Event(), len(world.model.requests)
    world.model.script(Say(**{"text": "Too early."} | say, hold=gate))
    question = person.say(world.addressed(text, chat), chat)
    await world.model.arrived(count + 1)
    await world.telegram.until(lambda: question.reply)
    return question, gate


async def used(world, person):
    return int(re.search(r"You: (\d+)", (await world.ask(person, "/usage")).text)[1])


async def crashes(world, monkeypatch):
    """Yields a new person, and a wait for what they do that crashes one boundary later each time."""
    monkeypatch.setattr(worker, "HANDOVER_SECONDS", 0.01)
    monkeypatch.setattr("bot.intake.command_menus.register", lambda _, lease: lease.finish())
    fuse, people, crashed = Fuse(monkeypatch), [world.telegram.person() for _ in range(60)], [True]
    world.environment["ADMIN_USER_IDS"] = ",".join(str(person.id) for person in people)

    async def settle():
        fuse.left = len(crashed)
        crashed.append(await fuse.blows(world))
        if crashed[-1]:
            await fuse.bury(world)
            await world.start()
            await world.idle()

    await world.start()
    for person in people:
        yield person, settle
        if not crashed[-1]:
            assert len(crashed) > 5
            return
    raise AssertionError("There are more boundaries than people.")
