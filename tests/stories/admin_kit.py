"""What the stories about groups and administration share."""

import asyncio

from tests.fakes.model import Say
from tests.stories.world import eventually


def own_tools(world, count=0):
    """A TOOLS_DIR with `launch`, which needs approval, and `count` more in a second file."""
    folder = world.folder / "tools"
    folder.mkdir(exist_ok=True)
    one = '@tool{}\ndef {}() -> str:\n    """Do one thing."""\n    return "done"\n'
    files = {
        "rocket": [one.format("(approval=True)", "launch")],
        "many": [one.format("", f"job_{number}") for number in range(count)],
    }
    for name, tools in files.items():
        if tools:
            (folder / f"{name}.py").write_text("\n".join(["from agent import tool", *tools]))
    return folder


async def hold(world, person, text="Tell a story", chat=None, **options):
    """Ask, and give the card and the gate that keeps the model from finishing."""
    gate, count = asyncio.Event(), len(world.model.requests)
    world.model.script(Say("The end.", hold=gate))
    question = person.say(world.addressed(text, chat), chat, **options)
    await world.model.arrived(count + 1)
    return await world.telegram.until(lambda: question.reply), gate


async def reply_to(world, person, text, chat=None, **options):
    """For while a run is held, when the bot never falls idle."""
    message = person.say(world.addressed(text, chat), chat, **options)
    return await world.telegram.until(lambda: message.reply)


async def handled(world):
    """Wait until the handlers have seen every update, though turns may still run."""

    async def none_left():
        waiting = world.telegram.updates.pending
        return not waiting and not await world.redis.exists(f"{world.prefix}updates:due")

    await eventually(none_left)


async def request_for(world, person, chat=None, text="Hello", **options):
    """What the model gets when this person asks."""
    count = len(world.model.requests)
    world.model.script("Fine.")
    await world.ask(person, text, chat, **options)
    (request,) = world.model.requests[count:]
    return request
