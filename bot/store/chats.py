"""Who is admitted, and what each chat has chosen."""

from dataclasses import dataclass
from typing import Literal

from bot.chat import Place
from bot.store.ops import Op, Write, as_dict
from bot.store.queue import DAY

DEFAULTS = 0  # in place of a chat's id: the choices for all chats
SPOKEN = "spoken"  # among a chat's choices: the Telegram language of its bot admin, or of who added the bot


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
        ],
        lambda home, gone, admin, access, chosen, defaults, caps: CallerRecord(
            home and int(home),
            bool(gone),
            bool(admin),
            access[0],
            access[1],
            as_dict(chosen),
            as_dict(defaults),
            *caps,
        ),
    )


def choices(chats: list[int]) -> Op[list[dict[str, str]]]:
    return Op([("HGETALL", f"options:{chat}") for chat in chats], lambda *found: list(map(as_dict, found)))


def choose(chat: int, option: str, value: str | None) -> Write:
    key = f"options:{chat}"
    return ("HDEL", key, option) if value is None else ("HSET", key, option, value)


def caps(subject: int) -> Op[str]:
    return Op([("HGET", "caps", subject)], lambda found: found or "{}")


def set_caps(subject: int, caps: str) -> Write:
    return ("HSET", "caps", subject, caps)


def home(address: int) -> Op[int]:
    return Op([("HGET", "homes", address)], lambda found: int(found or address))


def addresses() -> Op[dict[int, int]]:
    """Of the groups that became supergroups, by their homes."""
    return Op([("HGETALL", "homes")], lambda found: {int(v): int(k) for k, v in as_dict(found).items()})


def set_home(address: int, home: int) -> Write:
    """A supergroup goes on using its old group's keys, so nothing moves under a running turn."""
    return ("HSET", "homes", address, home)


def set_gone(address: int, gone: bool) -> Write:
    return ("SADD" if gone else "SREM", "gone", address)


def admins() -> Op[set[int]]:
    return Op([("SMEMBERS", "admins")], lambda found: set(map(int, found)))


def admin_code(proposal: str) -> Op[str]:
    """The code of the one-time link. The first proposal stands, so all processes print the same link."""
    return Op([("SET", "admin_code", proposal, "NX"), ("GET", "admin_code")], lambda _, code: code)


def claim_admin(code: str, user: int) -> Op[bool]:
    """Whether the code was right. That uses it up."""
    return Op([("claim_admin", code, user)], bool)


def access_list() -> Op[dict[str, str]]:
    return Op([("HGETALL", "access")], as_dict)


def set_access(subject: int, access: Literal["allowed", "denied"]) -> Write:
    return ("HSET", "access", subject, access)


def requested_in(subject: int) -> Op[str]:
    """The language of the request for access; empty if there was none."""
    return Op([("GET", f"requested:{subject}")], lambda found: found or "")


def note_request(subject: int, language: str) -> Write:
    return ("SET", f"requested:{subject}", language, "EX", 30 * DAY)
