"""Finding what a request names, with the server's refusals."""

from ..refusal import Refusal


def readable(telegram, params):
    chat = _chat(telegram, params)
    status = chat.status(telegram.bot)
    if chat.person and status == "left":
        raise Refusal("chat not found")
    if not chat.person and status == "kicked":
        raise Refusal(f"bot was kicked from the {chat.type} chat", 403)
    if status == "left":
        raise Refusal(f"bot is not a member of the {chat.type} chat", 403)
    return chat


def writable(telegram, params):
    chat = _chat(telegram, params)
    status = chat.status(telegram.bot)
    if chat.person and status == "left":
        raise Refusal("bot can't initiate conversation with a user", 403)
    if chat.person and status == "kicked":
        raise Refusal("bot was blocked by the user", 403)
    return readable(telegram, params)


def _chat(telegram, params):
    if not params.get("chat_id"):
        raise Refusal("chat_id is empty")
    if not (chat := telegram.chats.get(params["chat_id"])):
        raise Refusal("chat not found")
    if chat.migrated_to:
        raise Refusal("group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.migrated_to.id)
    chat.budget.check_ban()
    return chat


def find_message(chat, id, purpose):
    message = chat.messages.get(id)
    if not message or message.deleted:
        raise Refusal(f"message to {purpose} not found")
    return message


def find_topic(chat, thread):
    """Outside forums and private chats a thread's id is ignored."""
    if not thread or not (chat.forum or chat.person):
        return None
    if thread not in chat.open_topics or thread in chat.lost_topics:
        raise Refusal("message thread not found")
    return thread
