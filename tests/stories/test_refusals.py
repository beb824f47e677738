"""What the bot does when Telegram refuses a message, or loses its reply."""

from bot.chat import Place
from bot.delivery import outbox
from bot.store.database import open_database


async def write(world, *writes):
    async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:
        await database.run(*writes)
    await world.idle()


async def test_every_page_for_a_comment_thread_stays_under_the_post(world):
    group = world.group()
    post = world.telegram.channel(comments=group).post("News")
    await world.start()
    await write(world, *outbox.say(Place(group.id, group.id, thread=post.id), "word " * 2000))
    assert len(group.shown) == 3 and post.comments == group.shown
