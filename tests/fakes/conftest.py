import pytest

from tests.fakes.telegram import FakeTelegram
from tests.fakes.telegram.client import connect


@pytest.fixture
async def telegram():
    async with FakeTelegram(flood=None) as telegram:
        yield telegram


@pytest.fixture
async def bot(telegram):
    async with connect(telegram) as bot:
        yield bot


@pytest.fixture
def ann(telegram):
    """Someone who has started the bot."""
    ann = telegram.person("Ann", language_code="de")
    ann.say("/start")
    telegram.updates.pending.clear()
    return ann
