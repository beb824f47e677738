"""The ReAct loop."""

import json
import sys
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from agent import answers, results, steering
from agent.calls import settle
from agent.context import clock, window
from agent.context.excerpts import is_clipped, read_result
from agent.guards import exposure, repeats
from agent.model import Message, Model, ModelError, Request, explain
from agent.tool import Context, Tool
from agent.toolsearch.budget import request_bytes
from agent.toolsearch.offer import Offer, offer
from agent.transcript import (
    Delta,
    Entry,
    Event,
    Halt,
    Question,
    Reply,
    Restart,
    Turn,
    WrapUp,
    dumps,
    findings,
    last_opening,
    last_turn,
    loads,
    well_formed,
)
from agent.trust import Trust, mixed

INSTRUCTIONS = "You are a helpful assistant. Answer in the language of the question."
MAX_REPAIRS = 2  # unusable replies in a row that the model may try to mend
MAX_SHRINKS = 3
MAX_SECONDS = 1800


class NoAnswer(Exception):
    """The turn halted, or waits for an approval."""


@dataclass(frozen=True)
class Agent:
    model: Model
    tools: Sequence[Tool] = ()
    instructions: str = INSTRUCTIONS
    max_steps: int = 10
    window_tokens: int = 16_000  # the most that earlier turns take of a request
    timezone: tzinfo | None = None  # the asker's; otherwise the machine's
    language: str = "en"
    env: Any = None  # handed to tools in their Context
    budget: Callable[[], int] = lambda: sys.maxsize  # the tokens that the next request can be afforded
    max_seconds: float = MAX_SECONDS  # of one `run`; then the model must answer without tools
    instructions_trust: Trust = "model"  # whose words they quote, if any

    def __post_init__(self) -> None:
        if twice := [name for name, uses in Counter(tool.name for tool in self.tools).items() if uses > 1]:
            raise ValueError(f"Each tool needs a name of its own. Used twice: {', '.join(sorted(twice))}.")

    async def run(self, transcript: list[Entry]) -> AsyncGenerator[Event, None]:
        """Carry the last turn on until it ends or waits for a verdict.

        Each entry is appended to `transcript` and then yielded, and nothing that depends on it happens until
        the caller asks for the next event. A caller that saves entries as they come can resume from any.
        A question that has no time gets the present one.
        """
        if not (turn := last_turn(transcript)).ended and not turn.question.time:
            transcript[last_opening(transcript)] = replace(turn.question, time=clock.now(self.timezone))
        deadline = time.monotonic() + self.max_seconds
        context = Context(transcript, language=self.language, env=self.env, timezone=self.timezone)
        while not (turn := last_turn(transcript)).ended and not turn.paused:
            if turn.open_calls and not context.room:  # once, so that what is read in pages keeps their bounds
                context = replace(context, room=await self.capacity())
            if turn.open_calls:
                seen = exposure.in_view(transcript, self.window_tokens)
                context = replace(context, in_view=mixed(self.instructions_trust, seen))
            events = (
                self._settle(turn, context) if turn.open_calls else self._consult(transcript, turn, deadline)
            )
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Entry):
                        transcript.append(event)
                    yield event

    async def ask(self, question: str, transcript: list[Entry] | None = None) -> str:
        """The answer alone. Pass the same `transcript` again to go on with a conversation."""
        transcript = [] if transcript is None else transcript
        transcript.append(Question(question))
        async for _ in self.run(transcript):
            pass
        turn = last_turn(transcript)
        if turn.answer:
            return answers.whole(turn)
        reason = explain(turn.halt) if turn.halt else steering.why_waiting(turn)
        reason = f"{answers.whole(turn)}\n\n{reason}".lstrip()
        raise NoAnswer(f"{reason}\n\nFound so far:\n{found}" if (found := findings(turn)) else reason)

    async def room(self) -> int:
        """The tokens that a request has for earlier turns."""
        return min(self.window_tokens, await self.capacity())

    async def capacity(self) -> int:
        """The tokens that a request has for all its messages. A budget never cuts it below the window."""
        return await self._room_beside((await self._offer()).heaviest())

    async def messages(self, transcript: Sequence[Entry]) -> list[Message] | None:
        """What the next request would carry. None if the last turn cannot fit."""
        _, messages = await self._fitted(transcript, await self._offer())
        return messages

    async def listed(self, transcript: Sequence[Entry]) -> Sequence[Tool]:
        """The tools that the next request would list."""
        tools, _ = await self._fitted(transcript, await self._offer())
        return tools

    async def _offer(self, refusals: int = 0) -> Offer:
        return await offer(self.tools, await self.model.context_tokens(), refusals)

    async def _room_beside(self, tools: Sequence[Tool]) -> int:
        blank = Request(self.instructions, (), tools)
        return await window.tokens_for_messages(self.model, blank, max(self.window_tokens, self.budget()))

    async def _fitted(
        self, transcript: Sequence[Entry], offered: Offer
    ) -> tuple[Sequence[Tool], list[Message] | None]:
        """The tools and messages of a request. It lists `read_result` only if there is something to read."""
        tools = offered.listed(transcript, self.instructions)
        messages = window.fit(transcript, await self._room_beside(tools), self.window_tokens)
        if not any(map(is_clipped, messages or ())):
            return tools, messages
        more = _with_reader(tools)
        beside_more = window.fit(transcript, await self._room_beside(more), self.window_tokens)
        return (more, beside_more) if beside_more else (tools, messages)

    async def _settle(self, turn: Turn, context: Context) -> AsyncGenerator[Event, None]:
        # The least that any request offered, since this step may come of one that was cut down.
        offered = await self._offer(MAX_SHRINKS)
        tools = offered.callable()
        if any(call.tool == read_result.name for call in turn.open_calls):
            tools.setdefault(read_result.name, read_result)
        elif misses := offered.misses(turn):
            for miss in misses:
                yield miss
            return
        async with aclosing(settle(turn, tools, context)) as events:
            async for event in events:
                yield event

    async def _consult(
        self, transcript: list[Entry], turn: Turn, deadline: float
    ) -> AsyncGenerator[Event, None]:
        if interruption := self._interruption(turn, deadline):
            yield interruption
            return
        channels: set[str] = set()
        try:
            async with aclosing(self._stream(transcript, may_call=not turn.wrap_up)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Delta):
                        channels.add(piece.channel)
                    elif isinstance(piece, Restart):
                        channels.clear()
                    elif isinstance(piece, Reply) and piece.calls:
                        purpose = answers.purpose(piece, self.tools, labelled_thought="thought" in channels)
                        piece = replace(piece, purpose=purpose)
                    yield _checked(piece, turn) if isinstance(piece, Reply) else piece
        except ModelError as error:
            yield Halt(turn.wrap_up.reason) if turn.wrap_up else error.halt

    def _interruption(self, turn: Turn, deadline: float) -> WrapUp | Halt | None:
        """Why the model may not simply go on, if it may not."""
        recent = [step.reply for step in turn.latest_steps[-MAX_REPAIRS - 1 :]]
        if turn.wrap_up:
            return Halt(turn.wrap_up.reason) if recent and recent[-1].problem else None
        if sum(bool(reply.problem) for reply in recent) > MAX_REPAIRS:
            return Halt("unreadable", self.model.name)
        if repeats.looping(turn):
            return WrapUp("repeating")
        taken = sum(bool(step.reply.calls) for step in turn.latest_steps)
        if taken >= self.max_steps:
            return WrapUp("step_limit")
        return WrapUp("time_limit") if taken and time.monotonic() > deadline else None

    async def _stream(self, transcript: list[Entry], may_call: bool) -> AsyncGenerator[Event, None]:
        """Ask with what fits, and with less each time the server says that it did not."""
        offered = await self._offer()
        tools, messages = await self._fitted(transcript, offered)
        for shrinks in range(1, MAX_SHRINKS + 2):
            if not messages:
                break
            try:
                piece, likeliest = None, offered.likeliest(transcript)
                request = Request(self.instructions, messages, tools, may_call, likeliest=likeliest)
                async with aclosing(self.model.stream(request)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, Reply) and (read := offered.reread(piece, request)) is not piece:
                            yield Restart()
                            piece = read
                        yield piece
                if not isinstance(piece, Reply):
                    yield Reply(model=self.model.name)  # or the same request would be sent for ever
                return
            except ModelError as error:
                if error.reason != "overflow":
                    raise
            # The refusal may have told the model's true size.
            offered, refused = await self._offer(shrinks), tools
            tools, known = await self._fitted(transcript, offered)
            if known and window.size(known) <= window.size(messages) // 2:
                messages = known
            else:
                messages = window.shrink(transcript, messages, shrinks == MAX_SHRINKS, self.window_tokens)
                messages = messages or (known if request_bytes(tools) < request_bytes(refused) else None)
            if any(map(is_clipped, messages or ())):
                tools = _with_reader(tools)
            yield Restart()
        raise ModelError("overflow", self.model.name)


def _with_reader(tools: Sequence[Tool]) -> Sequence[Tool]:
    return tools if any(tool.name == read_result.name for tool in tools) else [*tools, read_result]


def _unechoed(text: str, turn: Turn) -> str:
    """Without the notes to the model that it has copied."""
    kept = text
    for note in window.notes(turn):
        kept = kept.replace(note, "")
    return text if kept == text else kept.strip()


def _checked(reply: Reply, turn: Turn) -> Reply:
    """Mark a reply that can be neither acted on nor shown."""
    reply = replace(
        reply, text=_unechoed(well_formed(reply.text), turn), reasoning=well_formed(reply.reasoning)
    )
    # Those past MAX_CALLS are refused, and hundreds of refusals would fill the context.
    reply = replace(reply, calls=reply.calls[: 2 * results.MAX_CALLS])
    try:
        json.dumps([call.arguments for call in reply.calls], allow_nan=False)
        loads(dumps([reply]))  # an entry that cannot be read back would break its conversation for good
    except (ValueError, RecursionError):
        problem = "The arguments of your call are not plain JSON." if reply.calls else reply.problem
        reply = replace(reply, calls=(), opaque=None, problem=well_formed(problem))
    if reply.problem:
        return replace(reply, calls=())
    if reply.calls and reply.cut_off:
        return replace(reply, calls=(), problem="Your call was cut off. Send it again, shorter.")
    if reply.calls and turn.wrap_up and reply.purpose == "answer":
        return replace(reply, calls=(), opaque=None)
    if reply.calls and turn.wrap_up:
        return replace(reply, calls=(), problem="No more tool calls are allowed.")
    if not reply.calls and not reply.text.strip():
        if not reply.cut_off and (given := answers.already_given(turn)):
            return replace(reply, text=given, opaque=None)
        return replace(reply, problem="Your reply was empty. Answer the question, or call a tool.")
    if len({call.id for call in reply.calls if call.id}) < len(reply.calls):
        return replace(reply, calls=tuple(replace(c, id=f"call_{n}") for n, c in enumerate(reply.calls, 1)))
    return reply
