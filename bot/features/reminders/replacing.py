"""Which reminders of a question give way to those of its next try. They go once that has succeeded."""

from agent.answers import WORD
from agent.edits import present_try, replaced_calls
from agent.transcript import Call, Reply, Turn
from bot.features.reminders import store
from bot.features.reminders.store import Reminder
from bot.run.hooks import RunView
from bot.store.ops import Write

TOOL = "set_reminder"


def giving_way(text: str, turn: Turn, retried: bool) -> list[Call]:
    """The earlier tries' calls whose place a new reminder with this text takes."""
    present = present_try(turn)
    made_again = [call for step in present for call in step.reply.calls]
    earlier = [
        (call, step.reply)
        for step in turn.steps[: len(turn.steps) - len(present)]
        for call in step.reply.calls
        if call.tool == TOOL and call.id in step.results and not step.results[call.id].failed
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
    if not (calls := [call for call in replaced_calls(view.turn) if call.tool == TOOL]):
        return []
    waiting = await view.lease.database.read(store.reminders(view.caller.place))
    return [write for old in set_by(calls, view.turn, waiting) for write in store.cancel(old)]
