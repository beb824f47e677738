"""Nothing crosses between chats, text stays text, and /forget leaves nothing."""

from tests.stories.admin_kit import request_for
from tests.stories.world import calls, untimed

MARKUP = '<b>x</b> *y* _z_ [a](b) `c` {id} &amp; <a href="'


async def fill(world, person, chat, word, **options):
    """Put a word in all that a conversation keeps."""
    world.model.script(
        calls("remember", f"{word} thought", fact=f"{word} fact"),
        calls("set_reminder", text=f"{word} reminder", when="in 90 minutes"),
        f"{word} answer",
    )
    await world.ask(person, f"{word} question", chat, **options)
    await world.ask(person, f"{word} stale", chat, date=1_000_000, **options)
    if chat:
        await world.ask(person, "/listen on", chat, **options)
        person.say(f"{word} overheard", chat, **options)
    await world.idle()


async def test_nothing_of_one_chat_reaches_another(world):
    ada = world.admin
    one, two = (world.group(bot="administrator") for _ in range(2))
    await world.start()
    places = {"quince": (ada, None), "medlar": (world.member, None), "damson": (ada, one), "sloe": (ada, two)}
    for word, (person, chat) in places.items():
        await fill(world, person, chat, word)
        await world.ask(person, f"/settings prompt {word} instructions", chat)
    for word, (person, chat) in places.items():
        world.model.script(*([calls("read_chat_log")] if chat else []), "Fine.")
        await world.ask(person, f"What of {word}?", chat)
        seen = {"request": str(world.model.requests[-1].body)}
        for command in ("/trace", "/trace json", "/export", "/memory", "/reminders"):
            reply = await world.ask(person, command, chat)
            seen[command] = reply.file.data.decode() if reply.file else reply.text
        for source, text in seen.items():
            assert [other for other in places if other in text] == [word], source


async def test_a_button_of_one_chat_does_nothing_in_another(world):
    group = world.group()
    await world.start()
    await fill(world, world.member, None, "quince")
    lists = [world.member.chat.last, *[await world.ask(world.member, c) for c in ("/memory", "/reminders")]]
    board = await world.ask(world.admin, "/help", group)
    for message in lists:
        data = message.keyboard[0][0]["callback_data"]
        assert await world.press(world.admin, board, data=data) == "That button no longer works."


async def test_markup_in_names_titles_and_messages_stays_text(world):
    await world.start()
    eve = world.telegram.person(MARKUP)
    group = world.telegram.group(MARKUP, admins=[eve], bot="left")
    eve.add_bot(group)
    await world.idle()
    request = world.admin.chat.last
    assert request.text.count(MARKUP) == 2 and request.styled("code") == [request.text]
    await world.press(world.admin, request, "Allow")
    world.model.script(calls("remember", fact=MARKUP), "Saved.")
    await world.ask(eve, MARKUP, group)
    assert untimed(world.model.requests[0].last) == f"{MARKUP}: {MARKUP}"
    for command in (f"/settings prompt {MARKUP}", "/memory", "/trace"):
        reply = await world.ask(eve, command, group)
        assert MARKUP in reply.text and not reply.styled("text_link")
    assert f"❓ {MARKUP}\n{MARKUP}\n" in (await world.ask(eve, "/export", group)).file.data.decode()
    assert not world.telegram.refusals


async def test_export_is_readable_and_reaches_back_past_new(world):
    await world.start()
    assert "nothing to export" in (await world.ask(world.member, "/export")).text
    world.model.script(calls("calculator", "Multiply.", expression="6*7"), "It is 42.")
    await world.ask(world.member, "6 × 7?")
    await world.ask(world.member, "/new")
    await request_for(world, world.member)
    rule = "─" * 40
    assert (await world.ask(world.member, "/export")).file.data.decode() == (
        f"❓\n6 × 7?\n\n💭 Multiply.\n🔧 calculator  6*7\n   ↳ 42\n\nIt is 42.\n\n{rule}\n\n"
        f"❓\nHello\n\nFine.\n\n{rule}\n"
    )


async def test_forget_leaves_nothing_in_redis_and_spares_other_topics(world):
    ada, group, forum = (
        world.admin,
        world.group(bot="administrator"),
        world.group(bot="administrator", forum=True),
    )
    await world.start()
    await fill(world, ada, forum, "medlar", topic=forum.create_topic("Kept"))
    for chat, options in ((None, {}), (group, {}), (forum, {"topic": forum.create_topic("Gone")})):
        await fill(world, ada, chat, "quince", **options)
        if chat is not forum:
            await world.ask(ada, "/settings prompt quince", chat)
        world.model.script(calls("read_url", url=f"{world.web.url}/quince"))
        assert "Approve" in (await world.ask(ada, "Read", chat, **options)).buttons
        cancelled = await world.ask(ada, "/forget", chat, **options)
        await world.press(ada, cancelled, "Cancel")
        assert await world.press(ada, cancelled, data="forget:yes")
        old = await world.ask(ada, "/forget", chat, **options)
        old.date -= 3600
        assert await world.press(ada, old, "Delete")
        assert "quince" in str(await world.stored())
        await world.press(ada, await world.ask(ada, "/forget", chat, **options), "Delete")
        assert "I have deleted" in (chat or ada.chat).last.text
        assert "quince" not in str(await world.stored())
    kept = str(await world.stored())
    assert all(f"medlar {kind}" in kept for kind in ("question", "fact", "reminder", "stale", "overheard"))
