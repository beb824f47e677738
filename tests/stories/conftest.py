import itertools

import pytest

from bot.run import publisher
from bot.store import pacing
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.fakes.transcriber import Transcriber
from tests.fakes.web import FakeWeb
from tests.stories.world import World

BOT_IDS = itertools.count(7_000_000_001)


@pytest.fixture
async def paced_world(redis_url, tmp_path, monkeypatch):
    """With Telegram's flood limits, and the bot's real pace."""
    monkeypatch.chdir(tmp_path)
    ears = Transcriber()
    async with (
        FakeTelegram(bot_id=next(BOT_IDS)) as telegram,
        FakeModel(routes=ears.routes) as model,
        FakeWeb() as web,
    ):
        world = World(telegram, model, web, redis_url, tmp_path, monkeypatch)
        world.ears = ears
        yield world
        await world.close()


@pytest.fixture
def world(paced_world, monkeypatch):
    """With neither, so that a story does not wait for them."""
    paced_world.telegram.flood = None
    monkeypatch.setattr(pacing, "INTERVAL_MS", 1)
    monkeypatch.setattr(pacing, "GROUP_WINDOW_MS", 1)
    monkeypatch.setattr(publisher, "STREAM_SECONDS", 0.04)
    return paced_world
