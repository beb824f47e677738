"""One bot as a real process, between the fake Telegram and the scripted model."""

import asyncio
import itertools
import os
import re
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import bots
from tests.fakes.model import FakeModel, Say
from tests.fakes.telegram import FakeTelegram

PATIENCE_SECONDS = 120
THOUGHT, SENTENCE = "I will work it out.", "The answer is forty-two, as the tool says."
SUMMARY = "They asked for sums, and got each one. " * 40


@dataclass(frozen=True)
class Script:
    """What the model does for a question: one call to the bot's cheapest tool, then this answer."""

    answer: str = SENTENCE
    delay: float = 0  # before each reply
    pace: float = 0  # between the answer's chunks
    chunk: int | None = None


@dataclass
class Turn:
    """Times are in seconds. `first` and `answered` count from the question."""

    script: Script
    first: float = 0
    answered: float = 0
    model_busy: float = 0

    @property
    def added(self):
        return self.answered - self.model_busy


def question_text(number):
    return f"Question {number}: what is six times seven?"


class TimedModel(FakeModel):
    def __init__(self):
        super().__init__(respond=self._respond)
        self.turns, self._serving = {}, {}

    async def _handle(self, http):
        began = time.monotonic()
        try:
            return await super()._handle(http)
        finally:
            self.requests.clear()
            if turn := self._serving.pop(asyncio.current_task(), None):
                turn.model_busy += time.monotonic() - began

    def _respond(self, request):
        if not (tool := next((name for name in bots.CHEAPEST_CALLS if name in request.tools), None)):
            return SUMMARY
        asked = next(message for message in reversed(request.messages) if message.role == "user")
        if "</summary>" in asked.text:
            return f"<summary>{SUMMARY}</summary>"
        number = int(re.findall(r"Question (\d+):", asked.text)[-1])
        turn = self._serving[asyncio.current_task()] = self.turns[number]
        script = turn.script
        if request.messages[-1].role != "tool":
            call = tool, bots.CHEAPEST_CALLS[tool]  # nanobot drops the result of an id that a chat has had
            return Say(THOUGHT, [call], delay=script.delay, call_prefix=f"call_{number}")
        return Say(f"{script.answer} End{number}x", delay=script.delay, pace=script.pace, chunk=script.chunk)


class Stage:
    def __init__(self, telegram, model, process, home, start_seconds):
        self.telegram, self.model, self.pid, self.home = telegram, model, process.pid, home
        self.start_seconds = start_seconds
        self._numbers = itertools.count(1)

    def cpu_seconds(self):
        """The bot's own process, and then its Redis and other helpers."""
        return bots.cpu_seconds([self.pid]), bots.cpu_seconds(bots.family(self.pid)[1:])

    def floods(self):
        return sum(call.status == 429 for call in self.telegram.refusals)

    async def ask(self, script, person=None, group=None):
        """From a new private chat by default. An answer counts once its last word shows, with no Stop."""
        person, number = person or self.telegram.person(), next(self._numbers)
        chat, turn = group or person.chat, Turn(script)
        self.model.turns[number], before = turn, len(chat.sent)
        command = f"/ask@{self.telegram.username} " if group else ""
        asked_at = time.monotonic()
        person.say(command + question_text(number), chat)

        def ending():
            shown = (message.versions[-1] for message in chat.sent[before:])
            return next((v for v in shown if f"End{number}x" in v.text and not v.keyboard), None)

        answered_at = (await chat.until(ending, PATIENCE_SECONDS)).time
        turn.first, turn.answered = chat.sent[before].versions[0].time - asked_at, answered_at - asked_at
        return turn

    async def quiet(self):
        """Wait until the bot has done all that follows an answer, so that its CPU time is counted."""
        for _ in range(50):
            before = sum(self.cpu_seconds())
            await asyncio.sleep(0.1)
            if sum(self.cpu_seconds()) - before < 0.002:
                return


@asynccontextmanager
async def staged(name, warm=True, **settings):
    async with FakeTelegram() as telegram, TimedModel() as model:
        # Not under /tmp, which is often in memory, where fsync costs nothing.
        with tempfile.TemporaryDirectory(prefix="speed-", dir="/var/tmp") as folder:
            home = Path(folder)
            command, variables = bots.launch(name, telegram, model, home)
            variables |= {"PATH": os.environ["PATH"], "HOME": folder, **settings}
            began = time.monotonic()
            with (home / "log").open("w") as log:
                process = await asyncio.create_subprocess_exec(
                    *command, env=variables, cwd=home, stdout=log, stderr=log
                )
            try:
                polls = await telegram.until(lambda: telegram.calls_to("getUpdates"), 60)
                stage = Stage(telegram, model, process, home, polls[0].time - began)
                for _ in range(3 * warm):
                    await stage.ask(Script())
                await stage.quiet()
                yield stage
            except Exception as error:
                error.add_note((home / "log").read_text()[-3000:])
                raise
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(process.wait(), 10)
                    process.kill()
                await process.wait()
