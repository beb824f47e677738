"""/memory and /reminders, and the log that /listen keeps."""

from collections.abc import Sequence
from datetime import datetime

from agent.trust import is_outside
from bot.access import Right
from bot.handlers.incoming import Incoming, stale
from bot.language import t
from bot.store import notes
from bot.store.notes import Heard, Memory, Reminder
from bot.view import notices
from bot.view.post import Button, clip, grid
from bot.view.text import Text

MAX_HEARD_CHARS = 1000
LIST_UNITS = 3700


async def memory(incoming: Incoming, _: str) -> None:
    _show_memories(incoming, await incoming.read(notes.memories(incoming.place)))


async def delete_memory(incoming: Incoming, name: str) -> None:
    saved = await incoming.read(notes.memories(incoming.place))
    if not (found := next((memory for memory in saved if memory.id == name), None)):
        raise stale()
    await incoming.require(Right.MANAGE, found.author.id)
    incoming.write(notes.forget(incoming.place, found))
    _show_memories(incoming, [memory for memory in saved if memory is not found])


async def reminders(incoming: Incoming, _: str) -> None:
    _show_reminders(incoming, await incoming.read(notes.reminders(incoming.place)))


async def cancel_reminder(incoming: Incoming, name: str) -> None:
    waiting = await incoming.read(notes.reminders(incoming.place))
    if not (found := next((reminder for reminder in waiting if reminder.id == name), None)):
        raise stale()
    await incoming.require(Right.MANAGE, found.author.id)
    incoming.write(*notes.cancel(found))
    _show_reminders(incoming, [reminder for reminder in waiting if reminder is not found])


def overhear(incoming: Incoming, text: str) -> None:
    at = incoming.message.date.timestamp()
    person = incoming.person
    line = Heard(at, incoming.place.topic, person.name, clip(text, MAX_HEARD_CHARS), person.id)
    incoming.write(*notes.hear(incoming.place, line))


def _show_memories(incoming: Incoming, saved: Sequence[Memory]) -> None:
    marked = {memory.id for memory in saved if is_outside(memory.trust)}
    rows = {
        f"unremember:{m.id}": f"{'📎 ' * (m.id in marked)}{clip(m.author.name, 20)}: {m.text}" for m in saved
    }
    note = t("📎 Saved beside outside text. Some calls need approval until it is deleted.") if marked else ""
    _show(incoming, rows, t("I remember nothing here yet. Ask me to remember something."), note)


def _show_reminders(incoming: Incoming, waiting: Sequence[Reminder]) -> None:
    zone, rows = incoming.visitor.options.timezone, {}
    for reminder in waiting:
        when = notices.moment(datetime.fromtimestamp(reminder.due, zone))
        repeats = f" 🔁 {reminder.cron}" if reminder.cron else ""
        rows[f"unremind:{reminder.id}"] = (
            f"{when}{repeats} · {clip(reminder.author.name, 20)}: {reminder.text}"
        )
    _show(incoming, rows, t("There are no reminders here. Ask me to set one."), str(zone))


def _show(incoming: Incoming, rows: dict[str, str], if_empty: str, footer: str = "") -> None:
    """`rows` maps the data of a delete button to its line. All fit one message, which a press edits."""
    if not rows:
        incoming.reply(if_empty)
        return
    limit = LIST_UNITS
    while Text("".join(clip(line, limit) for line in rows.values())).units > LIST_UNITS:
        limit = limit * 3 // 4
    lines = [f"{number}. {clip(line, limit)}" for number, line in enumerate(rows.values(), 1)]
    buttons = tuple(Button(f"🗑 {number}", data) for number, data in enumerate(rows, 1))
    incoming.reply("\n".join([*lines, footer]), grid(buttons, 5))
