"""Messages from those who must not wait for a flood limit, such as handlers. Each is a job."""

from contextlib import suppress

from telegram import Bot

from bot.chat import MessageRef, Place
from bot.delivery.calls import Gone
from bot.delivery.sender import OutboxJob, Sender, finish_with
from bot.language import language
from bot.markdown.text import Text, split
from bot.records import dump, load
from bot.store import conversations, questions
from bot.store.ops import Op, Write
from bot.store.pacing import Urgency
from bot.store.queue import DAY, Lease, length, push
from bot.view.post import Keyboard, Post

MAX_WAITING = 30  # a chat that sends commands faster than it may be answered gets no more replies than this


def post(place: Place, post: Post, *, droppable: bool = True, once: str = "", every: int = DAY) -> Write:
    """With `once`, at most one post of that name is sent in `every` seconds."""
    job, cap = dump(OutboxJob(place, post, language=language.get())), MAX_WAITING if droppable else 0
    return push("outbox", str(place.address), job, cap=cap, once=once, every=every)


def delete(place: Place, message: MessageRef) -> Write:
    return post(place, Post(replaces=message), droppable=False)


def say(
    place: Place, text: Text | str, buttons: Keyboard = (), reply_to: int = 0, droppable: bool = True
) -> list[Write]:
    """A text of any length. The buttons go under its last message."""
    pages = split(Text() + text)
    return [
        post(place, Post(page, buttons if page is pages[-1] else (), reply_to=reply_to), droppable=droppable)
        for page in pages
    ]


def waiting(place: Place) -> Op[int]:
    return length("outbox", str(place.address))


def notice(place: Place, run: str, post: Post) -> list[Write]:
    """In a lane of its own, since it waits for spare budget and replies should not wait behind it."""
    job = dump(OutboxJob(place, post, run))
    return [questions.expect_notice(run), push("outbox", f"notices:{place.address}", job)]


async def deliver(bot: Bot, lease: Lease) -> None:
    job = load(OutboxJob, lease.job)
    sender = Sender(bot, lease, job.place)
    language.set(job.language)
    if job.mend and job.post.replaces:
        await _mend(sender, job.post.replaces)
        return
    if not job.notice_for:
        await finish_with(sender.send, lease, job.post, Urgency.NOTICE)
        return

    async def record(sent: MessageRef | None) -> None:
        taken = sent and (await lease.commit(offer := questions.offer_notice(job.notice_for, sent)))[offer]
        await lease.finish(*([] if taken or not sent else [delete(job.place, sent)]))

    if await lease.database.read(questions.notice_wanted(job.notice_for)):
        with suppress(Gone):
            await sender.send(lambda: job.post, Urgency.NOTICE, record)
            return
    await lease.finish()


async def _mend(sender: Sender, message: MessageRef) -> None:
    """A run keeps each page before it shows it, so if the page is the same afterwards, it is the newest."""
    database, query, shown = sender.lease.database, conversations.shown(sender.place, message), None
    with suppress(Gone):
        while (kept := await database.read(query)) and kept != shown:
            post, shown = load(OutboxJob, kept).post, kept
            await sender.send(lambda: post, Urgency.ANSWER, lambda _: sender.lease.commit())  # noqa: B023
    await sender.lease.finish()
