"""Counts that the bot's speed rests on. The timings are in benchmarks/speed."""

import asyncio
import gc
import weakref
from dataclasses import replace

from bot.delivery import sender
from bot.run import publisher
from bot.run.journal import Journal
from bot.store.database import Database, open_database
from bot.store.pipe import Pipe
from bot.store.queue import push
from bot.worker import Worker
from tests.stories.world import calls, eventually


def spy_on(monkeypatch, owner, method):
    seen, real = [], getattr(owner, method)

    def spy(self, *arguments, **options):
        seen.append(arguments)
        return real(self, *arguments, **options)

    monkeypatch.setattr(owner, method, spy)
    return seen


def spy_on_trips(monkeypatch):
    """Each round trip but those for upkeep, by its first command, and "shown" for each post among them."""
    log, waiting, attempt, exchange, show = [], [], Database.attempt, Pipe._exchange, sender.show

    def noted_attempt(database, *commands, **options):
        if commands[0][0] not in ("claim", "renew", "push", "XREVRANGE"):
            waiting.append(commands[0][0])
        return attempt(database, *commands, **options)

    def noted_exchange(*arguments):
        log.extend(waiting[:1])
        waiting.clear()
        return exchange(*arguments)

    monkeypatch.setattr(Database, "attempt", noted_attempt)
    monkeypatch.setattr(Pipe, "_exchange", noted_exchange)
    monkeypatch.setattr(sender, "show", lambda *arguments: log.append("shown") or show(*arguments))
    return log


async def test_a_one_tool_turn_waits_for_three_round_trips_until_its_card_and_six_in_all(world, monkeypatch):
    monkeypatch.setattr(publisher, "STEP_SECONDS", 60)  # the number of progress edits depends on the clock
    monkeypatch.setattr(publisher, "STREAM_SECONDS", 60)
    monkeypatch.setattr("bot.intake.command_menus.register", lambda *_: asyncio.Event().wait())
    await world.start()
    world.model.script("Hello.")
    await world.ask(world.admin, "Hello")  # by its end, every worker is at rest
    thought = replace(calls("calculator", "I multiply.", expression="6*7"), hold=(gate := asyncio.Event()))
    world.model.script(thought, "It is 42.")
    log, question = spy_on_trips(monkeypatch), world.member.say("What is 6 times 7?")
    await eventually(lambda: "shown" in log[:-1])
    gate.set()
    await world.idle()
    assert question.reply.text.startswith("It is 42.")
    until_the_card = ["push_update", "RPUSH", "reserve"]  # the update, the ask and the run
    entries, record = ["append"] * 3, "HSET"  # nothing waits for the record of a post
    assert log == [*until_the_card, "shown", record, *entries, "shown", record]


async def test_a_run_is_freed_at_its_end_without_the_collector(world, monkeypatch):
    runs = []
    monkeypatch.setattr(Journal, "report", lambda journal: runs.append(weakref.ref(journal)))
    await world.start()
    world.model.script(calls("calculator", "I multiply.", expression="6*7"), "It is 42.")
    gc.disable()
    try:
        await world.ask(world.admin, "What is 6 times 7?")
        await eventually(lambda: runs and runs[0]() is None)
    finally:
        gc.enable()


async def test_calls_that_wait_together_share_a_round_trip_and_fail_alone(world, monkeypatch):
    async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:
        await database.run(("SET", "text", "a"))
        trips = spy_on(monkeypatch, Pipe, "_exchange")
        keys = ["count"] * 50 + ["text"] + ["count"] * 50
        replies = await asyncio.gather(*(database.run(("INCR", key)) for key in keys), return_exceptions=True)
    assert "not an integer" in str(replies.pop(50))
    assert [each.raw for each in replies] == [[number] for number in range(1, 101)] and len(trips) == 1


async def test_a_job_is_claimed_in_the_round_trip_that_pushes_it(world, monkeypatch):
    async with open_database(world.environment["REDIS_URL"], world.telegram.bot_id) as database:
        leases = asyncio.Queue()
        worker = Worker(database, "turns", leases.put)
        working = asyncio.create_task(worker.run())
        await eventually(lambda: worker._claiming and worker._claiming.done())
        trips = spy_on(monkeypatch, Pipe, "_exchange")
        await database.run(push("turns", "lane", "job"))
        assert (await leases.get()).job == "job" and len(trips) == 1
        working.cancel()
        await asyncio.wait([working])
