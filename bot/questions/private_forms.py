"""A group's run asks for a form in the asker's private chat. This brings their answers back to it.

The asker need not be admitted to that chat. The run checks their rights in the group whenever it goes on.
"""

from collections.abc import Iterable, Sequence

from bot.ask import Decide
from bot.chat import Place
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import t
from bot.policy.access import Role
from bot.questions import waits
from bot.run import state
from bot.run.state import Run, Waiting
from bot.store import private_forms, questions


async def on_group_press(incoming: Incoming, name: str, verb: str) -> None:
    """Send it again, or Decline, under the group's card."""
    run = await _waiting_run(incoming, incoming.place, name)
    if run.ask.author.id != incoming.person.id:
        raise Declined(t("Only the person who asked can answer."))
    decision = Decide(name, run.ask.place, run.pauses, "resent" if verb == "again" else "denied")
    incoming.write(questions.push_turn(run.ask.place, decision))


async def on_press(incoming: Incoming, chat: str, topic: str, name: str, pause: str, option: str) -> None:
    run = await _waiting_run(incoming, Place(int(chat), int(chat), int(topic)), name)
    assert isinstance(run.outcome, Waiting)
    if (
        run.ask.author.id != incoming.person.id
        or run.pauses != int(pause)
        or int(option) >= run.outcome.options
    ):
        raise stale()
    incoming.write(questions.push_turn(run.ask.place, waits.answer(run, int(option))))


async def _waiting_run(incoming: Incoming, place: Place, name: str) -> Run:
    run = (await incoming.read(state.runs(place))).get(name)
    if not run or not _waits_in_private(run):
        raise stale()
    return run


def _waits_in_private(run: Run) -> bool:
    return isinstance(run.outcome, Waiting) and run.outcome.in_private


async def take_from_a_stranger(incoming: Incoming) -> bool:
    """Takes a typed answer from someone whose other private messages get none."""
    if not incoming.place.private or incoming.caller.role is not Role.STRANGER:
        return False
    return await take(incoming, await incoming.read(private_forms.expected(incoming.person.id)))


async def take(incoming: Incoming, groups: Sequence[Place], own_runs: Iterable[Run] = ()) -> bool:
    """Takes a private message as the answer to a form that waits in one of the groups, if it is one.

    A reply is for the form that it replies to. Any other text is for the form that was last moved on, unless
    a card of the private chat's own runs stands below that.
    """
    message = incoming.message
    if not groups or incoming.command is not None or not message.text or reading.passed_on(message):
        return False
    target = reading.replied(message)
    last_card = max((run.card.id for run in own_runs if run.card), default=0)
    fitting: list[Run] = []
    for group in groups:
        for run in (await incoming.read(state.runs(group))).values():
            form = run.private_form
            if not (form and form.address == incoming.place.address and _waits_in_private(run)):
                continue
            if target.message_id == form.id if target else last_card < form.id < message.message_id:
                fitting.append(run)
    if not fitting:
        return False
    latest = max(fitting, key=_end_of_wait)
    incoming.write(questions.push_turn(latest.ask.place, waits.answer(latest, message.text)))
    return True


def _end_of_wait(run: Run) -> float:
    assert isinstance(run.outcome, Waiting)
    return run.outcome.until
