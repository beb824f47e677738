"""What each request to a provider uses, however it ends. Retries, fallbacks and protocols all pass here."""

import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Protocol

from agent.context import window
from agent.transcript import Usage

UNSEEN_TOKENS = 250  # what a provider may write before it notices that nobody listens
THINKING_TOKENS_A_SECOND = 150  # reasoning may be hidden, so the time before an answer counts
# A gateway gave up waiting, and the model behind it may have worked on. No other error status is billed.
GATEWAY_TIMEOUTS = (504, 524)


@dataclass(eq=False)
class Attempt:
    """One request to a provider, and what is known so far of what it has used."""

    model: str
    given: Usage  # an estimate of what is sent
    limit: int = 0  # on the reply's tokens
    reported: Usage = field(default_factory=Usage)
    finished: bool = False  # the provider ended the reply, so what it reported is final
    free: bool = False  # it was refused, or found no connection
    characters: int = 0  # of the reply so far
    began: float = field(default_factory=time.monotonic)
    _thought_until: float | None = None
    _token_thirds: int = 0  # counted in thirds, so that short pieces are not rounded away

    def receive(self, text: str, answering: bool) -> None:
        self.characters += len(text)
        self._token_thirds += window.tokens(text * 3)
        if answering and not self._thought_until:
            self._thought_until = time.monotonic()

    def answered_with(self, status: int) -> None:
        self.free = status >= 300 and status not in GATEWAY_TIMEOUTS

    @property
    def written(self) -> int:
        """The reply's tokens so far. It errs high."""
        if self.finished and (self.reported.input_tokens or self.reported.output_tokens):
            return self.reported.output_tokens
        seen = math.ceil(self._token_thirds / 3)
        thinking_seconds = (self._thought_until or time.monotonic()) - self.began
        hidden = round(thinking_seconds * THINKING_TOKENS_A_SECOND) + UNSEEN_TOKENS
        return max(seen, self.reported.output_tokens, min(seen + hidden, self.limit))

    @property
    def usage(self) -> Usage:
        """The provider's word as far as it goes, and an estimate for the rest."""
        told = self.reported if self.reported.input_tokens else self.given
        return replace(told, output_tokens=self.written, usd=self.reported.usd if self.finished else None)


class Meter(Protocol):
    """What an application implements to count, and to limit, what requests use."""

    async def admit(self, attempt: Attempt) -> None:
        """It is about to be sent. What this raises ends the run."""

    async def follow(self, attempt: Attempt) -> None:
        """More of its reply has come."""

    def close(self, attempt: Attempt) -> None:
        """It has ended, perhaps by a cancellation."""


current: ContextVar[Meter | None] = ContextVar("meter", default=None)
# While a tool runs, `current` is cleared and this is not. It is for a tool that spends our money.
payer: ContextVar[Meter | None] = ContextVar("payer", default=None)


@contextmanager
def charged_to(meter: Meter) -> Iterator[None]:
    """Tell the meter of each request within the block, that for a picture included."""
    tokens = current.set(meter), payer.set(meter)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


@asynccontextmanager
async def metered(attempt: Attempt, *, even_in_a_tool: bool = False) -> AsyncIterator[None]:
    if meter := current.get() or (payer.get() if even_in_a_tool else None):
        await meter.admit(attempt)
    attempt.began = time.monotonic()
    try:
        yield
    finally:
        if meter:
            meter.close(attempt)
