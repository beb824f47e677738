"""Edits a card toward its newest state on its own clock, so that Telegram never slows the loop."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sized
from contextlib import suppress
from dataclasses import replace

from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.delivery.sender import Sender
from bot.store.database import LeaseLost
from bot.store.pacing import Urgency
from bot.view.post import Post

log = logging.getLogger(__name__)

STREAM_SECONDS = 1.0
STEP_SECONDS = 0.05  # so that a quick call and its result take one edit of the budget, not two
EDITS_A_SECOND = 25  # of all this process's cards together


class Publisher:
    """Publishes while entered. Leaving waits for the call in flight, which must not land after the answer."""

    def __init__(
        self,
        sender: Sender,
        card: MessageRef | None,
        draw: Callable[[], Post],
        on_sent: Callable[[MessageRef], Awaitable[None]],
        on_gone: Callable[[], None],
        all_runs: Sized,
    ) -> None:
        self._sender, self._card, self._draw, self._all_runs = sender, card, draw, all_runs
        self._on_sent, self._on_gone = on_sent, on_gone
        self._changed, self._stepped = asyncio.Event(), asyncio.Event()
        self._shown: Post | None = None
        self._drawn: Post | None = None

    def touch(self, step: bool) -> None:
        """A step shows as soon as the budget allows; streamed text waits for the clock."""
        self._changed.set()
        if step:
            self._stepped.set()

    async def __aenter__(self) -> "Publisher":
        self._task = asyncio.create_task(self._publish())
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is not asyncio.CancelledError:  # whoever cancels has taken the lock already
                async with self._sender.lease.sending:
                    pass
        finally:
            self._task.cancel()

    async def _publish(self) -> None:
        try:
            await self._sender.send(self._next, Urgency.CARD, self._record)
            while self._card:
                await self._rest()
                if self._draw() != self._shown:
                    await self._sender.send(self._next, Urgency.PROGRESS, self._record)
        except (Gone, LeaseLost):
            self._on_gone()
        except Exception:
            log.exception("A card could not be shown; the answer will still be sent")

    async def _rest(self) -> None:
        shown_at = time.monotonic()
        await self._changed.wait()
        if (fair_share := len(self._all_runs) / EDITS_A_SECOND) > STREAM_SECONDS:
            await asyncio.sleep(shown_at + fair_share - time.monotonic())
        with suppress(TimeoutError):
            async with asyncio.timeout(shown_at + STREAM_SECONDS - time.monotonic()):
                await self._stepped.wait()
                await asyncio.sleep(STEP_SECONDS)
        self._changed.clear()
        self._stepped.clear()

    def _next(self) -> Post:
        self._drawn = self._draw()
        return replace(self._drawn, replaces=self._card, only_replace=True)

    async def _record(self, sent: MessageRef | None) -> None:
        is_new, self._card, self._shown = not self._card, sent, self._drawn
        if sent and is_new:
            await self._on_sent(sent)
