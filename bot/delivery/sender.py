"""Gets one post shown, within the chat's flood budget and through whatever Telegram answers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from telegram import Bot
from telegram.error import BadRequest, ChatMigrated

from bot import metrics
from bot.backoff import backoff
from bot.chat import MessageRef, Place
from bot.delivery.calls import Flooded, Gone, Missing, Unfit, Vanished, reachable, show
from bot.language import t
from bot.markdown.text import Text
from bot.records import dump
from bot.store import conversations, pacing
from bot.store.database import LeaseLost
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push
from bot.view import card
from bot.view.post import Post, Upload
from bot.worker import NotNow

log = logging.getLogger(__name__)

SLOT_SECONDS = 0.25  # how long a slot that was taken ahead stays good
VANISHED_TRIES = 3
UNFIT_TRIES = 8  # of a file or a rich message that fails while Telegram is up
Record = Callable[[MessageRef | None], Awaitable[Any]]


@dataclass(frozen=True, slots=True)
class OutboxJob:
    """It is stored, so a new field needs a default."""

    place: Place
    post: Post
    notice_for: str = ""  # the waiting run whose card this becomes
    mend: bool = False  # a late edit may have spoiled the message that the post replaces
    language: str = "en"  # in which to say that its file was refused


@dataclass
class Sender:
    bot: Bot
    lease: Lease
    place: Place
    slot_taken_at: float | None = None  # for the next call, along with an earlier commit

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        """Wait out any flood limit or outage, then show what `draw` gives at that moment. Raises Gone.

        `record` gets the message, or None if there is none, before a hand-over can come between.
        Raises Unfit only for a post that has an `instead`.
        """
        delays, failures, vanished = backoff(0.25), 0, 0
        may_edit = may_format = True
        refusals: list[Unfit] = []
        while True:
            await self.take_slot(urgency)
            post = reduce(_plainer, refusals, draw())
            if not may_format:
                post = replace(post, text=Text(post.text.text))
            if post.replaces and not may_edit:
                if post.only_replace or not post.text:
                    await record(None)
                    return
                post = replace(post, replaces=None)
            if post.replaces and self.lease.contested and urgency is Urgency.ANSWER:
                kept = dump(OutboxJob(self.place, replace(post, only_replace=True, instead=None)))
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
                if (post.file or post.rich) and (failures := failures + 1) >= UNFIT_TRIES:
                    failures = 0
                    refusals += [_noted(post, Unfit("it keeps failing"))] if await reachable(self.bot) else []
                await asyncio.sleep(next(delays))
            except Vanished:
                if (vanished := vanished + 1) == VANISHED_TRIES:
                    raise
                await asyncio.sleep(next(delays))
            except Unfit as refusal:
                refusals.append(_noted(post, refusal))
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
            sent = await show(self.bot, self.place, post)
            if sent and not post.replaces and card.can_stop(post.buttons) and not self.lease.fresh:
                await self._confirm_lease(sent)
            await record(sent)
        finally:
            if post.replaces and not self.lease.fresh:
                kept = await self.lease.database.read(conversations.shown(self.place, post.replaces))
                if kept:
                    job = OutboxJob(self.place, Post(replaces=post.replaces), mend=True)
                    await self.lease.database.run(push("outbox", str(self.place.address), dump(job)))

    async def _confirm_lease(self, sent: MessageRef) -> None:
        """A process that froze during a send may have lost its job. Then no other knows of this card."""
        try:
            await self.lease.commit()
        except LeaseLost:
            job = OutboxJob(self.place, Post(replaces=sent))
            await self.lease.database.run(push("outbox", str(self.place.address), dump(job)))
            raise

    async def take_slot(self, urgency: Urgency) -> None:
        """Through the lease, so a worker that has lost its job shows nothing more."""
        taken_at, self.slot_taken_at, until = self.slot_taken_at, None, 0
        if taken_at and time.monotonic() - taken_at < SLOT_SECONDS and self.lease.fresh:
            return
        while True:
            slot = pacing.take_slot_after(self.place.address, urgency, until)
            wait, until = (await self.lease.commit(slot))[slot]
            if not wait:
                return
            await asyncio.sleep(wait / 1000)


def _noted(post: Post, refusal: Unfit) -> Unfit:
    log.warning("Telegram refused a %s: %s", "file" if post.file else "rich message", refusal)
    if post.instead:
        raise refusal
    return refusal


def _plainer(post: Post, refusal: Unfit) -> Post:
    """A rich message becomes its text, a photo a document, and any other file a line about it."""
    if not (file := post.file):
        return replace(post, rich=None)
    if isinstance(file, Upload) and file.kind == "photo":
        return replace(post, file=replace(file, kind="document"))
    if not refusal.no_right:
        line = t("Telegram did not take the file {name}.", name=file.name)
    elif isinstance(file, Upload) and file.kind == "voice":
        line = t("I may not send voice notes here.")
    else:
        line = t("I may not send files here, so I could not send {name}.", name=file.name)
    return replace(post, file=None, text=Text(f"⚠️ {line}"))


async def finish_with(
    send: Callable[..., Awaitable[None]], lease: Lease, post: Post, urgency: Urgency, *writes: Write
) -> None:
    """End the job once the post is shown, or refused for good."""
    try:
        await send(lambda: post, urgency, lambda _: lease.finish(*writes))
    except Gone:
        await lease.finish(*writes)
