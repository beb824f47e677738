"""The real bot on a real Redis, between the fake Telegram and the scripted model.

async def test_it(world):
    await world.start(MAX_STEPS=2)              # or world.spawn(), for a process that can be killed
    world.model.script(calls("calculator", expression="6*7"), "It is 42.")
    card = await world.ask(world.member, "What is 6 times 7?")
    assert card.text.startswith("It is 42.")
"""

import asyncio
import json
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from redis.asyncio import Redis

from bot.app import serve
from bot.settings import load_settings
from tests.fakes.model import Say

THINKALOUD = Path(sys.executable).with_name("thinkaloud")
QUEUES = ("updates", "turns", "outbox")


def calls(tool, thought="", /, **arguments):
    return Say(thought, calls=[(tool, arguments)])


def untimed(text):
    """What the model was sent, without the lines that tell when each question was asked."""
    return re.sub(r"\n\[Local time: .*\]", "", text)


async def eventually(condition, timeout=10):
    """For what no server announces, such as the state of Redis or of a log. `condition` may be async."""
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.01)


class Process:
    """`thinkaloud run` as a process of its own."""

    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    async def end(self, number=signal.SIGKILL):
        with suppress(ProcessLookupError):
            self.process.send_signal(number)
        return await self.process.wait()


class World:
    """`admin` is a bot admin and `member` an admitted user."""

    def __init__(self, telegram, model, web, redis_url, folder, monkeypatch):
        self.telegram, self.model, self.web, self.folder = telegram, model, web, folder
        self.admin, self.member = telegram.person("Ada"), telegram.person("Mel")
        self.admin.chat.set_status(telegram.bot, "member")  # has opened the chat, so the bot may write
        self.redis = Redis.from_url(redis_url, decode_responses=True)
        self.prefix = f"thinkaloud:{{{telegram.bot_id}}}:"
        self._monkeypatch, self._tasks, self._processes = monkeypatch, [], []
        urls = ("geocoding_url", "forecast_url", "wikipedia_url")
        self.environment = {
            "TELEGRAM_BOT_TOKEN": telegram.token,
            "TELEGRAM_API_URL": telegram.url,
            "MODEL": "first",
            "MODELS": "first,second",
            "OPENAI_BASE_URL": model.url,
            "REDIS_URL": redis_url,
            "ADMIN_USER_IDS": self.admin.id,
            "ALLOWED_USER_IDS": self.member.id,
            "ALLOWED_CHAT_IDS": "",
            "TIMEZONE": "UTC",
            "SEARXNG_URL": web.url,
            "SERVICE_URLS": json.dumps({name: getattr(web.services, name) for name in urls}),
        }

    def group(self, title="Team", **options):
        """A group that the next start admits."""
        group = self.telegram.group(title, **options)
        self.environment["ALLOWED_CHAT_IDS"] += f"{group.id},"
        return group

    def variables(self, **settings):
        return {name: str(value) for name, value in (self.environment | settings).items()}

    async def start(self, **settings):
        """Run a bot inside the test's own process. Each call adds one."""
        with self._monkeypatch.context() as patch:
            for name, value in self.variables(**settings).items():
                patch.setenv(name, value)
            loaded = load_settings()
            assert loaded.variables  # read while they are set
        polls = len(self.telegram.calls_to("getUpdates"))
        self._tasks.append(task := asyncio.create_task(serve(loaded)))
        if len(self._tasks) == 1:
            await eventually(lambda: task.done() or len(self.telegram.calls_to("getUpdates")) > polls, 20)
        if task.done():
            await self._tasks.pop()

    async def stop(self):
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    async def spawn(self, *arguments, **settings):
        log = self.folder / f"bot-{len(self._processes)}.log"
        environment = {"PATH": os.environ["PATH"], **self.variables(**settings)}
        with log.open("w") as file:
            process = await asyncio.create_subprocess_exec(
                THINKALOUD, *arguments or ["run"], env=environment, stdout=file, stderr=file, cwd=self.folder
            )
        self._processes.append(Process(process, log))
        return self._processes[-1]

    async def close(self):
        for process in self._processes:
            await process.end()
            print(process.output)
        await self.stop()
        await self.redis.aclose()

    async def idle(self, timeout=20):
        """Wait until the bot has taken every update and finished all that came of it, but for timers."""

        async def nothing_left():
            if self.telegram.updates.pending:
                return False
            async with self.redis.pipeline() as together:
                together.exists(*(f"{self.prefix}{queue}:due" for queue in QUEUES))
                together.zrange(f"{self.prefix}chores:due", 0, -1)
                busy, chores = await together.execute()
            return not busy and all(lane.startswith(("reminder:", "approval:")) for lane in chores)

        try:
            await eventually(nothing_left, timeout)
        except TimeoutError:
            raise AssertionError(f"The bot is still busy.\n{self.telegram.dump()}") from None

    def addressed(self, text, chat):
        """As it must be written to get past privacy mode."""
        if not chat or chat.person:
            return text
        command, _, rest = text.partition(" ") if text.startswith("/") else ("/ask", "", text)
        return f"{command}@{self.telegram.username} {rest}".strip()

    async def ask(self, person, text, chat=None, **options):
        """Send a question or a command, wait until all is done, and give the bot's last message, if any."""
        message = person.say(self.addressed(text, chat), chat, **options)
        before = len(message.chat.sent)
        await self.idle()
        return message.chat.last if len(message.chat.sent) > before else None

    async def press(self, person, message, label=None, *, data=None):
        """Press a button, wait until all is done, and give the text that popped up."""
        answer = await person.press(message, label, data=data)
        await self.idle()
        return answer.text

    async def stored(self):
        """All that Redis holds of this bot, by key."""
        readers = {
            "string": self.redis.get,
            "hash": self.redis.hgetall,
            "set": self.redis.smembers,
            "list": lambda key: self.redis.lrange(key, 0, -1),
            "zset": lambda key: self.redis.zrange(key, 0, -1),
            "stream": self.redis.xrange,
        }
        return {
            key.removeprefix(self.prefix): await readers[kind](key)
            for key in await self.redis.keys(self.prefix + "*")
            if (kind := await self.redis.type(key)) != "none"
        }
