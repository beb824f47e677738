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
    """Returns the label of someone whom an admin decides on, and stores their name.

    Later, Telegram tells the names only of those who have a chat with the bot.
    """
    name = _at_hand(incoming).get(subject)
    if not name:
        names = await _looked_up(incoming, [subject])
        name = names[subject]
    if name:
        home = await incoming.read(chats.home(subject))
        incoming.write(("SET", f"name:{home}", name))
    return _label(subject, name)


async def of(incoming: Incoming, subjects: Sequence[int]) -> dict[int, str]:
    names = await _looked_up(incoming, subjects)
    return {subject: _label(subject, names[subject]) for subject in subjects}


def _label(subject: int, name: str) -> str:
    return f"{name} ({subject})" if name else str(subject)


def _at_hand(incoming: Incoming) -> dict[int, str]:
    """Returns the names that the message itself tells: its chat's, and that of whom it replies to."""
    title = clip(incoming.message.chat.title or "", NAME_CHARS)
    names = {incoming.place.chat: title, incoming.place.address: title}
    author = incoming.replied_author
    if author:
        names[author.id] = author.name
    return names


async def _looked_up(incoming: Incoming, subjects: Sequence[int]) -> dict[int, str]:
    """Returns the names as Telegram has them now, or else as they were stored."""
    stored = Op([("GET", f"name:{subject}") for subject in subjects], lambda *found: found)
    stored_names, addresses = await incoming.read_both(stored, chats.addresses())
    names = {subject: name or "" for subject, name in zip(subjects, stored_names, strict=True)}
    bot = incoming.runtime.bot
    slots = asyncio.Semaphore(AT_ONCE)

    async def look_up(subject: int) -> None:
        async with slots:
            name = ""
            if subject >= 0 and not incoming.place.private:
                name = await name_of(bot, incoming.place, subject)
            if not name:
                with suppress(TelegramError):
                    chat = await bot.get_chat(addresses.get(subject, subject))
                    name = chat.effective_name or ""
            names[subject] = clip(name, NAME_CHARS) or names[subject]

    with suppress(TimeoutError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            await asyncio.gather(*map(look_up, subjects))
    return names
