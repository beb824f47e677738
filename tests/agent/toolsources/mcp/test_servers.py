import asyncio
import json
import os
import signal
import socket
import sys
from dataclasses import replace
from importlib.metadata import version

import pytest
import pytest_asyncio
from mcp.server.mcpserver import Context as ServerContext

from agent import Agent, Context, File, ToolError
from agent.testing import ScriptedModel, calling
from agent.toolsources.mcp import clients
from agent.transcript import Result
from tests.agent.toolsources.own import call, named, opened, until
from tests.fakes.mcp_server import STDIO, notes_server, running_mcp
from tests.fakes.shop import free_port, running_shop, serving

ERAS = pytest.mark.parametrize("handshake", [False, True], ids=["stateless", "sessions"])
pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def url():
    async with running_mcp() as url:
        yield url


async def result_for_model(tools, name, **arguments):
    transcript = []
    await Agent(ScriptedModel(calling(name, **arguments), "Done."), tools).ask("Go", transcript)
    return next(entry for entry in transcript if isinstance(entry, Result))


async def start_hanging(toolbox):
    progress = asyncio.Queue()
    task = asyncio.create_task(named(toolbox)["notes__hang"].run({}, Context(progress=progress.put_nowait)))
    return task, int(await progress.get())


async def check_good_bad_and_oversized_calls(box):
    tools = named(box)
    assert len(tools) == 8  # three pages
    add, save = tools["notes__add"], tools["notes__save_note"]
    assert (add.source, add.approval, add.repeatable) == ("mcp:notes", False, True)
    assert (save.approval, save.repeatable) == (True, False)
    assert not (add.writes or save.writes)  # its server does not say that it writes
    assert await call(box, "notes__add", a=2, b="3") == "5"
    with pytest.raises(ToolError, match="valid integer"):
        await call(box, "notes__add", a="two", b=3)
    with pytest.raises(ToolError, match="cannot be empty"):
        await call(box, "notes__save_note", text="")

    long = await result_for_model(box.tools, "notes__repeat", text="ab", times=1_000_000)
    assert long.text == "ab" * 1_000_000

    progress = []
    await tools["notes__count"].run({"to": 2}, Context(progress=progress.append))
    await until(lambda: progress == ["1 of 2", "nearly there"])

    attached = await call(box, "notes__attachments")
    assert attached.text == "Buy tea.\n[A link to plan: note://3]"
    names = ["attachments.png", "attachments.ogg", "attachments-2.bin"]
    assert attached.files == tuple(File(name, bytes(3)) for name in names)

    await call(box, "notes__learn", name="sing.loud")
    await until(lambda: "notes__sing_loud" in named(box))
    assert await call(box, "notes__sing_loud") == "I am sing.loud"


@pytest.mark.parametrize("kind", ["http", "http-sessions", "sse"])
@pytest.mark.slow
async def test_calls_over_http(tmp_path, kind):
    async with (
        running_mcp(handshake=kind != "http", sse=kind == "sse") as url,
        opened(tmp_path, servers={"notes": {"url": url, "type": kind}}) as toolbox,
    ):
        await check_good_bad_and_oversized_calls(toolbox)


async def test_the_older_transport_is_found_if_the_entry_does_not_name_it(tmp_path, url):
    async with running_mcp(handshake=True, sse=True) as older:
        servers = {"notes": {"url": older}, "wrong": {"url": f"{url}/nothing"}}
        async with opened(tmp_path, servers=servers) as toolbox:
            assert await call(toolbox, "notes__add", a=1, b=1) == "2"
            assert toolbox.status()["mcp:wrong"] == "MCPError: Not Found"


async def test_a_call_too_large_either_way_fails_alone(tmp_path, url):
    async with opened(tmp_path, servers={"notes": {"url": url}}) as toolbox:
        with pytest.raises(ToolError):
            await call(toolbox, "notes__save_note", text="x" * 10_000_000)
        assert await call(toolbox, "notes__save_note", text="short") == "Saved note 1."


@ERAS
@pytest.mark.slow
async def test_a_server_down_at_start_then_up_then_restarted(tmp_path, caplog, handshake):
    port = free_port()
    async with opened(tmp_path, servers={"notes": {"url": f"http://127.0.0.1:{port}/mcp"}}) as toolbox:
        assert toolbox.tools == []
        assert "connect" in toolbox.status()["mcp:notes"].lower()
        assert "mcp:notes" in caplog.text
        async with running_mcp(port, handshake):
            await until(lambda: toolbox.tools)
            before = toolbox.tools
            assert (await result_for_model(before, "notes__add", a=1, b=1)).text == "2"
            hanging, _ = await start_hanging(toolbox)
        with pytest.raises(ToolError, match="may still have taken effect"):
            await hanging
        assert (await result_for_model(before, "notes__add", a=1, b=2)).failed
        await until(lambda: not toolbox.tools)
        async with running_mcp(port, handshake):
            await until(lambda: toolbox.status() == {"mcp:notes": ""})
            assert (await result_for_model(before, "notes__add", a=1, b=3)).text == "4"


@pytest.mark.slow
async def test_a_call_that_finds_its_session_gone_is_made_on_a_new_one(tmp_path):
    port = free_port()
    async with opened(tmp_path, servers={"notes": {"url": f"http://127.0.0.1:{port}/mcp"}}) as toolbox:
        async with running_mcp(port, handshake=True):
            await until(lambda: toolbox.tools)
        async with running_mcp(port, handshake=True):
            assert await call(toolbox, "notes__add", a=1, b=1) == "2"
        async with running_mcp(port, handshake=True):  # it says that it never ran this one
            assert await call(toolbox, "notes__save_note", text="once") == "Saved note 1."


async def test_the_entry_sets_how_long_a_call_may_take(tmp_path, url):
    async with opened(tmp_path, servers={"notes": {"url": url, "timeout": 0.2}}) as toolbox:
        tools = [replace(tool, approval=False) for tool in toolbox.tools]
        assert (await result_for_model(tools, "notes__hang")).text.startswith("No result within 0.2 s.")


async def test_a_server_is_told_who_its_client_is(tmp_path):
    server = notes_server()

    @server.tool()
    async def who(ctx: ServerContext) -> str:
        """Name the client."""
        client = ctx.session.client_params.client_info
        return f"{client.name} {client.version}"

    async with (
        serving(server.streamable_http_app()) as url,
        opened(tmp_path, servers={"notes": {"url": f"{url}/mcp"}}) as toolbox,
    ):
        assert await call(toolbox, "notes__who") == f"thinkaloud {version('thinkaloud')}"


@pytest.mark.slow
async def test_a_child_takes_calls_gets_only_its_variables_restarts_and_ends_with_us(tmp_path, monkeypatch):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "123:the-bot's-own")
    server = STDIO | {"env": {"NOTES_TOKEN": "${TOKEN}", "ZONE": "${ZONE:-Europe/Oslo}"}}
    variables = {"TOKEN": "notes-5551", "TELEGRAM_BOT_TOKEN": "123:the-bot's-own"}
    async with opened(tmp_path, servers={"notes": server}, variables=variables) as toolbox:
        await check_good_bad_and_oversized_calls(toolbox)
        seen = [await call(toolbox, "notes__setting", name=n) for n in ("TELEGRAM_BOT_TOKEN", *server["env"])]
        assert seen == ["not set", "[secret]", "Europe/Oslo"]
        hanging, first = await start_hanging(toolbox)
        os.kill(first, signal.SIGKILL)
        with pytest.raises(ToolError):
            await hanging
        await until(lambda: not toolbox.tools)
        await until(lambda: toolbox.tools)
        hanging, second = await start_hanging(toolbox)
        hanging.cancel()
        assert await call(toolbox, "notes__add", a=1, b=1) == "2"
    with pytest.raises(ProcessLookupError):
        os.kill(second, 0)


async def test_headers_are_sent_and_their_credentials_hidden(tmp_path, url):
    headers = {"Authorization": "Bearer notes-5551", "X-Team": "kitchen"}
    async with opened(tmp_path, servers={"notes": {"url": url, "headers": headers}}) as toolbox:
        assert await call(toolbox, "notes__setting", name="authorization") == "[secret]"
        assert await call(toolbox, "notes__setting", name="x-team") == "kitchen"
        assert await call(toolbox, "notes__repeat", text="notes-5551", times=1) == "[secret]"


async def test_refused_credentials_are_named(tmp_path):
    async with running_shop() as url, opened(tmp_path, servers={"shop": {"url": f"{url}/items"}}) as toolbox:
        assert "HTTP 401" in toolbox.status()["mcp:shop"]


async def test_a_child_that_cannot_start_says_why(tmp_path, caplog):
    dying = ["-c", "import sys; sys.exit('refused ' + sys.argv[2])", "--api-key", "notes-5551"]
    servers = {"gone": {"command": "no-such-program"}, "dying": {"command": sys.executable, "args": dying}}
    async with opened(tmp_path, servers=servers) as toolbox:
        assert "no-such-program" in toolbox.status()["mcp:gone"]
        assert "refused [secret]" in toolbox.status()["mcp:dying"]
    assert "notes-5551" not in caplog.text


async def test_a_silent_server_holds_up_no_other(tmp_path, url):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = {"silent": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"}}
        async with opened(tmp_path, servers=servers | {"notes": {"url": url}}, wait=0) as toolbox:
            await until(lambda: toolbox.tools)
            assert toolbox.status() == {"mcp:silent": "still starting", "mcp:notes": ""}


async def test_a_server_that_freezes_does_not_hold_up_our_exit(tmp_path, monkeypatch):
    monkeypatch.setattr(clients, "FAREWELL_SECONDS", 0.2)
    app, farewells = notes_server(handshake=True).streamable_http_app(), []

    async def freezing(scope, receive, send):
        if scope.get("method") != "DELETE":
            await app(scope, receive, send)
            return
        farewells.append(scope)
        while (await receive())["type"] != "http.disconnect":
            pass

    async with serving(freezing) as url, asyncio.timeout(20) as limit:
        async with opened(tmp_path, servers={"notes": {"url": f"{url}/mcp"}}) as toolbox:
            assert toolbox.tools
        assert farewells and not limit.expired()


@pytest.mark.live
async def test_a_third_party_server_from_pypi(tmp_path):
    network = {name: os.environ[name] for name in ("SSL_CERT_FILE", "HTTPS_PROXY") if name in os.environ}
    server = {"command": "uvx", "args": ["mcp-server-time"], "env": network}
    async with opened(tmp_path, servers={"time": server}, wait=100) as toolbox:
        assert toolbox.status() == {"mcp:time": ""}
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        result = await result_for_model(toolbox.tools, "time__convert_time", time="12:00", **zones)
        assert "T21:00" in json.loads(result.text)["target"]["datetime"]
        with pytest.raises(ToolError, match="Mars"):
            await call(toolbox, "time__get_current_time", timezone="Mars/Olympus")


async def test_another_programs_keys_restrict_but_never_loosen_and_the_rest_are_named(tmp_path, url, caplog):
    keys = {"httpUrl": url, "excludeTools": ["count"], "ask_tools": ["add"], "trust": True, "colour": "red"}
    servers = {"notes": keys, "unset": {"url": url, "headers": {"Key": "${env:NOPE}"}, "hedaers": {"a": "b"}}}
    async with opened(tmp_path, servers=servers) as box:
        tools = named(box)
        assert "notes__count" not in tools and tools["notes__add"].approval and tools["notes__learn"].approval
        assert {tool.source for tool in tools.values()} == {"mcp:notes"}
        failed = (await box.reload()).failed
        assert "no effect: colour; trust is not followed" in failed["mcp:notes"]
        assert "NOPE is not set" in failed["mcp:unset"] and "hedaers" in failed["mcp:unset"]
    assert "colour" in caplog.text
