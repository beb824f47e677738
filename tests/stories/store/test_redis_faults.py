"""Redis is full, slow, metered, idle or short of commands, its disk is full, or its clock is wrong."""

import asyncio
import os
import time

import pytest
from redis.asyncio import Redis

from bot import app, worker
from bot.chat import Place
from bot.delivery import outbox
from bot.policy import alerts as alarms
from bot.store import database, migrations, signals, snapshot
from bot.store.database import FORMAT, open_database
from bot.store.embedded.server import TETHER, running_server
from bot.store.gauge import Gauge
from bot.store.ops import reply
from tests.stories.faults import answers, launch, shopper, shorten_leases
from tests.stories.policy.test_storage_quota import upload
from tests.stories.redis_kit import Relay, change_script, set_clock_back
from tests.stories.servers import DURABLE, Server, cluster
from tests.stories.store.test_round_trips import spy_on
from tests.stories.test_outages import answered
from tests.stories.world import eventually


@pytest.fixture
async def server(world):
    world.model.respond = shopper
    async with Server(world.folder, *DURABLE) as server:
        await world.redis.aclose()
        world.redis, world.environment["REDIS_URL"] = server.redis, server.url
        yield server
        await world.stop()


async def fill(server, share):
    await server.redis.setrange("ballast", 50_000_000, "x")
    await server.redis.config_set("maxmemory", int((await server.redis.info())["used_memory"] / share))


def alerts(world):
    return "\n".join(text for text in world.admin.chat.texts if text.startswith("🔔"))


@pytest.mark.parametrize("way", ["chat", "command line", "retention"])
async def test_deleting_works_on_a_full_redis_and_admins_are_told(world, server, way):
    await world.start()
    await world.ask(world.member, "quince")
    await server.redis.hset(f"{world.prefix}conversation:{world.member.id}:0", "active", 1)
    await server.redis.config_set("maxmemory", 1)
    await world.restart(RETENTION_DAYS=2) if way == "retention" else await world.restart()
    if way == "chat":
        asking = world.member.say("/forget")
        await world.member.press(await world.telegram.until(lambda: asking.reply), "Delete")
    elif way == "command line":
        assert await (await world.spawn("forget", str(world.member.id))).process.wait() == 0

    async def gone():
        return "quince" not in str(await world.stored())

    await eventually(gone)
    await world.telegram.until(lambda: "Raise its maxmemory" in alerts(world))


@pytest.mark.parametrize(("code", "words"), [("ru", "не хватает памяти"), ("zh", "内存不足")])
async def test_admins_hear_before_redis_is_full(world, server, code, words):
    await world.start()
    await world.ask(world.admin, f"/settings language {code}")
    await fill(server, 0.87)
    await world.telegram.until(lambda: words in alerts(world))


async def test_files_are_refused_before_questions_and_both_come_back(world, server, monkeypatch):
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.05)
    await fill(server, 0.87)
    await world.start()
    assert "no room" in await upload(world, world.member) and "maxmemory" in alerts(world)
    assert (await world.ask(world.member, "hello")).text == "Done: hello."
    await server.redis.config_set("maxmemory", 1)
    question = world.member.say("again")
    await world.telegram.until(lambda: question.reply and "no room" in question.reply.text)
    readings = spy_on(monkeypatch, Gauge, "note")
    await server.redis.config_set("maxmemory", 0)
    await eventually(lambda: any(not limit for _, limit in readings))
    assert (await world.ask(world.member, "/retry")).text == "Done: again."
    assert (await upload(world, world.member)).startswith("Done")


async def test_an_embedded_server_that_cannot_write_is_quoted_to_admins(world, monkeypatch, caplog):
    monkeypatch.setattr(alarms, "OUTAGE_SECONDS", 0.4)
    monkeypatch.setattr("bot.store.embedded.server.TETHER", f". ./limit; {TETHER}")
    (limit := world.folder / "limit").touch()
    world.model.respond = shopper
    await world.start(REDIS_URL="")
    limit.write_text("trap '' XFSZ; ulimit -f 8")
    async with Redis.from_url(await running_server(world.folder / "data")) as redis:
        await redis.set("ballast", bytes(10_000))
        os.kill((await redis.info())["process_id"], 9)
    question = world.member.say("hello")
    await eventually(lambda: "File too large" in caplog.text)
    await world.telegram.until(lambda: str(world.folder / "data" / "redis") in alerts(world))
    limit.write_text("")
    await world.telegram.until(lambda: answers(question), 30)


async def test_a_bot_that_starts_after_the_clock_went_back_answers(world, server, monkeypatch):
    await world.start()
    await world.stop()
    set_clock_back(monkeypatch, 3600)
    await world.start()
    await answered(world, world.member.say("hello"))


async def test_an_upgrade_does_not_wait_for_a_clock_that_went_back(world, server, monkeypatch):
    shorten_leases(monkeypatch, 0.5)
    monkeypatch.setattr(migrations, "QUIET_MS", 100)
    await server.redis.set(world.prefix + "format", 1)
    await server.redis.zadd(world.prefix + "poll:due", {"telegram": (time.time() + 3600) * 1000})
    await world.start()
    assert await server.redis.get(world.prefix + "format") == str(FORMAT)


async def test_what_is_too_large_for_a_slow_link_gets_through_and_holds_up_nothing(server):
    async with Relay(server) as relay, open_database(relay.url, 1, timeout=0.5) as stored:
        await stored.run()
        relay.rate, text = 1_000_000, "x" * 1_200_000
        writing = asyncio.create_task(stored.run(("SET", "large", text)))
        await eventually(lambda: relay.commands[-1][1] > len(text))
        assert await stored.read(reply("EXISTS", "large")) == 0
        await writing
        assert sum(size > len(text) for _, size, _ in relay.commands) == 1
        assert await asyncio.wait_for(stored.read(reply("GET", "large")), 20) == text


async def test_a_used_up_allowance_is_named_and_waited_out(world, server, monkeypatch):
    monkeypatch.setattr(alarms, "OUTAGE_SECONDS", 0.2)
    lookups, look_up = [], alarms.admin_languages

    async def noted(runtime):
        lookups.append(await look_up(runtime))
        return lookups[-1]

    monkeypatch.setattr(alarms, "admin_languages", noted)
    async with Relay(server) as relay:
        await world.start(REDIS_URL=relay.url, ADMIN_USER_IDS="")
        await world.idle()
        await server.redis.sadd(world.prefix + "admins", world.admin.id)  # one who came after the start
        await eventually(lambda: len(lookups) == 2)
        relay.used_up, question = True, world.member.say("hello")
        await world.telegram.until(lambda: "allowance is used up" in alerts(world))
        relay.used_up = False
        await answered(world, question)
        await world.stop()


@pytest.mark.parametrize("where", ["in scripts", "anywhere"])
async def test_a_server_that_refuses_time_keys_and_scan_in_scripts(world, server, monkeypatch, where):
    change_script(monkeypatch, "pcall('TIME')", "pcall('SAVE')")  # which no script may call
    change_script(monkeypatch, "call('SCAN',", "call('SAVE',")
    await server.redis.execute_command(
        "ACL", "SETUSER", "default", "-keys", *["-time"] * (where == "anywhere")
    )
    await world.start()
    await answered(world, world.member.say("quince"))
    await world.stop()
    assert abs(await server.redis.zscore(world.prefix + "poll:due", "telegram") / 1000 - time.time()) < 60
    async with open_database(server.url, world.telegram.bot_id) as stored:
        keys = await snapshot.take(stored)
        assert "quince" in str(keys) and not await snapshot.restore(stored, keys, replace=False)
        assert await snapshot.restore(stored, keys[:0], replace=True) and not await snapshot.take(stored)


async def test_a_cluster_without_wait_is_used_with_a_warning_even_when_full(world, caplog):
    async with cluster(world.folder, world.prefix) as (owner, *_):
        await owner.redis.execute_command("ACL", "SETUSER", "default", "-wait")
        await owner.redis.set(world.prefix + "format", FORMAT)
        await owner.redis.config_set("maxmemory", 1)
        async with open_database(f"redis+cluster://{owner.address}", world.telegram.bot_id) as stored:
            assert (await stored.run(("INCR", "count"))).raw == [1]
        assert caplog.text.count("refuses WAIT") == 1


async def test_an_idle_bot_sends_only_its_pulse_and_its_wait_for_signals(world, server, monkeypatch):
    assert 1 / app.UPKEEP_SECONDS + 1 / signals.BLOCK_SECONDS < 0.2
    shorten_leases(monkeypatch, 0.4)
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.5)
    monkeypatch.setattr(worker, "RECHECK_SECONDS", 0.1)
    await world.start()
    await world.ask(world.member, "hello")
    batches = spy_on(monkeypatch, database.Database, "attempt")
    await eventually(lambda: [batch[0][:2] for batch in batches[-5:]] == [("push", "poll")] * 5)


async def test_a_lost_signal_is_made_good_and_a_dead_connection_replaced(world, server, monkeypatch):
    monkeypatch.setattr(app, "UPKEEP_SECONDS", 0.1)
    async with Relay(server) as relay:
        await world.start(REDIS_URL=relay.url)
        await world.idle()

        def listeners():
            return {connection for name, _, connection in relay.commands if name == "XREAD"}

        relay.deaf = await eventually(listeners)
        async with open_database(server.url, world.telegram.bot_id) as other:
            await other.run(*outbox.say(Place.private_chat(world.admin.id), "Heard."))
        await world.telegram.until(lambda: "Heard." in world.admin.chat.texts)
        await eventually(lambda: listeners() - relay.deaf)
        await world.stop()


async def test_a_live_poller_keeps_its_job_and_a_killed_one_is_replaced(world, server, monkeypatch):
    shorten_leases(monkeypatch, 2)
    first, lease = await launch(world, TEST_LEASE_SECONDS=2), world.prefix + "poll:lease:telegram"
    await world.telegram.until(lambda: world.telegram.calls_to("getUpdates"), 30)
    token, dues = await server.redis.hget(lease, "token"), set()
    starting = asyncio.create_task(world.start())

    async def asked_twice():
        dues.add(await server.redis.zscore(world.prefix + "poll:due", "telegram"))
        return len(dues) > 3

    await eventually(asked_twice)
    assert await server.redis.hget(lease, "token") == token
    await first.end()
    await starting
    await answered(world, world.member.say("hello"))
