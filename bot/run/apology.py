"""What is said when a job of the turn or chore queue is set aside."""

from contextlib import suppress

from agent.transcript import Halt
from bot.delivery.calls import Gone
from bot.jobs import Ask
from bot.markdown.text import Text
from bot.policy import billing
from bot.policy.access import meet
from bot.run import state
from bot.run.surface import ChatSurface, surface_for
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view import notices
from bot.view.post import Post


async def apologise(runtime: Runtime, lease: Lease) -> list[Write]:
    """Sent from within the job, so that it comes before the next answer."""
    job, run, card, writes = runtime.job_of(lease.job), None, None, list[Write]()
    if not (word := getattr(job, "apology", notices.set_aside))():
        return []
    place, ask = job.place, job if isinstance(job, Ask) else None
    with suppress(ValueError):  # a record that cannot be read may be the very cause
        run = (await runtime.database.read(state.runs(place))).get(getattr(job, "run", ""))
    if run:
        ask, card = run.ask, None if getattr(run.phase, "sent", 0) else run.card
        if not run.outcome:
            writes += [
                *conversations.append(place, [Halt("failed")], ask.owner),
                *billing.write_off(run.hold),
            ]
        writes += state.advance(run, state.Done())[1]
    if ask:
        card = card or await runtime.database.read(questions.take_notice(ask.run))
        writes += [*questions.settled(ask), questions.drop_notice(ask.run)]
    with suppress(ValueError, AttributeError):
        await meet(runtime, place, (ask or job).author)
    post = Post(Text(word()), replaces=card, reply_to=ask.message_id if ask else 0)
    surface = surface_for(runtime, lease, ask) if ask else ChatSurface(runtime.bot, lease, place)
    with suppress(Gone):
        await surface.send(lambda: post, Urgency.ANSWER, lambda _: lease.set_aside(*writes))
    return writes
