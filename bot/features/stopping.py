"""Ending a run from outside: Stop, and the verdict on a call that waits."""

from bot.access import Right, Role
from bot.feature import Command, Feature, OnPress
from bot.intake.incoming import Incoming, stale
from bot.jobs import Decide
from bot.language import t
from bot.options import BUILT_IN
from bot.run import state
from bot.run.state import Waiting
from bot.store import questions


async def stop(incoming: Incoming, _: str) -> None:
    """Stops the oldest question here that this person may stop, or else a wait for approval."""
    place, person = incoming.place, incoming.person.id
    got = await incoming.gather(pending := questions.pending(place), runs := state.runs(place))
    waiting = [run for run in got[runs].values() if isinstance(run.outcome, Waiting)]
    if here := [other for other in got[pending] if other.topic == place.topic]:
        first, here = here[0], await incoming.read(questions.unstopped(place, here)) or here
        own = [other for other in here if other.author == person]
        oldest = own[0] if own and not await incoming.caller.may(Right.MANAGE, here[0].author) else here[0]
        await stop_run(incoming, oldest.run)
        if oldest is not first:  # its own card says so only when its turn comes
            incoming.reply(t("Stopped."))
    elif waiting:
        run = min(waiting, key=lambda run: run.ask.author.id != person)
        await incoming.require(Right.MANAGE, run.ask.author.id)
        incoming.write(questions.push_turn(place, Decide(run.ask.run, place, run.pauses, "stopped")))
    else:
        incoming.reply(t("Nothing is running."))


async def stop_run(incoming: Incoming, run: str) -> None:
    pending = await incoming.read(questions.pending(incoming.place))
    if not (found := next((other for other in pending if other.run == run), None)):
        raise stale()
    await incoming.require(Right.MANAGE, found.author)
    incoming.write(*questions.stop(incoming.place, run))
    incoming.toast = t("Stopped.")


async def decide(incoming: Incoming, verb: str, name: str, pause: str) -> None:
    """A second press makes a second job, which finds the wait over and does nothing."""
    place = incoming.place
    run = (await incoming.read(state.runs(place))).get(name)
    if not run or not isinstance(wait := run.outcome, Waiting) or run.pauses != int(pause):
        raise stale()
    built_in = any(x.name == wait.tool and x.source == BUILT_IN for x in incoming.runtime.toolbox.tools)
    # A held call is one that the asker could have had unasked, but for the outside text.
    await incoming.require(Right.APPROVE if built_in or wait.held else Right.ADMINISTER, run.ask.author.id)
    decision = Decide(name, place, run.pauses, "approved" if verb == "approve" else "denied")
    incoming.write(questions.push_turn(place, decision))


FEATURE = Feature(
    commands=[Command("stop", stop, "Stop the question that is running", menu=Role.MEMBER)],
    buttons=[OnPress(r"stop:([\w-]+)", stop_run), OnPress(r"(approve|refuse):([\w-]+):([0-9]+)", decide)],
)
