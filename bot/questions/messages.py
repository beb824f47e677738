"""What a member's message is: a new question, more of one, a remark on a run, or a typed answer."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot import intents
from bot.ask import Decide
from bot.chat import Place
from bot.intake import reading
from bot.intake.incoming import Incoming
from bot.questions import asks, private_forms, series
from bot.questions.series import Series
from bot.run import state
from bot.run.state import Run, Waiting
from bot.store import private_forms as stored_forms
from bot.store import questions
from bot.store.ops import Op, combined
from bot.store.questions import Behind, Pending

DATE_SECONDS = 2  # how far a message's date may lag: it is rounded down, and by another clock


@dataclass(frozen=True, slots=True)
class Scene:
    """What a message finds in its conversation."""

    series: Series | None
    pending: list[Pending]
    runs: dict[str, Run]
    behind: Behind
    arrival: float
    forms_in: Sequence[Place] = ()  # in private: the groups whose forms the person has been sent


def scene_of(place: Place, person: int, update_id: int) -> Op[Scene]:
    forms_in = [stored_forms.expected(person)] if place.private else []
    return combined(
        Scene,
        series.latest(place, person),
        questions.pending(place),
        state.runs(place),
        questions.behind(place),
        questions.arrival(update_id),
        *forms_in,
    )


async def on_message(incoming: Incoming) -> bool:
    """Whether the message was a question, or more of one."""
    reads = scene_of(incoming.place, incoming.person.id, incoming.update.update_id)
    scene = await incoming.lease.first_read(reads)
    if await private_forms.take(incoming, scene.forms_in, scene.runs.values()):
        return True
    if scene.series and series.join(incoming, scene.series, scene.pending):
        return True
    if incoming.for_me:
        await _ask(incoming, scene)
        return True
    files = asks.files_of(incoming.message)
    if files:
        series.keep_loose(incoming, files[0])
    return False


async def on_command(incoming: Incoming, _: str) -> None:
    await on_message(incoming)


async def _ask(incoming: Incoming, scene: Scene) -> None:
    message = incoming.message
    if not (incoming.text or asks.files_of(message) or message.text or message.location):
        return  # the router says that it cannot be read
    ask = asks.whole(incoming, incoming.text)
    if not incoming.place.private:
        earlier = await series.loose_files(incoming, scene.series)
        ask = ask.saying(attachments=(*earlier, *ask.content.attachments))
    if not ask.content.text and not ask.content.attachments:
        incoming.prompt(asks.prompt())
        return
    wait = series.wait_for_more(incoming)
    run = None if wait else await _addressed_run(incoming, scene, has_files=bool(ask.content.attachments))
    if wait:
        ask = replace(ask, intent=intents.New(more_until=time.time() + wait))
    elif run:
        intent = (
            intents.Answer(run.question, run.pauses)
            if _asks_the_person(run)
            else intents.Remark(run.question)
        )
        ask = replace(asks.plain(incoming, incoming.text), intent=intent)
    asks.enqueue(incoming, ask, scene.pending)
    series.begin(incoming, ask.run)
    if run:
        incoming.write(questions.tell(run.ask.run))


async def _addressed_run(incoming: Incoming, scene: Scene, has_files: bool) -> Run | None:
    """The person's own run, if this plain text is a remark on its work or the answer to its question."""
    message = incoming.message
    has_more = message.effective_attachment or asks.files_of(message) or reading.passed_on(message)
    if has_more or not incoming.text:
        return None
    for run in reversed(scene.runs.values()):
        if run.ask.author.id != incoming.person.id or run.ask.scheduled_by:
            continue
        if _asks_the_person(run) and _is_answer(incoming, scene, run, has_files):
            return run
        if not run.outcome and _is_remark(incoming, scene, run):
            return run
        if _replies_to_card(incoming, run) and await _is_about_to_resume(incoming, run):
            return run
    return None


def _asks_the_person(run: Run) -> bool:
    return isinstance(run.outcome, Waiting) and run.outcome.options > 0 and not run.outcome.in_private


async def _is_about_to_resume(incoming: Incoming, run: Run) -> bool:
    """Whether a button has ended its wait, and it only waits for its turn."""
    if not isinstance(run.outcome, Waiting):
        return False
    jobs = await incoming.read(questions.waiting_jobs(incoming.place))
    return any(isinstance(job, Decide) and job.run == run.ask.run for job in jobs.values())


def _is_answer(incoming: Incoming, scene: Scene, run: Run, has_files: bool) -> bool:
    # In a group under privacy mode, /ask is how one writes to the bot at all.
    moves_on = incoming.place.private and (incoming.command or has_files)
    return _replies_to_card(incoming, run) or (_was_written_after(incoming, scene, run) and not moves_on)


def _is_remark(incoming: Incoming, scene: Scene, run: Run) -> bool:
    if not incoming.place.private:
        return _replies_to_card(incoming, run)
    target = reading.replied(incoming.message)
    is_about_it = not target or target.message_id in run.ask.messages or _replies_to_card(incoming, run)
    is_next_in_line = _is_next_in_line(scene.behind, run)
    return (
        is_about_it and is_next_in_line and not incoming.command and _was_written_after(incoming, scene, run)
    )


def _is_next_in_line(behind: Behind, run: Run) -> bool:
    """Whether all that waits behind the run belongs to its question."""
    retries = [job for job, ask in behind.asks.items() if isinstance(ask.intent, intents.Retry)]
    return behind.count == len({*behind.remarks(run.question), *behind.amendments(run.ask), *retries})


def _replies_to_card(incoming: Incoming, run: Run) -> bool:
    target = reading.replied(incoming.message)
    return bool(target and run.card and target.message_id == run.card.id)


def _was_written_after(incoming: Incoming, scene: Scene, run: Run) -> bool:
    """What piled up while the bot was down was written before the run began, though it is read after."""
    message = incoming.message
    if run.card and message.message_id > run.card.id:
        return True
    return scene.arrival > run.started_at and message.date.timestamp() + DATE_SECONDS > run.started_at
