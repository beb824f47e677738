"""Counts that the bot's speed rests on. The timings are in benchmarks/speed."""

import asyncio

from bot.run import surface
from bot.store.database import Database, open_database
from bot.store.pipe import Pipe
from bot.store.queue import push
from bot.worker import Worker
from tests.fakes.model import Say
from tests.stories.world import calls, eventually


def spy_on(monkeypatch, owner, method):
    seen, real = [], getattr(owner, method)

    def spy(self, *arguments, **options):
        seen.append(arguments)
        return real(self, *arguments, **options)

    monkeypatch.setattr(owner, method, spy)
    return seen


async def test_a_one_tool_turn_makes_eleven_calls_to_redis_beside_its_claims(world, monkeypatch):
    monkeypatch.setattr(surface, "STEP_SECONDS", 60)  # the number of progress edits depends on the clock
    monkeypatch.setattr(surface, "STREAM_SECONDS", 60)
    monkeypatch.setattr("bot.intake.command_menus.register", lambda *_: asyncio.Event().wait())
    await world.start()
    await world.idle()
    thought = calls("calculator", "I multiply.", expression="6*7")
    world.model.script(thought, Say("It is 42.", hold=(gate := asyncio.Event())))
    batches = spy_on(monkeypatch, Database, "attempt")
    question = world.member.say("What is 6 times 7?")
    await world.telegram.until(lambda: question.reply)
    gate.set()
    await world.idle()
    assert question.reply.text.startswith("It is 42.")
    upkeep = ("claim", "renew", "push", "XREVRANGE")
    made = [batch[0][0] for batch in batches if batch[0][0] not in upkeep]
    assert len(made) == 11, made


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
