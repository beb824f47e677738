import asyncio
import threading

import pytest

from agent.tools import python
from agent.transcript import well_formed
from bot.store.embedded.server import embedded_server


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """One real server for each test process. Tests keep apart by their bots' ids."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = embedded_server(tmp_path_factory.mktemp("redis"))
    yield asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
    asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(scope="session", autouse=True)
def one_python_server():
    """Each test's bot has its own folders to hide, and would otherwise start a server of its own."""
    sandbox_for = python._sandbox
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(python, "_sandbox", lambda hidden: sandbox_for(()))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """xdist cannot send a lone surrogate, and tests of bad input put them in the log."""
    report = yield
    report.sections = [(title, well_formed(text)) for title, text in report.sections]
    return report
