"""From Telegram's JSON to the library's objects, with every kind of message in one plain form. Pure.

Whatever has words gets a `text` with entities, and whatever is replied to becomes `reply_to_message`.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeAlias

from telegram import Bot, Message, Update

from bot.intake.rich_messages import Content, read_checklist, read_quote, read_rich_message
from bot.markdown.text import Text, as_units, from_units

Json: TypeAlias = dict[str, Any]

# The keys that this module adds to a message's `api_kwargs`.
MEDIA = "media"  # the files of a rich message, as (kind, file)
UNPARSED = "unparsed"  # the names of the fields that the library refused
UNHEARD = "unheard"  # true for a channel's post if no model can transcribe speech

_CORE = ("message_id", "date", "chat")
_SENDER = ("from", "sender_chat")  # without which a message would pass for someone else's
_FAULTS = (TypeError, ValueError, LookupError, AttributeError, OverflowError)


def plain(raw: Json, can_hear: Callable[[], object]) -> Json:
    """Returns the update with its messages in plain form. `can_hear` says if speech can be read."""
    update = {kind: _plain(part) if _is_message(part) else part for kind, part in raw.items()}
    for message in filter(_is_message, update.values()):
        post = message.get("reply_to_message", {})
        if post.get("is_automatic_forward"):
            post[UNHEARD] = not can_hear()
    return update


def named(raw: Json) -> set[str]:
    """The usernames that a plain update mentions or gives a command to, in lower case."""
    return {name for _, name in _usernames(raw)}


def parse(raw: Json, bot: Bot, aliases: Collection[str]) -> Update:
    """Parses a plain update. An entity that names one of the bot's `aliases` gets the bot as its user."""
    for entity, name in _usernames(raw):
        if name in aliases:
            entity["user"] = {"id": bot.id, "is_bot": True, "first_name": name}
    try:
        return Update.de_json(raw, bot)
    except _FAULTS:
        return Update.de_json({kind: _parsable(part, bot) for kind, part in raw.items()}, bot)


def _is_message(part: object) -> bool:
    return isinstance(part, dict) and all(name in part for name in _CORE)


def _usernames(raw: Json) -> Iterator[tuple[Json, str]]:
    """Yields each mention, and each command that names a bot, with that username in lower case."""
    for message in filter(_is_message, raw.values()):
        for entity in message.get("entities") or message.get("caption_entities") or ():
            if entity["type"] in ("mention", "bot_command"):
                units = as_units(message.get("text") or message.get("caption", ""))
                written = from_units(units[entity["offset"] :][: entity["length"]])
                if name := written.partition("@")[2]:
                    yield entity, name.lower()


def _parsable(message: Any, bot: Bot) -> Any:
    """Drops the fields that the library cannot parse, as when Telegram has changed their shape."""
    if not (_is_message(message) and any(name in message for name in (*_SENDER, "forward_origin"))):
        return message  # there is nobody to answer
    core = {name: message[name] for name in (*_CORE, *_SENDER) if name in message}
    kept = {}
    unparsed = []
    for name, value in message.items():
        part = _parsable(value, bot)
        try:
            Message.de_json(core | {name: part}, bot)
            kept[name] = part
        except _FAULTS:
            unparsed.append(name)
    if "forward_origin" in unparsed:  # its words are still not the sender's
        kept["forward_origin"] = {"type": "hidden_user", "sender_user_name": "?", "date": core["date"]}
    # The bot must not reply to it. Telegram would echo those fields, and the send would seem to have failed.
    if unparsed:
        kept["message_id"] = 0
    return core | kept | {UNPARSED: unparsed}


def _plain(message: Json, task: int | None = None) -> Json:
    message = dict(message)
    if quote := message.get("quote"):
        message["quote"] = quote | {"text": read_quote(quote).text}
    target = _from_afar(message) or message.get("reply_to_message")
    if target:
        message["reply_to_message"] = _plain(target, message.get("reply_to_checklist_task_id"))
    content = None if message.get("text") else _content(message, task)
    if content:
        message |= _as_text(content)
    return message


def _from_afar(message: Json) -> Json | None:
    """Returns a replied-to story, or message of another chat or topic, as if it were forwarded here."""
    here = {"message_id": 0, "date": message["date"], "chat": message["chat"]}
    if external := message.get("external_reply"):
        return dict(external) | here | {"forward_origin": external.get("origin")}
    if story := message.get("reply_to_story"):
        return here | {"story": story}
    return None


def _content(message: Json, task: int | None) -> Content | None:
    match message:
        case {"rich_message": dict(rich)}:
            return read_rich_message(rich)
        case {"checklist": dict(checklist)}:
            return read_checklist(checklist, task)
        case {"poll": {"question": str(question), "options": list(options)} as poll}:
            answers = [f"- {x.get('text', '')} (votes: {x.get('voter_count', 0)})" for x in options]
            return Content("\n".join(filter(None, [f"[Poll] {question}", poll.get("description"), *answers])))
        case {"contact": dict(contact)}:
            parts = (contact.get(name) for name in ("first_name", "last_name", "phone_number"))
            return Content(" ".join(["[Contact]", *filter(None, parts)]))
    return None


def _as_text(content: Content) -> Json:
    """Returns a text message's fields. A command leads the text even from a heading, list or quotation."""
    bare = content.text.lstrip("#>- ")
    text = bare if bare.startswith(tuple(content.commands)) else content.text
    kinds = dict.fromkeys(content.commands, "bot_command")
    kinds |= {f"@{username}": "mention" for username in content.mentions}
    entities: list[Json] = []
    for written, kind in kinds.items():
        found = re.search(rf"(?<![A-Za-z0-9_]){re.escape(written)}(?![A-Za-z0-9_@])", text)
        if found:
            offset = Text(text[: found.start()]).units
            entities.append({"type": kind, "offset": offset, "length": Text(written).units})
    for user in content.text_mentions:
        entities.append({"type": "text_mention", "offset": 0, "length": 0, "user": user})
    return {"text": text, "entities": entities, MEDIA: content.media}
