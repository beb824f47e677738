import pytest

from agent.http import http_client
from agent.providers import remote
from agent.providers.host import Host
from agent.providers.vendors import Server
from tests.fakes.model import FakeModel


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", (0, 0, 0))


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

    def make(name="m", *, url=None, first_token=None, stall=None, **server):
        hosts.append(Host(Server(url or fake.url, **server), client, first_token, stall))
        return remote.RemoteModel(name, name, hosts[-1])

    async with http_client() as client:
        yield make
        for host in hosts:
            await host.aclose()
