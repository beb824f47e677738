"""What each job of the turn and chore queues does, and what is said when one is set aside."""

from contextlib import suppress
from dataclasses import replace

from agent.transcript import Halt
from bot.delivery import outbox
from bot.jobs import Ask, Clear, Decide, Export, Remind, Summarise, load_job
from bot.runtime import Runtime
from bot.store import conversations, questions
from bot.store.database import Command
from bot.store.queue import Lease
from bot.tools import reminders
from bot.turn import billing, histories, opening, summaries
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
        case Export():
            await histories.export(runtime, lease, job)
        case Summarise():
            await summaries.summarise(runtime, lease, job)
        case Remind():
            await reminders.fire(runtime, lease, job)


async def apologise(runtime: Runtime, payload: str) -> list[Command]:
    job = load_job(payload)
    text = Text(notices.set_aside())
    if isinstance(job, Summarise):
        return []
    if not isinstance(job, Ask | Decide):
        return outbox.say(job.place, text, droppable=False)
    writes = questions.settled(job) if isinstance(job, Ask) else []
    post = Post(text, reply_to=job.message_id if isinstance(job, Ask) else 0)
    run = None
    with suppress(ValueError):  # a record that cannot be read may be the very cause
        run = await runtime.database.read(conversations.latest_run(job.place))
    if run and run.ask.run == job.run:
        writes += questions.settled(run.ask)
        if run.seconds is None:
            writes += [*conversations.append(job.place, [Halt("failed")]), billing.release(run.hold)]
        writes.append(conversations.save_run(replace(run, waiting_for="", done=True)))
        post = replace(post, replaces=None if run.delivered else run.card)
    return [*writes, outbox.post(job.place, post, droppable=False)]
