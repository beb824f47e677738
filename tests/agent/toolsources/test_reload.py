import asyncio
import json
import os

import pytest

from agent import Context
from agent.toolsources.mcp.tools import Catalogue
from agent.toolsources.toolbox import Reloaded
from tests.agent.toolsources.own import call, named, opened, until
from tests.agent.toolsources.test_toolbox import api, defining
from tests.fakes.mcp_server import STDIO, running_listing, running_mcp

PRICE = """from agent import tool
@tool
def price() -> int:
    "The price."
    from ._rates import RATE
    return RATE * {}
"""


def configure(folder, **servers):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


def rewrite(path, text):
    """As an edit within the same second, which cached bytecode would hide."""
    was = path.stat()
    path.write_text(text)
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))


def alive(pid):
    try:
        return not os.kill(pid, 0)
    except ProcessLookupError:
        return False


async def test_files_and_their_helpers_are_read_again_and_old_tools_keep_their_code(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    (tmp_path / "price.py").write_text(PRICE.format(1))
    (tmp_path / "_rates.py").write_text("RATE = 2")
    (tmp_path / "gone.py").write_text(defining("gone", "moved"))
    async with opened(tmp_path, folder=tmp_path) as box:
        old = named(box)["price"]
        assert await call(box, "price") == "2"
        assert await box.reload() == Reloaded([], [], [], {})
        rewrite(tmp_path / "price.py", PRICE.format(5))
        rewrite(tmp_path / "_rates.py", "RATE = 3")
        (tmp_path / "gone.py").unlink()
        (tmp_path / "new.py").write_text(defining("new", "moved"))
        assert await box.reload() == Reloaded(["new"], ["gone"], ["moved", "price"], {})
        assert (await call(box, "price"), await old.run({}, Context())) == ("15", "2")


@pytest.mark.slow
async def test_what_is_broken_keeps_its_tools_and_the_rest_is_read(tmp_path):
    (tmp_path / "a.py").write_text(defining("a"))
    async with running_mcp() as url:
        sources = {"servers": {"notes": {"url": url}}, "apis": {"x": api(tmp_path, "spec.json", "one")}}
        async with opened(tmp_path, folder=tmp_path, **sources) as box:
            for name in ("a.py", "mcp.json", "spec.json"):
                (tmp_path / name).write_text("{")
            (tmp_path / "b.py").write_text(defining("b"))
            for added in (["b"], []):
                report = await box.reload()
                assert (report.added, report.removed, report.changed) == (added, [], [])
                assert list(report.failed) == ["mcp.json", "folder:a.py", "api:x"]
            assert (
                "SyntaxError" in report.failed["folder:a.py"]
                and "earlier tools stay" in report.failed["api:x"]
            )
            assert await call(box, "notes__add", a=1, b=1) == "2"

            configure(tmp_path, x={"url": url})
            assert "rename one" in (await box.reload()).failed["names"]
            assert "notes__add" in named(box)

            configure(tmp_path, notes={"url": url, "tools": ["add"], "headers": {"X-Key": "${KEY}"}})
            api(tmp_path, "spec.json", "two")
            (tmp_path / "a.py").unlink()
            assert (await box.reload({"KEY": "new-secret"})).failed == {}
            assert list(named(box)) == ["b", "notes__add", "x__two"] and "new-secret" in box.secrets


async def test_skills_are_read_again(tmp_path):
    async with opened(tmp_path, skills_dir=tmp_path) as box:
        assert box.tools == []
        (tmp_path / "tea").mkdir()
        (tmp_path / "tea" / "SKILL.md").write_text("---\nname: tea\ndescription: Brewing.\n---\nBoil water.")
        assert await box.reload() == Reloaded(["use_skill"], [], [], {})
        assert "Boil water." in await call(box, "use_skill", name="tea")
        rewrite(tmp_path / "tea" / "SKILL.md", "---\nname: tea\ndescription: Brewing.\n---\nWarm water.")
        assert await box.reload() == Reloaded([], [], ["use_skill"], {})
        (tmp_path / "tea" / "times.md").write_text("Three minutes.")
        assert await box.reload() == Reloaded([], [], ["use_skill"], {})
        assert await box.reload() == Reloaded([], [], [], {})


async def test_a_listing_that_began_before_a_reconnection_does_not_end_it(tmp_path, monkeypatch):
    read, began, gate = Catalogue.read, asyncio.Event(), asyncio.Event()

    async def slowly(self, client):
        found = await read(self, client)
        began.set()
        await gate.wait()
        return found

    monkeypatch.setattr(Catalogue, "read", slowly)
    tools = [{"name": "old", "inputSchema": {"type": "object"}}]
    async with running_listing(tools) as url, opened(tmp_path, servers={"s": {"url": url}}, wait=0) as box:
        await began.wait()
        tools[0]["name"] = "new"
        asyncio.get_running_loop().call_soon(gate.set)
        await box.reconnect("s")
        assert list(named(box)) == ["s__new"]


@pytest.mark.slow
async def test_a_run_keeps_its_server_which_ends_when_the_run_does(tmp_path):
    async with opened(tmp_path, servers={"notes": STDIO | {"env": {"ZONE": "old"}}}) as box:
        run, progress = named(box), asyncio.Queue()
        hanging = asyncio.create_task(run["notes__hang"].run({}, Context(progress=progress.put_nowait)))
        pid = int(await progress.get())
        assert await box.reload() == Reloaded([], [], [], {})
        assert named(box)["notes__add"] is run["notes__add"]

        configure(tmp_path, notes={"command": "no-such-program"})
        assert "no-such-program" in (await box.reload()).failed["mcp:notes"]
        assert await call(box, "notes__setting", name="ZONE") == "old"

        configure(tmp_path, notes=STDIO | {"env": {"ZONE": "new"}})
        assert "notes__add" in (await box.reload()).changed
        assert await call(box, "notes__setting", name="ZONE") == "new"
        assert await run["notes__setting"].run({"name": "ZONE"}, Context()) == "old"
        assert not hanging.done()
        hanging.cancel()
        with pytest.raises(asyncio.CancelledError):
            await hanging
        del run, hanging
        await until(lambda: not alive(pid))
