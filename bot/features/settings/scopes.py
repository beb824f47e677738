"""Where a choice holds, who may make it there, and storing it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from telegram import Update

from bot.chat import Place
from bot.erasures import Erasure
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import t
from bot.policy.access import Caller, Right, Role
from bot.policy.options import Options
from bot.runtime import Runtime
from bot.store import choices
from bot.store.database import Database
from bot.store.ops import Op, Write, reply
from bot.store.queue import Lease

# The scopes, as buttons carry them.
TOPIC = "t"
CHAT = "c"
DEFAULTS = "d"  # for all chats
OFFERS = "o"  # what group admins may pick
OF_A_TOPIC = ("model", "tools", "prompt", "steps", "thinking")  # all else is the whole chat's
MAX_TOPICS = 500
OPENING_SECONDS = 60

Changes = dict[str, str | None]  # None drops a choice


async def here(incoming: Incoming) -> str:
    """Return the scope of a typed command.

    In a private chat with topics, whatever is typed outside a topic opens a new one with no name. Whoever
    opens one with a command means the whole chat.
    """
    place = incoming.place
    if not (place.topic and place.private):
        return TOPIC if place.topic else CHAT
    keys = (_just_opened(place.address, place.topic), f"conversation:{place.key}")
    opened, asked = await incoming.read(Op([("EXISTS", key) for key in keys], lambda *found: found))
    return CHAT if opened and not asked else TOPIC


async def note_new_topic(_: Runtime, __: Lease, update: Update) -> list[Write]:
    message = update.message
    if not (message and message.forum_topic_created and message.forum_topic_created.is_name_implicit):
        return []
    return [("SET", _just_opened(message.chat_id, reading.topic(message)), 1, "EX", OPENING_SECONDS)]


def _just_opened(address: int, topic: int) -> str:
    return f"topic_opened:{address}:{topic}"


def scope_of(option: str, scope: str) -> str:
    return CHAT if scope == TOPIC and option not in OF_A_TOPIC else scope


def options_at(caller: Caller, scope: str) -> Options:
    """Return the options as they are at this scope, without what the levels below it have chosen."""
    options = caller.options
    if scope == TOPIC:
        return options
    if scope == CHAT:
        return replace(options, topic={})
    return Options(options.runtime, {}, options.defaults)


def level(caller: Caller, scope: str) -> Mapping[str, str]:
    """Return what is stored at this scope."""
    record = caller.record
    if scope == OFFERS:
        offers = (key for key in record.defaults if key.startswith(choices.OFFER))
        return {key.removeprefix(choices.OFFER): record.defaults[key] for key in offers}
    return {TOPIC: record.topic, CHAT: record.chosen, DEFAULTS: record.defaults}[scope]


async def require(incoming: Incoming, scope: str, right_in_a_chat: Right) -> None:
    await incoming.require(right_in_a_chat if scope in (TOPIC, CHAT) else Right.ADMINISTER)
    if scope == TOPIC and not incoming.place.topic:
        raise stale()


def require_offer(incoming: Incoming, offered: bool) -> None:
    if not offered and incoming.caller.role < Role.BOT_ADMIN:
        raise Declined(t("The bot's admins do not offer that here."))


def pinned(caller: Caller, scope: str, values: Changes) -> Changes:
    """Add to each change the mark that says whether a bot admin made it."""
    if scope not in (TOPIC, CHAT):
        return values
    mark = "1" if caller.role is Role.BOT_ADMIN else None
    return values | {choices.pin(option): value and mark for option, value in values.items()}


def stored(caller: Caller, scope: str, changes: Changes) -> tuple[list[Write], Caller]:
    """Return the writes of these changes, and the caller as they then are, so that a reply can show that."""
    field = {TOPIC: "topic", CHAT: "chosen"}.get(scope, "defaults")
    if scope == OFFERS:
        changes = {choices.OFFER + option: value for option, value in changes.items()}
    before = getattr(caller.record, field)
    changes = {option: value for option, value in changes.items() if value or option in before}
    writes = [_choose(caller.place, scope, option, value) for option, value in changes.items()]
    after: Any = {option: value for option, value in (before | changes).items() if value is not None}
    return writes, replace(caller, record=replace(caller.record, **{field: after}))


def _choose(place: Place, scope: str, option: str, value: str | None) -> Write:
    if scope == TOPIC:
        return ("choose_in_topic", place.chat, place.topic, option, value or "")
    return choices.choose(place.chat if scope == CHAT else choices.DEFAULTS, option, value)


async def store(incoming: Incoming, scope: str, changes: Changes) -> None:
    new_topic = scope == TOPIC and not incoming.caller.record.topic and any(changes.values())
    if new_topic and await incoming.read(reply("HLEN", f"topic_options:{incoming.place.chat}")) >= MAX_TOPICS:
        raise Declined(
            t("{limit} topics here have settings of their own, and no more can.", limit=MAX_TOPICS)
        )
    writes, incoming.caller = stored(incoming.caller, scope, changes)
    incoming.write(*writes)


async def erase(_: Database, erasure: Erasure) -> list[Write]:
    """Like a chat's, a topic's settings outlive /new and retention."""
    place = erasure.place
    return [("HDEL", f"topic_options:{place.chat}", place.topic)] if erasure.reach == "topic" else []
