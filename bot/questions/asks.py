"""From one message to an ask, and onto its conversation's lane."""

from collections.abc import Sequence
from dataclasses import replace

from telegram import Message

from agent.citations import Quoted
from agent.trust import mixed
from bot.delivery import outbox
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming
from bot.jobs import Ask, Attachment
from bot.language import t
from bot.markdown.text import Text
from bot.store import questions
from bot.store.questions import MAX_PENDING_A_CHAT, Pending
from bot.view import card
from bot.view.post import Post

MAX_PENDING_A_MEMBER = 10  # in a group, so that one person cannot fill its queue
WITH_POSTS_FILE = "[With the file of the channel's post {}]"


def prompt() -> str:
    return t("What is your question?")


def files_of(message: Message) -> tuple[Attachment, ...]:
    return tuple(replace(item, message_id=message.message_id) for item in reading.attachments(message))


def told(message: Message, text: str) -> str:
    return "\n".join(filter(None, [*reading.notes(message), text]))


def plain(incoming: Incoming, text: str) -> Ask:
    message, run = incoming.message, str(incoming.update.update_id)
    job = Ask(run, incoming.place, incoming.person, text, message.date.timestamp(), message.message_id)
    if reading.passed_on(message):
        job = replace(job, typed="\n", trust=reading.trust(message, incoming.runtime.bot.bot))
    return _quoting(job, message, text, files_of(message))


def _quoting(job: Ask, message: Message, text: str, files: Sequence[Attachment]) -> Ask:
    """Adds a message's files, and notes whose they and `text` are, so that they go with that person."""
    people = [reading.author(message), getattr(message.forward_origin, "sender_user", None)]
    others = [who.id for who in people if who and who.id != job.author.id and not job.place.private]
    quoted = (Quoted(text.strip(), who) for who in others if text.strip())
    sent = (replace(item, sender=others[0] if others else 0) for item in files)
    return replace(job, attachments=(*sent, *job.attachments), quoted=(*job.quoted, *quoted))


def whole(incoming: Incoming, text: str) -> Ask:
    """With the words and the file of what it replies to."""
    message, me = incoming.message, incoming.runtime.bot.bot
    quotation = "" if reading.answers(message, me, prompt) else reading.quotation(message, me)
    job, target = plain(incoming, told(message, text)), reading.replied(message)
    theirs = [replace(item, own=False) for item in files_of(target)] if target else []
    if target:
        job = _quoting(job, target, "" if reading.written_by(target, me) else quotation, theirs)
    if theirs and target and target.is_automatic_forward:
        quotation = f"{quotation}\n{WITH_POSTS_FILE.format(target.message_id)}"
    if quotation or theirs:
        trust = mixed(job.trust, reading.trust(target, me))
        job = replace(job, text=f"{quotation}\n{job.text}".strip(), typed=job.own_words, trust=trust)
    return job


def enqueue(incoming: Incoming, job: Ask, pending: list[Pending]) -> None:
    """A remark or an edit gets no notice, since it shows on its question's card."""
    place = job.place
    own = sum(other.author == job.author.id for other in pending)
    if len(pending) >= MAX_PENDING_A_CHAT or (own >= MAX_PENDING_A_MEMBER and not place.private):
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    if (ahead := sum(other.topic == place.topic for other in pending)) and not (job.steers or job.edits):
        text = Text("⏳ " + t("Waiting. Questions ahead of this one: {count}", count=ahead))
        post = Post(text, card.stop_button(job.run), reply_to=job.message_id)
        incoming.write(*outbox.notice(place, job.run, post))
    incoming.write(*questions.enqueue(job))
