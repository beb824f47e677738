"""What the bot does when Telegram refuses a message, or loses its reply."""

import asyncio

import pytest

from bot.chat import Place
from bot.delivery import outbox
from bot.markdown.text import Text
from bot.store.database import open_database
from bot.view import card
from bot.view.post import Button, Post
from tests.fakes.model import Say
from tests.stories.admin_kit import hold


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


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize("where", ["private", "group"])
async def test_a_card_whose_reply_was_lost_does_not_stay_behind(world, where, quick):
    world.telegram.shared_ids = True
    chat = world.group() if where == "group" else world.member.chat
    await world.start()
    lost = world.telegram.fail("sendMessage", code=None, after=True)
    world.model.script(Say("Hello.", hold=(gate := asyncio.Event())))
    question = world.member.say(world.addressed("Hi", chat), chat)
    await world.telegram.until(lambda: lost.hits if quick else len(question.replies) == 2)
    gate.set()
    await world.idle()
    assert chat.texts == ["Hello."] and not question.deleted


async def test_the_search_for_it_changes_no_other_message(world):
    world.telegram.shared_ids = True
    group = world.group(type="group", bot="administrator")
    await world.start()
    place, others = Place(group.id, group.id), []

    async def meanwhile(call):
        if call.method == "sendMessage" and not others:
            others.extend([world.admin.say("Chatter", group), world.admin.say("/status")])
            asking = Post(Text("💭 Thinking…"), ((Button("Stop", "stop:another"),),))
            async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:
                await database.run(outbox.post(place, asking), outbox.post(place, Post(Text("An answer"))))
            await world.telegram.until(lambda: len(group.sent) == 3 and others[1].reply)

    world.telegram.after.append(meanwhile)
    gate = asyncio.Event()
    world.telegram.fail("sendMessage", 1, code=502, after=True)
    world.model.script(Say("Hello.", hold=gate))
    question = world.member.say(world.addressed("Hi", group), group)
    await world.telegram.until(lambda: len(question.replies) == 2)
    gate.set()
    await world.idle()
    assert group.texts == ["💭 Thinking…", "An answer", "Hello."] and question.replies[0].deleted
    for message in (*group.shown[:2], *others, others[1].reply):
        assert len(message.versions) == 1 and not message.deleted
    assert not others[0].replies


async def test_a_notice_whose_reply_was_lost_does_not_stay_behind(world):
    group = world.group()
    await world.start()
    _, gate = await hold(world, world.member, chat=group)
    world.telegram.fail("sendMessage", code=None, after=True)
    world.model.script("Second.")
    question = world.admin.say(world.addressed("Next", group), group)
    await world.telegram.until(lambda: len(question.replies) == 2 and question.replies[0].deleted)
    gate.set()
    await world.idle()
    assert group.texts == ["The end.", "Second."]


async def test_a_pressed_card_is_cleared_only_if_it_still_has_that_stop(world):
    await world.start()
    place = Place.private_chat(world.admin.id)
    posts = (
        Post(Text("Dead"), card.stop_button("old")),
        Post(Text("May I?"), ((Button("Yes", "approve:old"),),)),
    )
    await write(world, *(outbox.post(place, post) for post in posts))
    await write(world, *(outbox.clear_dead_card(place, m.id, "stop:old") for m in world.admin.chat.shown))
    assert [(m.text, m.buttons) for m in world.admin.chat.shown] == [("May I?", ["Yes"])]
