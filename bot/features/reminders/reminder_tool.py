"""The tool that sets a reminder, a scheduled question or a watcher.

When a question is tried again, a new reminder may replace those of earlier tries. They are cancelled once the
new try has succeeded.
"""

import hashlib
from contextlib import suppress
from datetime import datetime

from agent import Context, ToolError, tool
from agent.answers import WORD
from agent.edits import present_try, replaced_calls
from agent.tool import Arguments, Output
from agent.transcript import Call, Reply, Turn, last_turn
from bot.features.reminders import schedule, sources, store
from bot.features.reminders.schedule_words import in_words, worded
from bot.features.reminders.store import MAX_REMINDERS, Memory, Reminder, reminders
from bot.run.hooks import RunView
from bot.run.prepare import Scope
from bot.store.ops import Write

MAX_TEXT_CHARS = 1000


def _only_adds(arguments: Arguments) -> bool:
    """Whether the call is harmless. It is not if it sets up runs of the model, or would flood the chat."""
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
    text = text.strip()
    if not 0 < len(text) <= MAX_TEXT_CHARS:
        raise ToolError(f"Give a text of 1 to {MAX_TEXT_CHARS} characters.")
    try:
        due, cron = schedule.parse(when, datetime.now(caller.options.timezone))
    except ValueError as error:
        raise ToolError(str(error)) from None
    # Its id comes from what it is, so that setting it again keeps one.
    identity = f"{caller.place.key} {scope.owner.id} {cron or due} {'watch' if watch else ask} {text}"
    reminder = Reminder(
        id=hashlib.sha256(identity.encode()).hexdigest()[:16],
        text=text,
        author=scope.owner,
        place=caller.place,
        due=due.timestamp(),
        cron=cron,
        ask=ask,
        run=turn.question.id,
        watch=watch,
        links=_links_to_watch(text, context) if watch else (),
        when=when,
        clock=schedule.on_the_clock(when, due),
    )
    writes: list[Write] = []
    warnings = ""
    if watch:
        # Read now, or a change before the first check would go unnoticed.
        pages = await sources.read([sources.page(link) for link in reminder.links], scope)
        memory = Memory(tuple(page for page in pages if page.digest))
        writes = await store.remember(caller, scope.lease, reminder, memory)
        warnings = "".join(f" But {page.name} fails at present." for page in pages if not page.digest)
    replaced = _calls_replaced_by(text, turn, scope.ask.edited)
    waiting = await scope.lease.database.read(reminders(caller.place))
    leaving = [old for old in _set_by(replaced, turn, waiting) if old.id != reminder.id]
    same = [old for old in waiting if old.id == reminder.id]
    keeping = store.keep(reminder, spare=len(leaving))
    got = await scope.lease.commit(*_cancelling(same), keeping, *writes)
    if not got[keeping]:
        await scope.lease.commit(*store.cancel(reminder))
        raise ToolError(f"This chat has {MAX_REMINDERS} reminders. The user can cancel in /reminders.")
    repeats = f", then repeating {in_words(cron)}" if cron else ""
    confirmation = f"Set for {due:%A %Y-%m-%d %H:%M} ({due.tzinfo}){repeats}.{warnings}"
    note = f"[/reminders lists and cancels.]\n{_note_on(leaving)}".strip()
    return Output(confirmation, note=note, replaces=tuple(replaced))


def _links_to_watch(text: str, context: Context) -> tuple[str, ...]:
    links = sources.links_in(text, context.transcript)
    if not links:  # a model may write "the page", and the check has no history
        with suppress(ToolError):
            links = sources.links_in(last_turn(context.transcript).question.own_words, context.transcript)
    return tuple(links)


def _cancelling(old: list[Reminder]) -> list[Write]:
    return [write for reminder in old for write in store.cancel(reminder)]


def _note_on(leaving: list[Reminder]) -> str:
    if not leaving:
        return ""
    listed = "; ".join(f"{old.text!r} ({old.when or old.cron or old.clock})" for old in leaving)
    return f"[Your answer will cancel what you set before: {listed}. To keep one, make its call again first.]"


def _calls_replaced_by(text: str, turn: Turn, edited: bool) -> list[Call]:
    """Return the calls of earlier tries whose place a new reminder with this text takes."""
    present = present_try(turn)
    made_again = [call for step in present for call in step.reply.calls]
    replaced = []
    for step in turn.steps[: len(turn.steps) - len(present)]:
        for call in step.reply.calls:
            result = step.results.get(call.id)
            if call.tool != set_reminder.name or not result or result.failed:
                continue
            if any(call.same(other) for other in made_again):
                continue
            if _words(_text_of(call)) == _words(text) or _outdated(call, step.reply, turn, edited):
                replaced.append(call)
    return replaced


def _outdated(call: Call, reply: Reply, turn: Turn, edited: bool) -> bool:
    """Whether an edit or a /retry has outdated an earlier call.

    A remark adds to what was asked, and a /retry after a failure finishes it, so neither of those does.
    """
    if reply.answered:
        return True
    if not (edited and reply.carried):
        return False
    asked = " ".join([turn.question.text, *(remark.text for remark in turn.remarks)])
    return _words(_text_of(call)) not in _words(asked)


def _words(text: str) -> str:
    """Remove case and punctuation, and add spaces at the ends so that `in` finds only whole words."""
    return f" {' '.join(WORD.findall(text.casefold()))} "


def _text_of(call: Call) -> str:
    return str(call.arguments.get("text", "")).strip()


def _set_by(calls: list[Call], turn: Turn, waiting: list[Reminder]) -> list[Reminder]:
    """Return the reminders that these calls of the turn have set."""
    own = (reminder for reminder in waiting if reminder.run == turn.question.id)
    return [reminder for reminder in own if any(_made(call, reminder) for call in calls)]


def _made(call: Call, reminder: Reminder) -> bool:
    """Whether this call set that reminder."""
    return (
        reminder.text == _text_of(call)
        and reminder.when in ("", str(call.arguments.get("when")))
        and reminder.ask == _is_true(call.arguments.get("ask"))
        and reminder.watch == _is_true(call.arguments.get("watch"))
    )


def _is_true(argument: object) -> bool:
    """A model may write a boolean as text or as a number."""
    return str(argument).lower() in ("true", "1")


async def cancel_replaced(view: RunView) -> list[Write]:
    calls = [call for call in replaced_calls(view.turn) if call.tool == set_reminder.name]
    if not calls:
        return []
    waiting = await view.lease.database.read(reminders(view.caller.place))
    return _cancelling(_set_by(calls, view.turn, waiting))
