"""The methods about a chat, its members and its topics."""

from ..refusal import Refusal
from .lookup import readable, writable


def getChat(telegram, params):
    gifts = (
        "unlimited_gifts",
        "limited_gifts",
        "unique_gifts",
        "premium_subscription",
        "gifts_from_channels",
    )
    required = {
        "accent_color_id": 0,
        "max_reaction_count": 11,
        "accepted_gift_types": dict.fromkeys(gifts, False),
    }
    chat = readable(telegram, params)
    names = {"active_usernames": telegram.usernames} if chat is telegram.bot.chat else {}
    return chat.json() | required | names


def getChatMember(telegram, params):
    chat = readable(telegram, params)
    if params.get("user_id") not in telegram.people:
        raise Refusal("user not found")
    return chat.member_json(telegram.people[params["user_id"]])


def getChatAdministrators(telegram, params):
    chat = readable(telegram, params)
    if chat.person:
        raise Refusal("there are no administrators in the private chat")
    ids = (id for id, status in chat.statuses.items() if status in ("creator", "administrator"))
    admins = (telegram.people[id] for id in ids)
    return [chat.member_json(admin) for admin in admins if not admin.is_bot or admin is telegram.bot]


def leaveChat(telegram, params):
    chat = readable(telegram, params)
    if chat.person:
        raise Refusal("chat member status can't be changed in private chats")
    telegram.bot.set_bot_status(chat, "left")
    return True


def editForumTopic(telegram, params):
    chat, topic = writable(telegram, params), params.get("message_thread_id")
    if not chat.forum and not (chat.person and telegram.private_topics):
        raise Refusal("the chat is not a forum")
    if topic not in chat.open_topics:
        raise Refusal("TOPIC_ID_INVALID")
    own = chat.messages[topic].sender is telegram.bot
    if not (chat.person or own or chat.status(telegram.bot) == "administrator"):
        raise Refusal("not enough rights to edit the topic")
    if name := " ".join(params.get("name", "").split())[:128]:  # a longer one is cut, not refused
        if name == chat.topic_names[topic]:
            raise Refusal("TOPIC_NOT_MODIFIED")
        chat.rename_topic(topic, name, by=telegram.bot)
    return True
