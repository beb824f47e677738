"""The methods that edit or delete a message."""

import time
from dataclasses import replace

from ..formatting import parse_keyboard
from ..messages import Version
from ..refusal import Refusal
from .lookup import find_message, writable

NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same as a "
    "current content and reply markup of the message"
)


def editMessageText(telegram, params):
    version = Version.requested(telegram, params, too_long="MESSAGE_TOO_LONG")
    return edit_text(_editable(telegram, params), version)


def editMessageReplyMarkup(telegram, params):
    return edit_keyboard(_editable(telegram, params), params)


def deleteMessage(telegram, params):
    if not params.get("message_id"):
        raise Refusal("message identifier is not specified")
    chat = writable(telegram, params)
    message = find_message(chat, params["message_id"], "delete")
    # In private, and as an admin, the bot deletes what people wrote as readily as its own.
    allowed = message.sender is telegram.bot or chat.person or chat.status(telegram.bot) == "administrator"
    lasting = chat.type == "supergroup" and {"forum_topic_created", "migrate_from_chat_id"} & set(
        message.fields
    )
    if not allowed or lasting or time.time() - message.date > 48 * 3600:
        raise Refusal("message can't be deleted")
    message.delete()
    return True


def edit_text(message, version):
    if message.file:
        raise Refusal("there is no text in the message to edit")
    return _edit(message, version)


def edit_keyboard(message, params):
    keyboard = parse_keyboard(params.get("reply_markup"))
    return _edit(message, replace(message.versions[-1], keyboard=keyboard, time=time.monotonic()))


def _editable(telegram, params):
    if not params.get("chat_id") and not params.get("message_id"):
        return _inline(telegram, params.get("inline_message_id"))
    message = find_message(writable(telegram, params), params.get("message_id"), "edit")
    if (
        message.sender is telegram.bot
        and not message.inline_id
        and "forum_topic_edited" not in message.fields
    ):
        return message
    # Privacy mode hides the message itself, so "not found" does not mean that the id is still unused.
    raise Refusal("message can't be edited" if message.reached_bot else "message to edit not found")


def _inline(telegram, id):
    if not id:
        raise Refusal("message identifier is not specified")
    if not (message := telegram.inline_messages.get(id)):
        raise Refusal("invalid inline message identifier specified")
    if message.deleted:
        raise Refusal("MESSAGE_ID_INVALID")
    return message


def _edit(message, new):
    chat, old = message.chat, message.versions[-1]
    chat.budget.spend(chat.telegram.flood, new, edit=True)
    if (new.text, new.entities, new.keyboard, new.rich) == (old.text, old.entities, old.keyboard, old.rich):
        raise Refusal(NOT_MODIFIED)
    message.versions.append(new)
    chat.changed()
    return True if message.inline_id or message.receiver else message.json()
