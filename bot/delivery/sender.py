"""Gets one post shown, within the chat's flood budget and through whatever Telegram answers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from telegram import Bot
from telegram.error import BadRequest, ChatMigrated

from bot import metrics
from bot.backoff import backoff
from bot.chat import MessageRef, Place
from bot.delivery.calls import Flooded, Gone, Missing, show
from bot.store import conversations, pacing
from bot.store.ops import Write, dump
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push
from bot.view.post import Post
from bot.view.text import Text
from bot.worker import NotNow

log = logging.getLogger(__name__)

SLOT_SECONDS = 0.25  # how long a slot that was taken ahead stays good
Record = Callable[[MessageRef | None], Awaitable[Any]]


@dataclass(frozen=True, slots=True)
class OutboxJob:
    """It is stored, so a new field needs a default."""

    place: Place
    post: Post
    notice_for: str = ""  # the waiting run whose card this becomes
    mend: bool = False  # a late edit may have spoiled the message that the post replaces


@dataclass
class Sender:
    bot: Bot
    lease: Lease
    place: Place
    slot_taken_at: float | None = None  # for the next call, along with an earlier commit

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        """Wait out any flood limit or outage, then show what `draw` gives at that moment. Raises Gone.

        `record` gets the message, or None if there is none, before a hand-over can come between.
        """
        delays = backoff(0.25)
        may_edit = may_format = True
        while True:
            await self._take_slot(urgency)
            post = draw()
            if not may_format:
                post = replace(post, text=Text(post.text.text))
            if post.replaces and not may_edit:
                if post.only_replace or not post.text:
                    await record(None)
                    return
                post = replace(post, replaces=None)
            if post.replaces and self.lease.contested and urgency is Urgency.ANSWER:
                kept = dump(OutboxJob(self.place, replace(post, only_replace=True)))
                await self.lease.commit(conversations.keep_shown(self.place, post.replaces, kept))
            try:
                async with self.lease.sending:
                    if self.lease.fresh:
                        await self._show(post, record)
                        return
            except Flooded as flood:
                metrics.record("telegram_errors", 1, "429")
                log.warning("Telegram holds chat %s for %s s", self.place.address, flood.seconds)
                await self.lease.commit(pacing.block(self.place.address, flood.seconds))
            except NotNow:
                metrics.record("telegram_errors", 1, "outage")
                await asyncio.sleep(next(delays))
            except Missing:
                may_edit = False
            except ChatMigrated as moved:
                self.place, may_edit = replace(self.place, address=moved.new_chat_id), False
            except BadRequest as error:
                if not post.text.spans:
                    raise
                log.warning("Telegram refused a message's formatting, so it goes plain: %s", error)
                may_format = False

    async def _show(self, post: Post, record: Record) -> None:
        """No lease stops an edit that is on its way. One that lands after another worker's is mended."""
        try:
            await record(await show(self.bot, self.place, post))
        finally:
            if post.replaces and not self.lease.fresh:
                kept = await self.lease.database.read(conversations.shown(self.place, post.replaces))
                if kept:
                    job = OutboxJob(self.place, Post(replaces=post.replaces), mend=True)
                    await self.lease.database.run(push("outbox", str(self.place.address), dump(job)))

    async def _take_slot(self, urgency: Urgency) -> None:
        """Through the lease, so a worker that has lost its job shows nothing more."""
        taken_at, self.slot_taken_at = self.slot_taken_at, None
        if taken_at and time.monotonic() - taken_at < SLOT_SECONDS and self.lease.fresh:
            return
        slot = pacing.take_slot(self.place.address, urgency)
        while wait := (await self.lease.commit(slot))[slot]:
            await asyncio.sleep(wait / 1000)


async def finish_with(
    send: Callable[..., Awaitable[None]], lease: Lease, post: Post, urgency: Urgency, *writes: Write
) -> None:
    """End the job once the post is shown, or refused for good."""
    try:
        await send(lambda: post, urgency, lambda _: lease.finish(*writes))
    except Gone:
        await lease.finish(*writes)
