"""What comes only once in a group is kept until it has been shown, since its topic may be closed.

That is a reminder, a scheduled question that could not be answered, or the result of a watcher's only check.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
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
    """Show it where it was set, or else in the General topic, or else to its author, or else try later."""
    reminder = await runtime.database.read(store.reminder(job.place, job.reminder))
    if not reminder:
        await lease.finish()
        return
    caller = await identify(runtime, reminder.place, reminder.author)
    text = reminder.report or _worded(reminder, caller.options.timezone)
    elsewhere = notices.in_one_message(text + "\n\n" + t("I could not write where this was set."))
    attempts = {reminder.place: text}
    if reminder.place.topic:
        attempts[replace(reminder.place, topic=0)] = elsewhere
    if reminder.author.id > 0:  # whoever writes as a chat has no private one
        attempts[Place.private_chat(reminder.author.id)] = elsewhere
    for place, words in attempts.items():
        with suppress(Gone):
            await _send(Sender(runtime.bot, lease, place), Post(words), reminder)
            return
    await lease.finish(store.timer(reminder, time.time() + RETRY_SECONDS))


def _worded(reminder: Reminder, zone: tzinfo) -> Text:
    text = notices.scheduled(reminder.text, datetime.fromtimestamp(reminder.due, zone), datetime.now(zone))
    if reminder.unanswered:
        text += "\n\n" + t("I have not answered this scheduled question.")
    return Text(text)


async def _send(sender: Sender, post: Post, reminder: Reminder) -> None:
    await sender.send(lambda: post, Urgency.NOTICE, lambda _: sender.lease.finish(*store.cancel(reminder)))


def keep_report(watcher: Reminder, report: Text) -> list[Write]:
    """Put a reminder in the watcher's place, which is due at once and says what its check came to."""
    reminder = Reminder(watcher.id, watcher.text, watcher.author, watcher.place, time.time(), report=report)
    return [*store.cancel(watcher), store.keep_without_timer(reminder), start(reminder)]


async def keep_if_unseen(view: RunView) -> list[Write]:
    """Turn a scheduled question into a reminder, if Telegram refused to show its run."""
    ask = view.run.ask
    once_in_a_group = ask.intent == intents.Scheduled(repeats=False) and not ask.place.private
    never_shown = view.stopped and not view.run.card
    if not (once_in_a_group and never_shown):
        return []
    stopped_by_a_person = await view.lease.database.read(questions.stopped(ask.place, ask.run))
    if stopped_by_a_person:
        return []
    name = ask.run.replace("-", "_")  # so that a button can carry it
    reminder = Reminder(name, ask.content.text, ask.author, ask.place, ask.asked_at, unanswered=True)
    return [store.keep(reminder), start(reminder)]
