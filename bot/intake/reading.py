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
_CONTENT = {*MessageAttachmentType, "text", "checklist", "giveaway", "giveaway_winners"}
_CONTENT -= {"successful_payment"}
_DETAILS = {
    "business_connection_id",
    "effect_id",
    "reply_to_story",
    "sender_boost_count",
    "sender_business_bot",
}
_SERVICE = set(MessageType) - _CONTENT - _DETAILS


def base_language(tag: str | None) -> str:
    """Returns zh for zh-hans, pt for pt-br, and an empty code where Telegram names none."""
    return (tag or "").partition("-")[0].lower()


def person(user: User) -> Person:
    return Person(user.id, clip(user.full_name, NAME_CHARS), base_language(user.language_code))


def author(message: Message) -> Person | None:
    """Those who write as a chat all share one `from`, so the chat is what tells them apart."""
    if chat := message.sender_chat:
        name = message.author_signature or chat.effective_name or "?"
        return Person(chat.id, clip(name, NAME_CHARS), language="")
    return person(message.from_user) if message.from_user else None


def from_a_person(message: Message) -> bool:
    if message.sender_chat:
        return not message.is_automatic_forward
    return message.from_user is not None and not message.from_user.is_bot


def has_content(message: Message) -> bool:
    """False for a service message, such as a pin or a new topic.

    Telegram keeps adding those, so a type that we do not know counts as one, unless it has words or was
    forwarded. A message with no type at all holds something that the server itself cannot show.
    """
    if message.text or message.caption or message.forward_origin:
        return True
    unparsed = message.api_kwargs.get(UNPARSED, ())
    kinds = {name for name in _CONTENT | _SERVICE if getattr(message, name, None) or name in unparsed}
    if kinds & _CONTENT:
        return True
    unknown = message.api_kwargs.keys() - {MEDIA, UNPARSED}
    return not (kinds or unknown)


def ephemeral_id(message: Message) -> int:
    """Returns the id of a group's message that only one person and the bot see, and otherwise 0."""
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
    sizes = message.photo or (message.live_photo and message.live_photo.photo)
    if sizes:
        return [("photo", sizes[-1].to_dict())]  # the largest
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
    size = file.get("file_size", 0)
    seconds = int(file.get("duration", 0))
    return Attachment(file["file_id"], name, size, kind in _SPEECH, seconds, own)


def passed_on(message: Message) -> bool:
    """Whether someone other than its sender wrote it."""
    return bool(message.forward_origin or message.via_bot or message.venue or message.contact)


def trust(message: Message | None, me: User) -> Trust:
    """Says how far to trust a message that the asker did not write.

    The bot's own words may repeat outside text, so an address in them is not taken for one that a person
    gave.
    """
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
    """Names a message's file, for a model that is not given the file itself."""
    if message.text or message.sticker or not attachment(message):  # its words or its `notes` name them
        return []
    kind, file = _files(message)[0]
    label = "voice note" if kind == "voice" else kind.replace("_", " ")
    return [f"[{label}: {file['file_name']}]" if file.get("file_name") else f"[{label}]"]


def _source(message: Message) -> str:
    origin = message.forward_origin
    candidates = (getattr(origin, field, None) for field in ("sender_user", "sender_chat", "chat"))
    source = next(filter(None, candidates), None)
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
    kinds = kinds or [name for name in sorted(_CONTENT) if getattr(message, name, None)]
    if not (kinds or message.caption):
        return []
    kind = kinds[0].replace("_", " ") if kinds else "unknown type"
    return [f"[Something was attached that you cannot open: {kind}.]"]


def topic(message: Message) -> int:
    """Returns its forum topic, or 0. A chain of replies has a thread id too, but is no conversation."""
    if not message.is_topic_message:
        return 0
    return message.message_thread_id or 0


def thread(message: Message) -> int:
    """Returns the message to reply to so as to show under the same channel post as this one, or 0.

    Deep in a thread, nothing tells whether its first message is a post or a person's, who would be notified
    of every reply. So there it returns this message itself.
    """
    if message.is_topic_message or not message.message_thread_id:
        return 0
    target = replied(message)
    if target and target.message_id == message.message_thread_id:
        return target.message_id if target.is_automatic_forward else 0
    return message.message_id or message.message_thread_id


def replied(message: Message) -> Message | None:
    """Returns the message that this one replies to. One from another chat or topic has the id 0.

    In a topic, Telegram reports every other message as a reply to the topic's first, which does not count.
    """
    target = message.reply_to_message
    return target if target and not target.forum_topic_created else None


def written_by(message: Message | None, user: User) -> bool:
    return bool(message and message.from_user and message.from_user.id == user.id)


def answers(message: Message, me: User, prompt: Callable[[], str]) -> bool:
    """Whether it replies to the bot's prompt, in whichever language that was sent."""
    target = replied(message)
    if target is None or not written_by(target, me):
        return False
    return any(target.text == in_language(code, prompt) for code in LANGUAGES)


def _entities(message: Message) -> dict[MessageEntity, str]:
    return message.parse_entities() if message.text else message.parse_caption_entities()


def command(message: Message, me: User) -> tuple[str, str] | None:
    """The command that a message starts with, and the text after it. Another bot's has the name ""."""
    for entity, text in _entities(message).items():
        if entity.type == entity.BOT_COMMAND and entity.offset == 0 and not message.forward_origin:
            name, _, target = text[1:].lower().partition("@")
            mine = not target or _names_me(entity, text, me)
            return name if mine else "", words(message, me)[len(text) :].strip()
    return None


def _names_me(entity: MessageEntity, text: str, me: User) -> bool:
    if entity.user:
        return entity.user.id == me.id
    may_name = entity.type in (entity.MENTION, entity.BOT_COMMAND)
    return may_name and text.partition("@")[2].lower() == (me.username or "").lower()


def addressed(message: Message, me: User) -> bool:
    if message.chat.type == message.chat.PRIVATE:
        return True
    mentioned = any(_names_me(entity, text, me) for entity, text in _entities(message).items())
    return written_by(replied(message), me) or (mentioned and not message.forward_origin)


def words(message: Message, me: User) -> str:
    """Returns the text or caption, with hidden links spelled out and without the bot's name at either end."""
    encoded = (message.text or message.caption or "").encode("utf-16-le")  # offsets count its pairs of bytes
    entities = _entities(message)
    pieces = []
    position = 0
    for entity in sorted(entities, key=lambda entity: entity.offset + entity.length):
        if entity.type == entity.BOT_COMMAND:
            continue
        start = 2 * entity.offset
        end = start + 2 * entity.length
        if (start == 0 or end == len(encoded)) and _names_me(entity, entities[entity], me):
            pieces.append(encoded[position:start])
            position = end
        elif entity.url:
            pieces += [encoded[position:end], f" ({entity.url})".encode("utf-16-le")]
            position = end
    pieces.append(encoded[position:])
    return b"".join(pieces).decode("utf-16-le").strip()


def quotation(message: Message, me: User) -> str:
    """What the message replies to, or the part of it that was selected, worded for the model."""
    target = replied(message)
    quote = message.quote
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
            entity.url
            for entity in _entities(target)
            if entity.url and entity.offset < end and entity.offset + entity.length > quote.position
        ]
        whole = " ".join([quote.text, *(f"({link})" for link in links)])
    if not whole:
        return ""
    if written_by(target, me):
        return f"[In reply to your message: {clip(whole, OWN_QUOTE_CHARS)}]"
    writer = author(target) if target else None
    return f"[In reply to {writer.name if writer else 'a message'}: {whole}]"
