"""What the bot does when Telegram refuses a message, or loses its reply."""

import asyncio

import pytest

from bot.chat import Place
from bot.delivery import outbox
from bot.store.database import open_database
from tests.fakes.model import Say
from tests.stories.admin_kit import hold
from tests.stories.world import eventually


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


async def test_a_reply_to_a_deleted_comment_stays_under_the_post(world):
    group = world.group()
    post = world.telegram.channel(comments=group).post("News")
    (comment := world.member.say("Hm", group, reply_to=post)).delete()
    await world.start()
    await write(world, *outbox.say(Place(group.id, group.id, thread=post.id), "Yes", reply_to=comment.id))
    assert [message.text for message in post.comments] == ["Yes"]


async def test_a_message_that_is_deleted_as_it_is_sent_is_tried_three_times(world):
    await world.start()
    world.member.chat.deletes_at_once = True
    await world.ask(world.member, "/status")
    assert len(world.member.chat.sent) == 3
    world.member.chat.deletes_at_once = False
    world.model.script("Hello.")
    assert (await world.ask(world.member, "Hi")).text == "Hello."


@pytest.mark.parametrize(
    ("command", "language", "said"),
    [
        ("/export", "en", "I may not send files here"),
        ("/trace json", "ru", "нельзя отправлять сюда файлы"),
        ("/export", "zh", "无权在这里发送文件"),
    ],
)
async def test_a_commands_file_that_may_not_be_sent_is_told_of(world, command, language, said):
    owner = world.telegram.person(language_code=language)
    group = world.group(admins=[owner])
    group.forbidden = {"documents"}
    await world.start()
    world.model.script("Hello.")
    await world.ask(owner, "Hi", group)
    assert said in (await world.ask(owner, command, group)).text


async def test_a_private_topic_that_telegram_does_not_find_is_answered_without_it(world):
    world.telegram.private_topics = True
    await world.start()
    world.member.chat.lost_topics.add(topic := world.member.chat.create_topic())
    world.model.script("Hello.")
    question = world.member.say("Hi", topic=topic)
    await world.idle()
    assert question.reply.text == "Hello."


async def answered_beside_a_lost_card(world, chat):
    world.telegram.fail("sendMessage", code=None, after=True)
    world.model.script(Say("Hello.", hold=(gate := asyncio.Event())))
    question = world.member.say(world.addressed("Hi", chat), chat)
    await world.telegram.until(lambda: len(question.replies) == 2)
    gate.set()
    await world.idle()
    return question.replies


@pytest.mark.parametrize("where", ["private", "group"])
async def test_a_card_whose_reply_was_lost_goes_when_its_stop_is_pressed(world, where):
    chat = world.group() if where == "group" else world.member.chat
    await world.start()
    lost, _ = await answered_beside_a_lost_card(world, chat)
    await world.press(world.member, lost, "Stop")
    assert chat.texts == ["Hello."]


async def test_once_its_run_is_forgotten_such_a_card_only_loses_its_button(world):
    await world.start()
    lost, _ = await answered_beside_a_lost_card(world, world.member.chat)
    world.model.script("Next.")
    await world.ask(world.member, "And now?")
    await world.press(world.member, lost, "Stop")
    assert not lost.deleted and not lost.buttons


async def test_a_stop_that_was_pressed_as_the_card_became_the_answer_leaves_the_answer(world):
    await world.start()
    card, gate = await hold(world, world.member)
    stall = world.telegram.stall("editMessageText", when=lambda call: "The end." in call.params["text"])
    gate.set()
    await eventually(lambda: stall.hits)
    updates = world.prefix + "updates:lane:" + str(world.member.id)
    await world.redis.rpush(updates, '{"update_id": 1}')  # holds the press up, since this lane is not yet due
    pressing = asyncio.ensure_future(world.member.press(card, "Stop"))

    async def press_is_stored():
        return await world.redis.llen(updates) == 2

    await eventually(press_is_stored)
    stall.end()
    await world.idle()
    await world.redis.zadd(world.prefix + "updates:due", {world.member.id: 0})
    await world.redis.xadd(world.prefix + "signals", {"name": "updates"})
    assert "no longer works" in (await pressing).text
    await world.idle()
    assert world.member.chat.texts == ["The end."]
