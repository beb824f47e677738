"""What starts a turn in a group, what the model learns of it, and a group's comings and goings."""

from bot.features import chat_log
from tests.fakes import samples
from tests.stories.admin_kit import handled, hold, request_for
from tests.stories.world import calls, untimed


def link(offset, length, url):
    return {"type": "text_link", "offset": offset, "length": length, "url": url}


async def test_on_joining_one_message_says_how_to_ask_there(world):
    plain, trusted = world.group(bot="left"), world.group(bot="left")
    await world.start()
    world.member.add_bot(plain)
    world.member.add_bot(trusted, admin=True)
    world.member.add_bot(plain, admin=True)  # a promotion is no second arrival
    await world.idle()
    ((first,), (second,)) = plain.texts, trusted.texts
    assert "/ask@thinkaloud_bot" in first and "privacy mode" in first
    assert "mention @thinkaloud_bot" in second


async def test_a_bare_ask_prompts_and_as_a_reply_asks_about_that_message(world):
    group, bob = world.group(), world.telegram.person("Bob")
    await world.start()
    prompt = await world.ask(bob, "/ask", group)
    assert world.telegram.calls_to("sendMessage")[-1].params["reply_markup"]["selective"]
    world.model.script("Rayleigh.")
    bob.say("Why is it blue?", reply_to=prompt)
    await world.idle()
    assert untimed(world.model.requests[-1].last) == "Bob: Why is it blue?"
    claim = bob.say("😀 Read this. Tea is a fruit.", group, entities=[link(8, 4, "https://tea.example/")])
    whole = await request_for(world, world.member, group, "/ask", reply_to=claim)
    assert (
        untimed(whole.last) == "Mel: [In reply to Bob: 😀 Read this (https://tea.example/). Tea is a fruit.]"
    )
    part = await request_for(world, world.member, group, "True?", reply_to=claim, quote="Tea is a fruit")
    assert untimed(part.last) == "Mel: [In reply to Bob: Tea is a fruit]\nTrue?"
    part = await request_for(world, world.member, group, "Safe?", reply_to=claim, quote="Read this")
    assert "Read this (https://tea.example/)]" in part.last


async def test_each_topic_is_a_conversation_and_a_reply_thread_is_not(world):
    forum, group = world.group(forum=True), world.group()
    await world.start()
    a, b = forum.create_topic("A"), forum.create_topic("B")
    await request_for(world, world.member, forum, "The word is quince", topic=a)
    assert "quince" not in (await request_for(world, world.member, forum, topic=b)).text
    assert "quince" not in (await request_for(world, world.member, forum)).text
    assert "quince" in (await request_for(world, world.member, forum, topic=a)).text
    assert [message.topic for message in forum.sent] == [a, b, None, a]
    await request_for(world, world.member, group, "The word is medlar")
    thread = world.member.say("Unrelated", group)
    assert "medlar" in (await request_for(world, world.member, group, reply_to=thread)).text


async def test_only_what_addresses_the_bot_starts_a_turn(world):
    world.telegram.privacy = False
    forum, mel = world.group(forum=True), world.member
    await world.start()
    topic = forum.create_topic("By the bot", by=world.telegram.bot)
    world.model.respond = lambda request: "Yes."
    question = mel.say("👩‍👩‍👧 @ThinkAloud_BOT one", forum, topic=topic)
    await world.idle()
    mel.send("photo", samples.jpeg(), chat=forum, caption="two @thinkaloud_bot", topic=topic)
    mel.say("three", reply_to=question.reply)
    await world.idle()
    assert [
        request.last.count(word)
        for request, word in zip(world.model.requests, ("one", "two", "three"), strict=True)
    ] == [1] * 3

    mel.edit(mel.say("lunch at non?", forum, topic=topic), "lunch at noon?")
    mel.edit(question, "@thinkaloud_bot one more")
    mel.say("/ask@other_bot @thinkaloud_bot hello", forum)
    mel.say("/weather", forum)
    mel.say("@thinkaloud_bot_fan hello", forum)
    mel.say("/ask@thinkaloud_bot hello", forum, forward_from="Someone")
    mel.send("sticker", chat=forum, topic=topic)
    channel = {"id": -1009, "type": "channel", "title": "News"}
    mel.say("@thinkaloud_bot hello", forum, sender_chat=channel, is_automatic_forward=True)
    assert world.telegram.person("Robot", is_bot=True).say("hello", reply_to=question.reply).reached_bot
    await world.idle()
    assert (len(world.model.requests), len(forum.sent)) == (3, 4)  # the edit is told that it is too old


async def test_a_supergroup_keeps_its_admission_history_and_settings(world):
    gil = world.telegram.person("Gil")
    group = world.telegram.group(type="group", admins=[gil])
    await world.start()
    await world.ask(world.admin, f"/allow {group.id}")
    await world.ask(gil, "/model second", group)
    _, gate = await hold(world, gil, "The word is quince", group)
    upgraded = group.migrate()
    gate.set()
    await world.idle()
    assert upgraded.texts == ["The end."]
    request = await request_for(world, gil, upgraded)
    assert request.model == "second" and "quince" in request.text
    assert "Model: first" in (await world.ask(gil, "/model first", upgraded, anonymous=True)).text
    await world.ask(world.admin, f"/deny {upgraded.id}")
    assert "private" in (await world.ask(gil, "Hello", upgraded)).text


async def test_being_kicked_or_blocked_ends_the_work_quietly(world, caplog):
    group = world.group()
    await world.start()
    for chat, leave in ((group, lambda: world.member.kick_bot(group)), (None, world.member.block_bot)):
        await hold(world, world.member, chat=chat)
        world.member.say(world.addressed("And then?", chat), chat)
        await handled(world)
        leave()
        await world.idle()
    assert [request.cut.is_set() for request in world.model.requests] == [True, True]
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
    world.member.unblock_bot()
    await request_for(world, world.member)
    assert world.member.chat.last.text == "Fine."


async def test_listening_is_off_by_default_announced_bounded_and_deleted(world, monkeypatch):
    monkeypatch.setattr(chat_log, "MAX_LINES", 5)
    group, bob = world.group(bot="administrator", admins=[world.member]), world.telegram.person("Bob")
    await world.start()
    bob.say("Before: quince", group)
    assert "read_chat_log" not in (await request_for(world, bob, group)).tools
    await world.ask(world.member, "/listen on", group)
    await world.ask(world.member, "/listen on", group)
    assert sum("From now on I keep" in text for text in group.texts) == 1
    for number in range(8):
        bob.say(f"medlar {number}", group)
    await world.idle()
    stored = await world.stored()
    assert len(stored[f"heard:{group.id}"]) == 5 and "quince" not in str(stored)
    world.model.script(calls("read_chat_log"), "Fruit.")
    await world.ask(bob, "Summarise this morning", group)
    assert untimed(world.model.requests[-1].last).splitlines()[-2].endswith("Bob: medlar 7")
    await world.ask(world.member, "/listen off", group)
    bob.say("After: quince", group)
    await world.idle()
    assert f"heard:{group.id}" not in await world.stored()


async def test_each_stop_stops_another_waiting_question(world):
    group = world.group()
    await world.start()
    _, gate = await hold(world, world.telegram.person("Bob"), "Slow one", group)
    world.model.respond = lambda request: "Answered."
    for text in ("One", "Two", "/stop", "/stop"):
        world.member.say(world.addressed(text, group), group)
    await world.telegram.until(lambda: group.texts.count("Stopped.") == 2)
    gate.set()
    await world.idle()
    assert (group.texts.count("⏹ Stopped."), len(world.model.requests)) == (2, 1)
