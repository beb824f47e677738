"""A topic's own settings, over its group's."""

import time

from bot.features.settings import scopes
from tests.stories.admin_kit import own_tools, request_for
from tests.stories.world import eventually


def forum_of(world):
    forum = world.group(admins=[world.member], forum=True)
    return forum, forum.create_topic("Code"), forum.create_topic("Poems")


async def test_what_is_set_in_a_topic_holds_there_and_can_go_back_to_the_groups(world):
    gil, (forum, code, poems) = world.member, forum_of(world)
    await world.start()
    assert (await world.ask(gil, "/settings prompt Be kind.", forum)).text.startswith("Whole group\n")
    for text in ("/model second", "/tools off wikipedia", "/settings steps 3"):
        await world.ask(gil, text, forum, topic=code)
    menu = await world.ask(gil, "/settings", forum, topic=poems)
    assert menu.text.startswith("This topic (as in the whole group)\n") and "Be kind." in menu.text
    await world.press(gil, menu, "Instructions")
    await world.press(gil, menu, "Write")
    gil.say("Answer in rhyme.", reply_to=forum.last, topic=poems)
    await world.idle()
    await world.restart()
    asked = [await request_for(world, gil, forum, topic=topic) for topic in (code, poems, None)]
    assert [(x.model, "wikipedia" in x.tools, "rhyme" in x.text, "Be kind" in x.text) for x in asked] == [
        ("second", False, False, True),
        ("first", True, True, False),
        ("first", True, False, True),
    ]
    menu = await world.ask(gil, "/settings", forum, topic=code)
    marked = [line.partition(":")[0] for line in menu.text.splitlines() if line.endswith("📌")]
    assert marked == ["Model", "Tools switched on", "Step limit"]
    await world.press(gil, menu, "Model")
    await world.press(gil, menu, "Use the group's")
    assert menu.text == "This topic (as in the whole group)\nModel: first"
    await world.press(gil, menu, "« Settings")
    assert "Step limit: 3 📌" in menu.text
    await world.press(gil, menu, "Use the group's")
    assert "wikipedia" in (await request_for(world, gil, forum, topic=code)).tools
    assert list((await world.stored())[f"topic_options:{forum.id}"]) == [str(poems)]


async def test_the_whole_group_is_set_from_a_topic_and_some_options_always_are(world):
    gil, (forum, code, poems) = world.member, forum_of(world)
    await world.start()
    menu = await world.ask(gil, "/model first", forum, topic=code)
    await world.press(gil, menu, "Whole group »")
    await world.press(gil, menu, "second")
    assert menu.text == "Whole group (this topic has its own)\nModel: second"
    await world.ask(gil, "/settings group tools off calculator", forum, topic=code)
    await world.ask(gil, "/settings timezone Asia/Tokyo", forum, topic=code)
    own, other = [await request_for(world, gil, forum, topic=topic) for topic in (code, poems)]
    assert (own.model, other.model, "calculator" in own.tools + other.tools) == ("first", "second", False)
    assert "Asia/Tokyo" in (await world.ask(gil, "/timezone", forum, topic=poems)).text
    bob = world.telegram.person("Bob")
    assert await world.press(bob, menu, data="reset:home") == "Only an admin can do that."
    await world.ask(gil, "/settings language ru", forum, topic=code)
    assert (await world.ask(bob, "/model", forum, topic=poems)).text.startswith(
        "Эта тема (как во всей группе)"
    )


async def test_offers_and_a_bot_admins_choices_work_at_each_level(world):
    gil, ada, (forum, code, poems) = world.member, world.admin, forum_of(world)
    await world.start(TOOLS_DIR=own_tools(world, 2), MODELS="first,second,third")
    await world.ask(ada, "/settings group model third", forum, topic=code)
    await world.ask(ada, "/tools on job_*", forum)
    await world.ask(ada, "/tools off job_1", forum, topic=code)
    await world.ask(gil, "/model second", forum, topic=code)
    await world.ask(ada, "/model second", forum, topic=poems)
    offers = await world.ask(ada, "/settings offers")
    for label in ("Model", "✓ second", "✓ third"):
        await world.press(ada, offers, label)
    assert "do not offer" in (await world.ask(gil, "/tools on job_0", forum, topic=code)).text
    await world.press(gil, await world.ask(gil, "/tools", forum, topic=code), "Use the group's")
    own, other = [await request_for(world, gil, forum, topic=topic) for topic in (code, poems)]
    assert (own.model, [x for x in own.tools if "job" in x]) == ("third", ["job_0"])
    assert (other.model, [x for x in other.tools if "job" in x]) == ("second", ["job_0", "job_1"])


async def test_in_private_a_command_that_opens_a_topic_sets_the_chat(world):
    world.telegram.private_topics, ada = True, world.admin
    await world.start()
    opened, talk, named = ada.chat.create_topic(), ada.chat.create_topic(), ada.chat.create_topic("Poems")
    assert (await world.ask(ada, "/model second", topic=opened)).text == "Whole chat\nModel: second"
    assert (await request_for(world, ada, topic=talk)).model == "second"
    await world.ask(ada, "/model first", topic=talk)
    await world.ask(ada, "/settings prompt Rhyme.", topic=named)
    asked = [await request_for(world, ada, topic=topic) for topic in (opened, talk, named)]
    assert [(x.model, "Rhyme." in x.text) for x in asked] == [
        ("second", False),
        ("first", False),
        ("second", True),
    ]


async def test_they_are_bounded_outlive_new_and_retention_and_go_with_the_topic_or_the_group(
    world, monkeypatch
):
    monkeypatch.setattr(scopes, "MAX_TOPICS", 2)
    gil, (forum, code, poems) = world.member, forum_of(world)
    await world.start()
    await world.ask(gil, "/settings prompt quince", forum, topic=code)
    await world.ask(gil, "/settings prompt medlar", forum, topic=poems)
    assert (
        "no more can" in (await world.ask(gil, "/model second", forum, topic=forum.create_topic("More"))).text
    )
    await request_for(world, gil, forum, topic=code)
    await world.ask(gil, "/new", forum, topic=code)
    now, conversation = time.time, f"conversation:{forum.id}:{code}"
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + 5)

        async def expired():
            return conversation not in await world.stored()

        await world.restart(RETENTION_DAYS=1e-5)
        await eventually(expired)
        await world.stop()
    await world.start()
    assert "quince" in (await request_for(world, gil, forum, topic=code)).text
    await world.press(gil, await world.ask(gil, "/forget", forum, topic=code), "Delete")
    assert "quince" not in str(stored := await world.stored()) and "medlar" in str(stored)
    await world.press(world.admin, await world.ask(world.admin, f"/forget {forum.id}"), "Delete")
    assert "medlar" not in str(await world.stored())


async def test_forget_says_whose_settings_go(world):
    forum = world.group(forum=True)
    await world.start()
    asked = await world.ask(world.admin, "/forget", forum, topic=forum.create_topic("One"))
    assert asked.text.endswith("This topic's settings go too.")
    assert "settings" not in (await world.ask(world.admin, "/forget", forum)).text
