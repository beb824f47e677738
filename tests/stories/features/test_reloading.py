"""/reload, and news of tools that a provider refuses."""

import asyncio

from agent.toolsources.toolbox import Toolbox
from bot import app
from bot.store import changes
from tests.fakes.mcp_server import running_listing
from tests.fakes.model import Fail, Say
from tests.stories.admin_kit import own_tools, reply_to, request_for
from tests.stories.features.settings.test_many_tools import listed, mcp_config
from tests.stories.store.test_round_trips import spy_on
from tests.stories.world import calls, eventually


def write_tool(folder, name, result="done"):
    body = f'@tool(writes=False)\ndef {name}() -> str:\n    """Look."""\n    return "{result}"\n'
    (folder / f"{name}.py").write_text(f"from agent import tool\n{body}")


async def test_the_admin_hears_what_changed_or_failed_in_a_bounded_report(world):
    folder = own_tools(world)
    write_tool(folder, "look")
    await world.start(TOOLS_DIR=folder)
    assert "Only a bot admin" in (await world.ask(world.member, "/reload")).text
    assert (await world.ask(world.admin, "/reload")).text.endswith("No tool changed.")
    own_tools(world, 300)
    (folder / "rocket.py").unlink()
    write_tool(folder, "look", "anew")
    for number in range(20):
        (folder / f"bad{number}.py").write_text(f"raise ValueError('{'x' * 2000}')")
    lines = (await world.ask(world.admin, "/reload")).text.splitlines()
    assert lines[1].startswith("Added: job_0, ") and lines[1].endswith("… (300)")
    assert lines[2:4] == ["Removed: launch", "Changed: look"] and "bad0.py: ValueError" in lines[4]
    assert lines[-1] == "Further faults: 14. The log names them."
    await world.ask(world.admin, "/settings language zh")
    assert (await world.ask(world.admin, "/reload")).text.startswith("已重新加载")


async def test_each_process_reloads_once_even_with_no_signal_and_a_new_one_does_not(world, monkeypatch):
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    announce, looks = changes.announce, spy_on(monkeypatch, changes.Follower, "news")
    monkeypatch.setattr(changes, "announce", lambda *given, **more: announce(*given, **more)[:1])
    boxes, enter = [], Toolbox.__aenter__
    monkeypatch.setattr(Toolbox, "__aenter__", lambda box: boxes.append(box) or enter(box))
    reloads, folder = spy_on(monkeypatch, Toolbox, "reload"), own_tools(world)
    for _ in range(3):
        await world.start(TOOLS_DIR=folder)
    await eventually(lambda: len({id(database) for database, _ in looks}) == 3)
    write_tool(folder, "look")
    assert "Added: look" in (await world.ask(world.admin, "/reload")).text
    await eventually(lambda: all(any(tool.name == "look" for tool in box.tools) for box in boxes))
    await world.start(TOOLS_DIR=folder)
    await eventually(lambda: len({id(database) for database, _ in looks}) == 4)
    assert len(reloads) == 3


async def test_a_run_under_way_finishes_on_its_old_tools(world):
    write_tool(folder := own_tools(world), "look", "as it was")
    await world.start(TOOLS_DIR=folder)
    world.model.script(Say(calls=[("look", {})], hold=(gate := asyncio.Event())), "Done.")
    world.admin.say("Look.")
    await world.model.arrived(1)
    (folder / "look.py").unlink()
    assert "Removed: look" in (await reply_to(world, world.admin, "/reload")).text
    gate.set()
    await world.idle()
    assert world.model.requests[-1].last == "as it was"
    assert "look" not in (await request_for(world, world.admin)).tools


async def test_a_new_server_may_use_a_variable_that_is_new_too(world):
    async with running_listing([listed("ping")]) as url:
        await world.start(MCP_CONFIG=mcp_config(world))
        mcp_config(world, late="${LATE_URL}")
        (world.folder / ".env").write_text("LATE_URL='unclosed")
        assert ".env, line 1" in (await world.ask(world.admin, "/reload")).text
        (world.folder / ".env").write_text(f"LATE_URL={url}")
        assert "Added: late__ping" in (await world.ask(world.admin, "/reload")).text
        world.model.script(calls("late__ping"), "Done.")
        await world.ask(world.admin, "Ping.")
        await world.stop()
    assert world.model.requests[-1].last == "{}"


async def test_bot_admins_hear_once_of_a_tool_that_a_provider_refuses(world):
    refusal = Fail(400, "Invalid schema for function 'launch': it is odd.")
    world.model.respond = lambda request: refusal if "launch" in request.tools else "Fine."
    for _ in range(2):
        await world.restart(TOOLS_DIR=own_tools(world))
        await world.ask(world.admin, "Hello")
        await world.telegram.until(lambda: [m for m in world.admin.chat.sent if "🔔" in m.text])
    await world.idle()
    (alert,) = (message.text for message in world.admin.chat.sent if message.text != "Fine.")
    assert alert.startswith("🔔 first refuses the schema of a tool") and alert.endswith("sent: launch")
