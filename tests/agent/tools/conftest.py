import pytest

from agent.toolsources import supervisor
from tests.fakes.web import FakeWeb


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_RETRY_SECONDS", 0.05)


@pytest.fixture
async def web():
    async with FakeWeb() as web:
        yield web
