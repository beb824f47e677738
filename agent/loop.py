"""The ReAct loop: the model thinks and calls tools, reads their results, and goes on until it answers."""

import sys
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from agent import answers, calls, steering
from agent.context import clock
from agent.guards import exposure, repeats
from agent.guards.replies import ReplyChecker
from agent.model import Model, ModelError, explain
from agent.requester import Requester
from agent.tool import Context, Tool
from agent.toolsearch.guidance import guidance
from agent.transcript import Entry, Event, Halt, Question, Turn, WrapUp, findings, last_opening, last_turn
from agent.trust import Trust, mixed

INSTRUCTIONS = "You are a helpful assistant. Answer in the language of the question."
MAX_REPAIRS = 2  # unusable replies in a row that the model may try to mend
MAX_SECONDS = 1800


class NoAnswer(Exception):
    """The turn halted, or waits for a person."""


@dataclass(frozen=True)
class Agent:
    """A model with its tools and limits. It keeps no state: all of that is in the transcript."""

    model: Model
    tools: Sequence[Tool] = ()
    instructions: str = INSTRUCTIONS
    max_steps: int = 10
    window_tokens: int = 16_000  # the most that earlier turns take of a request
    timezone: tzinfo | None = None  # the asker's; otherwise the machine's
    language: str = "en"
    env: Any = None  # handed to tools in their Context
    budget: Callable[[], int] = lambda: sys.maxsize  # the most tokens that the next request may take
    max_seconds: float = MAX_SECONDS  # of one `run`; then the model must answer without tools
    instructions_trust: Trust = "model"  # whose words the instructions quote, if any
    attended: bool = True  # a person is there to fill in a tool's form
    respondent: str = ""  # names that person and their conversation; by default, each transcript has its own
    # Asked before each step for tools that may have appeared since the run began. Those with new names join.
    later_tools: Callable[[], Awaitable[Sequence[Tool]]] | None = None

    def __post_init__(self) -> None:
        uses = Counter(tool.name for tool in self.tools)
        twice = sorted(name for name, count in uses.items() if count > 1)
        if twice:
            raise ValueError(f"Each tool needs a name of its own. Used twice: {', '.join(twice)}.")

    async def run(self, transcript: list[Entry]) -> AsyncGenerator[Event, None]:
        """Carry the last turn on until it ends or waits for a person.

        Each entry is appended to `transcript` and then yielded, and nothing that depends on it happens until
        the caller asks for the next event. A caller that saves entries as they come can resume from any.
        A question that has no time gets the present one.
        """
        self._note_the_time(transcript)
        deadline = time.monotonic() + self.max_seconds
        context = Context(transcript, language=self.language, env=self.env, timezone=self.timezone)
        if self.attended:
            context = replace(context, respondent=self.respondent or f"transcript {id(transcript)}")
        agent = self
        while True:
            turn = last_turn(transcript)
            if turn.ended or turn.paused:
                return
            agent = await agent._with_later_tools()
            if turn.open_calls:
                context = await agent._updated(context)
                events = agent._act(turn, context)
            else:
                events = agent._think(transcript, turn, deadline)
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Entry):
                        transcript.append(event)
                    yield event

    async def _with_later_tools(self) -> "Agent":
        later = await self.later_tools() if self.later_tools else ()
        if not later:
            return self
        known = {tool.name for tool in self.tools}
        return replace(self, tools=[*self.tools, *(tool for tool in later if tool.name not in known)])

    async def _think(
        self, transcript: list[Entry], turn: Turn, deadline: float
    ) -> AsyncGenerator[Event, None]:
        """Get the model's next reply, which holds calls or the answer."""
        if limit := self._limit_reached(turn, deadline):
            yield limit
            return
        checker = ReplyChecker(turn, self.tools)
        try:
            requester = await self._guided_requester()
            async with aclosing(requester.stream(transcript, may_call=not turn.wrap_up)) as pieces:
                async for piece in pieces:
                    yield checker.check(piece)
        except ModelError as error:
            yield Halt(turn.wrap_up.reason) if turn.wrap_up else error.halt

    async def _act(self, turn: Turn, context: Context) -> AsyncGenerator[Event, None]:
        """Run the calls of the last reply. Calls that name no tool are answered first."""
        tools, misses = await self.requester.tools_for(turn)
        if misses:
            for miss in misses:
                yield miss
            return
        async with aclosing(calls.settle(turn, tools, context)) as events:
            async for event in events:
                yield event

    def _limit_reached(self, turn: Turn, deadline: float) -> WrapUp | Halt | None:
        """The entry that ends the use of tools, or the turn, if the model may not simply go on."""
        recent = [step.reply for step in turn.latest_steps[-MAX_REPAIRS - 1 :]]
        if turn.wrap_up:
            return Halt(turn.wrap_up.reason) if recent and recent[-1].problem else None
        if sum(1 for reply in recent if reply.problem) > MAX_REPAIRS:
            return Halt("unreadable", self.model.name)
        if repeats.looping(turn):
            return WrapUp("repeating")
        steps_taken = sum(1 for step in turn.latest_steps if step.reply.calls)
        if steps_taken >= self.max_steps:
            return WrapUp("step_limit")
        if steps_taken and time.monotonic() > deadline:
            return WrapUp("time_limit")
        return None

    def _note_the_time(self, transcript: list[Entry]) -> None:
        turn = last_turn(transcript)
        if not turn.ended and not turn.question.time:
            transcript[last_opening(transcript)] = replace(turn.question, time=clock.now(self.timezone))

    async def _updated(self, context: Context) -> Context:
        """The context for the next calls. Its room is measured once, so that pages keep their bounds."""
        room = context.room or await self.capacity()
        seen = exposure.in_view(context.transcript, self.window_tokens)
        return replace(context, room=room, in_view=mixed(self.instructions_trust, seen))

    async def ask(self, question: str, transcript: list[Entry] | None = None) -> str:
        """The answer alone. Pass the same `transcript` again to go on with a conversation."""
        if transcript is None:
            transcript = []
        transcript.append(Question(question))
        async for _ in self.run(transcript):
            pass
        turn = last_turn(transcript)
        if not turn.answer:
            raise NoAnswer(_why_unanswered(turn))
        return answers.whole(turn)

    @property
    def requester(self) -> Requester:
        """What makes this agent's requests, and fits them to its model."""
        return Requester(self.model, self.tools, self.instructions, self.window_tokens, self.budget)

    async def _guided_requester(self) -> Requester:
        """The requester, with what the tools' sources say about them after the instructions."""
        if not any(tool.guidance for tool in self.tools):
            return self.requester
        said = guidance(self.tools, await self.model.context_tokens())
        return replace(self.requester, instructions=f"{self.instructions}\n\n{said}".strip())

    async def room(self) -> int:
        """The tokens that a request has for earlier turns."""
        return min(self.window_tokens, await self.capacity())

    async def capacity(self) -> int:
        """The tokens that a request has for all its messages. A budget never cuts it below the window."""
        requester = await self._guided_requester()
        return await requester.capacity()


def _why_unanswered(turn: Turn) -> str:
    reason = explain(turn.halt) if turn.halt else steering.why_waiting(turn)
    text = f"{answers.whole(turn)}\n\n{reason}".lstrip()
    found = findings(turn)
    return f"{text}\n\nFound so far:\n{found}" if found else text
