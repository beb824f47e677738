"""The queue's scripts, on a real server."""

import asyncio
import itertools
import time

import pytest
from redis.exceptions import ConnectionError as Unreachable

from bot import worker
from bot.language import language
from bot.store import queue, usage
from bot.store.database import LeaseLost, open_database
from bot.store.ops import reply
from bot.store.pipe import Pipe
from bot.store.queue import claim, push, push_update, renew
from tests.stories.faults import shorten_leases
from tests.stories.redis_kit import set_clock_back
from tests.stories.world import eventually

BOT_IDS = itertools.count(4_000_001)


@pytest.fixture
async def database(redis_url):
    async with open_database(redis_url, next(BOT_IDS)) as database:
        yield database


async def claimed(database):
    return (await claim(database, "turns", 10))[0]


async def run_out(database, lane):
    await database.run(("ZADD", "turns:due", 0, lane))
    assert await claimed(database) == []  # its holder gets a last chance
    await database.run(("ZADD", "turns:due", 0, lane))


async def test_a_lane_gives_one_job_at_a_time_in_order_and_leaves_no_key(database):
    await database.run(push("turns", "a", "1"), push("turns", "a", "2"), push("turns", "b", "3"))
    first, other = await claimed(database)
    assert (first.job, other.job, await claimed(database)) == ("1", "3", [])
    await asyncio.gather(first.finish(), other.finish())
    (second,) = await claimed(database)
    assert second.job == "2"
    await second.finish()
    assert await database.client.keys(database.prefix + "turns*") == []


async def test_after_a_commit_that_was_cut_off_the_next_does_not_pass_for_its_repeat(database, monkeypatch):
    await database.run(push("turns", "a", "1"))
    (lease,), attempt = await claimed(database), database.attempt

    async def cut_off(*commands, **options):
        await attempt(*commands, **options)
        raise asyncio.CancelledError

    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(database, "attempt", cut_off)
        await lease.commit(("INCR", "first"))
    with pytest.raises(LeaseLost):
        await lease.commit(("INCR", "second"), ("INCR", "third"))


async def test_a_lease_that_was_taken_over_can_neither_write_renew_nor_finish(database):
    await database.run(push("turns", "a", "1"), push("turns", "a", "2"))
    (old,) = await claimed(database)
    await run_out(database, "a")
    (new,) = await claimed(database)
    assert (old.contested, new.contested, new.job) == (False, True, "1")
    assert await renew(database, [old, new]) == [old]
    for stale in (old.commit(("SET", "stale", 1)), old.finish(), old.release()):
        with pytest.raises(LeaseLost):
            await stale
    assert (await new.commit(("GET", "stale"), ("LLEN", "turns:lane:a"))).raw == [None, 2]


async def test_a_batch_whose_reply_is_lost_acts_once(database, monkeypatch):
    await database.run(push("turns", "a", "1"))
    (lease,) = await claimed(database)

    async def lose_reply(*words):
        monkeypatch.undo()
        await Pipe.call(*words)
        raise Unreachable

    monkeypatch.setattr(Pipe, "call", lose_reply)
    assert (await lease.commit(("INCR", "count"), ("GET", "none"), ("HVALS", "none"))).raw == [1, None, []]
    assert (await lease.commit(("INCR", "count"))).raw == [2]
    with pytest.raises(LeaseLost):  # the first batch again, held up on its way
        await database.run(("INCR", "count"), fence=(*lease.fence, 1))
    assert (await lease.commit(("INCR", "count"))).raw == [3]


async def test_a_worker_does_not_build_on_writes_that_the_server_has_lost(database):
    await database.run(push("turns", "a", "1"))
    (lease,) = await claimed(database)
    await lease.commit()
    await database.run(("HSET", "turns:lease:a", "batch", 0))
    with pytest.raises(LeaseLost):
        await lease.commit()
    assert await renew(database, [lease]) == [lease]


async def test_an_evicted_lane_blocks_no_other(database):
    await database.run(push("turns", "a", "1"), push("turns", "b", "2"), ("DEL", "turns:lane:a"))
    assert [lease.job for lease in await claimed(database)] == ["2"]


async def test_only_the_latest_update_ids_are_kept(database, monkeypatch):
    monkeypatch.setattr(queue, "REMEMBERED_UPDATES", 5)
    assert (await database.run(*(push_update({"update_id": n}) for n in [*range(10, 30), 29]))).raw == [
        1
    ] * 20 + [0]
    assert (await database.run(("ZCARD", "seen"))).raw == [5]


async def test_a_long_job_keeps_its_lease_and_stops_once_it_has_lost_it(database, monkeypatch):
    shorten_leases(monkeypatch, 0.2)
    started, cancelled = [], asyncio.Event()

    async def endless(lease):
        started.append(lease)
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    await database.run(push("turns", "a", "1"))
    working = asyncio.create_task(worker.Worker(database, "turns", endless).run())
    await eventually(lambda: started)

    async def renewed():
        return (
            await database.client.zscore(database.prefix + "turns:due", "a")
            > started[0].renewed_at * 1000 + 500
        )

    await eventually(renewed)
    assert len(started) == 1
    await database.run(queue.drop("turns", "a"))
    await asyncio.wait_for(cancelled.wait(), 5)
    working.cancel()
    await asyncio.wait([working])


async def test_a_lease_that_ran_out_unseen_is_still_its_holders(database):
    await database.run(push("turns", "a", "1"))
    (lease,) = await claimed(database)
    for _ in range(2):
        await database.run(("ZADD", "turns:due", 0, "a"))
        assert await claimed(database) == []
        assert await renew(database, [lease]) == []


async def test_a_call_can_be_cancelled_at_any_moment(database):
    async def busy():
        while True:
            await database.run()

    for turns in range(40):
        task = asyncio.create_task(busy())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        assert (await asyncio.wait([task], timeout=5))[0]


async def test_replies_come_by_op_and_one_that_a_guard_skipped_has_none(database):
    total, guard, skipped = reply("INCRBY", "n", 5), usage.reserve("d", {"x": 1}, {"x": 0}), reply("GET", "n")
    got = await database.run(("INCR", "n"), total, guard, skipped)
    assert (got[total], got[guard]) == (6, "x")
    with pytest.raises(LookupError):
        got[skipped]


async def test_a_job_inherits_nothing_from_whoever_pushed_it(database):
    seen = asyncio.Queue()
    turns = worker.Worker(database, "turns", lambda _: seen.put(language.get()))
    working = asyncio.create_task(turns.run())
    await eventually(lambda: turns._claiming and turns._claiming.done())
    language.set("ru")
    await database.run(push("turns", "a", "1"))
    assert await seen.get() == "en"
    working.cancel()
    await asyncio.wait([working])


async def test_a_timer_fires_with_neither_a_signal_nor_a_pulse(database):
    fired = asyncio.Queue()
    chores = worker.Worker(database, "chores", fired.put)
    working = asyncio.create_task(chores.run())
    await eventually(lambda: chores._claiming and chores._claiming.done())
    await database.run(push("chores", "a", "1", due=(due := time.time() + 0.3)))
    assert (await asyncio.wait_for(fired.get(), 10)).renewed_at >= due - 0.05
    working.cancel()
    await asyncio.wait([working])


async def test_after_the_clock_goes_back_only_timers_wait(database, monkeypatch):
    monkeypatch.setattr(queue, "REMEMBERED_UPDATES", 1)
    await database.run(push("chores", "held", "1"))
    (held,), _ = await claim(database, "chores", 10)
    timer = push("chores", "timer", "3", due=time.time() + 60)
    await database.run(push("chores", "ready", "2"), timer, push_update({"update_id": 1}))
    set_clock_back(monkeypatch, 3600)
    leases, wait = await claim(database, "chores", 10)
    assert [lease.lane for lease in leases] == ["ready"] and wait <= queue.LEASE_SECONDS
    assert await renew(database, [held]) == []
    assert (await database.run(*[push_update({"update_id": 2})] * 2)).raw == [1, 0]


@pytest.fixture
async def leases(database):
    """Of a worker that expects each job to count its reads, and leaves the job to the test."""
    found = asyncio.Queue()
    turns = worker.Worker(database, "turns", found.put, first_reads=lambda job: [reply("INCR", job)])
    working = asyncio.create_task(turns.run())
    await eventually(lambda: turns._claiming and turns._claiming.done())
    yield found
    working.cancel()
    await asyncio.wait([working])


@pytest.mark.parametrize("since", ["nothing", "a commit", "a signal"])
async def test_what_was_read_ahead_serves_until_it_may_be_out_of_date(database, leases, since):
    await database.run(push("turns", "a", "reads"))
    lease = await leases.get()
    assert await lease.first_read(reply("GET", "reads")) == "1"  # which was not foreseen
    if since == "a commit":
        await lease.commit()
    database.interruptions += since == "a signal"
    assert await lease.first_read(reply("INCR", "reads")) == (1 if since == "nothing" else 2)


async def test_nothing_is_read_ahead_for_a_job_that_has_to_wait(database, leases):
    await database.run(("RPUSH", "turns:lane:a", "first"), ("ZADD", "turns:due", 0, "a"))
    for job in ("behind one that is claimed now", "behind one at work"):
        await database.run(push("turns", "a", job))
        assert await database.read(reply("EXISTS", job)) == 0
    assert (await leases.get()).job == "first"


async def test_a_read_ahead_that_fails_leaves_the_job_to_read_for_itself(database, leases):
    await database.run(("SET", "reads", "no number"), push("turns", "a", "reads"))
    lease = await leases.get()
    await database.run(("SET", "reads", 5))
    assert await lease.first_read(reply("INCR", "reads")) == 6
