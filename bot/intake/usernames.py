"""The usernames that the bot has beside its first."""

from collections.abc import Collection
from contextlib import suppress

from telegram.error import TelegramError

from bot.runtime import Runtime
from bot.store.ops import reply
from bot.store.queue import Lease

KEPT_SECONDS = 600
RETRY_SECONDS = 30
LOOKUP_SECONDS = 2


async def own_among(runtime: Runtime, lease: Lease, named: Collection[str]) -> set[str]:
    if not (others := set(named) - {runtime.bot.username.lower()}):
        return set()
    own = runtime.bot.bot.api_kwargs.get("active_usernames") or await _looked_up(runtime, lease)
    return others & {name.lower() for name in own}


async def _looked_up(runtime: Runtime, lease: Lease) -> Collection[str]:
    """Before Bot API 10.5, only the bot's own chat tells them."""
    if (kept := await runtime.database.read(reply("GET", "usernames"))) is None:
        kept, seconds = "", RETRY_SECONDS
        with suppress(TelegramError):
            chat = await runtime.bot.get_chat(runtime.bot.id, read_timeout=LOOKUP_SECONDS)
            kept, seconds = " ".join(chat.active_usernames), KEPT_SECONDS
        await lease.commit(("SET", "usernames", kept, "EX", seconds))
    return str(kept).split()
