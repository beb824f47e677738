"""Redis, Telegram or the model is out, and the bot recovers by itself."""

import asyncio
import os
import signal

import pytest
from redis.asyncio import Redis

from bot import app
from bot.errors import SetupError
from bot.intake import polling
from bot.store.embedded.server import running_server
from tests.fakes.model import Fail, Say
from tests.stories.faults import answers, shopper, shorten_leases
from tests.stories.servers import DURABLE, Server
from tests.stories.world import eventually


@pytest.fixture(autouse=True)
def answering(world):
    world.model.respond = shopper


async def answered(world, question):
    await world.telegram.until(lambda: answers(question))
    assert question.replies == answers(question) and len(question.replies) == 1


async def test_runs_outlive_a_redis_outage_that_is_longer_than_their_leases(world, monkeypatch, caplog):
    shorten_leases(monkeypatch, 1.2)
    monkeypatch.setattr("bot.worker.RECHECK_SECONDS", 0.3)
    monkeypatch.setattr("bot.store.database.backoff", lambda *_: iter(lambda: 0.05, None))
    async with Server(world.folder, *DURABLE) as server:
        for _ in range(2):
            await world.start(REDIS_URL=server.url)
        world.model.script(Say("Done: first.", hold=(gate := asyncio.Event())))
        held = world.telegram.stall("sendMessage", after=True)
        first = world.member.say("first")
        await world.telegram.until(lambda: held.hits)
        await server.kill()
        gate.set(), held.end()
        second = world.admin.say("second")
        await asyncio.sleep(1.3)  # the outage itself
        assert world.telegram.updates.pending and "Redis is unavailable" in caplog.text
        await server.start()
        await answered(world, first)
        await answered(world, second)
        assert len(world.model.requests) == 2
        await world.stop()


async def test_a_careless_redis_is_reported_and_polling_survives_the_loss_of_its_data(
    world, monkeypatch, caplog
):
    shorten_leases(monkeypatch, 0.8)
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.1)
    async with Server(world.folder, "maxmemory 100mb", "maxmemory-policy allkeys-lru") as server:
        await world.start(REDIS_URL=server.url)
        assert "noeviction" in caplog.text and "appendonly" in caplog.text
        await server.redis.flushall()
        await answered(world, world.member.say("hello"))
        await world.stop()


async def test_a_redis_that_refuses_writes_confirms_nothing(world, caplog):
    async with Server(world.folder, *DURABLE) as server:
        await world.start(REDIS_URL=server.url)
        assert "Set its" not in caplog.text
        await server.redis.config_set("min-replicas-to-write", 1)
        question = world.member.say("hello")
        await eventually(lambda: "good replicas" in caplog.text)
        assert not any("offset" in call.params for call in world.telegram.calls_to("getUpdates"))
        await server.redis.config_set("min-replicas-to-write", 0)
        await answered(world, question)
        await world.stop()


async def test_at_the_start_a_busy_redis_is_waited_for_and_a_wrong_setting_is_named(world, caplog):
    async with Server(world.folder, "maxmemory 1", password="right") as server:
        starting = asyncio.create_task(world.start(REDIS_URL=f"redis://:right@{server.address}"))
        await eventually(lambda: "Trying again" in caplog.text)
        await server.redis.config_set("maxmemory", 0)
        await starting
        await answered(world, world.member.say("hello"))
        await world.stop()
        for url in (
            server.url,
            "localhost:6379",
            "redis+sentinel://127.0.0.1:1",
            "redis+other://127.0.0.1:1",
            "redis+cluster://127.0.0.1:1,127.0.0.1:port",
        ):
            with pytest.raises(SetupError, match="REDIS_URL"):
                await world.start(REDIS_URL=url)


async def test_the_embedded_server_dies_in_the_middle_of_a_run(world):
    await world.start(REDIS_URL="")
    world.model.script(Say("Done: hello.", hold=(gate := asyncio.Event())))
    question = world.member.say("hello")
    await world.model.arrived()
    async with Redis.from_url(await running_server(world.folder / "data")) as redis:
        os.kill((await redis.info())["process_id"], signal.SIGKILL)
    gate.set()
    await answered(world, question)


async def test_stalled_polls_time_out_and_polling_goes_on(world, monkeypatch, caplog):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0)
    monkeypatch.setattr(polling, "GRACE_SECONDS", 0.2)
    world.telegram.stall("getUpdates", times=2)
    question = world.member.say("hello")
    await world.start()
    await answered(world, question)
    assert caplog.text.count("no reply in time") >= 2


async def test_another_program_with_the_same_token_is_named(world, caplog):
    polls = world.telegram.calls_to
    conflict = "Conflict: terminated by other getUpdates request"
    world.telegram.fail(
        "getUpdates", code=409, description=conflict, when=lambda _: len(polls("getUpdates")) % 2
    )
    await world.start()
    for text in ("one", "two"):
        await answered(world, world.member.say(text))
    assert "Another program is using this bot's token" in caplog.text


async def test_an_answer_waits_for_telegram_and_the_model(world):
    world.telegram.fail("getMe", code=502)
    world.telegram.fail("getUpdates", code=None)
    await world.start()
    world.model.script(Fail(503, headers={"retry-after": "0"}))
    outage = world.telegram.fail("*", times=3, code=502, when=lambda call: "Message" in call.method)
    await answered(world, world.member.say("hello"))
    assert len(outage.hits) == 3


async def test_an_update_that_cannot_be_parsed_is_set_aside_and_its_chat_goes_on(world, caplog):
    await world.start()
    chat = world.member.chat.json()
    world.telegram.push(
        {"message": {"message_id": 99, "chat": chat, "date": 1, "text": "quince", "photo": [{}]}}
    )
    question = world.member.say("hello")
    await world.idle()
    assert answers(question) and sum("set this aside" in text for text in world.member.chat.texts) == 1
    assert "keeps failing" in caplog.text and "quince" not in caplog.text
