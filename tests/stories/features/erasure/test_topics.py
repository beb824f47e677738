"""From General, a forum's admin erases any topic, since a deleted one takes no more commands."""

import pytest

from tests.stories.recall_kit import say, where


@pytest.fixture
async def forum(world):
    world.boss = world.telegram.person("Bea")
    forum = world.group(admins=[world.boss], members=[world.member], forum=True)
    await world.start()
    await say(world, world.member, "sloe", chat=forum)
    forum.questions = {}
    for word in ("quince", "medlar"):
        topic = forum.create_topic(word.title()[0])
        await say(world, world.member, word, chat=forum, topic=topic)
        forum.questions[word] = topic
    return forum


async def left(world):
    return [word for word in ("sloe", "quince", "medlar") if await where(world, word)]


async def test_a_deleted_topic_is_named_and_goes_with_general_and_a_closed_one_stays(world, forum):
    forum.delete_topic(forum.questions["quince"])
    forum.close_topic(forum.questions["medlar"])
    asking = await world.ask(world.boss, "/forget", forum)
    assert "quince" in asking.text and "medlar" not in asking.text
    await world.press(world.boss, asking, "Delete")
    assert await left(world) == ["medlar"]


async def test_a_topic_that_is_deleted_after_the_question_was_put_stays(world, forum):
    asking = await world.ask(world.boss, "/forget", forum)
    forum.delete_topic(forum.questions["quince"])
    await world.press(world.boss, asking, "Delete")
    assert await left(world) == ["quince", "medlar"]


async def test_one_topic_is_chosen_by_its_first_question(world, forum):
    asking = await world.ask(world.boss, "/forget", forum)
    await world.press(world.boss, asking, "Choose a topic")
    assert forum.last.text.splitlines()[2].endswith("quince")
    await world.press(world.boss, forum.last, "2")
    await world.press(world.boss, forum.last, "Delete")
    assert "I have deleted that topic's" in forum.last.text and await left(world) == ["sloe", "medlar"]


async def test_the_whole_group_goes_but_not_for_a_member(world, forum):
    asking = await world.ask(world.boss, "/forget", forum)
    await world.press(world.boss, asking, "The whole group")
    confirmation = forum.last
    await say(world, world.member, "Hello", chat=forum)
    for data in ("forget:group", "forget_topics:0", "forget_topic:0", "forget:topic0", "forget_group"):
        assert "Only an admin" in await world.press(world.member, forum.last, data=data)
    await world.press(world.boss, confirmation, "Delete")
    assert await left(world) == []
