"""The methods for the bot's own settings and command menus."""

import re

from ..refusal import Refusal
from ..versions import known
from .lookup import readable

WIDE_SCOPES = ("default", "all_private_chats", "all_group_chats", "all_chat_administrators")
SETTINGS = ("can_read_all_group_messages", "supports_guest_queries", "has_topics_enabled")


def getMe(telegram, params):
    settings = {
        "can_join_groups": True,
        "can_read_all_group_messages": not telegram.privacy,
        "supports_inline_queries": False,
        "supports_guest_queries": telegram.guest_mode,
        "has_topics_enabled": telegram.private_topics,
        "allows_users_to_create_topics": telegram.private_topics,
    }
    names = {"active_usernames": telegram.usernames} if telegram.version >= (10, 5) else {}
    return telegram.bot.json() | settings | names


def setMySettings(telegram, params):
    reads_all, telegram.guest_mode, telegram.private_topics = map(
        (getMe(telegram, {}) | params).get, SETTINGS
    )
    telegram.privacy = not reads_all
    return True


def setMyCommands(telegram, params):
    commands = [known(command, telegram.version) for command in params.get("commands", [])]
    if len(commands) > 100:
        raise Refusal("BOT_COMMANDS_TOO_MUCH")
    for command in commands:
        if not re.fullmatch(r"[a-z0-9_]{1,32}", command.get("command", "")):
            raise Refusal("BOT_COMMAND_INVALID")
        if not 1 <= len(command.get("description", "").strip()) <= 256:
            raise Refusal("BOT_COMMAND_DESCRIPTION_INVALID")
    telegram.commands[_menu_key(telegram, params)] = commands
    return True


def getMyCommands(telegram, params):
    return telegram.commands.get(_menu_key(telegram, params), [])


def deleteMyCommands(telegram, params):
    telegram.commands.pop(_menu_key(telegram, params), None)
    return True


def _menu_key(telegram, params):
    scope, language = params.get("scope") or {"type": "default"}, params.get("language_code", "")
    if not re.fullmatch(r"([a-z]{2})?", language):
        raise Refusal("invalid language code specified")
    kind = scope.get("type")
    if kind in WIDE_SCOPES:
        return (kind,), language
    if kind not in ("chat", "chat_administrators", "chat_member"):
        raise Refusal("can't parse BotCommandScope: Unsupported type specified")
    chat = readable(telegram, {"chat_id": int(scope.get("chat_id", 0))})
    if chat.person and kind != "chat":
        raise Refusal("can't use specified scope in private chats")
    return ((kind, chat.id, scope.get("user_id")) if kind == "chat_member" else (kind, chat.id)), language
