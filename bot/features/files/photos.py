"""A question's images. The history holds no image data, so they are kept beside it, by the question's id."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agent.documents import BadFile
from agent.transcript import Image, Question, last_opening
from bot.features.files import file_store
from bot.features.files.file_store import FileStore, StoredFile
from bot.records import dump, load
from bot.run import state
from bot.run.hooks import RunView
from bot.run.prepare import Scope
from bot.store.ops import Write
from bot.store.queue import DAY

KEPT_SECONDS = DAY
MAX_QUESTIONS = 4  # of a conversation, beside those whose runs can go on
# Earlier questions' images are fetched, the newest first, until one of these is reached.
FOLLOW_UPS = 10
ENOUGH_IMAGES = 4
ENOUGH_BYTES = 2 << 20


def record(
    question: Question, owner: int, scans: tuple[str, ...], sender: int
) -> tuple[StoredFile, dict[str, str]]:
    stored = dump(question.images)
    kept = StoredFile(
        "photos", question.id, file_store.digest(stored.encode()), owner, sender=sender, scans=scans
    )
    return kept, {"images": stored}


async def spare(view: RunView, listed: Sequence[StoredFile]) -> list[StoredFile]:
    """Return the photos that no run needs any more, the oldest first."""
    photos = [kept for kept in listed if kept.kind == "photos" and kept.name != view.run.question]
    if not photos:
        return []
    runs = await view.lease.database.read(state.runs(view.caller.place))
    needed = {run.question for run in runs.values() if run.outcome != state.Done()}
    return [kept for kept in photos if kept.name not in needed or not kept.usable]


async def restore(listed: Sequence[StoredFile], scope: Scope) -> None:
    """Put the images' data back into the transcript's questions. The window decides which are sent."""
    transcript = scope.transcript
    by_question = {kept.name: kept for kept in listed if kept.kind == "photos" and kept.usable}
    present = last_opening(transcript)
    earlier: list[Image] = []
    seen: set[str] = set()
    for position in reversed(range(present + 1)):
        question = transcript[position]
        if not isinstance(question, Question) or question.id in seen:
            continue
        if len(seen) > FOLLOW_UPS or len(earlier) >= ENOUGH_IMAGES or _size(earlier) >= ENOUGH_BYTES:
            return
        seen.add(question.id)
        if not (question.images and question.id in by_question):
            continue
        with suppress(BadFile):
            store = FileStore.of(scope.caller.place)
            (stored,) = await store.fetch(scope.lease.database, by_question[question.id], ["images"])
            images = load(tuple[Image, ...], stored)
            transcript[position] = replace(question, images=images)
            if position != present:
                earlier += images


async def settle(view: RunView) -> list[Write]:
    """Keep a question's photos longer if its run may go on, and drop them if the model cannot see.

    In the second case each follow-up that carried them would be refused too.
    """
    turn = view.turn
    refused = turn.halt and turn.halt.reason == "no_vision"
    may_go_on = view.run.outcome != state.Done()
    if not (turn.question.images and (refused or may_go_on)):
        return []
    store = FileStore.of(view.caller.place)
    writes: list[Write] = []
    for kept in await view.lease.database.read(store.listed()):
        if kept.kind == "photos" and kept.name == view.run.question and kept.usable:
            writes += [store.drop(kept)] if refused else store.finish(kept, file_store.KEPT_SECONDS)
    return writes


def _size(images: Sequence[Image]) -> int:
    return sum(len(image.data) for image in images)
