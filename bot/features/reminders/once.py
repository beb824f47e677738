"""A group's reminder that comes once is kept until it has been shown, since its topic may be closed."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import ClassVar

from bot import intents
from bot.chat import Place
from bot.delivery.calls import Gone
from bot.delivery.sender import Sender
from bot.features.reminders import store
from bot.features.reminders.store import Reminder
from bot.jobs import Job
from bot.language import t
from bot.markdown.text import Text
from bot.policy.access import identify
from bot.run.hooks import RunView
from bot.runtime import Runtime
from bot.store import questions
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push_chore
from bot.view import notices
from bot.view.post import Post

RETRY_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class ShowReminder(Job):
    kind: ClassVar[str] = "showreminder"

    place: Place
    reminder: str


def start(reminder: Reminder) -> Write:
    return push_chore(store.showing_lane(reminder), ShowReminder(reminder.place, reminder.id))


async def show(runtime: Runtime, lease: Lease, job: ShowReminder) -> None:
    """Where it was set, or else in the General topic, or else to its author."""
    if not (reminder := await runtime.database.read(store.reminder(job.place, job.reminder))):
        await lease.finish()
        return
    zone = (await identify(runtime, reminder.place, reminder.author)).options.timezone
    text = notices.scheduled(reminder.text, datetime.fromtimestamp(reminder.due, zone), datetime.now(zone))
    if reminder.unanswered:
        text += "\n\n" + t("I have not answered this scheduled question.")
    elsewhere = text + "\n\n" + t("I could not write where this was set.")
    attempts = {reminder.place: text}
    if reminder.place.topic:
        attempts[replace(reminder.place, topic=0)] = elsewhere
    if reminder.author.id > 0:
        attempts[Place.private_chat(reminder.author.id)] = elsewhere
    for place, words in attempts.items():
        with suppress(Gone):
            await _send(Sender(runtime.bot, lease, place), words, reminder)
            return
    await lease.finish(store.timer(reminder, time.time() + RETRY_SECONDS))


async def _send(sender: Sender, words: str, reminder: Reminder) -> None:
    post = Post(Text(words))
    await sender.send(lambda: post, Urgency.NOTICE, lambda _: sender.lease.finish(*store.cancel(reminder)))


async def keep_if_unseen(view: RunView) -> list[Write]:
    """A scheduled question whose run Telegram refused to show becomes a reminder of that."""
    ask = view.run.ask
    if (
        ask.intent != intents.Scheduled(repeats=False)
        or ask.place.private
        or view.run.card
        or not view.stopped
    ):
        return []
    if await view.lease.database.read(questions.stopped(ask.place, ask.run)):  # by a person
        return []
    name = ask.run.replace("-", "_")  # as a button may carry it
    reminder = Reminder(name, ask.content.text, ask.author, ask.place, ask.asked_at, unanswered=True)
    return [store.keep(reminder), start(reminder)]
