import pytest

from tests.fakes.web import FakeWeb


@pytest.fixture
async def web():
    async with FakeWeb() as web:
        yield web
