"""A chat's other topics, as /forget offers them. Telegram neither lists topics nor reports a deletion."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from telegram.error import BadRequest, TelegramError

from agent.context import clock
from agent.transcript import Entry, turns
from bot.chat import Place
from bot.language import t
from bot.run import state
from bot.runtime import Runtime
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Op
from bot.view.post import clip

TITLE_CHARS = 60
PROBE_SECONDS = 3  # the chat's other updates wait meanwhile
PROBES_AT_ONCE = 4
MAX_DELETED = 20  # that one confirmation names


async def with_history(database: Database, place: Place) -> list[Place]:
    places = [replace(place, topic=topic) for topic in await conversations.find_topics(database, place)]
    lengths = [conversations.length(each) for each in places]
    got = await database.gather(*lengths)
    return [each for each, length in zip(places, lengths, strict=True) if got[length]]


def heading(place: Place) -> Op[str]:
    """Name a topic by its first question, since its own name is not kept."""

    def word(opening: list[Entry]) -> str:
        found = turns(opening)
        if not found:
            return "…"
        question = found[0].question
        title = clip(question.own_words, TITLE_CHARS) or "…"
        return f"{clock.day_of(question.time) or t('no date')} · {title}"

    return conversations.history(place, 0, 1).map(word)


async def deleted(runtime: Runtime, places: list[Place]) -> list[Place]:
    """Return those of a forum's topics that Telegram, in the time allowed, shows to be gone.

    It is no proof.
    """
    found: list[Place] = []
    slots = asyncio.Semaphore(PROBES_AT_ONCE)

    async def probe(place: Place) -> None:
        async with slots:
            if await _is_deleted(runtime, place):
                found.append(place)

    with suppress(TimeoutError):
        async with asyncio.timeout(PROBE_SECONDS):
            await asyncio.gather(*(probe(place) for place in places if place.topic))
    return sorted(found, key=lambda place: place.topic)[:MAX_DELETED]


async def _is_deleted(runtime: Runtime, place: Place) -> bool:
    """Whether the topic's opening message and all its recent questions are gone.

    A topic's id is that of its opening message. Privacy mode may hide that one, but not a question to the
    bot.
    """
    runs = await runtime.database.read(state.runs(place))
    asked = {run.ask.message_id for run in runs.values() if run.ask.place.address == place.address} - {0}
    if not asked:
        return False
    for message in (place.topic, *asked):
        if not await _is_missing(runtime, place, message):
            return False
    return True


async def _is_missing(runtime: Runtime, place: Place, message: int) -> bool:
    """Try to edit a message. It is not the bot's, so Telegram always refuses, and says whether it exists."""
    try:
        await runtime.bot.edit_message_reply_markup(place.address, message)
    except TelegramError as error:
        return isinstance(error, BadRequest) and "message to edit not found" in error.message.lower()
    return False
