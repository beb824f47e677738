"""A file and a question that are sent apart, and the file of a channel's post."""

import time

import pytest

from bot.questions import series
from tests.fakes import samples
from tests.stories.admin_kit import handled
from tests.stories.talk_kit import echo, said, used, working
from tests.stories.world import calls

FILES = {"photo": samples.jpeg(), "document": b"The code is 7341."}


@pytest.fixture(autouse=True)
def echoing(world, monkeypatch):
    monkeypatch.setattr(series, "JOIN_SECONDS", 60)  # so that a slow machine changes nothing
    monkeypatch.setattr(series, "QUIET_SECONDS", 0.5)
    world.model.respond = echo


def send(world, kind, chat=None, **options):
    return world.member.send(kind, FILES[kind], chat, name="n.txt" if kind == "document" else None, **options)


async def one_answer(world, chat, kind, requests):
    await world.idle()
    request, (answer,) = world.model.requests[-1], chat.shown
    assert len(said(request)) == 1 and "What is it?" in answer.text and not answer.buttons
    assert request.messages[1].images == 1 if kind == "photo" else "7341" in request.text
    assert (len(world.model.requests), await used(world, world.member)) == (requests, 1)


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("where", ["private", "group"])
async def test_the_file_first(world, kind, where):
    world.telegram.privacy = False
    chat = world.group() if where == "group" else world.member.chat
    await world.start()
    send(world, kind, chat)
    await handled(world)
    world.member.say(world.addressed("What is it?", chat), chat)
    await one_answer(world, chat, kind, 1)


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("steps", [0, 1])
async def test_the_question_first_starts_at_once_and_is_cut(world, kind, steps):
    await world.start()
    world.model.script(*[calls("calculator", expression="1")] * steps)
    await working(world, world.member, "What is it?")
    await world.model.arrived(1 + steps)
    send(world, kind)
    await one_answer(world, world.member.chat, kind, 2 + steps)
    assert not any("Too early." in text for text in world.member.chat.texts)


async def test_an_answer_that_was_quicker_than_the_photo_makes_way(world):
    await world.start()
    await world.ask(world.member, "What is it?")
    send(world, "photo")
    await one_answer(world, world.member.chat, "photo", 2)


async def test_an_album_follows_its_question(world):
    await world.start()
    await working(world, world.member, "Which?")
    for _ in range(3):
        send(world, "photo", media_group_id="7")
    await world.idle()
    assert [m.images for m in world.model.requests[-1].messages[1:]] == [3] and len(
        world.member.chat.shown
    ) == 1


@pytest.mark.parametrize("options", [{"caption": "And this?"}, {"date": int(time.time()) + 3000}])
async def test_a_file_with_a_caption_or_much_later_is_a_question_of_its_own(world, options):
    await world.start()
    await world.ask(world.member, "Hi")
    send(world, "photo", **options)
    await world.idle()
    assert len(world.member.chat.shown) == len(said(world.model.requests[-1])) == 2


async def test_a_posts_file_is_taken_once_in_a_conversation(world):
    group = world.group()
    channel = world.telegram.channel(comments=group)
    await world.start()
    one, two = (
        channel.post("Read this", "document", FILES["document"], name=name) for name in ("a.txt", "b.txt")
    )

    async def downloads_after(text, post=None):
        await world.ask(world.member, text, group, reply_to=post)
        return len(world.telegram.calls_to("getFile"))

    assert [await downloads_after("Well?", post) for post in (one, one, two, one)] == [1, 1, 2, 2]
    assert world.model.requests[-1].text.count("7341") == 2 + sum(t.count("7341") for t in group.texts[:3])
    await downloads_after("/new")
    assert await downloads_after("Well?", one) == 3
    assert await downloads_after("/retry") == 4  # it takes the place of the turn that had the file
