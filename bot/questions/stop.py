"""/stop and the Stop button."""

from collections.abc import Iterable

from bot.ask import Decide
from bot.chat import MessageRef
from bot.delivery import outbox
from bot.intake.incoming import Incoming, stale
from bot.language import t
from bot.policy.access import Right
from bot.run import state
from bot.run.state import Done, Run, Waiting
from bot.store import questions
from bot.store.questions import Pending
from bot.view import notices
from bot.view.post import Post


async def on_command(incoming: Incoming, _: str) -> None:
    """Stops the oldest question here that this person may stop, or else a run that waits."""
    place = incoming.place
    person = incoming.person.id
    pending, runs = await incoming.read_both(questions.pending(place), state.runs(place))
    here = [other for other in pending if other.topic == place.topic]
    waiting = [run for run in runs.values() if isinstance(run.outcome, Waiting)]
    own_waits = [run for run in waiting if run.ask.author.id == person]
    if own_waits and not any(other.author == person for other in here):
        await _stop_waiting(incoming, own_waits[0])
    elif here:
        await _stop_oldest(incoming, here)
    elif waiting:
        await _stop_waiting(incoming, waiting[0])
    else:
        incoming.reply(t("Nothing is running."))


async def _stop_oldest(incoming: Incoming, here: list[Pending]) -> None:
    unstopped = await incoming.read(questions.unstopped(incoming.place, here)) or here
    own = [other for other in unstopped if other.author == incoming.person.id]
    oldest = unstopped[0]
    if own and not await incoming.caller.may(Right.MANAGE, oldest.author):
        oldest = own[0]
    await on_press(incoming, oldest.run)
    if oldest is not here[0]:  # its own card says so only when its turn comes
        incoming.reply(t("Stopped."))


async def _stop_waiting(incoming: Incoming, run: Run) -> None:
    place = incoming.place
    await incoming.require(Right.MANAGE, run.ask.author.id)
    incoming.write(*questions.stop(place, run.ask.run))  # for an approval that is ahead of this in the lane
    incoming.write(questions.push_turn(place, Decide(run.ask.run, place, run.pauses, "stopped")))


async def on_press(incoming: Incoming, name: str) -> None:
    place = incoming.place
    pending, runs = await incoming.read_both(questions.pending(place), state.runs(place))
    question = next((other for other in pending if other.run == name), None)
    if not question:
        _clear_dead_card(incoming, name, runs)
        return
    await incoming.require(Right.MANAGE, question.author)
    incoming.write(*questions.stop(place, name))
    incoming.toast = t("Stopped.")
    if name in runs:  # what the asker has added to it, and it has yet to take, stops too
        behind = await incoming.read(questions.behind(place))
        added = behind.remarks(runs[name].question) | behind.amendments(runs[name].ask)
        for ask in added.values():
            incoming.write(*questions.stop(place, ask.run))


def _clear_dead_card(incoming: Incoming, name: str, runs: dict[str, Run]) -> None:
    """The run is over. The reply to its card's send may have been lost, so only this press tells of it."""
    markup = incoming.message.reply_markup
    buttons = [button.callback_data for row in markup.inline_keyboard for button in row] if markup else []
    if f"stop:{name}" not in buttons:
        raise stale()
    incoming.toast = notices.stale_button()
    message = MessageRef(incoming.place.address, incoming.message.message_id)
    if _in_use(message, runs.values()):  # it has changed since the press
        return
    if name in runs:
        incoming.write(outbox.delete(incoming.place, message))
    else:  # nothing tells any more whether it has become an answer
        incoming.write(outbox.post(incoming.place, Post(replaces=message, only_buttons=True)))


def _in_use(message: MessageRef, runs: Iterable[Run]) -> bool:
    return any(message in run.pages or (message == run.card and run.phase != Done()) for run in runs)
