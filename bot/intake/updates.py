"""Storing a raw update. It is parsed later, as a job, so one that cannot be parsed blocks no other."""

import json
from typing import Any

from bot.store.database import Command
from bot.store.queue import push_update

KINDS = ["message", "callback_query", "my_chat_member"]


def store(update: dict[str, Any]) -> Command:
    match update:
        case (
            {"message": {"chat": {"id": int(lane)}}}
            | {"callback_query": {"message": {"chat": {"id": int(lane)}}}}
            | {"my_chat_member": {"chat": {"id": int(lane)}}}
        ):
            pass
        case _:
            lane = 0
    return push_update(update["update_id"], str(lane), json.dumps(update))
