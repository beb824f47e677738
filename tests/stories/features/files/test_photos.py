"""A photo lasts beyond its question, but not for ever."""

import base64
import json

import pytest

from bot.features.files import photos
from bot.store.database import Database
from tests.fakes import samples
from tests.fakes.model import Rules
from tests.stories.files_kit import file_keys, start, upload
from tests.stories.questions.test_approvals import paid  # noqa: F401 (a fixture)
from tests.stories.store.test_round_trips import spy_on
from tests.stories.world import calls

COLOURS = ("red", "blue", "green", "white", "black", "yellow")


@pytest.fixture(autouse=True)
def photos_are_no_files_for_code(world):
    world.environment["PYTHON_SANDBOX"] = "subset"


async def show(world, colour, person=None, chat=None):
    return await upload(world, None, samples.jpeg(colour), person, chat, "photo")


def seen(world):
    body = json.dumps(world.model.requests[-1].body)
    return [colour for colour in COLOURS if base64.b64encode(samples.jpeg(colour)).decode() in body]


async def test_follow_ups_see_a_photo_for_some_questions_and_then_it_is_not_fetched(world, monkeypatch):
    monkeypatch.setattr(photos, "FOLLOW_UPS", 2)
    await start(world)
    await show(world, "red")
    await world.restart()
    for _ in range(2):
        await world.ask(world.member, "And the corner?")
        assert seen(world) == ["red"]
    batches = spy_on(monkeypatch, Database, "attempt")
    await world.ask(world.member, "Something else")
    assert not seen(world) and "'file:" not in str(batches)
    (key,) = await file_keys(world)
    assert 0 < await world.redis.ttl(world.prefix + key) <= photos.KEPT_SECONDS
    await world.ask(world.member, "/new")
    assert not await file_keys(world)


async def test_only_the_newest_few_are_kept_and_no_other_chat_sees_them(world):
    await start(world, CONTEXT_TOKENS=128_000)
    for colour in COLOURS:
        await show(world, colour)
    await world.ask(world.member, "Compare them")
    assert seen(world) == list(COLOURS[-4:]) and len(await file_keys(world)) == 4
    await world.ask(world.admin, "And mine?")
    assert not seen(world)


async def test_a_waiting_run_keeps_its_photo_whatever_colleagues_send(world, paid, monkeypatch):  # noqa: F811
    monkeypatch.setattr(photos, "MAX_QUESTIONS", 1)
    group = world.group()
    await start(world, CONTEXT_TOKENS=128_000)
    await world.ask(world.admin, "/tools on pay", group)
    world.model.script(calls("pay", to="Bo"))
    card = await show(world, "red", world.admin, group)
    for colour in ("blue", "green"):
        await show(world, colour, world.member, group)
    await world.ask(world.member, "/new", group)
    await world.press(world.admin, card, "Approve")
    assert (paid(), seen(world)) == (["Bo"], ["red"])


async def test_a_photo_that_the_model_refused_is_not_tried_again(world):
    world.model.models = {"first": Rules(images=False)}
    await start(world)
    assert "cannot see" in (await show(world, "red")).text
    refused = len(world.model.refusals)
    assert (await world.ask(world.member, "Hello")).text == "Fine."
    assert len(world.model.refusals) == refused and not await file_keys(world)
