"""Who is admitted, and with what caps."""

from typing import Literal

from bot.store.ops import Op, Write, as_dict
from bot.store.queue import DAY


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
