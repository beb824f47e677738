"""What a message in its plain form says, who says it, and whether it is meant for the bot. Pure."""

from collections.abc import Callable
from typing import Any

from telegram import Message, MessageEntity, User
from telegram.constants import MessageAttachmentType, MessageType

from agent.files.attachments import MAX_MEGABYTES
from agent.trust import Trust
from bot.ask import Attachment
from bot.chat import NAME_CHARS, Person
from bot.intake.parsing import MEDIA, UNHEARD, UNPARSED
from bot.language import LANGUAGES, in_language
from bot.view.post import clip

OWN_QUOTE_CHARS = 500  # the bot's own words are usually in the history already
_SPEECH = ("voice", "voice_note", "audio", "video_note", "video")
_CONTENT = {*MessageAttachmentType, "text", "checklist", "giveaway", "giveaway_winners"} - {
    "successful_payment"
}
_DETAILS = {
    "business_connection_id",
    "effect_id",
    "reply_to_story",
    "sender_boost_count",
    "sender_business_bot",
}
_SERVICE = set(MessageType) - _CONTENT - _DETAILS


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
    """Service messages, such as a pin or a new topic, have none. One of an unknown type may."""
    if message.text or message.caption:
        return True
    unparsed = message.api_kwargs.get(UNPARSED, ())
    return not any(getattr(message, name, None) or name in unparsed for name in _SERVICE)


def ephemeral_id(message: Message) -> int:
    """Of a message in a group that only one person and the bot see, and otherwise 0."""
    return int(message.api_kwargs.get("ephemeral_message_id", 0))


def attachments(message: Message) -> tuple[Attachment, ...]:
    """The files that can be read. Only a rich message has more than one."""
    found = (_attachment(message, kind, file) for kind, file in _files(message))
    return tuple(item for item in found if item and not _would_bar_comments(message, item))


def _would_bar_comments(post: Message, item: Attachment) -> bool:
    """Every comment replies to its post, so a file that cannot be read would fail each question there."""
    unheard = item.speech and bool(post.api_kwargs.get(UNHEARD))
    return bool(post.is_automatic_forward) and (unheard or item.size > MAX_MEGABYTES << 20)


def attachment(message: Message) -> Attachment | None:
    return next(iter(attachments(message)), None)


def _files(message: Message) -> list[tuple[str, dict[str, Any]]]:
    if sizes := message.photo or (message.live_photo and message.live_photo.photo):  # from the smallest up
        return [("photo", sizes[-1].to_dict())]
    for kind in (*_SPEECH, "sticker", "animation", "document"):  # Telegram calls a GIF both of the last two
        if file := getattr(message, kind, None):
            return [(kind, file.to_dict())]
    return list(message.api_kwargs.get(MEDIA, ()))


def _attachment(message: Message, kind: str, file: dict[str, Any]) -> Attachment | None:
    moves = kind == "animation" or file.get("is_animated") or file.get("is_video")
    if moves and file.get("mime_type") != "image/gif":
        return None
    name = file.get("file_name") or {"document": "file", "video_note": "voice"}.get(kind, kind)
    own = kind in ("voice", "video_note") and not passed_on(message)
    size, seconds = file.get("file_size", 0), int(file.get("duration", 0))
    return Attachment(file["file_id"], name, size, kind in _SPEECH, seconds, own)


def passed_on(message: Message) -> bool:
    """Whether someone other than its sender wrote it."""
    return bool(message.forward_origin or message.via_bot or message.venue or message.contact)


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
    forwarded = [f"[Forwarded from {_source(message)}]"] if message.forward_origin else []
    return forwarded + _attached(message)


def file_notes(message: Message) -> list[str]:
    """For a model that does not get the message's files."""
    if message.text or message.sticker or not attachment(message):  # its words or its `notes` name them
        return []
    kind, file = _files(message)[0]
    label = "voice note" if kind == "voice" else kind.replace("_", " ")
    return [f"[{label}: {file['file_name']}]" if file.get("file_name") else f"[{label}]"]


def _source(message: Message) -> str:
    origin = message.forward_origin
    source = next(
        filter(None, (getattr(origin, n, None) for n in ("sender_user", "sender_chat", "chat"))), None
    )
    name = getattr(source, "title", None) or getattr(source, "full_name", None)
    return clip(name or str(getattr(origin, "sender_user_name", "?")), NAME_CHARS)


def _attached(message: Message) -> list[str]:
    if at := message.location:
        venue = f", at {message.venue.title}, {message.venue.address}" if message.venue else ""
        return [f"[Shared location (latitude, longitude): {at.latitude:.4f}, {at.longitude:.4f}{venue}]"]
    if message.sticker:
        return [f"[A sticker: {message.sticker.emoji or 'no emoji'}]"]
    if message.dice:
        return [f"[A throw of {message.dice.emoji}: {message.dice.value}]"]
    kinds = [name for name in message.api_kwargs.get(UNPARSED, ()) if name in _CONTENT]
    if not kinds and (message.text or attachment(message)):
        return []
    kind = next(iter(kinds or [name for name in sorted(_CONTENT) if getattr(message, name, None)]), "")
    if kind or message.caption:
        return [f"[Something was attached that you cannot open: {kind.replace('_', ' ') or 'unknown type'}.]"]
    return []


def topic(message: Message) -> int:
    """A thread id is also set on ordinary reply threads, which are not conversations."""
    return (message.is_topic_message and message.message_thread_id) or 0


def thread(message: Message) -> int:
    """What to reply to, so as to show under the same channel post as this message.

    Deeper in a thread nothing tells a post from any other first message, whose author every reply to it
    would notify. There the message itself serves.
    """
    if message.is_topic_message or not message.message_thread_id:
        return 0
    if (target := replied(message)) and target.message_id == message.message_thread_id:
        return target.message_id if target.is_automatic_forward else 0
    return message.message_id or message.message_thread_id


def replied(message: Message) -> Message | None:
    """Telegram attaches a topic's first message to all that replies to nothing. One from afar has id 0."""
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
            mine = not target or _names(entity, text, me)
            return name if mine else "", words(message, me)[len(text) :].strip()
    return None


def _names(entity: MessageEntity, text: str, me: User) -> bool:
    if entity.user:
        return entity.user.id == me.id
    may_name = entity.type in (entity.MENTION, entity.BOT_COMMAND)
    return may_name and text.partition("@")[2].lower() == (me.username or "").lower()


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
        if entity.type != entity.BOT_COMMAND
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
    whole = quote.text if quote else ""
    if target and message.external_reply:  # whose words come only as a quote
        whole = "\n".join([*_attached(target), whole or words(target, me)]).strip()
        return f"[In reply to {_source(target)}, in another chat or topic: {whole or '(no text)'}]"
    if target and not whole:
        whole = "\n".join([*notes(target), words(target, me)]).strip()
    elif target and quote:
        # A quote carries no links of its own, so those of the selected part come from the original.
        end = quote.position + len(quote.text.encode("utf-16-le")) // 2
        links = [
            e.url
            for e in _entities(target)
            if e.url and e.offset < end and e.offset + e.length > quote.position
        ]
        whole = " ".join([quote.text, *(f"({link})" for link in links)])
    if not whole:
        return ""
    if written_by(target, me):
        return f"[In reply to your message: {clip(whole, OWN_QUOTE_CHARS)}]"
    writer = author(target) if target else None
    return f"[In reply to {writer.name if writer else 'a message'}: {whole}]"
