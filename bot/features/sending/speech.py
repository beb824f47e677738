"""Answers a voice note with one, as a chore: neither the text nor the next question waits for it."""

import io
import logging
import zlib
from dataclasses import dataclass
from typing import ClassVar

from agent import answers
from agent.model import ModelError
from agent.transcript import Turn
from bot.chat import Person, Place
from bot.delivery.sender import Sender, finish_with
from bot.erasures import Erasure
from bot.feature import Switch
from bot.features.sending import outgoing_files
from bot.jobs import Job, dump_job
from bot.language import t
from bot.markdown.text import Text
from bot.policy import alerts
from bot.policy.access import Caller, Role, identify
from bot.policy.quota import Account
from bot.policy.spending import Overspent, SpendMeter
from bot.records import load
from bot.run.hooks import RunView
from bot.runtime import Runtime
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Write, reply
from bot.store.pacing import Urgency
from bot.store.queue import Lease, push
from bot.view.post import Post, Upload

log = logging.getLogger(__name__)

MAX_TRIES = 2  # each is paid for; the second is for a restart that cut the first short
MAX_WAITING = 30


@dataclass(frozen=True, slots=True)
class Speak(Job):
    """Reads an answer aloud. It names the turn and does not quote it, so what is erased is not spoken."""

    kind: ClassVar[str] = "speak"

    place: Place
    author: Person
    question: str
    message_id: int
    checksum: int | None = None  # of the answer, since an edit or /retry may put another in its place

    def apology(self) -> str:
        return "🔇 " + t("I could not say this aloud.")


def _describe(caller: Caller) -> str:
    if caller.options.is_on(SWITCH.name):
        return t("I answer a voice note with text, and then with a voice note.")
    return t("I answer a voice note with text only.")


SWITCH = Switch(
    "voice", lambda: t("Voice answers"), _describe, when=lambda settings: bool(settings.speech_model)
)


def when_wanted(view: RunView) -> list[Write]:
    ask = view.run.ask
    spoke = any(item.speech and item.own for item in ask.content.attachments)
    if not (spoke and view.turn.answer and _is_on(view.caller)) or view.stopped:
        return []
    job = Speak(ask.place, ask.author, view.run.question, ask.message_id, _checksum(view.turn))
    return [push("chores", _lane(ask.place), dump_job(job), cap=MAX_WAITING)]


async def cancel(database: Database, erasure: Erasure) -> list[Write]:
    lane = _lane(erasure.place)
    writes: list[Write] = []
    for stored in await database.read(reply("LRANGE", f"chores:lane:{lane}", 0, -1)):
        job = load(Speak, stored)
        if erasure.reach != "person" or job.author.id == erasure.person:
            writes += [("cancel_job", "chores", lane, stored), ("HDEL", lane, job.question)]
    return writes


async def answer_aloud(runtime: Runtime, lease: Lease, job: Speak) -> None:
    caller = await identify(runtime, job.place, job.author)
    batch = f"speech {job.question}"
    closing = [outgoing_files.drop(job.place, batch), ("DEL", _lane(job.place))]
    try:
        audio = await _audio(caller, lease, job, batch) if _is_on(caller) else None
    except (ModelError, Overspent) as error:
        log.warning("An answer was not spoken: %s", error)
        audio = b""
        if isinstance(error, ModelError):
            await alerts.warn_of(runtime, error.halt)
    if audio is None:
        await lease.finish(*closing)
        return
    if audio:
        post = Post(file=Upload("answer.mp3", audio, "voice", _seconds(audio)), reply_to=job.message_id)
    else:
        post = Post(Text(job.apology()), reply_to=job.message_id)
    await finish_with(Sender(runtime.bot, lease, job.place).send, lease, post, Urgency.NOTICE, *closing)


async def _audio(caller: Caller, lease: Lease, job: Speak, batch: str) -> bytes | None:
    """Return the voice note. It is None if there is nothing to say, and empty if it was tried too often."""
    from agent.media.speech import speak

    runtime = caller.runtime
    place = job.place
    name = outgoing_files.id_of(batch, "")
    turn = await _turn(runtime.database, job)
    if not turn:
        return None
    unsent = await runtime.database.read(outgoing_files.index(place))
    if name in unsent:  # an earlier try has paid for it
        kept = await outgoing_files.read(runtime.database, place, unsent[name])
        if kept:
            return kept
    tries = reply("HINCRBY", _lane(place), job.question, 1)
    got = await lease.commit(tries, ("EXPIRE", _lane(place), outgoing_files.KEPT_SECONDS))
    if got[tries] > MAX_TRIES:
        return b""
    meter = SpendMeter(Account(caller), lease)
    try:
        async with meter.metering():
            audio = await speak(runtime.models, runtime.settings.speech_model, answers.whole(turn))
    finally:
        await meter.commit_final()
    if not await _turn(runtime.database, job):
        return None
    if audio:
        await outgoing_files.keep(caller, lease, batch, job.author.id, {name: audio})
    return audio


def _seconds(mp3: bytes) -> int:
    """Telegram measures no voice note of over 1 MB itself, and would show 0:00."""
    from tinytag import TinyTag, TinyTagException

    try:
        return round(TinyTag.get("answer.mp3", io.BytesIO(mp3), tags=False).duration or 0)
    except TinyTagException:
        return 0


async def _turn(database: Database, job: Speak) -> Turn | None:
    """Return the job's turn, or None if its answer has been replaced or erased."""
    try:
        turn = await conversations.find_turn(database, job.place, job.question)
    except LookupError:
        return None
    return turn if job.checksum in (None, _checksum(turn)) else None


def _checksum(turn: Turn) -> int:
    return zlib.crc32(answers.whole(turn).encode(errors="replace"))


def _is_on(caller: Caller) -> bool:
    on = caller.options.is_on(SWITCH.name) and SWITCH.when(caller.runtime.settings)
    return on and caller.role >= Role.MEMBER


def _lane(place: Place) -> str:
    """Name the lane of a conversation's voice notes. The key that counts their tries has the same name."""
    return f"speech:{place.key}"
