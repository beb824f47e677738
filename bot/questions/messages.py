"""From messages to a question on the turn queue.

An album, a split paste, a comment with forwards and a photo with its question are each several messages.
Every one is queued as a job at once, so none can be lost, and names its series; the turn then takes in the
jobs of its own series. A remark on a run is queued in the same way, and names that run's question.
"""

import time
from dataclasses import dataclass, replace
from typing import Literal

from telegram import Message

from agent import Agent
from agent.context.window import current_turns
from agent.transcript import turns
from bot.chat import Place
from bot.feature import Command, Erasure, Feature, OnPress
from bot.intake import reading
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Ask, Attachment
from bot.language import t
from bot.markdown.text import MAX_UNITS, Text
from bot.policy.access import Right, Role
from bot.questions import asks
from bot.run import state
from bot.run.journal import Journal
from bot.run.state import Run, Waiting, Working
from bot.store import questions
from bot.store.database import Database
from bot.store.ops import Op, Write, combined, dump, load, records
from bot.store.questions import Behind, Pending

MAX_PARTS = 101  # a comment, and as many forwards as a client sends at once
QUIET_SECONDS = 0.8
JOIN_SECONDS = 2
DATE_SECONDS = 2  # how far a message's date may lag: it is rounded down, and by another clock
# Clients cut a paste at a break in a message's second half; only a nearly full one is worth waiting after.
MAYBE_CUT, SURELY_CUT = MAX_UNITS // 2, 4000


@dataclass(frozen=True, slots=True)
class Series:
    """A person's latest question, as far as is needed to tell whether their next message goes on with it."""

    run: str
    parts: int
    at: float
    album: str
    open_ended: bool
    joint: str
    lacks: Literal["", "words", "file"] = ""
    message_id: int = 0  # its first
    loose: Attachment | None = None  # with no run: a file that was not addressed to the bot


@dataclass(frozen=True, slots=True)
class Scene:
    """What a message finds in its conversation."""

    series: Series | None
    pending: list[Pending]
    runs: list[Run]
    behind: Behind
    arrival: float


def scene_of(place: Place, person: int, update_id: int) -> Op[Scene]:
    return combined(
        Scene,
        Op([("HGET", f"series:{place.key}", person)], lambda got: got and load(Series, got)),
        questions.pending(place),
        state.runs(place).map(lambda runs: [*runs.values()]),
        questions.behind(place),
        questions.arrival(update_id),
    )


async def take(incoming: Incoming) -> bool:
    """Whether a message was a question, or more of one."""
    scene = await incoming.lease.first_read(
        scene_of(incoming.place, incoming.person.id, incoming.update.update_id)
    )
    message, series = incoming.message, scene.series
    if series and series.run and _completes(series, incoming, scene.pending):
        _add(incoming, replace(series, lacks=""), edits=series.message_id)
    elif series and series.run and _goes_on(series, incoming):
        _add(incoming, series)
    elif incoming.for_me:
        await _begin(incoming, scene)
    else:
        if files := asks.files_of(message):
            _keep_loose(incoming, files[0])
        return False
    return True


async def ask(incoming: Incoming, _: str) -> None:
    await take(incoming)


async def retry(incoming: Incoming, _: str) -> None:
    """Whose question it is shows only when its turn comes, so the right is checked then."""
    job = replace(asks.plain(incoming, ""), retry=True)
    asks.enqueue(incoming, job, await incoming.read(questions.pending(incoming.place)))


async def revive(incoming: Incoming, run: str) -> None:
    got = await incoming.gather(
        held := questions.held(incoming.place), pending := questions.pending(incoming.place)
    )
    if not (job := next((ask for ask in got[held] if ask.run == run), None)):
        raise stale()
    await incoming.require(Right.MANAGE, job.author.id)
    asks.enqueue(incoming, replace(job, asked_at=time.time(), series=""), got[pending])
    incoming.write(questions.unhold(incoming.place, run))
    if not job.edits:  # or its run clears the offer away
        incoming.reply(t("I will answer it now."))


async def carry_on(incoming: Incoming, run_name: str) -> None:
    """Continue. Only the last turn can go on, so a question or a press that is waiting makes it stale."""
    place = incoming.place
    got = await incoming.gather(runs := state.runs(place), pending := questions.pending(place))
    run, others = got[runs].get(run_name), [other for other in got[pending] if other.run != run_name]
    if not run or run.outcome != state.Done(may_continue=True) or any(o.topic == place.topic for o in others):
        raise stale()
    if (old := run.ask).author.id < 0:  # asked in a chat's name, which no press carries
        await incoming.require(Right.MANAGE, old.author.id)
    elif incoming.person.id != old.author.id:
        raise Declined(t("Only the person who asked can continue."))
    job = Ask(str(incoming.update.update_id), place, incoming.person, old.text, time.time(), old.message_id)
    job = replace(job, attachments=old.attachments, continues=old.run, pieces=old.parts, remarks=old.remarks)
    job = replace(job, quoted=old.quoted)
    asks.enqueue(incoming, replace(job, typed=old.typed, trust=old.trust, first_asker=old.owner), others)


async def _begin(incoming: Incoming, scene: Scene) -> None:
    message, place, job = incoming.message, incoming.place, asks.whole(incoming, incoming.text)
    if not (incoming.text or asks.files_of(message) or message.text or message.location):
        return  # the router says that it cannot be read
    if not place.private:
        earlier = await _loose(incoming, scene.series)
        job = replace(job, attachments=(*earlier, *job.attachments))
    if not job.text and not job.attachments:
        incoming.prompt(asks.prompt())
        return
    series = Series(job.run, 0, 0, "", False, "", _lacks(incoming), message.message_id)
    if series.lacks == "words":
        job = replace(job, more_until=time.time() + 2 * QUIET_SECONDS)
    elif message.media_group_id or message.forward_origin or Text(message.text or "").units >= SURELY_CUT:
        job = replace(job, more_until=time.time() + QUIET_SECONDS)
    elif run := _addressee(incoming, job, scene):
        job = replace(asks.plain(incoming, incoming.text), steers=run.question)
        job = replace(job, answers=run.pauses if run.outcome else 0)
    asks.enqueue(incoming, job, scene.pending)
    incoming.write(*_remember(incoming, series))
    incoming.write(*(questions.tell(run.ask.run) for run in scene.runs if job.steers == run.question != ""))


def _addressee(incoming: Incoming, job: Ask, scene: Scene) -> Run | None:
    """The person's own run, if this plain text is a remark on its work or the answer to its question."""
    message, private, target = incoming.message, incoming.place.private, reading.replied(incoming.message)
    has_more = message.effective_attachment or asks.files_of(message) or reading.passed_on(message)
    if has_more or not incoming.text:
        return None
    for run in reversed(scene.runs):
        if run.ask.author.id != job.author.id or run.ask.scheduled or not run.question:
            continue
        to_card = bool(target and run.card and target.message_id == run.card.id)
        # What piled up while the bot was down was written before the run began, though it is read after.
        later = bool(run.card and message.message_id > run.card.id) or (
            scene.arrival > run.started_at and job.asked_at + DATE_SECONDS > run.started_at
        )
        next_in_line = scene.behind.count == len(scene.behind.remarks(run.question))
        if isinstance(run.outcome, Waiting) and run.outcome.options:
            # Under privacy mode, /ask is how a group writes to the bot at all.
            if to_card or (later and not (private and (incoming.command or job.attachments))):
                return run
        elif not run.outcome:
            about_it = to_card or not target or target.message_id in run.ask.messages
            if (later and next_in_line and about_it and not incoming.command) if private else to_card:
                return run
    return None


def _add(incoming: Incoming, series: Series, edits: int = 0) -> None:
    """With `edits`, a part that comes too late has its question asked anew."""
    message = incoming.message
    part = asks.plain(incoming, series.joint + asks.told(message, incoming.text))
    more = message.media_group_id or Text(message.text or "").units >= SURELY_CUT or not edits
    part = replace(
        part, series=series.run, edits=edits, more_until=time.time() + QUIET_SECONDS if more else 0
    )
    lacks = series.lacks if series.lacks == _lacks(incoming) else ""
    incoming.write(*questions.add_part(part), *_remember(incoming, replace(series, lacks=lacks)))


def _lacks(incoming: Incoming) -> Literal["", "words", "file"]:
    message, files = incoming.message, asks.files_of(incoming.message)
    if message.forward_origin or message.sticker or bool(files) == bool(incoming.text):
        return ""
    return "file" if not files else "" if files[0].speech else "words"


def _soon(series: Series, message: Message) -> bool:
    return message.date.timestamp() - series.at <= JOIN_SECONDS


def _completes(series: Series, incoming: Incoming, pending: list[Pending]) -> bool:
    """A file with no caption and a question are one, unless the file has had its answer."""
    if {series.lacks, _lacks(incoming)} != {"words", "file"} or not _soon(series, incoming.message):
        return False
    target = reading.replied(incoming.message)
    elsewhere = target and target.message_id != series.message_id and not target.is_automatic_forward
    if elsewhere and not reading.written_by(target, incoming.runtime.bot.bot):
        return False
    return series.lacks == "file" or any(other.run == series.run for other in pending)


def _goes_on(series: Series, incoming: Incoming) -> bool:
    """/ask begins a question, unless it is the caption of an album that has begun one."""
    message = incoming.message
    if series.parts >= MAX_PARTS:
        return False
    follows = series.open_ended or message.forward_origin is not None
    return series.album == (message.media_group_id or "none") or (
        _soon(series, message) and follows and not incoming.command
    )


def _remember(incoming: Incoming, series: Series) -> list[Write]:
    message, key = incoming.message, f"series:{incoming.place.key}"
    units = Text(message.text or "").units
    open_ended = units >= MAYBE_CUT or message.forward_origin is not None
    joint = "" if units >= MAX_UNITS and not message.forward_origin else "\n"  # a full one may end mid-word
    series = replace(series, parts=series.parts + 1, at=message.date.timestamp(), joint=joint)
    series = replace(series, album=message.media_group_id or "", open_ended=open_ended)
    return [("HSET", key, incoming.person.id, dump(series)), ("EXPIRE", key, 3600)]


def _keep_loose(incoming: Incoming, item: Attachment) -> None:
    """The words that say whether it is meant for the bot may be on a later item, or in the next message."""
    if album := incoming.message.media_group_id:
        key = f"albums:{incoming.place.key}"
        incoming.write(("RPUSH", key, dump((album, item))), ("LTRIM", key, -100, -1), ("EXPIRE", key, 600))
    if _lacks(incoming) == "words":
        incoming.write(*_remember(incoming, Series("", 0, 0, "", False, "", loose=item)))


async def _loose(incoming: Incoming, series: Series | None) -> list[Attachment]:
    """The files that came ahead of a question in a group."""
    album, lone = incoming.message.media_group_id, []
    if series and series.loose and _lacks(incoming) == "file" and _soon(series, incoming.message):
        album, lone = series.album, [series.loose]
    if not album:
        return lone
    kept = records(tuple[str, Attachment], ("LRANGE", f"albums:{incoming.place.key}", 0, -1))
    return [item for name, item in await incoming.read(kept) if name == album]


async def skip_known_post(journal: Journal, _: Agent) -> None:
    """Every comment replies to its channel's post, whose file the model needs only once."""
    ask, (*earlier, turn) = journal.run.ask, current_turns(turns(journal.transcript))
    for item in ask.attachments:
        mark = asks.WITH_POSTS_FILE.format(item.message_id)
        if mark in ask.text and any(mark in old.question.text and old.steps for old in earlier):
            note = f"[The file of the channel's post {item.message_id} came with an earlier question]"
            files = tuple(other for other in ask.attachments if other.message_id != item.message_id)
            ask = replace(ask, text=ask.text.replace(mark, note), attachments=files)
    if ask is not journal.run.ask:
        moved = journal.advance(None if ask.attachments else Working(), ask=ask)
        await journal.reword(replace(turn.question, text=ask.text), *moved)


async def erase(database: Database, erasure: Erasure) -> list[Write]:
    if erasure.reach != "person":
        return []
    place, person, key = erasure.place, erasure.person, f"series:{erasure.place.key}"
    got = await database.gather(held := questions.held(place), known := Op([("HEXISTS", key, person)], bool))
    writes = [questions.unhold(place, ask.run) for ask in got[held] if ask.author.id == person]
    return [*writes, *[("HDEL", key, person)] * got[known]]


FEATURE = Feature(
    commands=[
        Command("ask", ask, "Ask a question", "QUESTION", menu=Role.MEMBER),
        Command("retry", retry, "Answer the last question again", menu=Role.MEMBER),
    ],
    buttons=[OnPress(r"revive:([\w-]+)", revive), OnPress(r"continue:([\w-]+)", carry_on)],
    on_message=take,
    first_read=scene_of,
    on_reading=skip_known_post,
    keys={
        "held:CONV": "questions that were too old to answer unasked; 100, for 7 days",
        "series:CONV": "how each person's latest question may go on; an hour after the last",
        "albums:CONV": "files whose caption may be yet to come; 100, 10 minutes after the last",
    },
    erase=erase,
)
