"""Moving a run from outside: Stop, and the buttons of a run that waits."""

from dataclasses import replace

from agent.tools.ask_user import ask_user
from bot.delivery import outbox
from bot.feature import Command, Feature, OnPress
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Decide
from bot.language import t
from bot.policy.access import Right, Role
from bot.policy.options import BUILT_IN
from bot.run import state
from bot.run.state import Run, Waiting
from bot.store import questions
from bot.view import notices


async def stop(incoming: Incoming, _: str) -> None:
    """Stops the oldest question here that this person may stop, or else a run that waits."""
    place, person = incoming.place, incoming.person.id
    got = await incoming.gather(pending := questions.pending(place), runs := state.runs(place))
    waiting = [run for run in got[runs].values() if isinstance(run.outcome, Waiting)]
    here = [other for other in got[pending] if other.topic == place.topic]
    own_wait = any(run.ask.author.id == person for run in waiting)
    if here and (not own_wait or any(other.author == person for other in here)):
        first, here = here[0], await incoming.read(questions.unstopped(place, here)) or here
        own = [other for other in here if other.author == person]
        oldest = own[0] if own and not await incoming.caller.may(Right.MANAGE, here[0].author) else here[0]
        await stop_run(incoming, oldest.run)
        if oldest is not first:  # its own card says so only when its turn comes
            incoming.reply(t("Stopped."))
    elif waiting:
        run = min(waiting, key=lambda run: run.ask.author.id != person)
        await incoming.require(Right.MANAGE, run.ask.author.id)
        # The flag is for an approval that is ahead of this in the queue.
        incoming.write(*questions.stop(place, run.ask.run))
        incoming.write(questions.push_turn(place, Decide(run.ask.run, place, run.pauses, "stopped")))
    else:
        incoming.reply(t("Nothing is running."))


async def stop_run(incoming: Incoming, run: str) -> None:
    place = incoming.place
    got = await incoming.gather(
        pending := questions.pending(place), runs := state.runs(place), behind := questions.behind(place)
    )
    if not (found := next((other for other in got[pending] if other.run == run), None)):
        rows = markup.inline_keyboard if (markup := incoming.message.reply_markup) else ()
        if not any(button.callback_data == f"stop:{run}" for row in rows for button in row):
            raise stale()
        # Its card's send may have lost its reply, and then only this press tells where it is.
        incoming.write(outbox.clear_dead_card(incoming.place, incoming.message.message_id, f"stop:{run}"))
        incoming.toast = notices.stale_button()
        return
    await incoming.require(Right.MANAGE, found.author)
    incoming.write(*questions.stop(place, run))
    if begun := got[runs].get(run):  # what the asker has added to it, and it has yet to take, stops too
        added = got[behind].remarks(begun.question) | got[behind].amendments(begun.ask)
        for ask in added.values():
            incoming.write(*questions.stop(place, ask.run))
    incoming.toast = t("Stopped.")


async def _waiting(incoming: Incoming, name: str, pause: str) -> tuple[Run, Waiting]:
    """A second press makes a second job, which finds the wait over and does nothing."""
    run = (await incoming.read(state.runs(incoming.place))).get(name)
    if not run or not isinstance(wait := run.outcome, Waiting) or run.pauses != int(pause):
        raise stale()
    return run, wait


async def decide(incoming: Incoming, verb: str, name: str, pause: str) -> None:
    run, wait = await _waiting(incoming, name, pause)
    if wait.options:
        raise stale()
    built_in = any(x.name == wait.tool and x.source == BUILT_IN for x in incoming.runtime.toolbox.tools)
    # A held call is one that the asker could have had unasked, but for the outside text.
    await incoming.require(Right.APPROVE if built_in or wait.held else Right.ADMINISTER, run.ask.author.id)
    decision = Decide(name, incoming.place, run.pauses, "denied" if verb == "refuse" else "approved")
    if verb == "allow":  # for no call that this person could not have approved
        whole = built_in or await incoming.caller.may(Right.ADMINISTER)
        decision = replace(decision, decision="allowed" if whole else "allowed_if_held")
    incoming.write(questions.push_turn(incoming.place, decision))


async def choose(incoming: Incoming, name: str, pause: str, option: str) -> None:
    run, wait = await _waiting(incoming, name, pause)
    if int(option) >= wait.options:
        raise stale()
    if (asker := run.ask.author.id) < 0:  # asked in a chat's name, which no press carries
        await incoming.require(Right.MANAGE, asker)
    elif incoming.person.id != asker:
        raise Declined(t("Only the person who asked can answer."))
    decision = Decide(name, incoming.place, run.pauses, "answered", int(option))
    incoming.write(questions.push_turn(incoming.place, decision))


FEATURE = Feature(
    commands=[Command("stop", stop, "Stop the question that is running", menu=Role.MEMBER)],
    buttons=[
        OnPress(r"stop:([\w-]+)", stop_run),
        OnPress(r"(approve|allow|refuse):([\w-]+):([0-9]+)", decide),
        OnPress(r"choose:([\w-]+):([0-9]+):([0-9]+)", choose),
    ],
    tools=[ask_user],
)
