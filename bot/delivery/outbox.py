"""A queue of posts, for senders that must not wait for a flood limit, such as handlers."""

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
from bot.store.queue import DAY, Lease, forget_once, length, push
from bot.view.post import Keyboard, Post

MAX_WAITING = 30  # a chat that sends commands faster than it may be answered gets no more replies than this


class Posting(tuple[str | int, ...]):
    """A write that only queues a post, or allows one again. It changes nothing that a chat has stored."""


def post(place: Place, post: Post, *, droppable: bool = True, once: str = "", every: int = DAY) -> Write:
    """Queues a post. With `once`, at most one post of that name is sent in `every` seconds."""
    job = dump(OutboxJob(place, post, language=language.get()))
    cap = MAX_WAITING if droppable else 0
    return Posting(push("outbox", str(place.address), job, cap=cap, once=once, every=every))


def allow_again(once: str) -> Write:
    """Lets the next post of that name be sent, however recent the last one is."""
    return Posting(forget_once(once))


def delete(place: Place, message: MessageRef) -> Write:
    return post(place, Post(replaces=message), droppable=False)


def say(
    place: Place, text: Text | str, buttons: Keyboard = (), reply_to: int = 0, droppable: bool = True
) -> list[Write]:
    """Queues a text of any length. The buttons go under its last message."""
    pages = split(Text() + text)
    return [
        post(place, Post(page, buttons if page is pages[-1] else (), reply_to=reply_to), droppable=droppable)
        for page in pages
    ]


def waiting(place: Place) -> Op[int]:
    return length("outbox", str(place.address))


def notice(place: Place, run: str, post: Post) -> list[Write]:
    """Queues a post that tells of a waiting run, and that becomes its card when the run starts.

    It has a lane of its own, since it waits for spare flood budget and replies should not wait behind it.
    """
    job = dump(OutboxJob(place, post, run))
    return [questions.expect_notice(run), push("outbox", f"notices:{place.address}", job)]


async def deliver(bot: Bot, lease: Lease) -> None:
    """Does one job of the outbox."""
    job = load(OutboxJob, lease.job)
    sender = Sender(bot, lease, job.place)
    language.set(job.language)
    if job.mend and job.post.replaces:
        await _mend(sender, job.post.replaces)
    elif job.notice_for:
        await _deliver_notice(sender, job)
    else:
        await finish_with(sender.send, lease, job.post, Urgency.NOTICE)


async def _deliver_notice(sender: Sender, job: OutboxJob) -> None:
    lease = sender.lease

    async def offer_as_card(sent: MessageRef | None) -> None:
        writes = []
        if sent:
            offer = questions.offer_notice(job.notice_for, sent)
            got = await lease.commit(offer)
            if not got[offer]:  # the run has started meanwhile, with a card of its own
                writes.append(delete(job.place, sent))
        await lease.finish(*writes)

    if await lease.database.read(questions.notice_wanted(job.notice_for)):
        with suppress(Gone):
            await sender.send(lambda: job.post, Urgency.NOTICE, offer_as_card)
            return
    await lease.finish()


async def _mend(sender: Sender, message: MessageRef) -> None:
    """Shows again the page that a run has stored for this message.

    A run stores each page before it shows it. So if the stored page is the same afterwards, it is the newest.
    """
    lease = sender.lease

    async def show(post: Post) -> None:
        await sender.send(lambda: post, Urgency.ANSWER, lambda _: lease.commit())

    shown = None
    with suppress(Gone):
        while True:
            stored = await lease.database.read(conversations.shown(sender.place, message))
            if not stored or stored == shown:
                break
            await show(load(OutboxJob, stored).post)
            shown = stored
    await lease.finish()
