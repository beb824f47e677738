"""A request's parameters, from its query, form or JSON body."""

import json
import re

from aiohttp import web

from .methods.profile import SETTINGS
from .refusal import Refusal

# Form fields arrive as strings; these hold JSON.
JSON_FIELDS = {
    "entities",
    "caption_entities",
    "reply_markup",
    "reply_parameters",
    "link_preview_options",
    "commands",
    "scope",
    "allowed_updates",
    "rich_message",
    "ephemeral_message_parameters",
    "result",
}
INTEGERS = {
    "chat_id",
    "user_id",
    "message_id",
    "message_thread_id",
    "reply_to_message_id",
    "offset",
    "limit",
    "timeout",
    "max_connections",
    "receiver_user_id",
    "ephemeral_message_id",
    "direct_messages_topic_id",
    "duration",
}
FLAGS = {
    "show_alert",
    "drop_pending_updates",
    "allow_sending_without_reply",
    "disable_notification",
    "disable_web_page_preview",
    *SETTINGS,
}


async def read_parameters(request, store_file):
    try:
        body = await (request.json() if request.content_type == "application/json" else request.post())
    except web.HTTPRequestEntityTooLarge:
        raise Refusal("Request Entity Too Large", 413) from None
    except ValueError:
        raise Refusal("can't parse the request's body") from None
    params = {**request.query, **body}
    return {name: _decode(name, value, store_file) for name, value in params.items() if value is not None}


def _decode(name, value, store_file):
    if isinstance(value, web.FileField):
        with value.file as upload:
            return store_file(upload.read(), value.filename)
    if not isinstance(value, str):
        return value
    if name in FLAGS:
        return value.lower() in ("true", "yes", "1")
    if name in INTEGERS:  # like the real server, read the leading digits
        return int(digits[0]) if (digits := re.match(r"-?\d+", value)) else -1
    try:
        return json.loads(value) if name in JSON_FIELDS else value
    except ValueError:
        raise Refusal(f"can't parse {name} JSON object") from None
