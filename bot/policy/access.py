"""Who may do what."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property

from telegram import ChatMemberBanned, ChatMemberRestricted
from telegram.error import BadRequest, ChatMigrated

from bot.chat import Audience, Person, Place
from bot.delivery.calls import Gone, group_admins, translated
from bot.language import language, t
from bot.policy.options import Options
from bot.runtime import Runtime
from bot.store import chats, choices
from bot.store.ops import Write
from bot.store.queue import Lease


class Role(IntEnum):
    DENIED = auto()
    STRANGER = auto()
    MEMBER = auto()
    GROUP_ADMIN = auto()
    BOT_ADMIN = auto()


class Right(Enum):
    ASK = auto()  # also /status, /usage, /trace, /new, and seeing the chat's settings
    MANAGE = auto()  # Stop, /retry, memories, reminders
    APPROVE = auto()  # a built-in tool's call, or one that waits only because of outside text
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
class Caller:
    """One person in one conversation, as things stand now."""

    runtime: Runtime
    place: Place
    person: Person
    record: choices.CallerRecord
    audience: Audience  # of the replies

    @cached_property
    def role(self) -> Role:
        """This is never GROUP_ADMIN, which only Telegram knows. `may` asks it when that matters."""
        settings = self.runtime.settings
        record = self.record
        if record.is_admin or self.person.id in settings.admin_user_ids:
            return Role.BOT_ADMIN
        if "denied" in (record.user_access, record.chat_access):
            return Role.DENIED
        user_admitted = record.user_access or settings.allowed_user_ids & {self.person.id, "*"}
        return Role.MEMBER if user_admitted or self.group_admitted else Role.STRANGER

    @property
    def group_admitted(self) -> bool:
        if self.place.private or self.record.chat_access == "denied":
            return False
        listed = self.runtime.settings.allowed_chat_ids & {self.place.chat, self.place.address, "*"}
        return bool(listed or self.record.chat_access)

    @cached_property
    def options(self) -> Options:
        admins_chat = self.place.private and self.role is Role.BOT_ADMIN
        return Options(self.runtime, self.record.chosen, self.record.defaults, admins_chat, self.record.topic)

    @property
    def language(self) -> str:
        return _language(self.options, self.person.language)

    def note_language(self) -> list[Write]:
        """Stores this person's language as the chat's, for when Telegram names none."""
        stored = self.options.value(choices.SPOKEN) or "en"
        if self.person.language in ("", stored):
            return []
        return [choices.choose(self.place.chat, choices.SPOKEN, self.person.language)]

    async def may(self, right: Right, owner: int | None = None) -> bool:
        if right is Right.APPROVE and owner and owner < 0:
            right = Right.MANAGE  # it was asked in a chat's name, and nobody can press a button as a chat
        needed = least_role(right, owner == self.person.id, self.place.private)
        if needed is Role.GROUP_ADMIN and self.role is Role.MEMBER and not self.place.private:
            anonymous_admin = self.person.id == self.place.address
            return anonymous_admin or self.person.id in await group_admins(self.runtime.bot, self.place)
        return self.role >= needed


async def identify(runtime: Runtime, place: Place, person: Person, lease: Lease | None = None) -> Caller:
    """Reads a person's rights and options in a place, and switches the bot's texts to their language.

    With a `lease`, this is one of that job's first reads, which may have been made ahead.
    """
    read = lease.first_read if lease else runtime.database.read
    record = await read(choices.caller_record(place, person.id))
    caller = Caller(runtime, place, person, record, place.audience)
    language.set(caller.language)
    return caller


async def identify_at(
    runtime: Runtime, address: int, topic: int, person: Person, lease: Lease | None = None
) -> Caller:
    """Does as `identify`, given a chat's present id. An upgraded group's data stays under its first id."""
    caller = await identify(runtime, Place(address, address, topic), person, lease)
    if caller.record.home:
        return await identify(runtime, Place(caller.record.home, address, topic), person)
    return caller


async def has_left(caller: Caller) -> bool:
    """Whether the person has left the group. It is False if Telegram will not tell."""
    place = caller.place
    if place.private or caller.person.id < 0:
        return False
    address = place.address
    while True:
        try:
            with translated():
                member = await caller.runtime.bot.get_chat_member(address, caller.person.id)
            break
        except ChatMigrated as moved:
            address = moved.new_chat_id
        except (Gone, BadRequest):
            return False
    if isinstance(member, ChatMemberBanned):
        return True
    if place.thread:  # one may comment on a channel's post without joining its group
        return False
    if isinstance(member, ChatMemberRestricted):
        return not member.is_member
    return member.status == member.LEFT


def _language(options: Options, spoken: str = "") -> str:
    chosen = options.value("language") or "auto"
    if chosen != "auto":
        return chosen
    return spoken or options.value(choices.SPOKEN) or "en"


async def admin_languages(runtime: Runtime) -> dict[int, str]:
    """Every bot admin, with the language of their private chat."""
    admins = await bot_admins(runtime)
    defaults, *chosen = await runtime.database.read(choices.choices([choices.DEFAULTS, *admins]))
    return {
        admin: _language(Options(runtime, own, defaults)) for admin, own in zip(admins, chosen, strict=True)
    }


async def bot_admins(runtime: Runtime) -> list[int]:
    return sorted(runtime.settings.admin_user_ids | await runtime.database.read(chats.admins()))


def how_to_ask(caller: Caller, hears_all: bool = False) -> str:
    me = caller.runtime.bot.bot
    if caller.place.private:
        return t("Send me a question, and I will show my thinking as I work on it.")
    if hears_all or me.can_read_all_group_messages:
        return t("To ask me, mention @{bot}, reply to one of my messages, or use /ask.", bot=me.username)
    return t(
        "To ask me, write /ask@{bot} and your question, or reply to one of my messages. "
        "Telegram's privacy mode keeps plain mentions from me unless I am an admin here.",
        bot=me.username,
    )
