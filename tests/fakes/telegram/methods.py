"""The Bot API's methods, under their own names, with the real server's checks and error texts."""

import math
import re
import time
from dataclasses import replace
from urllib.parse import urlsplit

from .chats import File, Message, Version
from .formatting import parse, parse_keyboard
from .refusal import Refusal

MAX_DOWNLOAD = 20 * 1024 * 1024
NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same as a "
    "current content and reply markup of the message"
)
ACTIONS = re.compile(
    r"typing|choose_sticker|find_location|upload_(photo|document)"
    r"|(record|upload)_(video|voice|video_note)"
)
WIDE_SCOPES = ("default", "all_private_chats", "all_group_chats", "all_chat_administrators")


class Methods:
    """Each public method takes a request's parameters and returns its result."""

    def __init__(self, telegram):
        self._telegram = telegram
        self._updates = telegram.updates

    def getMe(self, params):
        return self._telegram.bot.json() | {
            "can_join_groups": True,
            "can_read_all_group_messages": not self._telegram.privacy,
            "supports_inline_queries": False,
        }

    async def getUpdates(self, params):
        if self._updates.webhook_url:
            raise Refusal(
                "can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first",
                409,
            )
        self._updates.allowed = params.get("allowed_updates", self._updates.allowed)
        return await self._updates.poll(
            params.get("offset", 0), params.get("limit", 100), params.get("timeout", 0)
        )

    async def setWebhook(self, params):
        url, secret = params.get("url", ""), params.get("secret_token")
        if url and urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost"):
            raise Refusal("bad webhook: this server delivers to loopback only")
        if secret and not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret):
            raise Refusal("secret token contains unallowed characters")
        self._updates.allowed = params.get("allowed_updates", self._updates.allowed)
        connections = min(max(params.get("max_connections", 40), 1), 100)
        await self._updates.set_webhook(url, secret, connections, params.get("drop_pending_updates"))
        return True

    async def deleteWebhook(self, params):
        await self._updates.set_webhook(drop_pending=params.get("drop_pending_updates"))
        return True

    def getWebhookInfo(self, params):
        updates = self._updates
        info = {"url": updates.webhook_url, "has_custom_certificate": False, **updates.last_error}
        info["pending_update_count"] = len(updates.pending)
        return info | ({"allowed_updates": updates.allowed} if updates.allowed else {})

    def sendMessage(self, params):
        return self._send(params, parse(params.get("text"), params.get("entities"), params.get("parse_mode")))

    def sendDocument(self, params):
        file = params.get("document")
        if not file:
            raise Refusal("there is no document in the request")
        if isinstance(file, str):
            file = params.get(file.removeprefix("attach://")) or self._telegram.files.get(file)
        if not isinstance(file, File):
            raise Refusal("wrong file identifier/HTTP URL specified")
        if not file.size:
            raise Refusal("file must be non-empty")
        caption = ()
        if params.get("caption", "").strip():
            markup = (params["caption"], params.get("caption_entities"), params.get("parse_mode"))
            caption = parse(*markup, limit=1024, too_long="message caption is too long")
        return self._send(
            params, caption, file=file, fields={"document": file.json() | {"file_name": file.name}}
        )

    def editMessageText(self, params):
        markup = (params.get("text"), params.get("entities"), params.get("parse_mode"))
        content = parse(*markup, too_long="MESSAGE_TOO_LONG")
        message = self._editable(params)
        if message.file:
            raise Refusal("there is no text in the message to edit")
        return self._edit(message, Version(*content, parse_keyboard(params.get("reply_markup"))))

    def editMessageReplyMarkup(self, params):
        message, keyboard = self._editable(params), parse_keyboard(params.get("reply_markup"))
        return self._edit(message, replace(message.versions[-1], keyboard=keyboard, time=time.monotonic()))

    def deleteMessage(self, params):
        chat, bot = self._writable(params), self._telegram.bot
        message = self._message(chat, params.get("message_id"), "message to delete not found")
        allowed = message.sender is bot or chat.person or chat.status(bot) == "administrator"
        if not allowed or time.time() - message.date > 48 * 3600:
            raise Refusal("message can't be deleted")
        message.delete()
        return True

    def sendChatAction(self, params):
        chat = self._writable(params)
        if not ACTIONS.fullmatch(params.get("action", "")):
            raise Refusal("wrong parameter action in request")
        if params.get("message_thread_id") != 1:
            self._topic(chat, params.get("message_thread_id"))
        return True

    def answerCallbackQuery(self, params):
        press = self._telegram.presses.get(str(params.get("callback_query_id")))
        if not press or press.answered or time.monotonic() - press.time > 150:
            raise Refusal("query is too old and response timeout expired or query ID is invalid")
        if len(params.get("text", "")) > 200:
            raise Refusal("MESSAGE_TOO_LONG")
        press.answered, press.text, press.show_alert = (
            True,
            params.get("text", ""),
            params.get("show_alert", False),
        )
        press.chat.changed()
        return True

    def setMyCommands(self, params):
        commands = params.get("commands", [])
        if len(commands) > 100:
            raise Refusal("BOT_COMMANDS_TOO_MUCH")
        for command in commands:
            if not re.fullmatch(r"[a-z0-9_]{1,32}", command.get("command", "")):
                raise Refusal("BOT_COMMAND_INVALID")
            if not 1 <= len(command.get("description", "").strip()) <= 256:
                raise Refusal("BOT_COMMAND_DESCRIPTION_INVALID")
        self._telegram.commands[self._menu_key(params)] = commands
        return True

    def getMyCommands(self, params):
        return self._telegram.commands.get(self._menu_key(params), [])

    def deleteMyCommands(self, params):
        self._telegram.commands.pop(self._menu_key(params), None)
        return True

    def getChat(self, params):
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
        return self._readable(params).json() | required

    def getChatMember(self, params):
        chat = self._readable(params)
        if params.get("user_id") not in self._telegram.people:
            raise Refusal("user not found")
        return chat.member_json(self._telegram.people[params["user_id"]])

    def getChatAdministrators(self, params):
        chat = self._readable(params)
        if chat.person:
            raise Refusal("there are no administrators in the private chat")
        ids = (id for id, status in chat.statuses.items() if status in ("creator", "administrator"))
        admins = (self._telegram.people[id] for id in ids)
        return [
            chat.member_json(admin) for admin in admins if not admin.is_bot or admin is self._telegram.bot
        ]

    def leaveChat(self, params):
        chat = self._readable(params)
        if chat.person:
            raise Refusal("chat member status can't be changed in private chats")
        self._telegram.bot.set_bot_status(chat, "left")
        return True

    def getFile(self, params):
        file = self._telegram.files.get(params.get("file_id"))
        if not file:
            raise Refusal("invalid file_id")
        if file.size > MAX_DOWNLOAD:
            raise Refusal("file is too big")
        suffix = re.search(r"(\.[A-Za-z0-9]+)?$", file.name)[0]
        return file.json() | {"file_path": f"files/{file.id}{suffix}"}

    def _readable(self, params):
        chat = self._chat(params)
        status = chat.status(self._telegram.bot)
        if chat.person and status == "left":
            raise Refusal("chat not found")
        if not chat.person and status == "kicked":
            raise Refusal(f"bot was kicked from the {chat.type} chat", 403)
        if status == "left":
            raise Refusal(f"bot is not a member of the {chat.type} chat", 403)
        return chat

    def _writable(self, params):
        chat = self._chat(params)
        status = chat.status(self._telegram.bot)
        if chat.person and status == "left":
            raise Refusal("bot can't initiate conversation with a user", 403)
        if chat.person and status == "kicked":
            raise Refusal("bot was blocked by the user", 403)
        return self._readable(params)

    def _chat(self, params):
        if not params.get("chat_id"):
            raise Refusal("chat_id is empty")
        if not (chat := self._telegram.chats.get(params["chat_id"])):
            raise Refusal("chat not found")
        if chat.migrated_to:
            raise Refusal(
                "group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.migrated_to.id
            )
        if (wait := chat.throttled_until - time.monotonic()) > 0:
            raise Refusal.flood(math.ceil(wait))
        return chat

    def _message(self, chat, id, missing):
        message = chat.messages.get(id)
        if not message or message.deleted:
            raise Refusal(missing)
        return message

    def _topic(self, chat, thread):
        if not thread or not (chat.forum or chat.person):
            return None
        if thread not in chat.open_topics:
            raise Refusal("message thread not found")
        return thread

    def _reply_target(self, chat, params):
        reply = params.get("reply_parameters") or params | {"message_id": params.get("reply_to_message_id")}
        target = chat.messages.get(reply.get("message_id"))
        if target and not target.deleted:
            return target
        if reply.get("message_id") and not reply.get("allow_sending_without_reply"):
            raise Refusal("message to be replied not found")
        return None

    def _send(self, params, content, **attachment):
        version = Version(*content, keyboard=parse_keyboard(params.get("reply_markup")))
        chat = self._writable(params)
        topic = self._topic(chat, params.get("message_thread_id"))
        target = self._reply_target(chat, params)
        if chat.muted:
            raise Refusal("not enough rights to send text messages to the chat")
        if chat.open_topics.get(topic or (target and target.topic)) is False:
            raise Refusal("TOPIC_CLOSED")
        chat.spend()
        message = Message(chat, self._telegram.bot, version, reply_to=target, topic=topic, **attachment)
        chat.sent.append(message)
        if target:
            target.replies.append(message)
        chat.changed()
        return message.json()

    def _editable(self, params):
        message = self._message(self._writable(params), params.get("message_id"), "message to edit not found")
        if message.sender is not self._telegram.bot:
            raise Refusal("message can't be edited")
        return message

    def _edit(self, message, new):
        message.chat.spend()
        if (new.text, new.entities, new.keyboard) == (message.text, message.entities, message.keyboard):
            raise Refusal(NOT_MODIFIED)
        message.versions.append(new)
        message.chat.changed()
        return message.json()

    def _menu_key(self, params):
        scope, language = params.get("scope") or {"type": "default"}, params.get("language_code", "")
        if not re.fullmatch(r"([a-z]{2})?", language):
            raise Refusal("invalid language code specified")
        kind = scope.get("type")
        if kind in WIDE_SCOPES:
            return (kind,), language
        if kind not in ("chat", "chat_administrators", "chat_member"):
            raise Refusal("can't parse BotCommandScope: Unsupported type specified")
        chat = self._readable({"chat_id": int(scope.get("chat_id", 0))})
        if chat.person and kind != "chat":
            raise Refusal("can't use specified scope in private chats")
        return ((kind, chat.id, scope.get("user_id")) if kind == "chat_member" else (kind, chat.id)), language
