"""Messages from those who must not wait for a flood limit, such as handlers. Each is a job."""

from contextlib import suppress

from telegram import Bot

from bot.chat import MessageRef, Place
from bot.delivery.calls import Gone
from bot.delivery.letter import LETTER, Letter
from bot.delivery.sender import Sender
from bot.store import conversations, questions
from bot.store.database import Command, Query
from bot.store.pacing import Urgency
from bot.store.queue import DAY, Lease, length, push
from bot.view.post import Keyboard, Post
from bot.view.text import Text, split

MAX_WAITING = 30  # a chat that sends commands faster than it may be answered gets no more replies than this


def _push(lane: str, letter: Letter, cap: int, once: str = "", every: int = DAY) -> Command:
    return push("outbox", lane, letter.dump(), cap=cap, once=once, every=every)


def post(place: Place, post: Post, *, droppable: bool = True, once: str = "", every: int = DAY) -> Command:
    """With `once`, at most one post of that name is sent in `every` seconds."""
    return _push(str(place.address), Letter(place, post), MAX_WAITING if droppable else 0, once, every)


def say(
    place: Place, text: Text | str, buttons: Keyboard = (), reply_to: int = 0, droppable: bool = True
) -> list[Command]:
    """A text of any length. The buttons go under its last message."""
    pages = split(Text() + text)
    return [
        post(place, Post(page, buttons if page is pages[-1] else (), reply_to=reply_to), droppable=droppable)
        for page in pages
    ]


def waiting(place: Place) -> Query[int]:
    return length("outbox", str(place.address))


def notice(place: Place, run: str, post: Post) -> list[Command]:
    """In a lane of its own, since it waits for spare budget and replies should not wait behind it."""
    return [questions.expect_notice(run), _push(f"notices:{place.address}", Letter(place, post, run), 0)]


async def deliver(bot: Bot, lease: Lease) -> None:
    letter = LETTER.validate_json(lease.job)
    sender = Sender(bot, lease, letter.place)
    if letter.mend and letter.post.replaces:
        await _mend(sender, letter.post.replaces)
        return
    if not letter.notice_for:
        await sender.finish_with(letter.post, Urgency.NOTICE)
        return

    async def record(sent: MessageRef | None) -> None:
        taken = sent and (await lease.commit(questions.offer_notice(letter.notice_for, sent)))[0]
        await lease.finish(*([] if taken else [post(letter.place, Post(replaces=sent), droppable=False)]))

    if await lease.database.read(questions.notice_wanted(letter.notice_for)):
        with suppress(Gone):
            await sender.send(lambda: letter.post, Urgency.NOTICE, record)
            return
    await lease.finish()


async def _mend(sender: Sender, message: MessageRef) -> None:
    """A run keeps each page before it shows it, so if the page is the same afterwards, it is the newest."""
    database, query, shown = sender.lease.database, conversations.shown(sender.place, message), None
    with suppress(Gone):
        while (kept := await database.read(query)) and kept != shown:
            post, shown = LETTER.validate_json(kept).post, kept
            await sender.send(lambda: post, Urgency.ANSWER, lambda _: sender.lease.commit())  # noqa: B023
    await sender.lease.finish()
