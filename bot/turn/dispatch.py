"""What each job of the turn and chore queues does, and what is said when one is set aside."""

from contextlib import suppress
from dataclasses import replace

from agent.transcript import Halt
from bot.access import visit
from bot.delivery.calls import Gone
from bot.delivery.sender import Sender
from bot.jobs import Ask, Clear, Decide, Erase, Export, Purge, Remind, Rezone, Summarise, load_job
from bot.language import language
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.database import Command
from bot.store.pacing import Urgency
from bot.store.queue import Lease
from bot.tools import reminders
from bot.turn import billing, erasure, histories, opening, summaries
from bot.view import notices
from bot.view.post import Post
from bot.view.text import Text


async def handle(runtime: Runtime, lease: Lease) -> None:
    match job := load_job(lease.job):
        case Ask():
            await opening.answer(runtime, lease, job)
        case Decide() if lease.queue == "chores":  # the timer; the decision takes its place in the order
            await lease.finish(questions.push_turn(job.place, job))
        case Decide():
            await opening.decide(runtime, lease, job)
        case Clear():
            await histories.clear(runtime, lease, job)
        case Erase(left=()):
            await erasure.plan(runtime, lease, job)
        case Erase():
            await erasure.step(runtime, lease, job)
        case Purge():
            await erasure.report(runtime, lease, job)
        case Export():
            await histories.export(runtime, lease, job)
        case Summarise():
            await summaries.summarise(runtime, lease, job)
        case Remind():
            await reminders.fire(runtime, lease, job)
        case Rezone():
            await reminders.move_all(runtime, lease)


async def apologise(runtime: Runtime, lease: Lease) -> list[Command]:
    """Sent from within the job, so that it comes before the next answer."""
    job = load_job(lease.job)
    if isinstance(job, Summarise | Rezone):
        return []
    place, run, card, writes = job.place, None, None, []
    ask = job if isinstance(job, Ask) else None
    author = getattr(job, "author", None)
    with suppress(ValueError):  # a record that cannot be read may be the very cause
        run = await runtime.database.read(conversations.latest_run(place))
    if run and run.ask.run == getattr(job, "run", None):
        ask, author, card = run.ask, run.ask.author, None if run.delivered else run.card
        if run.seconds is None:
            writes += [
                *conversations.append(place, [Halt("failed")], ask.owner),
                *billing.write_off(run.hold),
            ]
        writes.append(conversations.save_run(replace(run, waiting_for="", done=True)))
    if ask:
        card = card or await runtime.database.read(questions.take_notice(ask.run))
        writes += [*questions.settled(ask), questions.drop_notice(ask.run)]
    with suppress(ValueError):
        language.set((await visit(runtime, place, author)).language if author else language.get())
    erasing = isinstance(job, Erase | Purge) or (isinstance(job, Clear) and job.erase)
    text = notices.not_erased() if erasing else notices.set_aside()
    post = Post(Text(text), replaces=card, reply_to=ask.message_id if ask else 0)
    sender = Sender(runtime.bot, lease, place)
    with suppress(Gone):
        await sender.send(lambda: post, Urgency.ANSWER, lambda _: lease.set_aside(*writes))
    return writes
