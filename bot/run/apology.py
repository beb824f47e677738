"""What is said when a job of the turn or chore queue is set aside."""

from contextlib import suppress

from agent.transcript import Halt
from bot.ask import Ask, Decide
from bot.chat import MessageRef, Place
from bot.delivery.calls import Gone
from bot.jobs import Job, load_job
from bot.markdown.text import Text
from bot.policy import spending
from bot.policy.access import identify
from bot.run import state
from bot.run.hooks import surface_for
from bot.run.state import Delivering, Run
from bot.run.surface import ChatSurface
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.ops import Write
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.view.post import Post


async def apologise(runtime: Runtime, lease: Lease) -> list[Write]:
    """Sent from within the job, so that it comes before the next answer."""
    job = load_job(lease.job)
    place: Place | None = getattr(job, "place", None)
    if not place or not job.apology():
        return []
    ask = job if isinstance(job, Ask) else None
    card: MessageRef | None = None
    writes: list[Write] = []
    run = await _run_of(runtime, job)
    if run:
        ask = run.ask
        card = _unused_card(run)
        writes += _ending(run)
    if ask:
        card = card or await runtime.database.read(questions.take_notice(ask.run))
        writes += [*questions.settled(ask), questions.drop_notice(ask.run)]
    author = getattr(ask or job, "author", None)
    if author:
        with suppress(ValueError):  # it only finds their language
            await identify(runtime, place, author)
    post = Post(Text(job.apology()), replaces=card, reply_to=ask.message_id if ask else 0)
    surface = surface_for(runtime, lease, ask) if ask else ChatSurface(runtime.bot, lease, place)
    with suppress(Gone):
        await surface.send(lambda: post, Urgency.ANSWER, lambda _: lease.set_aside(*writes))
    return writes


async def _run_of(runtime: Runtime, job: Job) -> Run | None:
    if isinstance(job, Ask | Decide):
        with suppress(ValueError):  # a record that cannot be read may be the very cause
            runs = await runtime.database.read(state.runs(job.place))
            return runs.get(job.run)
    return None


def _unused_card(run: Run) -> MessageRef | None:
    """None once it shows a page of the ending."""
    return None if isinstance(run.phase, Delivering) and run.phase.sent else run.card


def _ending(run: Run) -> list[Write]:
    _, done = state.advance(run, state.Done())
    if run.outcome:
        return done
    halted = conversations.append(run.ask.place, [Halt("failed")], run.ask.owner)
    return [*halted, *spending.write_off(run.reservation), *done]
