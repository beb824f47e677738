"""What a run has of an MCP server: its instructions, and tools that come late."""

import asyncio
import json
from contextlib import asynccontextmanager

from agent.toolsources import toolbox
from bot import app
from tests.fakes.mcp_server import notes_server, running_mcp
from tests.fakes.shop import serving
from tests.stories.admin_kit import request_for
from tests.stories.talk_kit import body
from tests.stories.world import calls


async def start(world, url, **settings):
    path = world.folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"notes": {"url": url}}}))
    world.model.respond = lambda request: f"Got {request.last}"
    await world.start(MCP_CONFIG=path, **settings)


@asynccontextmanager
async def slow_to_start():
    """Gives the server's address, and the gate that holds its first answer."""
    gate = asyncio.Event()
    server = notes_server()

    async def held(ctx, call_next):
        await gate.wait()
        return await call_next(ctx)

    server.middleware.append(held)
    async with serving(server.streamable_http_app()) as url:
        yield f"{url}/mcp", gate
        gate.set()


async def test_a_servers_instructions_reach_only_a_model_that_has_its_tools(world):
    async with running_mcp() as url:
        await start(world, url)
        assert "> Add before you save." in (await request_for(world, world.admin)).text
        assert "Add before you save." not in (await request_for(world, world.member)).text


async def test_a_tool_that_a_call_adds_is_there_at_the_next_step(world):
    async with running_mcp(handshake=True) as url:
        await start(world, url, TOOLS_WITHOUT_APPROVAL="notes__learn,notes__sing")
        world.model.script(calls("notes__learn", name="sing"), calls("notes__sing"))
        assert body(await world.ask(world.admin, "Learn, and sing")) == "Got I am sing"
        assert "notes__sing" in world.model.requests[-2].tools


async def test_only_a_chat_that_uses_a_server_waits_for_it_to_start(world, monkeypatch):
    monkeypatch.setattr(app, "TOOL_SOURCES_SECONDS", 0)
    group = world.group()
    async with slow_to_start() as (url, gate):
        await start(world, url)
        await world.ask(world.admin, "/tools on get_weather", group)
        question = world.admin.say("Add 1 and 2")
        await world.telegram.until(lambda: question.reply)
        other = world.member.say("/ask Hello", group)
        await world.telegram.until(lambda: other.reply and other.reply.text.startswith("Got "))
        assert "still starting" not in world.model.requests[-1].text
        world.model.script(calls("notes__add", a=1, b=2))
        gate.set()
        await world.idle()
        assert body(question.reply) == "Got 3"


async def test_the_model_is_told_of_a_server_that_takes_too_long_to_start(world, monkeypatch):
    monkeypatch.setattr(app, "TOOL_SOURCES_SECONDS", 0)
    monkeypatch.setattr(toolbox, "SETTLE_SECONDS", 0)
    async with slow_to_start() as (url, _):
        await start(world, url)
        request = await request_for(world, world.admin)
        assert "still starting when the question came: mcp:notes." in request.text
