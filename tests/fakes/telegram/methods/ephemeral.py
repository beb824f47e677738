"""Messages that only one member sees. Telegram publishes the rules, but not these error texts."""

import time

from ..messages import Version
from ..refusal import STALE_QUERY, Refusal
from .editing import edit_keyboard, edit_text
from .lookup import writable

SECONDS_TO_REPLY = 15


def editEphemeralMessageText(telegram, params):
    # The reference says 4096, but the live server is reported to check an edit as it does a caption.
    version = Version.requested(telegram, params, limit=1024, too_long="MEDIA_CAPTION_TOO_LONG")
    return edit_text(_find(telegram, params, "edit"), version)


def editEphemeralMessageReplyMarkup(telegram, params):
    return edit_keyboard(_find(telegram, params, "edit"), params)


def deleteEphemeralMessage(telegram, params):
    _find(telegram, params, "delete").delete()
    return True


def audience(chat, options, target):
    """Who alone will see a new message, and in place of which. Both are None for an ordinary one."""
    answers_ephemeral = target and target.receiver
    if not options:
        if answers_ephemeral:
            raise Refusal("a reply to an ephemeral message must be ephemeral")
        return None, None
    telegram, press = chat.telegram, _press(chat, options.get("callback_query_id"))
    press_suffices = press and telegram.version >= (10, 4)
    if chat.direct or (chat.person and not press_suffices):
        raise Refusal("ephemeral messages can be sent only to groups")
    receiver = telegram.people.get(options.get("receiver_user_id", press_suffices and press.person.id))
    if not receiver or receiver.is_bot or (press and press.person is not receiver):
        raise Refusal("USER_ID_INVALID")
    if not press and chat.status(receiver) in ("left", "kicked"):
        raise Refusal("USER_NOT_PARTICIPANT")
    fresh_press = press and time.monotonic() - press.time <= SECONDS_TO_REPLY
    fresh_reply = answers_ephemeral and target.sender is receiver and target.seconds_old <= SECONDS_TO_REPLY
    if not (fresh_press or fresh_reply or chat.status(telegram.bot) == "administrator"):
        raise Refusal(STALE_QUERY if press else "BOT_NOT_ADMIN")
    if not options.get("replace_callback_query_message"):
        return receiver, None
    if not press or press.message.receiver:
        raise Refusal("only an ordinary message whose button was pressed can be replaced")
    return receiver, press.message


def _press(chat, id):
    press = chat.telegram.presses.get(str(id))
    if id and (not press or press.chat is not chat):
        raise Refusal(STALE_QUERY)
    return press


def _find(telegram, params, purpose):
    message = writable(telegram, params).ephemeral.get(params.get("ephemeral_message_id"))
    own = message and message.sender is telegram.bot and not message.deleted
    if not own or message.receiver.id != params.get("receiver_user_id"):
        raise Refusal(f"message to {purpose} not found")
    return message
