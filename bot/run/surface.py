"""Where a run is shown: a card while it works, and then its ending."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from agent import Agent
from agent.transcript import Turn
from bot.chat import MessageRef
from bot.delivery.calls import Gone
from bot.delivery.sender import Record, Sender
from bot.jobs import Ask
from bot.policy import private_results
from bot.run.journal import Journal
from bot.run.state import Delivering, Run
from bot.runtime import Runtime
from bot.store.database import LeaseLost
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view import card, notices, waiting
from bot.view.answer import Ending
from bot.view.post import Post

log = logging.getLogger(__name__)

STREAM_SECONDS = 1.0
STEP_SECONDS = 0.05  # so that a quick call and its result take one edit of the budget, not two
EDITS_A_SECOND = 25  # of all this process's cards together
# After its first edits, a card slows down by a share of STREAM_SECONDS with each: to 55 in five minutes.
QUICK_EDITS, SLOWING, SLOWEST = 10, 1 / 4, 10
RICH = "rich"  # the chat's switch


class Surface(Protocol):
    """A feature's is made from the runtime, the lease and the ask."""

    slot_taken_at: float | None

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        """As `Sender.send`. To show no card, record None."""

    def ending(self, turn: Turn, look: card.Look, run: Run, phase: Delivering) -> list[Post]: ...


class ChatSurface(Sender):
    def ending(self, turn: Turn, look: card.Look, run: Run, phase: Delivering) -> list[Post]:
        notify = phase.notify and run.card is not None
        buttons = waiting.closing_buttons(turn, run.ask.run, run.pauses)
        return Ending(turn, look, phase.seconds, notify, run.card, run.ask.message_id, buttons).posts()


def surface_for(runtime: Runtime, lease: Lease, ask: Ask) -> Surface:
    for feature in runtime.features:
        if ask.surface in feature.surfaces:
            return feature.surfaces[ask.surface](runtime, lease, ask)
    return ChatSurface(runtime.bot, lease, ask.place)


def look_of(journal: Journal, agent: Agent) -> card.Look:
    run, options, runtime = journal.run, journal.caller.options, journal.caller.runtime
    heading, private = run.heading, run.ask.place.private
    if run.ask.scheduled:
        due, began = (datetime.fromtimestamp(s, options.timezone) for s in (run.ask.asked_at, run.started_at))
        heading = f"{notices.reminder(run.ask.text, due, began)}\n{heading}".strip()
    models = run.phase.model if isinstance(run.phase, Delivering) else "", runtime.settings.fallback_model
    public = None if private else private_results.public_tools(runtime)
    why_held = waiting.why_held(journal.turn, agent)
    return card.Look(private, options.thinking, heading, *models, public, why_held, options.is_on(RICH))


class _Unchanged(Exception):
    """While an edit waited for its slot, the card came back to what it shows."""


class Publisher:
    """Edits the card toward its newest state on its own clock, so that Telegram never slows the loop.

    Leaving it waits for the call in flight, which must not land after the answer.
    """

    def __init__(self, journal: Journal, agent: Agent, surface: Surface) -> None:
        self.live = card.Live()
        self._journal, self._agent, self._surface, self._card = journal, agent, surface, journal.run.card
        self._changed, self._stepped = asyncio.Event(), asyncio.Event()
        self._shown: Post | None = None
        self._sending: Post | None = None  # the latest that Telegram may have got
        self._edits, self._shown_at, self._counted = 0, 0.0, 0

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
            del self._task  # its traceback leads back here, and the cycle would keep the run in memory

    async def _publish(self) -> None:
        try:
            await self._surface.send(self._next, Urgency.CARD, self._record)
            while self._card:
                await self._rest()
                counter_is_due = time.monotonic() - self._shown_at > SLOWEST * STREAM_SECONDS
                if self._draw(self.live.written if counter_is_due else self._counted) != self._shown:
                    with suppress(_Unchanged):
                        await self._surface.send(self._next, Urgency.PROGRESS, self._record)
                        self._edits += 1
                elif self.live.written != self._counted and not counter_is_due:
                    self._changed.set()  # or the count would stay behind if the stream stalls
        except (Gone, LeaseLost):
            self._journal.stop.pull()
        except Exception:
            log.exception("A card could not be shown; the answer will still be sent")

    async def _rest(self) -> None:
        shown_at = time.monotonic()
        await self._changed.wait()
        if (fair_share := len(self._journal.caller.runtime.running) / EDITS_A_SECOND) > STREAM_SECONDS:
            await asyncio.sleep(shown_at + fair_share - time.monotonic())
        slower = min(max(self._edits - QUICK_EDITS, 0) * SLOWING, SLOWEST - 1) * STREAM_SECONDS
        await asyncio.sleep(self._shown_at + slower - time.monotonic())
        with suppress(TimeoutError):
            due = max(shown_at, self._shown_at + slower) + STREAM_SECONDS
            async with asyncio.timeout(due - time.monotonic()):
                await self._stepped.wait()
                await asyncio.sleep(STEP_SECONDS)
        self._changed.clear()
        self._stepped.clear()

    def _draw(self, counted: int) -> Post:
        journal, ask = self._journal, self._journal.run.ask
        text = card.working(journal.turn, replace(self.live, written=counted), look_of(journal, self._agent))
        return Post(text, card.stop_button(ask.run), reply_to=ask.message_id)

    def _next(self) -> Post:
        self._shown_at, self._counted = time.monotonic(), self.live.written
        drawn = self._draw(self._counted)
        if drawn == self._shown and drawn == self._sending:
            raise _Unchanged
        self._sending = drawn
        return replace(drawn, replaces=self._card, only_replace=True)

    async def _record(self, sent: MessageRef | None) -> None:
        self._shown = self._sending
        is_new, self._card = not self._card, sent
        if sent and is_new:
            await self._journal.lease.commit(*self._journal.advance(card=sent))
