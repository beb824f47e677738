"""A run's Delivering phase. Each post is recorded as it goes out, so a crash repeats none."""

import logging
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from bot.ask import Decide
from bot.chat import MessageRef, Place
from bot.delivery.calls import Gone, Unfit
from bot.delivery.sender import Record, Sender
from bot.language import t
from bot.markdown.text import Text
from bot.run.journal import Journal
from bot.run.state import Delivering, Done, Waiting
from bot.run.surface import appearance_of
from bot.store import private_forms, questions
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.view import forms
from bot.view.post import Post, Upload

log = logging.getLogger(__name__)

# `Delivering.sent` goes on from here once the pages are out. A change of language or options since a crash
# may change their number, and that must neither skip nor repeat a file.
AFTER_PAGES = 1_000_000
MAX_FILES_KNOWN = 60


async def deliver(journal: Journal) -> None:
    phase = journal.run.phase
    assert isinstance(phase, Delivering)
    journal.surface.slot_taken_at = journal.slot_taken_at
    # To notify is to send the ending as a new message, and not as an edit of the card. With no card it is new
    # anyway. This is settled here, since the first page may become the card.
    delivery = _Delivery(journal, replace(phase, notify=phase.notify and bool(journal.run.card)))
    try:
        await delivery.send_all()
    except Gone as refusal:
        log.info("The ending cannot be delivered: %s", refusal)
        journal.stop.pull()
    if not journal.lease.ended:
        closing = await delivery.closing()
        await journal.lease.finish(*journal.advance(phase.then), *closing)


@dataclass(frozen=True)
class _Sending:
    """What is recorded once a post has gone out."""

    sent: int  # the new `Delivering.sent`
    is_card: bool  # the run goes on in this message after a wait
    file: int  # the checksum of a tool's file, or 0
    closing: list[Write] | None  # the job ends with these, if it is the last post
    is_form: bool  # the post shows the run's form in the asker's private chat


@dataclass
class _Delivery:
    journal: Journal
    phase: Delivering
    stopped: bool = False
    form: Post | None = None

    async def send_all(self) -> None:
        journal = self.journal
        appearance = appearance_of(journal.caller, journal.run, journal.turn, journal.agent)
        pages = journal.surface.ending(journal.run, journal.turn, self.phase, appearance)
        more: list[Post] = []
        for hooks in journal.hooks:
            if hooks.more_posts and any(page.text for page in pages):
                more += await hooks.more_posts(journal.view())
        self.form = self._private_form()
        if self.form:
            more.append(self.form)
            if journal.run.private_form:  # the card says all that the group is told already
                pages = []
        if pages and self.phase.then != Done(gave_way=True):
            await self._send_pages(pages, are_all=not more)
        for number, post in enumerate(more, 1):
            if AFTER_PAGES + number > self.phase.sent and not journal.lease.ended:
                await self._send(post, AFTER_PAGES + number, is_last=number == len(more))

    def _private_form(self) -> Post | None:
        run = self.journal.run
        need = forms.awaited(self.journal.turn)
        if not (need and isinstance(self.phase.then, Waiting) and self.phase.then.in_private):
            return None
        return forms.in_private(need, run.ask, run.pauses, run.private_form)

    async def _send_pages(self, pages: list[Post], are_all: bool) -> None:
        at = self.phase.sent
        while at < AFTER_PAGES and not self.journal.lease.ended:
            while at >= len(pages) and pages[-1].instead:  # Telegram has refused that post
                pages += pages[-1].instead(self.journal.run.card)
            at = min(at, len(pages) - 1)  # the last page at least, as it has the buttons
            page = pages[at]
            later = pages[at + 1 :]
            is_card = not page.file and all(post.file for post in later)
            try:
                await self._send(page, at + 1 if later else AFTER_PAGES, are_all and not later, is_card)
            except Unfit:
                at += 1
            else:
                at = self.phase.sent

    async def closing(self) -> list[Write]:
        """What goes with the job's last commit."""
        writes: list[Write] = []
        view = self.journal.view()
        for hooks in self.journal.hooks:
            if hooks.on_end:
                writes += await hooks.on_end(view)
        if self.stopped and isinstance(self.phase.then, Waiting):  # it ends as any wait does
            ask = view.run.ask
            writes.append(
                questions.push_turn(ask.place, Decide(ask.run, ask.place, view.run.pauses, "stopped"))
            )
        return writes

    async def _send(self, post: Post, sent: int, is_last: bool, is_card: bool = False) -> None:
        if self.stopped and not isinstance(self.phase.then, Waiting):
            post = Post(Text("⏹ " + t("Stopped, so the rest was not sent.")))
            is_last = True
            is_card = False
        closing = await self.closing() if is_last else None
        sending = _Sending(sent, is_card, _checksum(post), closing, post is self.form)
        record = partial(self._record, sending)
        if sending.file in self.journal.run.files:  # an earlier try has sent it
            await record(None)
        elif post.only_for:
            await self._send_in_private(post, record)
        else:
            await self.journal.surface.send(lambda: post, Urgency.ANSWER, record)

    async def _send_in_private(self, post: Post, record: Record) -> None:
        sender = Sender(
            self.journal.caller.runtime.bot, self.journal.lease, Place.private_chat(post.only_for)
        )
        with suppress(Gone):  # they have no chat with the bot, and were told what to do then
            await sender.send(lambda: post, Urgency.ANSWER, record)
            return
        await record(None)

    async def _record(self, sending: _Sending, message: MessageRef | None) -> None:
        journal = self.journal
        run = journal.run
        shown: dict[str, object] = {}
        if sending.is_card:
            shown["card"] = message
        if message and sending.sent <= AFTER_PAGES:
            shown["pages"] = self._pages_with(message)
        if message and sending.file:
            shown["files"] = (*run.files, sending.file)[-MAX_FILES_KNOWN:]
        self.phase = replace(self.phase, sent=sending.sent)
        if sending.closing is not None:
            writes = sending.closing
            if message and sending.is_form and isinstance(self.phase.then, Waiting):
                shown["private_form"] = message
                writes = [*writes, *private_forms.expect(run.ask, self.phase.then.until)]
            await journal.lease.finish(*journal.advance(self.phase.then, **shown), *writes)
            return
        stopped = questions.stopped(run.ask.place, run.ask.run)
        got = await journal.lease.commit(*journal.advance(self.phase, **shown), stopped)
        # A Stop that ended the run is spent: what the run had made by then still comes.
        spent = journal.turn.halt and journal.turn.halt.reason == "stopped"
        if got[stopped] and not spent:
            self.stopped = True
            journal.stop.pull()

    def _pages_with(self, message: MessageRef) -> tuple[MessageRef, ...]:
        """The page on which the answer begins comes first, since an edit of the question takes its place."""
        others = [page for page in self.journal.run.pages if page != message]
        begins_at = 1 if self.phase.notify else 0  # with `notify`, the steps come before it
        return (message, *others) if self.phase.sent == begins_at else (*others, message)


def _checksum(post: Post) -> int:
    """Of a tool's file with its name, and otherwise 0."""
    file = post.file
    return zlib.crc32(file.data, zlib.crc32(ascii(file.name).encode())) if isinstance(file, Upload) else 0
