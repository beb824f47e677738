import pytest

from agent.toolsources import supervisor


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_RETRY_SECONDS", 0.05)
