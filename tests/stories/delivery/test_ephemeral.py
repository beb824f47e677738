"""In a group, what concerns one person is shown to them alone, where Telegram allows it."""

import pytest

from bot.delivery import ephemeral
from tests.stories.admin_kit import handled, hold
from tests.stories.world import eventually


@pytest.fixture
def gil(world):
    return world.telegram.person("Gil")


@pytest.fixture
def group(world, gil):
    """The bot and Gil are its admins."""
    return world.group(bot="administrator", admins=[gil], members=[world.member])


async def test_an_admin_bot_shows_usage_help_menus_and_refusals_to_one_person(world, group, gil):
    outside, sam = world.telegram.group(bot="administrator"), world.telegram.person("Sam")
    await world.start()
    for text in ("/usage", "/help", "/settings", "/settings steps 3", "/weather"):
        assert (await world.ask(world.member, text, group)).receiver is world.member
    assert not group.seen_by(gil)
    refusal = await world.ask(sam, "Hello", outside)
    await world.press(sam, refusal, "Request access")
    assert (outside.sent, refusal.receiver) == ([refusal], sam) and "asked the admins" in refusal.text
    for text, options in (("/status", {}), ("/settings steps 3", {}), ("/usage", {"anonymous": True})):
        assert (await world.ask(gil, text, group, ephemeral=False, **options)).receiver is None
    assert not world.telegram.refusals


async def test_a_bot_that_is_no_admin_needs_a_hidden_command_and_else_replies_for_all(world):
    forum = world.group(forum=True)
    await world.start()
    topic = forum.create_topic("Ideas")
    await eventually(lambda: "help" in world.member.menu(forum))
    listed = await world.ask(world.member, "/help", forum, topic=topic)
    assert (listed.receiver, listed.topic) == (world.member, topic)
    refusal = await world.ask(world.member, "/stats", forum)
    assert refusal.receiver is None and refusal.reply_to.text.startswith("/stats")
    assert not world.telegram.refusals
    await world.stop()
    world.member.say("/help@thinkaloud_bot", forum, topic=topic).age(16)
    await world.start()
    await world.idle()
    assert (forum.last.receiver, forum.last.topic, forum.last.text) == (None, topic, listed.text)


@pytest.mark.parametrize("version", [(10, 0), (10, 2)])
async def test_an_older_server_shows_each_reply_once_and_its_menus_work(world, group, gil, version):
    world.telegram.version = version
    await world.start()
    await eventually(lambda: "help" in gil.menu(group))
    await world.ask(gil, "/help", group)
    menu = await world.ask(gil, "/model", group)
    await world.press(gil, menu, "second")
    assert [message.receiver for message in group.sent] == [None, None] and menu.text == "Model: second"


async def test_an_ephemeral_menu_keeps_the_rights_and_the_group_sees_a_change(world, group, gil):
    await world.start()
    theirs = await world.ask(world.member, "/model", group)
    assert await world.press(world.member, theirs, "second") == "Only an admin can do that."
    menu = await world.ask(gil, "/settings", group)
    await world.press(gil, menu, "Model")
    await world.press(gil, await world.ask(gil, "/forget", group), "Cancel")
    assert group.seen_by(world.member) == [theirs]
    await world.press(gil, menu, "second")
    assert (menu.receiver, menu.text) == (gil, "Model: second") and "✓ second" in menu.buttons
    news = group.last
    assert (news.receiver, news.text, news.buttons) == (None, "Changed by Gil:\nModel: second", [])
    await world.press(gil, await world.ask(gil, "/forget", group), "Delete")
    assert "I have deleted" in group.seen_by(world.member)[-1].text


async def test_a_page_that_no_edit_can_show_comes_anew(world, group, gil):
    await world.start()
    await world.ask(gil, "/settings prompt " + "Be brief. " * 150, group)
    menu = await world.ask(gil, "/settings", group)
    await world.press(gil, menu, "Instructions")
    page = group.last
    await group.until(lambda: menu.deleted)
    assert page.receiver is gil and page.text.count("Be brief.") == 150
    assert not world.telegram.refusals
    world.telegram.fail("editEphemeralMessageText", code=400, description="Bad Request: message not found")
    await world.press(gil, page, "Settings")
    await group.until(lambda: page.deleted)
    assert group.last.receiver is gil and "Step limit" in group.last.text


async def test_a_question_that_the_group_cannot_see_is_not_answered_before_it(world, group, gil):
    await world.start()
    usage = await world.ask(gil, "/usage", group)
    for code, words in (("en", "ordinary message"), ("ru", "обычным сообщением"), ("zh", "普通消息")):
        gil.language_code = code
        question = gil.say("Is Mel any good?", reply_to=usage)
        await world.idle()
        assert words in question.reply.text
    assert not world.model.requests and not group.seen_by(world.member)


async def test_a_flood_limit_is_waited_out_across_a_restart_and_holds_up_no_stop(world, group, gil):
    await world.start()
    card, _ = await hold(world, gil, chat=group)
    flood = world.telegram.fail(
        "sendMessage",
        code=429,
        retry_after=1,
        when=lambda call: "ephemeral_message_parameters" in call.params,
    )
    gil.say("/usage", group)
    await world.telegram.until(lambda: flood.hits)
    assert (await gil.press(card, "Stop")).text == "Stopped."
    await handled(world)
    await world.stop()
    flood.end()
    await world.start()
    await world.idle()
    assert [message.receiver for message in group.sent if "Today" in message.text] == [gil]
    sends = [call for call in world.telegram.calls_to("sendMessage") if "Today" in call.params["text"]]
    assert sends[1].time - sends[0].time >= 0.99


async def test_a_reply_outlasts_an_outage_and_a_killed_process(world, group, gil, monkeypatch):
    stalled = world.telegram.stall("getChatMember")
    process = await world.spawn()
    world.member.say("/usage", group)
    await world.telegram.until(lambda: stalled.hits, timeout=60)
    await process.end()
    monkeypatch.setattr(ephemeral, "PAUSES", (0.01, 0.01))
    world.telegram.fail("sendMessage", 2, code=502)
    await world.start()
    await world.idle()
    assert [message.receiver for message in group.sent] == [world.member]


async def test_ephemeral_replies_keep_to_the_chats_pace(paced_world):
    world = paced_world
    group = world.group(bot="administrator")
    await world.start()
    for _ in range(16):
        world.member.say("/usage", group)
    await group.until(lambda: len(group.sent) == 4)
    assert await world.redis.llen(f"{world.prefix}pace:{group.id}:recent") >= 4
    assert len(group.sent) < 16 and not world.telegram.refusals


@pytest.mark.parametrize("queued", [False, True])
async def test_a_refused_question_is_told_to_its_asker_alone(world, group, gil, queued):
    await world.start(USER_DAILY_QUESTIONS=1)
    _, gate = await hold(world, world.member, chat=group)
    if not queued:
        gate.set()
        await world.idle()
    question = world.member.say(world.addressed("More", group), group)
    await world.telegram.until(lambda: len(group.sent) == 2)
    gate.set()
    await world.idle()
    assert "quota" in group.last.text and group.last.receiver is world.member
    assert [m.text for m in group.seen_by(gil)] == ["The end."]
    await world.restart(USER_DAILY_QUESTIONS=5)
    world.model.script("More it is.")
    world.member.edit(question, world.addressed("More!", group))
    await world.idle()
    assert [m.text for m in group.seen_by(gil)] == ["The end.", "More it is."]


async def test_a_reply_stays_private_if_its_command_was_deleted(world, group, gil):
    world.member.say("/usage", group, ephemeral=False).delete()
    await world.start()
    await eventually(lambda: group.sent)
    assert [message.receiver for message in group.sent] == [world.member]
