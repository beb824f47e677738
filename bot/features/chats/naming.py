"""A private topic to which its owner gave no name is named after its first question."""

import logging
from dataclasses import dataclass
from typing import ClassVar

from telegram import Update
from telegram.error import BadRequest

from bot.chat import Person, Place
from bot.delivery.calls import Gone, translated
from bot.features.chats.titles import OPENING_ENTRIES, first_question, title
from bot.jobs import Job
from bot.policy.access import Role, identify_at
from bot.run.hooks import RunView
from bot.runtime import Runtime
from bot.store import conversations
from bot.store.ops import Write, reply
from bot.store.queue import DAY, Lease, push_chore

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class NameTopic(Job):
    kind: ClassVar[str] = "nametopic"

    place: Place

    def apology(self) -> str:
        return ""


def _key(place: Place) -> str:
    return f"unnamed:{place.key}"


async def notice(runtime: Runtime, _: Lease, update: Update) -> list[Write]:
    message = update.message
    if not message or message.chat.type != message.chat.PRIVATE:
        return []
    place = Place(message.chat_id, message.chat_id, message.message_thread_id or message.message_id)
    if message.forum_topic_edited and message.forum_topic_edited.name:
        return [("DEL", _key(place))]
    if message.forum_topic_created and message.forum_topic_created.is_name_implicit:
        owner = await identify_at(runtime, place.address, place.topic, Person(place.chat, ""))
        return [("SET", _key(place), 1, "EX", 30 * DAY)] if owner.role >= Role.MEMBER else []
    return []


async def when_unnamed(view: RunView) -> list[Write]:
    """Queue the naming at a run's end, by when a voice message has become words."""
    place = view.run.ask.place
    if not (place.private and place.topic):
        return []
    return [("push_if_exists", _key(place), *push_chore(f"naming:{place.key}", NameTopic(place))[1:])]


async def name_topic(runtime: Runtime, lease: Lease, job: NameTopic) -> None:
    place = job.place
    unnamed = reply("EXISTS", _key(place))
    opening = conversations.history(place, 0, OPENING_ENTRIES)
    got = await runtime.database.gather(unnamed, opening)
    name = title(first_question(got[opening]))
    if not name:  # a later question may have words
        await lease.finish()
        return
    if got[unnamed]:
        try:
            with translated():
                await runtime.bot.edit_forum_topic(place.address, place.topic, name)
        except (Gone, BadRequest) as refusal:
            log.info("A topic keeps its name: %s", refusal)
    await lease.finish(("DEL", _key(place)))
