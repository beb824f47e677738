"""From messages to a question on the turn queue.

An album, a split paste and a comment with forwards are each several messages. Every one is queued as a job
at once, so none can be lost, and names its series; the turn then takes in the jobs of its own series.
"""

import time
from dataclasses import dataclass, replace

from telegram import Message

from agent.trust import mixed
from bot.access import Right, Role
from bot.delivery import outbox
from bot.feature import Command, Erasure, Feature, OnPress
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Ask, Attachment
from bot.language import t
from bot.run import state
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Op, Write, dump, load, records
from bot.store.questions import MAX_PENDING_A_CHAT, Pending
from bot.view import card
from bot.view.post import Post
from bot.view.text import MAX_UNITS, Text

MAX_PENDING_A_MEMBER = 10  # in a group, so that one person cannot fill its queue
MAX_PARTS = 101  # a comment, and as many forwards as a client sends at once
QUIET_SECONDS = 0.8
JOIN_SECONDS = 2
# Clients cut a paste at a break in a message's second half; only a nearly full one is worth waiting after.
MAYBE_CUT, SURELY_CUT = MAX_UNITS // 2, 4000


@dataclass(frozen=True, slots=True)
class Series:
    """A person's latest question, as far as is needed to tell whether their next message goes on with it."""

    run: str
    parts: int
    at: float
    album: str
    open_ended: bool
    joint: str


async def ask(incoming: Incoming, text: str) -> None:
    """For /ask, which begins a question unless it is the caption of an album that has begun one."""
    if incoming.message.media_group_id:
        await take(incoming)
    else:
        await _begin(incoming, text, await incoming.read(questions.pending(incoming.place)))


async def take(incoming: Incoming) -> bool:
    """Whether a message that is no command was a question, or a further part of one."""
    message, place, text = incoming.message, incoming.place, incoming.text
    latest = Op([("HGET", f"series:{place.key}", incoming.person.id)], lambda got: got and load(Series, got))
    got = await incoming.gather(latest, pending := questions.pending(place))
    if (series := got[latest]) and _goes_on(series, message):
        part = _job(incoming, series.joint + _told(message, text))
        part = replace(part, series=series.run, more_until=time.time() + QUIET_SECONDS)
        incoming.write(*questions.add_part(part), *_remember(incoming, series.run, series.parts + 1))
    elif incoming.for_me:
        await _begin(incoming, text, got[pending])
    else:
        if message.media_group_id and (item := reading.attachment(message)):
            # The caption, which says whether the album is meant for the bot, may be on a later item.
            key, kept = f"albums:{place.key}", dump((message.media_group_id, item))
            incoming.write(("RPUSH", key, kept), ("LTRIM", key, -100, -1), ("EXPIRE", key, 600))
        return False
    return True


async def retry(incoming: Incoming, _: str) -> None:
    """Whose question it is shows only when its turn comes, so the right is checked then."""
    job = replace(_job(incoming, ""), retry=True)
    _enqueue(incoming, job, await incoming.read(questions.pending(incoming.place)))


async def revive(incoming: Incoming, run: str) -> None:
    got = await incoming.gather(
        held := questions.held(incoming.place), pending := questions.pending(incoming.place)
    )
    if not (job := next((ask for ask in got[held] if ask.run == run), None)):
        raise stale()
    await incoming.require(Right.MANAGE, job.author.id)
    _enqueue(incoming, replace(job, asked_at=time.time(), series=""), got[pending])
    incoming.write(questions.unhold(incoming.place, run))
    incoming.reply(t("I will answer it now."))


async def carry_on(incoming: Incoming, run_name: str) -> None:
    """Continue. Only the last turn can go on, so a question or a press that is waiting makes it stale."""
    place = incoming.place
    got = await incoming.gather(runs := state.runs(place), pending := questions.pending(place))
    run, others = got[runs].get(run_name), [other for other in got[pending] if other.run != run_name]
    if not run or run.outcome != state.Done(may_continue=True) or any(o.topic == place.topic for o in others):
        raise stale()
    if (old := run.ask).author.id < 0:  # asked in a chat's name, which no press carries
        await incoming.require(Right.MANAGE, old.author.id)
    elif incoming.person.id != old.author.id:
        raise Declined(t("Only the person who asked can continue."))
    job = Ask(str(incoming.update.update_id), place, incoming.person, old.text, time.time(), old.message_id)
    job = replace(
        job, attachments=old.attachments, earlier=old.earlier, continues=old.run, origin=old.first_run
    )
    _enqueue(incoming, replace(job, typed=old.typed, trust=old.trust, first_asker=old.owner), others)


async def _begin(incoming: Incoming, text: str, pending: list[Pending]) -> None:
    message, me, place = incoming.message, incoming.runtime.bot.bot, incoming.place
    quotation = "" if reading.answers(message, me, _prompt) else reading.quotation(message, me)
    job, target = _job(incoming, _told(message, text)), reading.replied(message)
    if quotation or (target and reading.attachment(target)):
        trust = mixed(job.trust, reading.trust(target, me))
        job = replace(job, text=f"{quotation}\n{job.text}".strip(), typed=job.own_words, trust=trust)
    if not (text or job.attachments or message.text or message.location):
        if place.private:
            sorry = Text(t("I can read text, voice, photos, documents and locations, but not this."))
            once = f"unusable:{place.chat}:{message.media_group_id}" if message.media_group_id else ""
            incoming.write(outbox.post(place, Post(sorry, reply_to=message.message_id), once=once, every=600))
        return
    if target and (item := reading.attachment(target)):
        job = replace(job, attachments=(replace(item, own=False), *job.attachments))
    if message.media_group_id and not place.private:
        kept = await incoming.read(records(tuple[str, Attachment], ("LRANGE", f"albums:{place.key}", 0, -1)))
        earlier = tuple(item for album, item in kept if album == message.media_group_id)
        job = replace(job, attachments=earlier + job.attachments)
    if not job.text and not job.attachments:
        incoming.prompt(_prompt())
        return
    if message.media_group_id or message.forward_origin or Text(message.text or "").units >= SURELY_CUT:
        job = replace(job, more_until=time.time() + QUIET_SECONDS)
    _enqueue(incoming, job, pending)
    incoming.write(*_remember(incoming, job.run, 1))


def _prompt() -> str:
    return t("What is your question?")


def _told(message: Message, text: str) -> str:
    return "\n".join(filter(None, [*reading.notes(message), text]))


def _job(incoming: Incoming, text: str) -> Ask:
    message, run = incoming.message, str(incoming.update.update_id)
    job = Ask(run, incoming.place, incoming.person, text, message.date.timestamp(), message.message_id)
    if reading.passed_on(message):
        job = replace(job, typed="\n", trust=reading.trust(message, incoming.runtime.bot.bot))
    return replace(job, attachments=(item,)) if (item := reading.attachment(message)) else job


def _goes_on(series: Series, message: Message) -> bool:
    if series.parts >= MAX_PARTS:
        return False
    soon = message.date.timestamp() - series.at <= JOIN_SECONDS
    return series.album == (message.media_group_id or "none") or (
        soon and (series.open_ended or message.forward_origin is not None)
    )


def _remember(incoming: Incoming, run: str, parts: int) -> list[Write]:
    message = incoming.message
    units = Text(message.text or "").units
    open_ended = units >= MAYBE_CUT or message.forward_origin is not None
    joint = "" if units >= MAX_UNITS and not message.forward_origin else "\n"  # a full one may end mid-word
    series = Series(run, parts, message.date.timestamp(), message.media_group_id or "", open_ended, joint)
    key = f"series:{incoming.place.key}"
    return [("HSET", key, incoming.person.id, dump(series)), ("EXPIRE", key, 3600)]


def _enqueue(incoming: Incoming, job: Ask, pending: list[Pending]) -> None:
    place = job.place
    own = sum(other.author == job.author.id for other in pending)
    if len(pending) >= MAX_PENDING_A_CHAT or (own >= MAX_PENDING_A_MEMBER and not place.private):
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    if ahead := sum(other.topic == place.topic for other in pending):
        text = Text("⏳ " + t("Waiting. Questions ahead of this one: {count}", count=ahead))
        post = Post(text, card.stop_button(job.run), reply_to=job.message_id)
        incoming.write(*outbox.notice(place, job.run, post))
    incoming.write(*questions.enqueue(job))


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    held = await database.read(questions.held(erasure.place)) if erasure.reach == "person" else []
    return [questions.unhold(erasure.place, ask.run) for ask in held if ask.author.id == erasure.person]


FEATURE = Feature(
    commands=[
        Command("ask", ask, "Ask a question", "QUESTION", menu=Role.MEMBER),
        Command("retry", retry, "Answer the last question again", menu=Role.MEMBER),
    ],
    buttons=[OnPress(r"revive:([\w-]+)", revive), OnPress(r"continue:([\w-]+)", carry_on)],
    on_message=take,
    keys={
        "held:CONV": "questions that were too old to answer unasked; 100, for 7 days",
        "series:CONV": "how each person's latest question may go on; an hour after the last",
        "albums:CONV": "files whose caption may be yet to come; 100, 10 minutes after the last",
    },
    erase=erase,
)
