"""The calls under way on one connection, and which of them a server's question belongs to.

Before protocol 2026-07-28 a server asks with a request of its own, while the call stays open. That request
names no call. Streamable HTTP may bring it on the call's own response. Otherwise it must come from a call
that was under way when it arrived, and that cannot end before it is answered.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from mcp import types

from agent.form import Form
from agent.tools import suspended
from agent.toolsources.mcp.elicitation import CANCEL, DECLINE, Unaskable, answer_of, form_of
from agent.transcript import FormNeeded

NOBODY_THERE = "[The server had a question for the user. Nobody is here to answer, so it was declined.]"
UNASKABLE = "[The server had a question for the user. It was declined, since {why}.]"
WHOSE = (
    "[The server had a question for a user while it had other calls too. It did not say for whom, "
    "so nobody was asked. If this call failed for that, it may work in a few minutes.]"
)

# The SDK handles what comes on a request's response in the context of the task that sent the request.
_sender: ContextVar["OpenCall | None"] = ContextVar("mcp_call", default=None)


@dataclass(eq=False)
class _Question:
    form: Form
    answer: asyncio.Future[types.ElicitResult]


class OpenCall:
    """A request in a task of its own, which can outlast the step that made it."""

    def __init__(self, request: Callable[[], Awaitable[Any]], respondent: str, timeout: float) -> None:
        self.respondent = respondent
        self.progress: Callable[[str], None] = lambda text: None  # of the step that now waits for it
        self.notes: list[str] = []  # for the model, on questions that reached nobody
        self.answered_before: FormNeeded | None = None  # in a call whose place this one takes
        self.questions: list[_Question] = []  # that the server waits for
        self.haunts_until = 0.0  # once it is given up: till when the server may still be at work on it
        self._timeout = timeout
        self._shown: _Question | None = None
        self._news = asyncio.Event()

        async def send() -> Any:
            _sender.set(self)
            return await request()

        self.task = asyncio.create_task(send())
        self.task.add_done_callback(self._on_end)

    async def next(self) -> Any:
        """Wait for the request's result, or for a `Form`. With that, the call is suspended."""
        try:
            while not (self.task.done() or self.questions):
                self._news.clear()
                await self._news.wait()
        except asyncio.CancelledError:
            self.give_up()
            raise
        if self.task.done():
            return self.task.result()
        self._shown = self.questions[0]
        return replace(self._shown.form, suspended=suspended.keep(self))

    def answer(self, filled: FormNeeded) -> bool:
        """Send the answer to the form that `next` gave, and return False if the server no longer waits."""
        question = self._shown
        if question not in self.questions or self.task.done():
            return False
        self.questions.remove(question)
        question.answer.set_result(answer_of(filled.form, filled.draft))
        return True

    def give_up(self) -> None:
        if self.task.cancel():
            self.haunts_until = time.monotonic() + self._timeout

    async def ask(self, form: Form) -> types.ElicitResult:
        if self.task.done() or self.haunts_until:
            return CANCEL
        if not self.respondent:
            self.notes.append(NOBODY_THERE)
            return DECLINE
        earlier = self.answered_before
        self.answered_before = None
        if earlier and earlier.form == form:
            return answer_of(form, earlier.draft)
        question = _Question(form, asyncio.get_running_loop().create_future())
        self.questions.append(question)
        self._news.set()
        try:
            return await asyncio.shield(question.answer)
        finally:  # the server may withdraw it, which cancels this
            if question in self.questions:
                self.questions.remove(question)

    def _on_end(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            task.exception()  # nobody may come for it
        while self.questions:
            self.questions.pop().answer.set_result(CANCEL)
        self._news.set()


@dataclass(eq=False)
class _Unplaced:
    """A question whose call is not known yet."""

    candidates: list[OpenCall]
    call: asyncio.Future[OpenCall | None] = field(default_factory=asyncio.Future)

    @property
    def possible(self) -> list[OpenCall]:
        """The candidates that have not been seen to end."""
        return [call for call in self.candidates if call.haunts_until or not call.task.done()]

    def give_to_nobody(self) -> None:
        if self.call.done():
            return
        for call in self.possible:
            if not call.questions:
                call.notes.append(WHOSE)
        self.call.set_result(None)


class OpenCalls:
    def __init__(self, server: str, timeout: float) -> None:
        self.server = server
        self._timeout = timeout
        self._calls: list[OpenCall] = []
        self._unplaced: list[_Unplaced] = []

    def start(self, request: Callable[[], Awaitable[Any]], respondent: str = "") -> OpenCall:
        call = OpenCall(request, respondent, self._timeout)
        self._calls = [*filter(_may_ask, self._calls), call]
        call.task.add_done_callback(lambda _: self._on_end())
        return call

    async def on_question(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Answer a server's `elicitation/create`."""
        call = _sender.get() or await self._asking_call()
        if not call:
            return CANCEL
        try:
            return await call.ask(form_of(self.server, params))
        except Unaskable as why:
            call.notes.append(UNASKABLE.format(why=why))
            return DECLINE

    async def _asking_call(self) -> OpenCall | None:
        """Wait until only one person's calls can have asked. None if that is not known in time."""
        question = _Unplaced(list(filter(_may_ask, self._calls)))
        self._unplaced.append(question)
        # The call's own time runs meanwhile, and a cancelled question tells the model more than a timeout.
        timer = asyncio.get_running_loop().call_later(self._timeout / 2, question.give_to_nobody)
        try:
            self._place()
            return await question.call
        finally:
            timer.cancel()
            self._unplaced.remove(question)

    def _on_end(self) -> None:
        self._calls = list(filter(_may_ask, self._calls))
        self._place()

    def _place(self) -> None:
        waiting = [question for question in self._unplaced if not question.call.done()]
        for number, question in enumerate(waiting):
            is_one_persons = len({call.respondent for call in question.possible}) == 1
            running = [call for call in question.possible if not call.haunts_until]
            if is_one_persons:  # so a wrong guess shows it to nobody else
                running = [call for call in running if not call.questions] or running
            if len(running) > len(waiting):
                continue  # some of them have not asked, and will end
            if running and is_one_persons:
                question.call.set_result(running[number % len(running)])
            else:
                question.give_to_nobody()


def _may_ask(call: OpenCall) -> bool:
    return not call.task.done() or time.monotonic() < call.haunts_until
