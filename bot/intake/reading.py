"""What a Telegram message says, who says it, and whether it is meant for the bot. Pure."""

from collections.abc import Callable

from telegram import Message, MessageEntity, User

from agent.trust import Trust
from bot.chat import NAME_CHARS, Person
from bot.jobs import Attachment
from bot.language import LANGUAGES, in_language
from bot.view.post import clip

OWN_QUOTE_CHARS = 500  # the bot's own words are usually in the history already


def base_language(tag: str | None) -> str:
    """zh for zh-hans, pt for pt-br, and empty where Telegram names none."""
    return (tag or "").partition("-")[0].lower()


def person(user: User) -> Person:
    return Person(user.id, clip(user.full_name, NAME_CHARS), base_language(user.language_code))


def author(message: Message) -> Person | None:
    """Those who write as a chat all share one `from`, so the chat is what tells them apart."""
    if chat := message.sender_chat:
        return Person(
            chat.id, clip(message.author_signature or chat.effective_name or "?", NAME_CHARS), language=""
        )
    return person(message.from_user) if message.from_user else None


def from_a_person(message: Message) -> bool:
    if message.sender_chat:
        return not message.is_automatic_forward
    return message.from_user is not None and not message.from_user.is_bot


def has_content(message: Message) -> bool:
    """Service messages, such as a pin or a new topic, have none."""
    return bool(message.text or message.effective_attachment)


def attachment(message: Message) -> Attachment | None:
    if sound := message.voice or message.audio or message.video_note:
        name, length = getattr(sound, "file_name", None) or "voice", sound.to_dict()["duration"]
        own = not (message.audio or passed_on(message))
        return Attachment(sound.file_id, name, sound.file_size or 0, True, int(length), own)
    if message.photo:  # its sizes, from the smallest up
        return Attachment(message.photo[-1].file_id, "photo", message.photo[-1].file_size or 0)
    if (file := message.document) and not message.animation:  # Telegram calls a GIF both
        return Attachment(file.file_id, file.file_name or "file", file.file_size or 0)
    return None


def passed_on(message: Message) -> bool:
    """Whether someone other than its sender wrote it."""
    return bool(message.forward_origin or message.via_bot or message.venue)


def trust(message: Message | None, me: User) -> Trust:
    """Of a message that the asker did not write. The bot's words, or what may be, vouch for no address."""
    if not message:
        return "outside"
    if written_by(message, me):
        return "unknown"
    writer = getattr(message.forward_origin, "sender_user", None) or message.via_bot
    return "outside" if writer and writer.id == me.id else "reader"


def notes(message: Message) -> list[str]:
    """What the model should know of a message beside its words and its file."""
    found = []
    if origin := message.forward_origin:
        source = next(
            filter(None, (getattr(origin, n, None) for n in ("sender_user", "sender_chat", "chat"))), None
        )
        name = getattr(source, "title", None) or getattr(source, "full_name", None)
        found.append(f"[Forwarded from {clip(name or getattr(origin, 'sender_user_name', '?'), 64)}]")
    if at := message.location:
        venue = f", at {message.venue.title}, {message.venue.address}" if message.venue else ""
        found.append(f"[Shared location (latitude, longitude): {at.latitude:.4f}, {at.longitude:.4f}{venue}]")
    elif message.effective_attachment and not attachment(message):
        found.append("[Something was attached that you cannot open, such as a video.]")
    return found


def topic(message: Message) -> int:
    """A thread id is also set on ordinary reply threads, which are not conversations."""
    return (message.is_topic_message and message.message_thread_id) or 0


def replied(message: Message) -> Message | None:
    """Telegram attaches a topic's first message to all that replies to nothing."""
    target = message.reply_to_message
    return target if target and not target.forum_topic_created else None


def written_by(message: Message | None, user: User) -> bool:
    return bool(message and message.from_user and message.from_user.id == user.id)


def answers(message: Message, me: User, prompt: Callable[[], str]) -> bool:
    """The prompt may have been for someone else, or sent before a change of language."""
    target, wordings = replied(message), (in_language(code, prompt) for code in LANGUAGES)
    return target is not None and written_by(target, me) and (target.text or "") in wordings


def _entities(message: Message) -> dict[MessageEntity, str]:
    return message.parse_entities() if message.text else message.parse_caption_entities()


def command(message: Message, me: User) -> tuple[str, str] | None:
    """The command that a message starts with, and the text after it. Another bot's has the name ""."""
    for entity, text in _entities(message).items():
        if entity.type == entity.BOT_COMMAND and entity.offset == 0 and not message.forward_origin:
            name, _, target = text[1:].lower().partition("@")
            mine = target in ("", (me.username or "").lower())
            return name if mine else "", words(message, me)[len(text) :].strip()
    return None


def _names(entity: MessageEntity, text: str, me: User) -> bool:
    if entity.type == entity.MENTION:
        return text[1:].lower() == (me.username or "").lower()
    return entity.user is not None and entity.user.id == me.id


def addressed(message: Message, me: User) -> bool:
    if message.chat.type == message.chat.PRIVATE:
        return True
    mentioned = any(_names(entity, text, me) for entity, text in _entities(message).items())
    return written_by(replied(message), me) or (mentioned and not message.forward_origin)


def words(message: Message, me: User) -> str:
    """The text or caption, with hidden links spelled out, and without the bot's name at either end."""
    whole = message.text or message.caption or ""
    length = len(whole.encode("utf-16-le")) // 2
    marked = [
        (entity, _names(entity, text, me) and entity.offset in (0, length - entity.length))
        for entity, text in _entities(message).items()
    ]
    return _spelled_out(whole, marked)


def _spelled_out(text: str, entities: list[tuple[MessageEntity, bool]]) -> str:
    units, pieces, position = text.encode("utf-16-le"), [], 0
    for entity, left_out in sorted(entities, key=lambda pair: pair[0].offset + pair[0].length):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if left_out:
            pieces.append(units[position:start])
        elif entity.url:
            pieces += [units[position:end], f" ({entity.url})".encode("utf-16-le")]
        else:
            continue
        position = end
    return b"".join([*pieces, units[position:]]).decode("utf-16-le").strip()


def quotation(message: Message, me: User) -> str:
    """What the message replies to, or the part of it that was selected, worded for the model."""
    target, quote = replied(message), message.quote
    whole = "\n".join([*notes(target), words(target, me)]).strip() if target else ""
    if quote and target:
        # A quote carries no links of its own, so those of the selected part come from the original.
        end = quote.position + len(quote.text.encode("utf-16-le")) // 2
        links = [
            e.url
            for e in _entities(target)
            if e.url and e.offset < end and e.offset + e.length > quote.position
        ]
        whole = " ".join([quote.text, *(f"({link})" for link in links)])
    elif quote:
        whole = quote.text
    if not whole:
        return ""
    if written_by(target, me):
        return f"[In reply to your message: {clip(whole, OWN_QUOTE_CHARS)}]"
    writer = author(target) if target else None
    return f"[In reply to {writer.name if writer else 'a message'}: {whole}]"
