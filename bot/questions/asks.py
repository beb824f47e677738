"""From one message to an ask, and onto its conversation's lane."""

from collections.abc import Sequence
from dataclasses import replace

from telegram import Message

from agent.citations import Quoted
from agent.trust import mixed
from bot import intents
from bot.ask import Ask, Attachment, Content
from bot.delivery import outbox
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming
from bot.language import t
from bot.markdown.text import Text
from bot.store import questions
from bot.store.questions import MAX_PENDING_A_CHAT, Pending
from bot.view import card
from bot.view.post import Post

MAX_PENDING_A_MEMBER = 10  # in a group, so that one person cannot fill its queue


def prompt() -> str:
    return t("What is your question?")


def files_of(message: Message) -> tuple[Attachment, ...]:
    return tuple(replace(item, message_id=message.message_id) for item in reading.attachments(message))


def with_notes(message: Message, text: str) -> str:
    """With the lines that tell the model of a forward, a location and the like."""
    return "\n".join(filter(None, [*reading.notes(message), text]))


def plain(incoming: Incoming, text: str) -> Ask:
    """Of the message alone."""
    message = incoming.message
    content = Content(text)
    if reading.passed_on(message):
        content = Content(text, typed="\n", trust=reading.trust(message, incoming.runtime.bot.bot))
    run = str(incoming.update.update_id)
    ask = Ask(run, incoming.place, incoming.person, content, message.date.timestamp(), message.message_id)
    return _quoting(ask, message, text, files_of(message))


def whole(incoming: Incoming, text: str) -> Ask:
    """With the words and the file of what it replies to."""
    message = incoming.message
    me = incoming.runtime.bot.bot
    ask = plain(incoming, with_notes(message, text))
    quotation = "" if reading.answers(message, me, prompt) else reading.quotation(message, me)
    target = reading.replied(message)
    files: list[Attachment] = []
    if target:
        of_a_post = bool(target.is_automatic_forward)
        files = [replace(item, own=False, of_a_post=of_a_post) for item in files_of(target)]
        ask = _quoting(ask, target, "" if reading.written_by(target, me) else quotation, files)
    if not quotation and not files:
        return ask
    return ask.saying(
        text=f"{quotation}\n{ask.content.text}".strip(),
        typed=ask.content.own_words,
        trust=mixed(ask.content.trust, reading.trust(target, me)),
    )


def _quoting(ask: Ask, message: Message, text: str, files: Sequence[Attachment]) -> Ask:
    """Adds a message's files, and notes whose they and `text` are, to be erased with that person."""
    people = [reading.author(message), getattr(message.forward_origin, "sender_user", None)]
    others = [] if ask.place.private else [who.id for who in people if who and who.id != ask.author.id]
    quoted = [Quoted(text.strip(), who) for who in others if text.strip()]
    sent = [replace(item, sender=others[0] if others else 0) for item in files]
    return ask.saying(attachments=(*sent, *ask.content.attachments), quoted=(*ask.content.quoted, *quoted))


def enqueue(incoming: Incoming, ask: Ask, pending: list[Pending]) -> None:
    """A question with others ahead of it gets a notice. A remark or an edit shows on its question's card."""
    place = ask.place
    own = sum(other.author == ask.author.id for other in pending)
    if len(pending) >= MAX_PENDING_A_CHAT or (own >= MAX_PENDING_A_MEMBER and not place.private):
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    ahead = sum(other.topic == place.topic for other in pending)
    follows_up = ask.amended_message or isinstance(ask.intent, intents.Remark | intents.Answer)
    if ahead and not follows_up:
        text = Text("⏳ " + t("Waiting. Questions ahead of this one: {count}", count=ahead))
        post = Post(text, card.stop_button(ask.run), reply_to=ask.message_id)
        incoming.write(*outbox.notice(place, ask.run, post))
    incoming.write(*questions.enqueue(ask))
