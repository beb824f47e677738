"""A real bot process, the people who use it, and the steps that actions are made of."""

import asyncio
import json
import random
import re
import time
from contextlib import asynccontextmanager, suppress

from tests.fakes.model import FakeModel, Rules
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.random_use.record import Bill, Erased, Pressed, Record, Sent, Spot
from tests.random_use.services import PRICE, SHOP_TOOLS, TOOLS, Services
from tests.stories.faults import launch
from tests.stories.world import World, eventually

PATIENCE_SECONDS = 60  # after that, the bot is stuck
BLOCKED_SECONDS = 1  # after that, work that has not ended is taken to wait for something slow
QUEUES = ("poll", "updates", "turns", "outbox", "chores", "menus")
MODELS = ("first", "second", "third")


@asynccontextmanager
async def staged(seed, redis_url, folder, bot_id):
    scene = Scene(seed)
    async with (
        FakeTelegram(flood=None, bot_id=bot_id) as telegram,
        FakeModel(
            models=dict.fromkeys(MODELS, Rules()),
            respond=scene.services.respond,
            routes=scene.services.routes,
        ) as model,
        FakeWeb() as web,
    ):
        world = World(telegram, model, web, redis_url, folder, None)
        try:
            await scene.open(world)
            yield scene
        finally:
            for process in scene.processes:
                await process.end()
            await world.redis.aclose()


class Scene:
    """Ada is the bot's admin, and Bea the admin of both groups."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.record = Record()
        self.services = Services(self.record, seed, self._burn_fuse)
        self.processes = []
        self.stored = {}  # all of Redis, when the bot had last finished
        self._fuse = None  # the requests that the process has left; at 0 it is dead
        self._finished_at = 0

    async def open(self, world):
        self.world = world
        self.telegram = telegram = world.telegram
        self.admin = world.admin
        self.group_admin = telegram.person("Bea")
        self.people = [world.admin, self.group_admin, world.member, telegram.person("Cy")]
        self.friend = telegram.person("Fay")  # in whose chats the bot is a guest
        for person in self.people:
            person.chat.set_status(telegram.bot, "member")
        self.team = world.group("Team", admins=[self.group_admin], members=self.people, bot="administrator")
        self.forum = world.group("Forum", admins=[self.group_admin], members=self.people, forum=True)
        self.topics = [None, self.forum.create_topic("A"), self.forum.create_topic("B")]
        telegram.guest_mode = True
        telegram.after.append(lambda call: call.method == "getUpdates" or self._burn_fuse())
        (world.folder / "tools").mkdir()
        (world.folder / "tools" / "shop.py").write_text(TOOLS.format(url=f"{world.model.url}/shop"))
        self.offer_servers()
        world.environment |= {
            "TOOLS_DIR": world.folder / "tools",
            "MCP_CONFIG": world.folder / "mcp.json",
            "ALLOWED_USER_IDS": ",".join(str(person.id) for person in self.people),
            "MODEL_SETTINGS": json.dumps({name: {"price": PRICE} for name in MODELS}),
            "RETENTION_DAYS": 30,
            "MAX_STEPS": 4,
            "WINDOW_TOKENS": 2000,
            "USER_DAILY_QUESTIONS": 10_000,
            "GROUP_DAILY_QUESTIONS": 10_000,
            **dict.fromkeys(["USER_DAILY_USD", "GROUP_DAILY_USD", "BOT_DAILY_USD"], 1000),
            "TEST_LEASE_SECONDS": 10 * PATIENCE_SECONDS,  # so that only a kill ends one
        }
        await self._start()
        self.say(self.as_admin, f"/settings default tools on {' '.join(SHOP_TOOLS)}")
        await self.finish()

    def offer_servers(self, **urls):
        servers = {name: {"url": url} for name, url in urls.items()}
        (self.world.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))

    # Who and where

    @property
    def as_admin(self):
        return Spot(self.admin, self.admin.chat)

    def any_spot(self):
        person = self.rng.choice(self.people)
        chat = self.rng.choice([person.chat, self.team, self.forum])
        return Spot(person, chat, self.rng.choice(self.topics) if chat.forum else None)

    def in_charge(self, spot):
        """Whoever may erase that conversation."""
        return Spot(spot.chat.person or self.group_admin, spot.chat, spot.topic)

    def seen(self, spot):
        """The bot's messages, newest first."""
        return [m for m in reversed(spot.chat.seen_by(spot.person)) if m.topic == spot.topic]

    def button(self, spot, pattern, since=0):
        """The newest message that has a button with such data, and the data of one; or None."""
        for message in self.seen(spot):
            offered = [button["callback_data"] for button in message.versions[-1].pressable]
            fitting = [data for data in offered if re.fullmatch(pattern, data)]
            if fitting and message.versions[-1].time > since:
                return message, self.rng.choice(fitting)
        return None

    # What people do

    def say(self, spot, text, *, file=None, expect_ending=True, **options):
        """A command gets the bot's name in a group. `file` is a name and a text."""
        if text.startswith("/"):
            text = self.world.addressed(text, spot.chat)
        if file:
            name, body = file
            message = spot.person.send(
                "document", body.encode(), spot.chat, topic=spot.topic, name=name, caption=text, **options
            )
        else:
            message = spot.person.say(text, spot.chat, topic=spot.topic, **options)
        self.record.tell(f"{spot} writes #{message.id} {text!r}" + (f" with {file[0]}" if file else ""))
        self._note_words(message)
        if expect_ending:
            self.record.sent.append(Sent(spot, message))
        return message

    def edit(self, message, text):
        message.sender.edit(message, text)
        self.record.tell(f"{message.sender.name} edits #{message.id} to {text!r}")
        self._note_words(message)

    def _note_words(self, message):
        for words in self.record.words_of(message):
            words.message = message

    def press(self, spot, message, data):
        press = spot.person.press(message, data=data)
        self.record.presses.append(Pressed(spot, data, press, message.versions[-1]))
        self.record.tell(f"{spot} presses {data} on #{message.id}")
        return press

    async def walk(self, spot, text, *patterns):
        """Send a command, and press a button for each pattern in turn. False if one is not offered."""
        since = self.say(spot, text).versions[0].time
        for pattern in patterns:
            if not (found := await self.until(lambda: self.button(spot, pattern, since))):  # noqa: B023
                return False
            since = self.press(spot, *found).time
        return True

    async def note_erasure(self, words):
        self.record.tell(f"erased: {' '.join(each.mark for each in words)}")
        self.record.erasures.append(Erased(words, await self.world.stored()))

    # Waiting

    async def settle(self):
        """Wait until the bot has taken every update, and done all that needs nothing slow."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            calls = None
            changed_at = time.monotonic()
            while True:
                await self._restart_if_killed()
                updates, others = await self._lanes_at_work()
                held = len(self.services.held)
                if updates or calls != len(self.telegram.calls):
                    calls = len(self.telegram.calls)
                    changed_at = time.monotonic()
                elif others <= held or (held and time.monotonic() - changed_at > BLOCKED_SECONDS):
                    return
                await asyncio.sleep(0.005)

    async def until(self, condition):
        """Its value, once that is true or the bot has finished. Slow requests end only as far as it needs."""
        while True:
            await self.settle()
            if value := condition():
                return value
            if self.services.held:
                self.services.let_go(self.rng.randrange(len(self.services.held)))
            elif await self._lanes_at_work() == (0, 0):
                return condition()

    async def glance(self, condition, seconds=BLOCKED_SECONDS):
        """The same for what a card is about to show, which no queue tells of. No slow request ends."""
        await self.settle()
        with suppress(AssertionError):
            await self.telegram.until(lambda: condition() or self._fuse == 0, seconds)
        return condition()

    async def finish(self):
        """Let all work end, and take stock for the invariants."""
        while True:
            await self.until(lambda: False)
            activity = len(self.telegram.calls), len(self.record.requests)
            self.stored = await self.world.stored()
            idle = await self._lanes_at_work() == (0, 0)
            if idle and activity == (len(self.telegram.calls), len(self.record.requests)):  # no timer fired
                break
        days = [counters for key, counters in self.stored.items() if key.startswith("usage:")]
        self.record.bills.append(Bill(self.services.bill, sum(int(day.get("bot:0:usd", 0)) for day in days)))
        self._finished_at = time.monotonic()

    async def _lanes_at_work(self):
        """How many are updates, and how many others. A timer is at work from when it is due."""
        unconfirmed, prefix = len(self.telegram.updates.pending), self.world.prefix
        async with self.world.redis.pipeline() as together:
            for queue in ("updates", "turns", "outbox"):
                together.zcard(f"{prefix}{queue}:due")
            together.smembers(f"{prefix}chores:untimed")
            together.zrangebyscore(f"{prefix}chores:due", 0, time.time() * 1000)
            updates, turns, outbox, chores, timers = await together.execute()
        return unconfirmed + updates, turns + outbox + len({*chores, *timers})

    # Kills

    def kill_after(self, requests):
        """The process dies at that one of its next requests to Telegram, the model or the shop."""
        self._fuse = requests

    def kill(self):
        self._fuse = 0
        self.record.tell("the bot is killed")
        self.processes[-1].process.kill()

    def _burn_fuse(self):
        if self._fuse == 1:
            self.kill()
        elif self._fuse:
            self._fuse -= 1

    async def _restart_if_killed(self):
        process = self.processes[-1]
        if self._fuse != 0:
            assert process.process.returncode is None, f"The bot has ended.\n{process.output[-3000:]}"
            return
        await process.end()
        self._fuse = None
        await self._start()

    def _note_unrecorded(self):
        """The launcher lists each message whose send has been recorded."""
        lines = (self.world.folder / "records").read_text().splitlines()
        recorded = {(int(chat), int(message)) for chat, message, _ in map(str.split, lines)}
        for chat in self.telegram.chats.values():
            recent = [message for message in chat.sent if message.versions[0].time > self._finished_at]
            self.record.unrecorded += [m for m in recent if (chat.id, m.id) not in recorded]

    async def _start(self):
        """The new process waits for its greeting while the last one's remains are seen to."""
        greetings = len(self.telegram.calls_to("getMe"))
        greeting = self.telegram.stall("getMe")
        self.processes.append(process := await launch(self.world))

        def has_greeted():
            assert process.process.returncode is None, f"The bot did not start.\n{process.output[-3000:]}"
            return len(self.telegram.calls_to("getMe")) > greetings

        await eventually(has_greeted, PATIENCE_SECONDS)
        self._note_unrecorded()  # by now, all that the last process sent has arrived
        await self._end_leases()
        greeting.end()

    async def _end_leases(self):
        redis, prefix = self.world.redis, self.world.prefix
        for queue in QUEUES:
            for lane in await redis.zrange(f"{prefix}{queue}:due", 0, -1):
                if await redis.hexists(lease := f"{prefix}{queue}:lease:{lane}", "token"):
                    await redis.hset(lease, "overdue", 1)
                    await redis.zadd(f"{prefix}{queue}:due", {lane: 0})
