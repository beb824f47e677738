"""Looking after the stored data as a whole: the server's settings, retention, and what it has keys for."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress

from redis.exceptions import RedisError

from bot.chat import Place
from bot.store import attachments, chats, conversations, questions
from bot.store.database import Database, Unavailable
from bot.store.queue import DAY


async def risks(database: Database) -> list[str]:
    """How this server may lose data. Hosted ones often hide their settings, and then nothing is known."""
    info, config = {}, {}
    with suppress(RedisError, Unavailable):
        async with database.calling() as client:
            info = await client.info()
            config = await client.config_get("appendfsync")
    found = []
    if info.get("maxmemory") and info.get("maxmemory_policy", "noeviction") != "noeviction":
        found.append("Redis may evict questions and conversations. Set its maxmemory-policy to noeviction.")
    if info.get("aof_enabled") == 0:
        found.append("Redis loses recent questions if it restarts. Set its appendonly to yes.")
    elif config.get("appendfsync", "always") != "always":
        found.append("Redis may lose its last writes if it crashes. Set its appendfsync to always.")
    return found


async def names(database: Database, kind: str) -> AsyncIterator[str]:
    """What follows "kind:" in each such key. A name may come twice."""
    cursor = None
    while cursor != "0":
        ((cursor, keys),) = await database.run(("scan", cursor or "0", f"{kind}:*"))
        for key in keys:
            yield key.removeprefix(f"{database.prefix}{kind}:")


async def places(database: Database) -> list[Place]:
    """Every conversation of which anything is stored."""
    found = set()
    for kind in ("conversation", "documents", "held", "turns:lane", "turns:aside"):
        found |= {tuple(map(int, name.split(":"))) async for name in names(database, kind)}
    for kind in ("memories", "reminders", "heard"):
        found |= {(int(name), 0) async for name in names(database, kind)}
    addresses = await database.read(chats.addresses())
    return [Place(chat, addresses.get(chat, chat), topic) for chat, topic in sorted(found)]


async def main_place(database: Database, chat: int) -> Place:
    return Place(chat, (await database.read(chats.addresses())).get(chat, chat))


async def expire_conversations(database: Database, days: float) -> None:
    """No key is given an expiry, so the deletion stops when nobody calls this."""
    cutoff = int(time.time() - days * DAY)
    async for name in names(database, "conversation"):
        chat, topic = map(int, name.split(":"))
        place = Place(chat, chat, topic)
        files = attachments.erase(place, await database.read(attachments.names(place)))
        await database.run(*conversations.erase_if_idle(place, cutoff), *files, questions.erase(place))
