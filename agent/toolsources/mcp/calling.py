"""One call of an MCP server's tool, across the questions that the server puts to the asker.

Since protocol 2026-07-28 a server ends the request with its questions, and gets their answers in a new one.
All that is needed for that is stored with the form, so any process can go on. Older servers either refuse a
call until a link has been opened, which is handled alike, or ask while the call stays open: see `open_calls`.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from mcp import Client, MCPError, types
from pydantic import BaseModel

from agent.form import Form
from agent.tool import Arguments, Context, ToolError
from agent.tools import suspended
from agent.toolsources.mcp.elicitation import DECLINE, Unaskable, answer_of, form_of
from agent.toolsources.mcp.open_calls import NOBODY_THERE, UNASKABLE, OpenCall, OpenCalls
from agent.transcript import FormNeeded

T = TypeVar("T")

NO_LIMIT = math.inf  # for the SDK: the loop times a call, and leaves out the time that a person takes
MAX_REQUESTS = 20  # with no person's answer between them
NOT_READY_SECONDS = 0.25
MAX_STATE_CHARS = 500_000
DECLINED = "[The user declined the server's question.]"
TOO_LATE = "[The server had stopped waiting when the user answered its question, so it never got the answer.]"


class Send(Protocol):
    async def __call__(self, request: Callable[[Client], Awaitable[T]], read_only: bool) -> T:
        """Make the request on the present connection, or raise ToolError."""


class _Round(BaseModel):
    """What a server wants before the call is sent again."""

    questions: dict[str, types.ElicitRequestParams] = {}  # those that are still open
    answers: dict[str, types.ElicitResult] = {}
    request_state: str | None = None
    links_first: bool = False  # it has refused the call until these links are opened, and takes no answers

    def settle_first(self, answer: types.ElicitResult) -> None:
        key = next(iter(self.questions))
        del self.questions[key]
        if not self.links_first:
            self.answers[key] = answer
        elif answer.action != "accept":
            raise ToolError("The server did not run this call, since a link that it gave was not opened.")


@dataclass
class Calling:
    """Carries a call on from wherever `context.filled` says that it stood."""

    send: Send
    open_calls: OpenCalls
    tool: str
    arguments: Arguments
    read_only: bool
    context: Context
    notes: list[str] = field(default_factory=list)  # for the model, on what became of questions

    async def outcome(self) -> types.CallToolResult | Form:
        """Return the result, or the next form for the asker. Raises ToolError."""
        reply = await self._resumed(self.context.filled) if self.context.filled else _Round()
        for _ in range(MAX_REQUESTS):
            if not isinstance(reply, _Round):
                return reply
            form = self._next_form(reply)
            if form:
                return form
            reply = await self._reply_to(self._start(reply))
        raise ToolError(f"The server still wanted more after {MAX_REQUESTS} requests, so this was given up.")

    async def _resumed(self, filled: FormNeeded) -> types.CallToolResult | Form | _Round:
        if filled.draft.outcome == "declined":
            self.notes.append(DECLINED)
        if not filled.form.suspended:
            round = _Round.model_validate_json(filled.form.state)
            round.settle_first(answer_of(filled.form, filled.draft))
            return round
        call = suspended.take(filled.form.suspended)
        if isinstance(call, OpenCall):
            if call.answer(filled):
                return await self._reply_to(call)
            if not self.read_only:
                self.notes.append(TOO_LATE)
                return await self._reply_to(call)
            call.give_up()
        elif not self.read_only:
            raise ToolError("The call was cut off while the user answered. It may still have taken effect.")
        again = self._start(_Round())  # it only reads, so a new call can have the answer
        again.answered_before = filled
        return await self._reply_to(again)

    def _next_form(self, round: _Round) -> Form | None:
        """Return the round's first open question as a form, after declining those that cannot be asked."""
        while round.questions:
            try:
                form = form_of(self.open_calls.server, next(iter(round.questions.values())))
                state = round.model_dump_json(by_alias=True)
                if len(state) > MAX_STATE_CHARS:
                    raise Unaskable("too much would have to be stored with it")
                if self.context.respondent:
                    return replace(form, state=state)
                self.notes.append(NOBODY_THERE)
            except Unaskable as why:
                self.notes.append(UNASKABLE.format(why=why))
            round.settle_first(DECLINE)
        return None

    def _start(self, round: _Round) -> OpenCall:
        async def request(client: Client) -> types.CallToolResult | _Round:
            try:
                result = await client.session.call_tool(
                    self.tool,
                    self.arguments,
                    NO_LIMIT,
                    report,
                    input_responses=dict(round.answers) or None,
                    request_state=round.request_state,
                    allow_input_required=True,
                )
            except MCPError as error:
                if error.code != types.URL_ELICITATION_REQUIRED:
                    raise
                links = types.ElicitationRequiredErrorData.model_validate(error.data).elicitations
                if not links:
                    raise
                return _Round(questions={str(n): link for n, link in enumerate(links)}, links_first=True)
            return await _round_of(result) if isinstance(result, types.InputRequiredResult) else result

        async def report(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            call.progress(message or count)

        call = self.open_calls.start(lambda: self.send(request, self.read_only), self.context.respondent)
        return call

    async def _reply_to(self, call: OpenCall) -> types.CallToolResult | Form | _Round:
        call.progress = self.context.progress
        try:
            reply: types.CallToolResult | Form | _Round = await call.next()
            return reply
        finally:
            self.notes += call.notes


async def _round_of(result: types.InputRequiredResult) -> _Round:
    round = _Round(request_state=result.request_state)
    for key, request in (result.input_requests or {}).items():
        if not isinstance(request, types.ElicitRequest):
            raise ToolError(f"The server needs {request.method}, which this client does not offer.")
        round.questions[key] = request.params
    if not round.questions:  # it only wants to be asked again
        await asyncio.sleep(NOT_READY_SECONDS)
    return round
