"""A run's Delivering phase. Each post is recorded as it goes out, so a crash repeats none."""

import logging
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from agent import Agent
from bot.chat import MessageRef, Place
from bot.delivery.calls import Gone, Unfit
from bot.delivery.sender import Record, Sender
from bot.jobs import Decide
from bot.language import t
from bot.markdown.text import Text
from bot.run.journal import Journal
from bot.run.state import Delivering, Done, Waiting
from bot.run.surface import Surface, look_of
from bot.store import questions
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.view.post import Post, Upload

log = logging.getLogger(__name__)

# `Delivering.sent` goes on from here once the pages are out. A change of language or options since a crash
# may change their number, and that must neither skip nor repeat a file.
AFTER_PAGES = 1_000_000
MAX_FILES_KNOWN = 60


async def deliver(journal: Journal, agent: Agent, surface: Surface) -> None:
    phase = journal.run.phase
    assert isinstance(phase, Delivering)
    surface.slot_taken_at = journal.slot_taken_at
    # With no card, there is nothing to notify beside; that must hold once a page has become the card.
    delivery = _Delivery(
        journal, agent, surface, replace(phase, notify=phase.notify and bool(journal.run.card))
    )
    try:
        await delivery.send_all()
    except Gone as refusal:
        log.info("The ending cannot be delivered: %s", refusal)
        journal.stop.pull()
    if not journal.lease.ended:
        closing = await delivery.closing()
        await journal.lease.finish(*journal.advance(phase.then), *closing)


@dataclass
class _Delivery:
    journal: Journal
    agent: Agent
    surface: Surface
    phase: Delivering
    stopped: bool = False

    async def send_all(self) -> None:
        journal, at = self.journal, self.phase.sent
        pages = self.surface.ending(journal.turn, look_of(journal, self.agent), journal.run, self.phase)
        hooks = [f.more_posts for f in journal.features if f.more_posts and any(p.text for p in pages)]
        more = [post for hook in hooks for post in await hook(journal)]
        if self.phase.then == Done(gave_way=True):
            pages = []
        while pages and at < AFTER_PAGES and not journal.lease.ended:
            while at >= len(pages) and (instead := pages[-1].instead):
                pages += instead(journal.run.card)
            at = min(at, len(pages) - 1)  # the last page at least, as it has the buttons
            page, later = pages[at], pages[at + 1 :]
            # After a wait, the run goes on where the buttons are.
            is_card = not page.file and all(post.file for post in later)
            try:
                await self._send(page, at + 1 if later else AFTER_PAGES, not (later or more), is_card)
            except Unfit:
                at += 1
            else:
                at = self.phase.sent
        for number, post in list(enumerate(more, 1))[max(at - AFTER_PAGES, 0) :]:
            if not journal.lease.ended:
                await self._send(post, AFTER_PAGES + number, number == len(more), False)

    async def closing(self) -> list[Write]:
        journal, run = self.journal, self.journal.run
        writes = [w for f in journal.features if f.on_end for w in await f.on_end(journal, self.agent)]
        if self.stopped and isinstance(self.phase.then, Waiting):  # it ends as any wait does
            decision = Decide(run.ask.run, run.ask.place, run.pauses, "stopped")
            writes.append(questions.push_turn(run.ask.place, decision))
        return writes

    async def _send(self, post: Post, sent: int, last: bool, is_card: bool) -> None:
        """The last post is recorded with the job's end."""
        if self.stopped and not isinstance(self.phase.then, Waiting):
            post, last, is_card = Post(Text("⏹ " + t("Stopped, so the rest was not sent."))), True, False
        file = _checksum(post)
        record: Record = partial(self._record, sent, await self.closing() if last else None, is_card, file)
        if file in self.journal.run.files:
            await record(None)
            return
        if not post.only_for:
            await self.surface.send(lambda: post, Urgency.ANSWER, record)
            return
        sender = Sender(
            self.journal.caller.runtime.bot, self.journal.lease, Place.private_chat(post.only_for)
        )
        with suppress(Gone):  # they have no chat with the bot, and were told what to do then
            await sender.send(lambda: post, Urgency.ANSWER, record)
            return
        await record(None)

    async def _record(
        self, sent: int, closing: list[Write] | None, is_card: bool, file: int, message: MessageRef | None
    ) -> None:
        journal, ask = self.journal, self.journal.run.ask
        pages, card = journal.run.pages, message if is_card else journal.run.card
        if message and sent <= AFTER_PAGES:  # an edit of the question replaces these, and leaves tools' files
            others = tuple(page for page in pages if page != message)
            first = self.phase.sent == self.phase.notify  # with `notify`, the steps come before it
            pages = (message, *others) if first else (*others, message)
        files = (*journal.run.files, file)[-MAX_FILES_KNOWN:] if message and file else journal.run.files
        self.phase, shown = replace(self.phase, sent=sent), {"card": card, "pages": pages, "files": files}
        if closing is not None:
            await journal.lease.finish(*journal.advance(self.phase.then, **shown), *closing)
            return
        stopped = questions.stopped(ask.place, ask.run)
        got = await journal.lease.commit(*journal.advance(self.phase, **shown), stopped)
        # A Stop that ended the run is spent: what the run had made by then still comes.
        if got[stopped] and not (journal.turn.halt and journal.turn.halt.reason == "stopped"):
            self.stopped = True
            journal.stop.pull()


def _checksum(post: Post) -> int:
    """Of a tool's file with its name, and otherwise 0."""
    file = post.file
    return zlib.crc32(file.data, zlib.crc32(ascii(file.name).encode())) if isinstance(file, Upload) else 0
