"""What an admin is shown for an id: the person's or the group's name, with the id beside it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from telegram.error import TelegramError

from bot.chat import NAME_CHARS
from bot.delivery.calls import name_of
from bot.intake.incoming import Incoming
from bot.store import chats
from bot.store.ops import Op
from bot.view.post import clip

LOOKUP_SECONDS = 2  # for all together, since the chat's next update waits
AT_ONCE = 8


async def decided_on(incoming: Incoming, subject: int) -> str:
    """The name is kept, since Telegram tells it later only of those who have a chat with the bot."""
    name = _at_hand(incoming).get(subject) or (await _looked_up(incoming, [subject])).get(subject, "")
    if name:
        incoming.write(("SET", f"name:{await incoming.read(chats.home(subject))}", name))
    return _label(subject, name)


async def of(incoming: Incoming, subjects: Sequence[int]) -> dict[int, str]:
    names = await _looked_up(incoming, subjects)
    return {subject: _label(subject, names[subject]) for subject in subjects}


def _label(subject: int, name: str) -> str:
    return f"{name} ({subject})" if name else str(subject)


def _at_hand(incoming: Incoming) -> dict[int, str]:
    place, author, title = incoming.place, incoming.replied_author, incoming.message.chat.title
    here = dict.fromkeys((place.chat, place.address), clip(title or "", NAME_CHARS))
    return here | ({author.id: author.name} if author else {})


async def _looked_up(incoming: Incoming, subjects: Sequence[int]) -> dict[int, str]:
    """As Telegram has them now, or else as they were kept."""
    kept = Op([("GET", f"name:{subject}") for subject in subjects], lambda *found: found)
    got = await incoming.gather(kept, moved := chats.addresses())
    names = {subject: name or "" for subject, name in zip(subjects, got[kept], strict=True)}
    bot, addresses, turn = incoming.runtime.bot, got[moved], asyncio.Semaphore(AT_ONCE)

    async def look_up(subject: int) -> None:
        async with turn:
            name = (
                "" if incoming.place.private or subject < 0 else await name_of(bot, incoming.place, subject)
            )
            with suppress(TelegramError):
                name = name or (await bot.get_chat(addresses.get(subject, subject))).effective_name or ""
            names[subject] = clip(name, NAME_CHARS) or names[subject]

    with suppress(TimeoutError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            await asyncio.gather(*map(look_up, subjects))
    return names
