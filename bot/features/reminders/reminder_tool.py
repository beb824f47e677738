"""The tool that sets a reminder, a scheduled question or a watcher."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from agent import Context, ToolError, tool
from agent.answers import WORD
from agent.edits import present_try, replaced_calls
from agent.tool import Arguments, Output
from agent.transcript import Call, Reply, Turn, last_turn
from bot import intents
from bot.features.reminders import schedule, sources, store
from bot.features.reminders.schedule_words import in_words, worded
from bot.features.reminders.store import MAX_REMINDERS, Memory, Reminder, reminders
from bot.run.hooks import RunView
from bot.run.prepare import Scope
from bot.store.ops import Write

MAX_TEXT_CHARS = 1000


def _only_adds(arguments: Arguments) -> bool:
    """Not if it sets up runs of the model, or would flood the chat."""
    runs = arguments.get("ask") or arguments.get("watch")
    return not runs and not schedule.within_the_hour(str(arguments.get("when")))


@tool(trust="model", adds=_only_adds, worded=worded)
async def set_reminder(
    text: str, when: str, context: Context, ask: bool = False, watch: bool = False
) -> Output:
    """Send text later. when: "in 90 minutes", "18:30", "2030-05-17 09:00", or cron "0 8 * * *" to repeat. \
ask: text is a question for you to answer then. watch: ask it each time, but tell only of news."""
    scope: Scope = context.env
    caller = scope.caller
    turn = last_turn(context.transcript)
    if not 0 < len(text.strip()) <= MAX_TEXT_CHARS:
        raise ToolError(f"Give a text of 1 to {MAX_TEXT_CHARS} characters.")
    try:
        due, cron = schedule.parse(when, datetime.now(caller.options.timezone))
    except ValueError as error:
        raise ToolError(str(error)) from None
    # Named by what it is, so that setting it again keeps one.
    what = f"{caller.place.key} {scope.owner.id} {cron or due} {'watch' if watch else ask} {text.strip()}"
    name = hashlib.sha256(what.encode()).hexdigest()[:16]
    reminder = Reminder(
        name, text.strip(), scope.owner, caller.place, due.timestamp(), cron, ask, turn.question.id
    )
    reminder = replace(reminder, when=when, clock=schedule.on_the_clock(when, due))
    first_look, unread = list[Write](), ""
    if watch:
        if not (links := sources.links_in(text, context.transcript)):
            with suppress(ToolError):  # a model may write "the page", and the check has no history
                links = sources.links_in(turn.question.own_words, context.transcript)
        reminder = replace(reminder, watch=True, links=tuple(links))
        # Read now, or a change before the first check would go unnoticed.
        pages = await sources.read([*map(sources.page, links)], scope)
        memory = Memory(tuple(page for page in pages if page.digest))
        first_look = await store.remember(caller, scope.lease, reminder, memory)
        unread = "".join(f" But {page.name} fails at present." for page in pages if not page.digest)
    waiting = await scope.lease.database.read(reminders(caller.place))
    replaced = giving_way(text, turn, isinstance(scope.ask.intent, intents.Retry))
    leaving = [old for old in set_by(replaced, turn, waiting) if old.id != name]
    cancelled = [write for old in waiting if old.id == name for write in store.cancel(old)]
    kept = store.keep(reminder, spare=len(leaving))
    if not (await scope.lease.commit(*cancelled, kept, *first_look))[kept]:
        await scope.lease.commit(*store.cancel(reminder))
        raise ToolError(f"This chat has {MAX_REMINDERS} reminders. The user can cancel in /reminders.")
    repeats = f", then repeating {in_words(cron)}" if cron else ""
    told = f"Set for {due:%A %Y-%m-%d %H:%M} ({due.tzinfo}){repeats}.{unread}"
    note = f"[/reminders lists and cancels.]\n{_note_on(leaving)}".strip()
    return Output(told, note=note, replaces=tuple(replaced))


def _note_on(leaving: list[Reminder]) -> str:
    if not leaving:
        return ""
    listed = "; ".join(f"{old.text!r} ({old.when or old.cron or old.clock})" for old in leaving)
    return f"[Your answer will cancel what you set before: {listed}. To keep one, make its call again first.]"


def giving_way(text: str, turn: Turn, retried: bool) -> list[Call]:
    """The earlier tries' calls whose place a new reminder with this text takes."""
    present = present_try(turn)
    made_again = [call for step in present for call in step.reply.calls]
    earlier = [
        (call, step.reply)
        for step in turn.steps[: len(turn.steps) - len(present)]
        for call in step.reply.calls
        if call.tool == set_reminder.name and call.id in step.results and not step.results[call.id].failed
    ]
    return [
        call
        for call, reply in earlier
        if not any(map(call.same, made_again))
        and (_words(text_of(call)) == _words(text) or _outdated(call, reply, turn, retried))
    ]


def _outdated(call: Call, reply: Reply, turn: Turn, retried: bool) -> bool:
    """A remark adds to what was asked, and a /retry after a failure finishes it. Neither outdates a call."""
    if not reply.carried:
        return False
    if retried:
        return reply.answered
    asked = " ".join([turn.question.text, *(remark.text for remark in turn.remarks)])
    return _words(text_of(call)) not in _words(asked)


def _words(text: str) -> str:
    """Without case or punctuation, and such that `in` finds only whole words."""
    return f" {' '.join(WORD.findall(text.casefold()))} "


def text_of(call: Call) -> str:
    return str(call.arguments.get("text", "")).strip()


def set_by(calls: list[Call], turn: Turn, waiting: list[Reminder]) -> list[Reminder]:
    """Those reminders that these calls of the turn made."""
    own = (reminder for reminder in waiting if reminder.run == turn.question.id)
    return [reminder for reminder in own if any(_made(call, reminder) for call in calls)]


def _made(call: Call, reminder: Reminder) -> bool:
    ask, watch = (str(call.arguments.get(name)).lower() in ("true", "1") for name in ("ask", "watch"))
    same_time = reminder.when in ("", str(call.arguments.get("when")))
    return same_time and (reminder.text, reminder.ask, reminder.watch) == (text_of(call), ask, watch)


async def cancel_replaced(view: RunView) -> list[Write]:
    if not (calls := [call for call in replaced_calls(view.turn) if call.tool == set_reminder.name]):
        return []
    waiting = await view.lease.database.read(store.reminders(view.caller.place))
    return [write for old in set_by(calls, view.turn, waiting) for write in store.cancel(old)]
