"""The default settings on a machine with little memory."""

import sys

import pytest
from redis.asyncio import Redis

from agent.isolation import machine
from bot import app
from bot.errors import SetupError
from bot.store import upkeep
from bot.store.database import FORMAT
from bot.store.embedded.server import TETHER, embedded_server, running_server
from bot.store.gauge import fitting_limit
from tests.stories.faults import shopper
from tests.stories.servers import DURABLE, Server
from tests.stories.world import THINKALOUD, calls, eventually

MB = 1 << 20
STRANGER = 500_001
CROWD = '''
import threading
from agent import tool

@tool
def crowd() -> str:
    """Keep 30 threads at once."""
    everyone = threading.Barrier(31)
    for _ in range(30):
        threading.Thread(target=everyone.wait, daemon=True).start()
    everyone.wait()
    return "All met."
'''


def alerts(world):
    return "\n".join(text for text in world.admin.chat.texts if text.startswith("🔔"))


async def reply_to(world, text):
    question = world.member.say(text)
    await world.telegram.until(lambda: question.reply and not question.reply.buttons)
    return question.reply.text


async def store(world, megabytes, entry="word " * 200):
    """A history from before there was a limit."""
    async with embedded_server(world.folder / "data") as url, Redis.from_url(url) as redis:
        await redis.config_set("maxmemory", 0)
        await redis.set(f"{world.prefix}format", FORMAT)
        for _ in range(megabytes):
            await redis.rpush(f"{world.prefix}history:{STRANGER}:0", *[entry] * (MB // len(entry)))


async def test_one_gigabyte_leaves_room_for_the_bot_and_a_rewrite(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 1024 * MB)
    async with embedded_server(tmp_path) as url, Redis.from_url(url) as redis:
        info = await redis.info()
    assert (info["maxmemory"], info["maxmemory_policy"]) == (256 * MB, "noeviction")


async def test_with_too_much_data_it_starts_refuses_warns_and_erases(world, monkeypatch):
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    monkeypatch.setattr(machine, "memory", lambda: 80 * MB)
    world.model.respond = shopper
    await store(world, 12)
    await world.start(REDIS_URL="")
    await world.telegram.until(lambda: "This machine is short of memory" in alerts(world))
    assert "no room" in await reply_to(world, "hello")

    assert await (await world.spawn("forget", str(STRANGER), REDIS_URL="")).process.wait() == 0
    async with Redis.from_url(await running_server(world.folder / "data")) as redis:
        await world.telegram.until(lambda: world.admin.chat.last.text.startswith("Done"))
        assert (await redis.info())["used_memory"] < 8 * MB

    async def answered():
        return await reply_to(world, "again") == "Done: again."

    await eventually(answered)


async def test_histories_far_over_the_limit_are_loaded_compressed(world, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 40 * MB)
    await store(world, 12)
    async with embedded_server(world.folder / "data") as url, Redis.from_url(url) as redis:
        assert (await redis.info())["used_memory"] < 6 * MB
        assert await redis.lindex(f"{world.prefix}history:{STRANGER}:0", 5000) == b"word " * 200


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore the limit")
@pytest.mark.parametrize("shortage", ["ulimit -v 100000", "kill -9 $$"])
async def test_a_start_that_fails_for_lack_of_memory_says_so(world, monkeypatch, shortage):
    async with embedded_server(world.folder / "data") as url, Redis.from_url(url) as redis:
        await redis.setrange("large", 200 * MB, "x")
    monkeypatch.setattr("bot.store.embedded.server.TETHER", f"{shortage}; {TETHER}")
    with pytest.raises(SetupError, match="ran out of memory"):
        await world.start(REDIS_URL="")


async def test_a_server_that_sets_no_limit_is_held_to_its_machine(world, monkeypatch):
    async with Server(world.folder, *DURABLE) as server:
        memory = (await server.redis.info())["total_system_memory"]
        monkeypatch.setattr(upkeep, "fitting_limit", {memory: fitting_limit(80 * MB)}.get)
        await server.redis.setrange("ballast", 12 * MB, "x")
        await world.start(REDIS_URL=server.url)
        await world.telegram.until(lambda: "Redis is short of memory" in alerts(world))
        assert "no room" in await reply_to(world, "hello")
        await world.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore the limit")
async def test_many_blocking_calls_fit_in_a_gigabyte_of_address_space(world, monkeypatch):
    (world.folder / "tools").mkdir()
    (world.folder / "tools" / "crowd.py").write_text(CROWD)
    (limited := world.folder / "limited").write_text(
        f'#!/bin/sh\nulimit -v {1 << 20}\nexec {THINKALOUD} "$@"'
    )
    limited.chmod(0o755)
    monkeypatch.setattr("tests.stories.world.THINKALOUD", limited)
    world.model.script(calls("crowd"), "Done.")
    process = await world.spawn("ask", "Go", TOOLS_DIR="tools")
    assert await process.process.wait() == 0
    assert world.model.requests[-1].last == "All met."
