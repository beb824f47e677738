"""The methods that send a message, and what all of them check."""

import re

from ..messages import Message, Version
from ..refusal import IMMEDIATELY_DELETED, Refusal
from ..versions import known
from .ephemeral import audience
from .lookup import find_message, find_topic, writable

ACTIONS = re.compile(
    r"typing|choose_sticker|find_location|upload_(photo|document)"
    r"|(record|upload)_(video|voice|video_note)"
)


def sendMessage(telegram, params):
    return send(
        telegram, params, Version.requested(telegram, params | {"rich_message": None}), "text messages"
    )


def sendRichMessage(telegram, params):
    version = Version.requested(telegram, params | {"rich_message": params.get("rich_message") or {}})
    return send(telegram, params, version, "the rich message")


def sendChatAction(telegram, params):
    chat = writable(telegram, params)
    if not ACTIONS.fullmatch(params.get("action", "")):
        raise Refusal("wrong parameter action in request")
    if params.get("message_thread_id") != 1:
        find_topic(chat, params.get("message_thread_id"))
    return True


def send(telegram, params, version, right, file=None, fields=None):
    """`right` names what is sent, as the refusal for the lack of that right does."""
    chat = writable(telegram, params)
    topic = find_topic(chat, params.get("message_thread_id"))
    target = _reply_target(chat, params)
    fields = (fields or {}) | _direct_topic(chat, params)
    _check_right(chat, right, version)
    if chat.open_topics.get(topic or (target and target.topic)) is False:
        raise Refusal("TOPIC_CLOSED")
    receiver, replaces = audience(chat, params.get("ephemeral_message_parameters"), target)
    chat.budget.spend(telegram.flood, version)
    message = Message(
        chat, telegram.bot, version, reply_to=target, topic=topic, file=file, fields=fields, receiver=receiver
    )
    message.replaces, message.deleted = replaces, chat.deletes_at_once
    message.show(target)
    if message.deleted:
        raise Refusal(IMMEDIATELY_DELETED, 500)
    return message.json()


def _reply_target(chat, params):
    reply = params.get("reply_parameters") or params | {"message_id": params.get("reply_to_message_id")}
    if id := known(reply, chat.telegram.version).get("ephemeral_message_id"):
        if not (target := chat.ephemeral.get(id)) or target.deleted:
            raise Refusal("message to be replied not found")
        return target
    if not reply.get("message_id"):
        return None
    try:
        return find_message(chat, reply["message_id"], "be replied")
    except Refusal:
        if reply.get("allow_sending_without_reply") and not params.get("ephemeral_message_parameters"):
            return None
        raise


def _direct_topic(chat, params):
    if not chat.direct:
        return {}
    if not (id := params.get("direct_messages_topic_id")):
        raise Refusal("channel direct messages topic must be specified")
    if id not in chat.statuses:
        raise Refusal("topic not found")
    return {"direct_messages_topic": {"topic_id": id, "user": chat.telegram.people[id].json()}}


def _check_right(chat, right, version):
    needed = {right}
    if version.rich:  # a block of media takes the right to send its kind
        needed |= {entity["type"].replace("_", " ") + "s" for entity in version.entities}
    if chat.person and "voice notes" in needed & chat.forbidden:
        raise Refusal("user restricted receiving of voice note messages")
    if chat.muted or needed & chat.forbidden:
        raise Refusal(f"not enough rights to send {right} to the chat")
