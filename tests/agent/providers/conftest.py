import pytest

from agent.net.http import http_client
from agent.providers import host, remote
from agent.providers.host import Host
from agent.providers.vendors import Server
from tests.fakes.model import FakeModel


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", (0, 0, 0))


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not decide these tests."""
    monkeypatch.setattr(host, "PATIENCE", 20)


@pytest.fixture
async def fake():
    async with FakeModel() as model:
        yield model


@pytest.fixture(params=["chat", "responses", "messages"])
def wire(request):
    return request.param


@pytest.fixture
async def reach(fake):
    """Makes a model with no protocol around it, on the fake server unless told otherwise."""
    hosts = []

    def make(name="m", *, url=None, first_token=None, stall=None, tuning=None, **server):
        hosts.append(Host(Server(url or fake.url, **server), client, first_token, stall))
        return remote.RemoteModel(name, name, hosts[-1], tuning)

    async with http_client() as client:
        yield make
        for made in hosts:
            await made.aclose()
