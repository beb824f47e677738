"""Questions through three real processes while things break at random; counts what went wrong.

python -m benchmarks.chaos.run [--questions 5000] [--seed 1] [--break-lease-check]

The seed fixes the kinds and the order of the faults, and what each person does. Where a fault lands
depends on the machine.
"""

import argparse
import asyncio
import itertools
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.chaos.checker import MUST_BE_ZERO, check
from benchmarks.chaos.people import PATIENCE_SECONDS, act
from tests.fakes.model import Fail, FakeModel, Say
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.stories.faults import give_tools, launch, shopper
from tests.stories.servers import settles, under_sentinel
from tests.stories.world import QUEUES, World

ROUND = (
    *("kill -9", "SIGSTOP", "kill -9", "SIGSTOP", "SIGTERM"),
    *("Redis restart", "Sentinel failover", "Redis stalls", "Redis refuses writes", "clock set back"),
)
STALL_SECONDS = 6  # longer than a call waits for its reply
# To queues that have no timers, this is the same as an hour off the server's clock.
SET_BACK = """for _, key in ipairs(KEYS) do
  for _, lane in ipairs(redis.call('ZRANGE', key, 0, -1)) do redis.call('ZINCRBY', key, 3600000, lane) end
end"""


class Chaos:
    def __init__(self, world, redis, seed, lease, settings):
        self.world, self.redis, self.lease, self.settings = world, redis, lease, settings
        self.seed, self.noise = seed, random.Random(seed)
        self.faults, self.processes, self.questions = Counter(), [], []
        self.interruptions = []  # (process id, from, until)
        self.faults_began = asyncio.Event()
        self.round_done, self.ended_unasked = False, 0

    def disturb_services(self):
        def sometimes(name, share):
            hit = self.noise.random() < share
            self.faults[name] += hit
            return hit

        def respond(request):
            if sometimes("model 500", 0.02):
                return Fail(500)
            return Say("Cut", drop=True) if sometimes("model stream cut", 0.01) else shopper(request)

        self.world.model.respond = respond
        fail = self.world.telegram.fail
        fail("*", code=502, when=lambda _: sometimes("Telegram 502", 0.01))
        fail("*", code=429, retry_after=1, when=lambda _: sometimes("Telegram 429", 0.005))
        self.lost_replies = fail(
            "*", code=None, after=True, when=lambda _: sometimes("Telegram reply lost", 0.002)
        ).hits

    async def converse(self, person, numbers, total):
        rng = random.Random(f"{self.seed} {person.id}")
        while len(self.questions) < total or not self.round_done:
            if await act(person, rng, numbers, self.questions):
                self.faults_began.set()
            await asyncio.sleep(rng.random() / 2)

    async def break_things(self, conversations, kinds):
        rng = random.Random(self.seed)
        await self.faults_began.wait()
        while not conversations.done():
            for kind in rng.sample(kinds, len(kinds)):
                await asyncio.sleep(rng.random() * self.lease / 2)
                if not conversations.done():
                    self.faults[kind] += 1
                    await self.inflict(kind, rng.randrange(3))
            self.round_done = True
            await asyncio.wait([conversations], timeout=self.lease / 2)

    async def inflict(self, kind, index):
        process, began = self.processes[index], time.monotonic()
        with (self.world.folder / "faults.log").open("a") as log:
            print(time.strftime("%T", time.gmtime()), kind, process.process.pid, began, file=log)
        if kind == "SIGSTOP":
            process.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(self.lease * 1.5)
            process.process.send_signal(signal.SIGCONT)
            self.interruptions.append((process.process.pid, began, time.monotonic()))
        elif kind in ("kill -9", "SIGTERM"):
            if kind == "kill -9":  # a deploy has no such excuse
                self.interruptions.append((process.process.pid, began, began))
            self.ended_unasked += process.process.returncode is not None
            await process.end(signal.SIGKILL if kind == "kill -9" else signal.SIGTERM)
            self.processes[index] = await launch(self.world, **self.settings)
        else:
            await settles(self.redis.whole, 90)
            await self.harm_redis(kind, await self.redis.primary())
            await settles(self.redis.whole, 90)

    async def harm_redis(self, kind, server):
        if kind == "Sentinel failover":
            await self.redis.fail_over()
        elif kind == "Redis stalls":
            await server.redis.client_pause(STALL_SECONDS * 1000, all=False)
            await asyncio.sleep(STALL_SECONDS)
        elif kind == "Redis refuses writes":
            await server.redis.config_set("min-replicas-to-write", 9)
            await asyncio.sleep(self.lease * 1.5)
            await server.redis.config_set("min-replicas-to-write", 0)
        elif kind == "clock set back":
            keys = [f"{self.world.prefix}{queue}:due" for queue in (*QUEUES, "poll")]
            await server.redis.eval(SET_BACK, len(keys), *keys)
        else:
            await server.kill()
            await server.start()


async def run(folder, questions=5000, seed=1, chats=100, lease=None, sentinels=3, kinds=ROUND, broken=False):
    """Gives the counts. With `lease`, that many seconds replace the real lease, and nothing is paced."""
    async with (
        FakeTelegram(flood=None) as telegram,
        FakeModel() as server,
        FakeWeb() as web,
        under_sentinel(folder, sentinels) as redis,
    ):
        world = World(telegram, server, web, redis.nodes[0].url, folder, None)
        people = [telegram.person() for _ in range(chats)]
        effects = give_tools(world)
        settings = {
            "REDIS_URL": redis.url,
            "ADMIN_USER_IDS": ",".join(str(person.id) for person in people),
            "BOT_DAILY_QUESTIONS": 10**6,
            "BOT_DAILY_TOKENS": 10**12,
            "WINDOW_TOKENS": 10**5,
            "TEST_LEASE_SECONDS": lease or "",
            "TEST_BREAK_LEASE_CHECK": "1" * broken,
        }
        chaos = Chaos(world, redis, seed, lease or 8, settings)
        try:
            chaos.processes = [await launch(world, **settings) for _ in range(3)]
            chaos.disturb_services()
            numbers = itertools.count(1)
            conversations = asyncio.gather(*(chaos.converse(p, numbers, questions) for p in people))
            await chaos.break_things(conversations, kinds)
            await conversations
            await world.redis.aclose()
            world.redis = (await redis.primary()).redis

            async def menus_registered():  # each start asks for that
                return not await world.redis.exists(world.prefix + "menus:due")

            with suppress(AssertionError, TimeoutError):
                await settles(menus_registered, PATIENCE_SECONDS)
                await world.idle(PATIENCE_SECONDS)
            counts = check(
                world,
                chaos.questions,
                effects(),
                chaos.interruptions,
                chaos.lost_replies,
                await world.stored(),
            )
            counts["processes that ended unasked"] = chaos.ended_unasked + sum(
                p.process.returncode is not None for p in chaos.processes
            )
            return counts | {"faults": dict(sorted(chaos.faults.items()))}
        finally:
            for process in chaos.processes:
                await process.end()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--questions", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--break-lease-check", action="store_true", help="show that the checker can fail")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"The logs are in {folder}", file=sys.stderr)
    counts = asyncio.run(run(folder, options.questions, options.seed, broken=options.break_lease_check))
    print(json.dumps(counts, indent=1))
    sys.exit(any(counts[name] for name in MUST_BE_ZERO))


if __name__ == "__main__":
    main()
