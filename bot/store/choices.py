"""What each chat and topic has chosen, and the one read that finds a caller's rights and options."""

import fnmatch
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from bot.chat import Place
from bot.store.ops import Op, Write, as_dict

DEFAULTS = 0  # in place of a chat's id: the choices for all chats
SPOKEN = "spoken"  # among a chat's choices: the Telegram language of its bot admin, or of who added the bot
# How the names of some choices start: one tool's switch, a source's rules, an offer, and an added model.
TOOL = "tool:"
SOURCE = "source:"
OFFER = "offer:"
ADDED = "added:"


def pin(option: str) -> str:
    """Marks a bot admin's choice, which holds whatever is on offer."""
    return f"pinned:{option}"


class Rule(NamedTuple):
    """Switches those of one source's tools whose names fit. It knows * and ?, and no case."""

    pattern: str
    on: bool = True
    pinned: bool = False

    def covers(self, name: str) -> bool:
        return _compiled(self.pattern).match(name) is not None

    def replaces(self, older: "Rule") -> bool:
        return self.pattern in ("*", older.pattern) and self.pinned >= older.pinned


@lru_cache(1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE)


@lru_cache(1024)
def rules(stored: str | None) -> Sequence[Rule]:
    """The oldest first."""
    return tuple(Rule(*fields) for fields in json.loads(stored or "[]"))


def dump_rules(found: Sequence[Rule]) -> str | None:
    return json.dumps(found) if found else None


@dataclass(frozen=True, slots=True)
class CallerRecord:
    """All that is stored about one person in one chat and that rights and options depend on."""

    home: int | None  # the id that this chat had before it became a supergroup
    gone: bool  # the bot was kicked or blocked
    is_admin: bool
    user_access: str | None
    chat_access: str | None
    chosen: dict[str, str]
    defaults: dict[str, str]
    user_caps: str | None
    chat_caps: str | None
    default_caps: str | None
    topic: dict[str, str] = field(default_factory=dict)  # its choices


def caller_record(place: Place, user: int) -> Op[CallerRecord]:
    return Op(
        [
            ("HGET", "homes", place.address),
            ("SISMEMBER", "gone", place.address),
            ("SISMEMBER", "admins", user),
            ("HMGET", "access", user, place.chat),
            ("HGETALL", f"options:{place.chat}"),
            ("HGETALL", f"options:{DEFAULTS}"),
            ("HMGET", "caps", user, place.chat, DEFAULTS),
            ("HGET", f"topic_options:{place.chat}", place.topic),
        ],
        lambda home, gone, admin, access, chosen, defaults, caps, topic: CallerRecord(
            home and int(home),
            bool(gone),
            bool(admin),
            access[0],
            access[1],
            as_dict(chosen),
            as_dict(defaults),
            caps[0],
            caps[1],
            caps[2],
            json.loads(topic) if topic else {},
        ),
    )


def choices(chats: list[int]) -> Op[list[dict[str, str]]]:
    return Op([("HGETALL", f"options:{chat}") for chat in chats], lambda *found: list(map(as_dict, found)))


def choose(chat: int, option: str, value: str | None) -> Write:
    key = f"options:{chat}"
    return ("HDEL", key, option) if value is None else ("HSET", key, option, value)
