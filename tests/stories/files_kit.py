"""What the stories of files share."""

from tests.stories.world import calls


async def start(world, **settings):
    world.model.respond = lambda request: "Fine."
    await world.start(**settings)


async def upload(world, name, data, person=None, chat=None, kind="document", **options):
    """Send a file with a question, wait until all is done, and give the bot's reply."""
    caption = world.addressed("Read", chat)
    message = (person or world.member).send(kind, data, chat, caption=caption, name=name, **options)
    await world.idle(60)
    return message.reply


async def result_of(world, tool, person=None, chat=None, topic=None, **arguments):
    """What a call gives in a question of its own."""
    world.model.script(calls(tool, **arguments))
    await world.ask(person or world.member, "Look", chat, **({"topic": topic} if topic else {}))
    told = [request for request in world.model.requests if request.tools][-1]  # not a summary's
    return [message.text for message in told.messages if message.role == "tool"][-1]


def images(request):
    return sum(message.images for message in request.messages)


async def file_keys(world):
    return [key for key in await world.stored() if key.startswith(("file:", "pin:"))]
