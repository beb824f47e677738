"""The fakes and the Redis that one interface's cases share, and the clock that times them."""

import os
import tempfile
import time
from collections import deque
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from agent.transcript import Call, Question, Reply, Result
from benchmarks.speed.bots import HIGH_CAPS, cpu_seconds
from bot.store import conversations
from bot.store.database import open_database
from bot.store.embedded.server import embedded_server
from tests.fakes.model import FakeModel
from tests.fakes.studio import Studio
from tests.fakes.telegram import FakeTelegram
from tests.fakes.transcriber import Transcriber
from tests.fakes.web import FakeWeb
from tests.stories.world import World

ANSWER, PATIENCE_SECONDS = "That is all done.", 120
SETTINGS = HIGH_CAPS | {
    "ALLOWED_USER_IDS": "*",
    "ALLOWED_CHAT_IDS": "*",
    "CONTEXT_TOKENS": 128_000,
    "TRANSCRIBE_MODEL": "ears",
    "IMAGE_MODEL": "painter",
    "USER_DAILY_TOKENS": 10**9,
}


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float


def expect(part, text):
    assert part in text, f"{part!r} is not in {text[:300]!r} … {text[-300:]!r}"


class Scene(World):
    """The model says `lines` to an agent and then ANSWER. A request without tools gets a summary."""

    def __init__(self, *parts, ears, database, stack):
        super().__init__(*parts, monkeypatch=None)
        self.ears, self.database, self.stack = ears, database, stack
        self.lines, self.told, self.timing = deque(), None, None
        self.bot, self.bot_settings, self.regulars = None, {}, {}
        self.environment |= SETTINGS
        self.model.respond = self._respond

    def _respond(self, request):
        self.model.requests.clear()
        if not request.tools:
            return "They talked."
        self.told = request
        return self.lines.popleft() if self.lines else ANSWER

    async def start_bot(self, **settings):
        """Gives at its first poll."""
        self.telegram.calls.clear()
        self.bot, self.bot_settings = await self.spawn(**settings), settings
        try:
            await self.telegram.until(lambda: self.telegram.calls_to("getUpdates"), 30)
        except AssertionError as error:
            error.add_note(self.bot.output[-3000:])
            raise

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    @asynccontextmanager
    async def timed(self, pids=lambda: [os.getpid()]):
        began, spent = time.monotonic(), cpu_seconds(pids())
        yield began
        self.timing = Timing(time.monotonic() - began, cpu_seconds(pids()) - spent)

    async def store_history(self, place, sample):
        """The secret is in its oldest turn, and a summary stands for all but the last few."""
        entries = []
        for text in reversed(sample.paragraphs(10, 10_000, "turns", words=12)):
            call = Call("call_0", "calculator", {"expression": "6*7"})
            steps = Reply(sample.words(6), (call,), model="first"), Result(call.id, "42", trust="model")
            entries += [Question(text), *steps, Reply(sample.words(50), model="first")]
        for start in range(0, len(entries), 2000):
            await self.database.run(*conversations.append(place, entries[start : start + 2000]))
        await self.database.run(conversations.save_summary(place, sample.words(200), len(entries) - 20))


@asynccontextmanager
async def staged():
    async with AsyncExitStack() as stack:
        enter, ears = stack.enter_async_context, Transcriber()
        # Not under /tmp, which is often in memory, where fsync costs nothing.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="every-", dir="/var/tmp")))
        telegram, web = await enter(FakeTelegram(flood=None)), await enter(FakeWeb())
        model = await enter(FakeModel(routes=[*ears.routes, *Studio("local").routes]))
        url = await enter(embedded_server(folder / "data"))
        database = await enter(open_database(url, telegram.bot_id, timeout=PATIENCE_SECONDS))
        scene = Scene(telegram, model, web, url, folder, ears=ears, database=database, stack=stack)
        try:
            yield scene
        finally:
            with redirect_stdout(None):  # it prints the bots' logs
                await scene.close()
