"""An overflow can be worded in any way, so a large request that is refused unclearly is tried with less."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from agent.context import window
from agent.model import Message, Model, ModelError, ModelWrapper, Piece, Request
from agent.transcript import Restart

SMALL_TOKENS = 1_000  # messages that any model has room for
# By how much the messages are divided. What looks like an outage has had its retries, and a fallback waits.
DIVISORS = {"rejected": (2, 4, 16), "unavailable": (3, 16)}
REPLY_TOKENS = 4_096  # the limit on the reply may be what was too large


@dataclass(frozen=True)
class RetrySmaller(ModelWrapper):
    """If less is refused too, size was not the cause, and the first refusal is what the caller hears."""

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
                    first, smaller = error, _smaller(request.messages, DIVISORS[error.reason])
            if not (messages := next(smaller, None)):
                raise first
            limit = min(request.max_tokens or REPLY_TOKENS, REPLY_TOKENS)
            request = replace(request, messages=messages, max_tokens=limit)
            yield Restart()


def _smaller(messages: Sequence[Message], divisors: Sequence[int]) -> Iterator[Sequence[Message]]:
    whole = refused = window.size(messages)
    question = window.size([messages[window.present_start(messages)]])  # which cannot be shortened
    for divisor in divisors:
        if refused <= SMALL_TOKENS:
            return
        room = max(whole // divisor, SMALL_TOKENS // 2)
        less = window.refit(messages, room) or window.refit(messages, room + question)
        if less and (size := window.size(less)) < refused * 0.9:
            refused = size
            yield less
