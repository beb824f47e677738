"""A channel's comments and direct messages, and a group that becomes a supergroup."""

import pytest

from bot.features import admission
from tests.stories.admin_kit import handled, request_for
from tests.stories.world import calls, eventually


@pytest.fixture(autouse=True)
def short_hold(monkeypatch):
    monkeypatch.setattr(admission, "UPGRADE_SECONDS", 1)


async def fire_the_timer(world):
    due = f"{world.prefix}chores:due"
    (timer,) = await world.redis.zrange(due, 0, -1)
    await world.redis.zadd(due, {timer: 0})

    async def fired():
        return await world.redis.zscore(due, timer) is None

    await eventually(fired)
    await world.idle()


async def test_the_channel_of_a_commented_post_is_nobody(world):
    group = world.group()
    news = world.telegram.channel(comments=group)
    await world.start()
    post = news.post("Tea is up")
    assert (await world.ask(world.admin, "/deny", group, reply_to=post)).text == "This group is admitted."
    assert "To change a cap" in (await world.ask(world.admin, "/quota 5", group, reply_to=post)).text
    assert not {"access", "caps"} & set(await world.stored())


async def test_every_page_of_an_answer_shows_under_the_post(world):
    group = world.group()
    await world.start()
    post = world.telegram.channel(comments=group).post("Tea is up")
    world.model.respond = lambda request: "word " * 1500
    await world.ask(world.member, "Why?", group, reply_to=post)
    await world.ask(world.member, "And then?", group, reply_to=group.last)
    assert len(group.shown) == 4 and set(group.shown) <= set(post.comments)
    remark = world.telegram.person("Bob").say("No post", group)
    await world.ask(world.member, "Why?", group, reply_to=remark)
    await world.ask(world.member, "And then?", group, reply_to=group.shown[-2])
    assert not remark.replies


async def test_a_reminder_that_is_set_in_a_comment_comes_under_the_post(world):
    group = world.group()
    await world.start()
    post = world.telegram.channel(comments=group).post("Tea is up")
    world.model.script(calls("set_reminder", text="Buy tea", when="in 1 day"), "Set.")
    await world.ask(world.member, "Remind me", group, reply_to=post)
    await fire_the_timer(world)
    assert post.comments[-1].text == "⏰ Buy tea"


@pytest.mark.parametrize(("size", "transcriber"), [(90 << 20, "ears"), (1, "")])
async def test_a_post_whose_video_cannot_be_heard_can_still_be_asked_about(world, size, transcriber):
    group = world.group()
    await world.start(TRANSCRIBE_MODEL=transcriber)
    post = world.telegram.channel(comments=group).post("Our film", "video", b"x", size=size)
    assert "cannot open: video" in (await request_for(world, world.member, group, reply_to=post)).last


async def test_a_channels_direct_messages_are_left_alone(world):
    letters = world.telegram.channel().direct_messages()
    await world.start(ALLOWED_CHAT_IDS="*")
    letters.set_status(world.telegram.bot, "left")
    world.admin.add_bot(letters, admin=True)
    assert world.member.say("/ask@thinkaloud_bot Hello", letters).reached_bot
    await world.idle()
    assert not world.model.requests and not world.telegram.calls_to("sendMessage")


@pytest.mark.parametrize("join", ["before", "after"])
async def test_an_upgrade_is_no_arrival_but_a_return_is(world, join):
    group = world.group(type="group", admins=[world.member])
    await world.start()
    upgraded = group.migrate(join=join)
    await world.idle()
    assert not upgraded.sent and not world.admin.chat.sent
    world.member.kick_bot(upgraded)
    world.member.add_bot(upgraded)
    await world.idle()
    (greeting,) = upgraded.texts
    assert "To ask me" in greeting and "admit" not in greeting


async def test_a_greeting_that_is_held_survives_a_restart(world):
    group = world.group(bot="left")
    await world.start()
    world.member.add_bot(group)
    await handled(world)
    await world.restart()
    await world.idle()
    assert ["To ask me" in text for text in group.texts] == [True]


async def test_a_question_scheduled_before_an_upgrade_is_not_asked_once_the_bot_is_removed(world):
    group = world.group(type="group", admins=[world.member])
    await world.start()
    world.model.script(calls("set_reminder", text="News?", when="in 1 day", ask=True), "Set.")
    await world.ask(world.member, "Tomorrow, tell me the news", group)
    world.member.kick_bot(group.migrate())
    await world.idle()
    calls_before = len(world.telegram.calls)
    await fire_the_timer(world)
    assert len(world.model.requests) == 2
    assert "sendMessage" not in [call.method for call in world.telegram.calls[calls_before:]]
