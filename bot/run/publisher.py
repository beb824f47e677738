"""Keeps a run's card up to date."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace

from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.run.journal import Journal
from bot.run.surface import appearance_of
from bot.store.database import LeaseLost
from bot.store.pacing import Urgency
from bot.view import card
from bot.view.post import Post

log = logging.getLogger(__name__)

STREAM_SECONDS = 1.0
STEP_SECONDS = 0.05  # so that a quick call and its result take one edit of the budget, not two
EDITS_A_SECOND = 25  # of all this process's cards together
# After its first edits, a card slows down by a share of STREAM_SECONDS with each: to 55 in five minutes.
QUICK_EDITS = 10
SLOWING = 1 / 4
SLOWEST = 10  # times STREAM_SECONDS


class _Unchanged(Exception):
    """While an edit waited for its slot, the card came back to what it shows."""


class Publisher:
    """Edits the card toward its newest state on its own clock, so that Telegram never slows the loop.

    Leaving it waits for the call in flight, which must not land after the answer.
    """

    def __init__(self, journal: Journal) -> None:
        self.live = card.Live()
        self._journal = journal
        self._card = journal.run.card
        self._changed = asyncio.Event()
        self._stepped = asyncio.Event()
        self._shown: Post | None = None
        self._sending: Post | None = None  # the latest that Telegram may have got
        self._shown_at = 0.0
        self._edits = 0
        self._shown_length = 0  # of the answer so far, as the card counts it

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
                async with self._journal.lease.sending:
                    pass
        finally:
            self._task.cancel()
            del self._task  # its traceback points back here, which would keep the run in memory

    async def _publish(self) -> None:
        try:
            await self._journal.surface.send(self._next, Urgency.CARD, self._record)
            while self._card:
                await self._rest()
                await self._update()
        except (Gone, LeaseLost):
            self._journal.stop.pull()
        except Exception:
            log.exception("A card could not be shown; the answer will still be sent")

    async def _update(self) -> None:
        """A count of characters that has grown is seldom worth an edit of its own."""
        count_is_due = time.monotonic() - self._shown_at > SLOWEST * STREAM_SECONDS
        length = self.live.written if count_is_due else self._shown_length
        if self._draw(length) != self._shown:
            with suppress(_Unchanged):
                await self._journal.surface.send(self._next, Urgency.PROGRESS, self._record)
                self._edits += 1
        elif self.live.written != length:
            self._changed.set()  # or the count would stay behind if the stream stalls

    async def _rest(self) -> None:
        """Until something has changed, and the next edit is due."""
        began = time.monotonic()
        await self._changed.wait()
        fair_share = len(self._journal.caller.runtime.running) / EDITS_A_SECOND
        if fair_share > STREAM_SECONDS:
            await asyncio.sleep(began + fair_share - time.monotonic())
        slowing = min(max(self._edits - QUICK_EDITS, 0) * SLOWING, SLOWEST - 1)
        earliest = self._shown_at + slowing * STREAM_SECONDS
        await asyncio.sleep(earliest - time.monotonic())
        latest = max(began, earliest) + STREAM_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(latest - time.monotonic()):
                await self._stepped.wait()
                await asyncio.sleep(STEP_SECONDS)
        self._changed.clear()
        self._stepped.clear()

    def _draw(self, length: int) -> Post:
        journal = self._journal
        appearance = appearance_of(journal.caller, journal.run, journal.turn, journal.agent)
        return journal.surface.card(
            journal.run,
            journal.turn,
            replace(self.live, written=length, unread_remarks=journal.unread_remarks),
            appearance,
        )

    def _next(self) -> Post:
        self._shown_at = time.monotonic()
        self._shown_length = self.live.written
        drawn = self._draw(self._shown_length)
        if drawn == self._shown and drawn == self._sending:
            raise _Unchanged
        self._sending = drawn
        return replace(drawn, replaces=self._card, only_replace=True)

    async def _record(self, sent: MessageRef | None) -> None:
        is_first = self._card is None
        self._shown = self._sending
        self._card = sent
        if sent and is_first:
            await self._journal.lease.commit(*self._journal.advance(card=sent))
