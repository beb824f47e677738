"""What each chat has chosen, and the one read that finds a caller's rights and options."""

from dataclasses import dataclass

from bot.chat import Place
from bot.store.ops import Op, Write, as_dict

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
