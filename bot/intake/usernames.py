"""The usernames that the bot has beside its first."""

from collections.abc import Collection

from telegram.error import TelegramError

from bot.runtime import Runtime
from bot.store.ops import reply
from bot.store.queue import Lease

KEPT_SECONDS = 600
RETRY_SECONDS = 30
LOOKUP_SECONDS = 2


async def own_among(runtime: Runtime, lease: Lease, named: Collection[str]) -> set[str]:
    """Returns those of the `named` usernames that are further names of the bot."""
    others = set(named) - {runtime.bot.username.lower()}
    if not others:
        return set()
    own = runtime.bot.bot.api_kwargs.get("active_usernames") or await _looked_up(runtime, lease)
    return others & {name.lower() for name in own}


async def _looked_up(runtime: Runtime, lease: Lease) -> Collection[str]:
    """Asks for the bot's own chat, which before Bot API 10.5 is the only source of its usernames."""
    kept = await runtime.database.read(reply("GET", "usernames"))
    if kept is not None:
        return str(kept).split()
    try:
        chat = await runtime.bot.get_chat(runtime.bot.id, read_timeout=LOOKUP_SECONDS)
    except TelegramError:
        await lease.commit(("SET", "usernames", "", "EX", RETRY_SECONDS))
        return ()
    await lease.commit(("SET", "usernames", " ".join(chat.active_usernames), "EX", KEPT_SECONDS))
    return chat.active_usernames
