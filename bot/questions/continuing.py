"""Continue gives more steps to a run that ended at its limit."""

import time
from dataclasses import replace

from agent.transcript import CONTINUE, Revocation
from bot import intents
from bot.ask import Ask
from bot.delivery import outbox
from bot.intake.incoming import Declined, Incoming, stale
from bot.language import t
from bot.policy.access import Right
from bot.questions import asks, waits
from bot.questions.start import Found, Refused, Start
from bot.run import state
from bot.run.state import Done
from bot.store import questions
from bot.view import notices
from bot.view.post import Post


async def on_press(incoming: Incoming, name: str) -> None:
    """Only the last turn can go on, so a question or a press that is waiting makes the button stale."""
    place = incoming.place
    runs, pending = await incoming.read_both(state.runs(place), questions.pending(place))
    run = runs.get(name)
    others = [other for other in pending if other.run != name]
    overtaken = any(other.topic == place.topic for other in others)
    if not run or run.outcome != Done(may_continue=True) or overtaken:
        raise stale()
    asked = run.ask
    if asked.author.id < 0:  # asked in a chat's name, which no press carries
        await incoming.require(Right.MANAGE, asked.author.id)
    elif incoming.person.id != asked.author.id:
        raise Declined(t("Only the person who asked can continue."))
    ask = Ask(
        str(incoming.update.update_id),
        place,
        incoming.person,
        replace(asked.content, pieces=asked.parts),
        time.time(),
        asked.message_id,
        intents.Continue(name),
        remarks=asked.remarks,
        first_asker=asked.owner,
        edited=asked.edited,
    )
    asks.enqueue(incoming, ask, others)


async def start(found: Found, ask: Ask, intent: intents.Continue) -> Start:
    run = found.runs.get(intent.run)
    if not run or run.phase != Done(may_continue=True):
        raise Refused(notices.stale_button())
    copy = await waits.copy_if_not_last(found.lease.database, run, found.conversation.transcript)
    without_button = [outbox.post(ask.place, Post(replaces=run.card, only_buttons=True))] if run.card else []
    entries = [*copy, Revocation(), CONTINUE]
    return Start(ask, run.question, entries, found.notice, without_button, pages=run.pages, files=run.files)
