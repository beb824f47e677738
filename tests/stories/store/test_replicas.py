"""Several processes on one Redis, and a Redis of several servers."""

import asyncio
import itertools
import signal

import pytest

from bot.ask import Ask
from bot.chat import Place
from bot.errors import SetupError
from bot.questions import work
from bot.questions.declaration import QUESTIONS
from bot.runtime import Runtime
from bot.store import primary, questions
from bot.store.database import open_database
from tests.fakes.model import Say
from tests.stories.faults import answers, launch, shopper
from tests.stories.servers import DURABLE, SERVICE, Server, cluster, settles, under_sentinel
from tests.stories.store.test_round_trips import spy_on
from tests.stories.world import calls, eventually


async def test_processes_share_one_poller_one_flood_budget_and_one_quota(paced_world):
    world = paced_world
    world.environment |= {"ALLOWED_USER_IDS": "*", "BOT_DAILY_QUESTIONS": 12}
    world.model.respond = shopper
    for _ in range(3):
        await world.start()
    people = [world.member, *(world.telegram.person() for _ in range(19))]
    asked = [person.say("hello") for person in people]
    await world.idle()
    assert sum(len(answers(question)) for question in asked) == 12
    assert all(len(question.replies) == 1 for question in asked)
    world.admin.say("/status"), world.admin.say("/help"), world.admin.say("/usage")
    await world.idle()
    assert not world.telegram.refusals  # neither a 409 nor a 429


async def test_stop_and_approval_reach_a_run_of_another_process(world):
    (tools := world.folder / "tools").mkdir()
    (tools / "door.py").write_text(
        'from agent import tool\n@tool(approval=True)\ndef unlock() -> str:\n    "Unlock."\n    return "open"'
    )
    world.environment["TOOLS_DIR"] = tools
    await world.start()
    world.model.script(calls("unlock"), Say("Once upon a time", hold=asyncio.Event(), hold_after=2))
    paused = await world.ask(world.admin, "Open up")
    await world.restart()
    await world.admin.press(paused, "Approve")
    await world.telegram.until(lambda: "Once upon" in paused.text)
    # As another process's handler would: this one learns of it only through Redis.
    place = Place.private_chat(world.admin.id)
    async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:
        (pending,) = await database.read(questions.pending(place))
        await database.run(*questions.stop(place, pending.run))
    await world.idle()
    assert world.model.requests[1].last == "open"
    assert paused.text.startswith("⏹ Stopped.")


async def test_a_stop_between_what_a_run_read_ahead_and_its_start_is_obeyed(world, monkeypatch):
    async def late(runtime, lease, ask):
        await lease.ahead.replies([])
        await runtime.database.run(*questions.stop(ask.place, ask.run))
        await eventually(lambda: heard)
        await work.answer(runtime, lease, ask)

    monkeypatch.setitem(QUESTIONS.jobs, Ask, late)
    await world.start()
    await world.ask(world.member, "/help")  # by its end, every worker is at rest
    heard = spy_on(monkeypatch, Runtime, "interrupt")
    assert (await world.ask(world.member, "hello")).text.startswith("⏹ Stopped.")
    assert not world.model.requests


async def test_a_frozen_process_writes_nothing_stale_and_its_late_edit_is_mended(world):
    gate, card_sent = asyncio.Event(), asyncio.Event()
    world.telegram.after.append(lambda call: call.method == "sendMessage" and card_sent.set())

    async def stale(_):
        await card_sent.wait()
        world.model.respond = shopper
        return Say("A stale answer", hold=gate, hold_after=2)

    world.model.respond = stale
    late = world.telegram.stall("editMessageText", when=lambda call: "stale" in call.params["text"])
    frozen = await launch(world, TEST_LEASE_SECONDS=1.5)
    question = world.member.say("hello")
    await world.telegram.until(lambda: late.hits, 30)
    frozen.process.send_signal(signal.SIGSTOP)
    await world.start()
    (card,) = await world.telegram.until(lambda: answers(question))
    await world.idle()
    history = (await world.stored())[f"history:{world.member.id}:0"]

    gate.set(), late.end()
    await world.telegram.until(lambda: "stale" in card.text)
    frozen.process.send_signal(signal.SIGCONT)
    await world.telegram.until(lambda: answers(question))
    assert await frozen.end(signal.SIGTERM) == 0
    await world.idle()
    assert (world.member.chat.sent, card.text, card.buttons) == ([card], "Done: hello.", [])
    assert (await world.stored())[f"history:{world.member.id}:0"] == history
    assert "Another program" not in frozen.output


async def test_under_sentinel_nothing_is_confirmed_that_a_failover_could_lose(world, monkeypatch):
    monkeypatch.setattr(primary, "WATCH_SECONDS", 0.2)
    world.model.respond = shopper
    async with under_sentinel(world.folder) as watched:
        old, replica = watched.nodes
        await world.start(REDIS_URL=watched.url.replace("//", "//127.0.0.1:1,"))  # the first Sentinel is down

        async def cut_off_the_replica(call):
            if call.params.get("text") == "Done: first." and not cut:
                await old.redis.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
                cut.append(await old.redis.client_kill_filter(_type="replica"))

        # The end of one job and the next update reach only the primary, which then dies.
        world.telegram.after.append(cut_off_the_replica)
        first, cut = world.member.say("first"), []
        await eventually(lambda: cut)
        second = world.member.say("second")
        update = next(reversed(world.telegram.updates.pending))
        await eventually(lambda: old.redis.zscore(f"{world.prefix}seen", update))
        assert not await replica.redis.zscore(f"{world.prefix}seen", update)
        await watched.fail_over()

        await world.telegram.until(lambda: answers(second), 30)
        # The first may still have counted as running, and then the second had a waiting notice for a moment.
        assert [len(answers(question)) for question in (first, second)] == [1, 1]
        await world.telegram.until(lambda: len(world.member.chat.shown) == 2)
        assert "first" in world.model.requests[-1].text
        await world.stop()


async def test_a_replica_that_stays_away_is_no_longer_waited_for(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(primary, "REPLICA_SECONDS", 0.3)
    password = "p@ss/word"
    async with Server(tmp_path, *DURABLE, password=password) as server:
        follow = (f"replicaof 127.0.0.1 {server.port}", f'masterauth "{password}"')
        monitor = f"sentinel monitor {SERVICE} 127.0.0.1 {server.port} 1"
        async with (
            Server(tmp_path, *follow) as replica,
            Server(tmp_path, monitor, sentinel=True, password="other") as sentinel,
        ):
            await settles(server.in_step)
            url = f"redis+sentinel://:p%40ss%2Fword@{sentinel.address}/{SERVICE}/2?sentinel_password=other"
            async with open_database(url, 1) as database:
                await replica.kill()
                assert (await database.run(("INCR", "count"))).raw == [1]
                assert "A Redis replica is silent" in caplog.text
            assert (await server.redis.info("keyspace"))["db2"]
            with pytest.raises(SetupError, match="no service called typo"):
                async with open_database(url.replace(SERVICE, "typo"), 1):
                    pass


async def test_a_cluster_through_a_failover_and_a_move_of_the_slot(world, monkeypatch):
    monkeypatch.setattr(primary, "WATCH_SECONDS", 0.2)
    world.model.respond = shopper
    numbers = itertools.count()

    async def answered():
        question = world.member.say(f"question {next(numbers)}")
        await world.telegram.until(lambda: answers(question), 30)
        assert "question 0" in world.model.requests[-1].text

    def command(node, *words):
        return node.redis.execute_command("CLUSTER", *words)

    async with cluster(world.folder, world.prefix) as (owner, replica, other):
        await settles(lambda: other.redis.set("elsewhere", 1))
        with pytest.raises(SetupError, match=r"start it with redis\+cluster://"):
            await world.start(REDIS_URL=other.url)
        await world.start(REDIS_URL=f"redis+cluster://{other.address}")
        await answered()
        monkeypatch.setattr(primary, "REPLICA_SECONDS", 0.3)
        await owner.kill()
        await command(replica, "FAILOVER", "TAKEOVER")
        await answered()

        slot = await command(other, "KEYSLOT", world.prefix)
        source, target = await command(replica, "MYID"), await command(other, "MYID")
        await command(other, "SETSLOT", slot, "IMPORTING", source)
        await command(replica, "SETSLOT", slot, "MIGRATING", target)
        meanwhile = asyncio.create_task(answered())
        while keys := await command(replica, "GETKEYSINSLOT", slot, 2):
            await replica.redis.migrate("127.0.0.1", other.port, keys, 0, 5000)
        await command(other, "SETSLOT", slot, "NODE", target)
        await meanwhile
        assert len(world.member.chat.shown) == 3
        await world.stop()
