"""What benchmarks/speed stores for the bot to find."""

from benchmarks.speed import stored
from bot.chat import Place
from bot.store import conversations
from bot.store.database import open_database


async def test_the_bot_goes_on_from_a_chat_that_the_benchmark_stored(world):
    await world.start()
    chat = world.member.id
    async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:
        history = conversations.append(Place.private_chat(chat), stored.TURN)
        await database.run(*history, *stored.latest_turn(chat, 0))
    world.model.script("Still 42.")
    assert (await world.ask(world.member, "And now?")).text == "Still 42."
    assert stored.TURN[0].text in world.model.requests[0].text
