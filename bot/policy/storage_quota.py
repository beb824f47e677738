"""The caps on what a member, a group and the whole bot may store."""

from collections.abc import Mapping, Sequence

from bot.language import t
from bot.policy import alerts
from bot.policy.access import Caller, Role
from bot.store import gauge, space
from bot.store.ops import Write
from bot.store.queue import Lease

MEGABYTE = 1 << 20
FILES_SHARE = 1 / 4  # of each cap, so that files alone never stop a conversation


class StorageFull(Exception):
    """Its text tells the person which cap is reached, and how to free some storage."""


async def require(caller: Caller, used: Mapping[str, int]) -> None:
    """Raises StorageFull if no further question can be stored."""
    if not caller.runtime.database.gauge.has_room(gauge.QUESTIONS_SHARE):
        raise await _out_of_memory(caller)
    for name, cap in _caps(caller, "all", 1).items():
        if used[name] >= cap:
            raise await _over_cap(caller, name, cap)


async def book(caller: Caller, lease: Lease, writes: Sequence[Write]) -> list[Write]:
    """Reserves storage for the files among `writes`, and returns what to commit instead of those writes.

    Raises StorageFull.
    """
    size = space.size(writes)
    if not size:
        return list(writes)
    await reserve(caller, lease, space.booking(caller.place), caller.person.id, size, space.BOOKED_SECONDS)
    return [space.unbook(caller.place), *writes]


async def reserve(
    caller: Caller, lease: Lease, key: str, owner: int, size: int, seconds: int, *then: Write
) -> None:
    """Empties a key and counts a file's bytes for it, then commits `then`. Raises StorageFull."""
    if not caller.runtime.database.gauge.admit_file(size):
        raise await _out_of_memory(caller)
    caps = _caps(caller, "files", FILES_SHARE) | _caps(caller, "all", 1)
    booking = space.book(key, owner, size, seconds, caps)
    got = await lease.commit(booking, *then)
    full_counter = got[booking]
    if full_counter:
        raise await _over_cap(caller, full_counter, caps[full_counter])


def _caps(caller: Caller, part: str, share: float) -> dict[str, int]:
    settings = caller.runtime.settings
    megabytes = {}
    if caller.role is not Role.BOT_ADMIN:
        megabytes["user"] = settings.user_stored_mb
    if not caller.place.private:
        megabytes["chat"] = settings.group_stored_mb
    megabytes["bot"] = settings.bot_stored_mb
    return {
        space.counter(scope, caller.place, caller.person.id, part): int(cap * share * MEGABYTE)
        for scope, cap in megabytes.items()
    }


async def _over_cap(caller: Caller, counter: str, cap: int) -> StorageFull:
    scope, _, part = counter.split(":")
    size = f"{cap / MEGABYTE:.4g}"
    if scope == "bot":
        await alerts.alert(caller.runtime, "storage", _how_admins_free_storage)
        whose = _bot_is_full()
    elif scope == "chat":
        whose = t("There is no room for this in the {size} MB that this group may store.", size=size)
    else:
        whose = t("There is no room for this in the {size} MB that you may store, in all chats.", size=size)
    if part == "files":
        how = t(
            "That is the limit for files. Delete some in /files, or all yours in a conversation with /new."
        )
    else:
        how = t(
            "To make room, save a conversation with /export and delete it with /forget. "
            "In a group, its admins can."
        )
    return StorageFull(f"{whose} {how}")


async def _out_of_memory(caller: Caller) -> StorageFull:
    await alerts.tell_of_memory(caller.runtime)
    return StorageFull(_bot_is_full())


def _bot_is_full() -> str:
    return t("There is no room for this in the bot's storage. I have told its admins.")


def _how_admins_free_storage() -> str:
    return t(
        "The bot's storage is full. Raise BOT_STORED_MB, set RETENTION_DAYS, or erase a chat with /forget ID."
    )
