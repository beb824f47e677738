"""Who may do what."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property

from bot.chat import Person, Place
from bot.delivery.calls import group_admins
from bot.options import Options
from bot.runtime import Runtime
from bot.store import chats
from bot.store.database import Command


class Role(IntEnum):
    DENIED = auto()
    STRANGER = auto()
    MEMBER = auto()
    GROUP_ADMIN = auto()
    BOT_ADMIN = auto()


class Right(Enum):
    ASK = auto()  # also /status, /usage, /trace, /new, and seeing the chat's settings
    MANAGE = auto()  # Stop, /retry, memories, reminders
    APPROVE = auto()  # a built-in tool's call, or one that only outside text holds
    OWN_CHAT = auto()  # /export, /forget, the time zone and the language
    CONFIGURE = auto()  # model, tools, prompt, steps, /listen
    ADMINISTER = auto()  # all else


def least_role(right: Right, own: bool, private: bool) -> Role:
    match right:
        case Right.ASK:
            return Role.MEMBER
        case Right.MANAGE:
            return Role.MEMBER if own else Role.GROUP_ADMIN
        case Right.APPROVE:
            return Role.MEMBER if own else Role.BOT_ADMIN
        case Right.OWN_CHAT:
            return Role.MEMBER if private else Role.GROUP_ADMIN
        case Right.CONFIGURE:
            return Role.GROUP_ADMIN
        case Right.ADMINISTER:
            return Role.BOT_ADMIN


@dataclass(frozen=True)
class Visitor:
    """One person in one conversation, as things stand now."""

    runtime: Runtime
    place: Place
    person: Person
    standing: chats.Standing

    @cached_property
    def role(self) -> Role:
        """Never GROUP_ADMIN, which only Telegram knows: `may` asks it when that would matter."""
        settings, standing = self.runtime.settings, self.standing
        if standing.is_admin or self.person.id in settings.admin_user_ids:
            return Role.BOT_ADMIN
        if "denied" in (standing.user_access, standing.chat_access):
            return Role.DENIED
        user_admitted = standing.user_access or settings.allowed_user_ids & {self.person.id, "*"}
        return Role.MEMBER if user_admitted or self.group_admitted else Role.STRANGER

    @property
    def group_admitted(self) -> bool:
        if self.place.private or self.standing.chat_access == "denied":
            return False
        listed = self.runtime.settings.allowed_chat_ids & {self.place.chat, self.place.address, "*"}
        return bool(listed or self.standing.chat_access)

    @cached_property
    def options(self) -> Options:
        admins_chat = self.place.private and self.role is Role.BOT_ADMIN
        return Options(self.runtime, self.standing.chosen, self.standing.defaults, admins_chat)

    @property
    def language(self) -> str:
        return _language(self.options, self.person.language)

    def note_language(self) -> list[Command]:
        """Keeps this person's language as the chat's, for when Telegram names none."""
        known = self.person.language in ("", self.options.value(chats.SPOKEN) or "en")
        return [] if known else [chats.choose(self.place.chat, chats.SPOKEN, self.person.language)]

    async def may(self, right: Right, owner: int | None = None) -> bool:
        if right is Right.APPROVE and owner and owner < 0:
            right = Right.MANAGE  # asked in a chat's name, which no press carries
        needed = least_role(right, owner == self.person.id, self.place.private)
        if needed is Role.GROUP_ADMIN and self.role is Role.MEMBER and not self.place.private:
            anonymous_admin = self.person.id == self.place.address
            return anonymous_admin or self.person.id in await group_admins(self.runtime.bot, self.place)
        return self.role >= needed


async def visit(runtime: Runtime, place: Place, person: Person) -> Visitor:
    return Visitor(runtime, place, person, await runtime.database.read(chats.standing(place, person.id)))


def _language(options: Options, spoken: str = "") -> str:
    chosen = options.value("language") or "auto"
    return (spoken or options.value(chats.SPOKEN) or "en") if chosen == "auto" else chosen


async def admin_languages(runtime: Runtime) -> dict[int, str]:
    """Every bot admin, with the language of their private chat."""
    admins = await bot_admins(runtime)
    defaults, *choices = await runtime.database.read(chats.choices([chats.DEFAULTS, *admins]))
    return {
        admin: _language(Options(runtime, own, defaults)) for admin, own in zip(admins, choices, strict=True)
    }


async def bot_admins(runtime: Runtime) -> list[int]:
    return sorted(runtime.settings.admin_user_ids | await runtime.database.read(chats.admins()))
