"""Gets one post shown, within the chat's flood budget and through whatever Telegram answers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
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
from bot.view.post import Post, Upload
from bot.worker import NotNow

log = logging.getLogger(__name__)

SLOT_SECONDS = 0.25  # how long a slot that was taken ahead stays good
VANISHED_TRIES = 3
UNFIT_TRIES = 8  # of a file or a rich message that fails while Telegram is up
Record = Callable[[MessageRef | None], Awaitable[Any]]


@dataclass(frozen=True, slots=True)
class OutboxJob:
    """A post that waits in the outbox. It is stored, so a new field needs a default."""

    place: Place
    post: Post
    notice_for: str = ""  # the waiting run whose card this becomes
    mend: bool = False  # a late edit may have spoiled the message that the post replaces
    language: str = "en"  # in which to say that its file was refused


@dataclass
class _Setbacks:
    """What has gone wrong so far in sending one post."""

    refusals: list[Unfit] = field(default_factory=list)  # each makes the post one step plainer
    may_edit: bool = True
    may_format: bool = True
    failures: int = 0  # of a file or a rich message, in what looked like an outage
    vanishings: int = 0

    def note_refusal(self, post: Post, refusal: Unfit) -> None:
        """Raises the refusal if the post has an `instead`, since the caller then sends that."""
        log.warning("Telegram refused a %s: %s", "file" if post.file else "rich message", refusal)
        if post.instead:
            raise refusal
        self.refusals.append(refusal)

    def adapt(self, post: Post) -> Post | None:
        """Returns the post in a form that Telegram has not refused, or None if nothing is left to do."""
        for refusal in self.refusals:
            post = _in_plainer_form(post, refusal)
        if not self.may_format:
            post = replace(post, text=Text(post.text.text))
        if post.replaces and not self.may_edit:
            if post.only_replace or not post.text:
                return None
            post = replace(post, replaces=None)
        return post


@dataclass
class Sender:
    """Sends to one place on behalf of one job. Each call first takes a slot in the chat's flood budget."""

    bot: Bot
    lease: Lease
    place: Place
    slot_taken_at: float | None = None  # set if an earlier commit has taken the slot for the next call

    async def send(self, draw: Callable[[], Post], urgency: Urgency, record: Record) -> None:
        """Waits out any flood limit or outage, and then shows what `draw` returns at that moment.

        `record` is given the message, or None if there is none, before the job can be handed over.
        Raises Gone if the chat is closed to the bot, and Unfit only for a post that has an `instead`.
        """
        delays = backoff(0.25)
        setbacks = _Setbacks()
        while True:
            await self.take_slot(urgency)
            post = setbacks.adapt(draw())
            if post is None:
                await record(None)
                return
            if self.lease.contested and urgency is Urgency.ANSWER:
                await self._keep_for_mending(post)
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
                await self._note_outage(post, setbacks)
                await asyncio.sleep(next(delays))
            except Vanished:
                setbacks.vanishings += 1
                if setbacks.vanishings == VANISHED_TRIES:
                    raise
                await asyncio.sleep(next(delays))
            except Unfit as refusal:
                setbacks.note_refusal(post, refusal)
            except Missing:
                setbacks.may_edit = False
            except ChatMigrated as moved:
                self.place = replace(self.place, address=moved.new_chat_id)
                setbacks.may_edit = False
            except BadRequest as error:
                if not post.text.spans:
                    raise
                log.warning("Telegram refused a message's formatting, so it goes plain: %s", error)
                setbacks.may_format = False

    async def _note_outage(self, post: Post, setbacks: _Setbacks) -> None:
        """A file or a rich message that keeps failing while Telegram is up counts as refused."""
        if not (post.file or post.rich):
            return
        setbacks.failures += 1
        if setbacks.failures >= UNFIT_TRIES:
            setbacks.failures = 0
            if await reachable(self.bot):
                setbacks.note_refusal(post, Unfit("it keeps failing"))

    async def _keep_for_mending(self, post: Post) -> None:
        """Stores an edit, so that it can be made again if the job's earlier worker overwrites it."""
        if post.replaces:
            job = OutboxJob(self.place, replace(post, only_replace=True, instead=None))
            await self.lease.commit(conversations.keep_shown(self.place, post.replaces, dump(job)))

    async def _show(self, post: Post, record: Record) -> None:
        """Makes the call, and cleans up after it if another worker took the job over meanwhile."""
        try:
            sent = await show(self.bot, self.place, post)
            if sent and not post.replaces and post.is_working_card and not self.lease.fresh:
                await self._delete_if_lease_lost(sent)
            await record(sent)
        finally:
            if post.replaces and not self.lease.fresh:
                await self._mend_later(post.replaces)

    async def _mend_later(self, message: MessageRef) -> None:
        """This worker's edit may have landed after that of its successor, which is then made again."""
        if await self.lease.database.read(conversations.shown(self.place, message)):
            await self._queue_without_lease(OutboxJob(self.place, Post(replaces=message), mend=True))

    async def _delete_if_lease_lost(self, card: MessageRef) -> None:
        """A process that froze during a send may have lost its job. Then no other knows of this card."""
        try:
            await self.lease.commit()
        except LeaseLost:
            await self._queue_without_lease(OutboxJob(self.place, Post(replaces=card)))
            raise

    async def _queue_without_lease(self, job: OutboxJob) -> None:
        await self.lease.database.run(push("outbox", str(self.place.address), dump(job)))

    async def take_slot(self, urgency: Urgency) -> None:
        """Waits until the chat's flood budget allows one more call.

        The slot is taken through the lease, so a worker that has lost its job shows nothing more.
        """
        taken_at = self.slot_taken_at
        self.slot_taken_at = None
        if taken_at and time.monotonic() - taken_at < SLOT_SECONDS and self.lease.fresh:
            return
        until = 0
        while True:
            slot = pacing.take_slot_after(self.place.address, urgency, until)
            got = await self.lease.commit(slot)
            wait_ms, until = got[slot]
            if not wait_ms:
                return
            await asyncio.sleep(wait_ms / 1000)


def _in_plainer_form(post: Post, refusal: Unfit) -> Post:
    """A rich message becomes its text, a photo a document, and any other file a line about it."""
    file = post.file
    if not file:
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
    """Sends the post, and ends the job with `writes` once the post is shown or refused for good."""
    try:
        await send(lambda: post, urgency, lambda _: lease.finish(*writes))
    except Gone:
        await lease.finish(*writes)
