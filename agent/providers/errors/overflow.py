"""Retries a large request with fewer messages when it is refused for no clear reason.

Servers word an overflow in any way, so it cannot always be recognised.
"""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from agent.context import window
from agent.context.excerpts import with_reader_for
from agent.model import Message, Model, ModelError, ModelWrapper, Piece, Request
from agent.transcript import Restart

SMALL_TOKENS = 1_000  # messages that any model has room for
# By how much the messages are divided. What looks like an outage has had its retries, and a fallback waits.
DIVISORS = {"rejected": (2, 4, 16), "unavailable": (3, 16)}
REPLY_TOKENS = 4_096  # the limit on the reply may be what was too large


@dataclass(frozen=True)
class RetrySmaller(ModelWrapper):
    """If the smaller requests are refused too, size was not the cause, and the first refusal is raised."""

    model: Model

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        first: ModelError | None = None
        smaller: Iterator[Sequence[Message]] = iter(())
        while True:
            try:
                async with aclosing(self.model.stream(request)) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            except ModelError as error:
                if not error.vague:
                    raise
                if not first:
                    first = error
                    smaller = _smaller(request.messages, DIVISORS[error.reason])
            messages = next(smaller, None)
            if not messages:
                raise first
            limit = min(request.max_tokens or REPLY_TOKENS, REPLY_TOKENS)
            tools = with_reader_for(messages, request.tools)
            request = replace(request, messages=messages, tools=tools, max_tokens=limit)
            yield Restart()


def _smaller(messages: Sequence[Message], divisors: Sequence[int]) -> Iterator[Sequence[Message]]:
    """Yield ever shorter forms of the messages, each clearly smaller than the last one refused."""
    whole = window.size(messages)
    refused = whole
    question = window.size([messages[window.present_start(messages)]])  # which cannot be shortened
    for divisor in divisors:
        if refused <= SMALL_TOKENS:
            return
        budget = max(whole // divisor, SMALL_TOKENS // 2)
        shorter = window.refit(messages, budget) or window.refit(messages, budget + question)
        if not shorter:
            continue
        size = window.size(shorter)
        if size < refused * 0.9:
            refused = size
            yield shorter
