"""A question's images. The history holds no image data, so they are kept beside it, by the question's id."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agent.documents import BadFile
from agent.transcript import Image, Question, last_opening
from bot.features.files import file_store
from bot.features.files.file_store import Kept, Shelf
from bot.records import dump, load
from bot.run import state
from bot.run.hooks import RunView
from bot.run.prepare import Scope
from bot.store.ops import Write
from bot.store.queue import DAY

KEPT_SECONDS = DAY
MAX_QUESTIONS = 4  # of a conversation, beside those whose runs can go on
# Earlier questions' images are fetched, the newest first, until one of these is reached.
FOLLOW_UPS, ENOUGH_IMAGES, ENOUGH_BYTES = 10, 4, 2 << 20


def record(
    question: Question, owner: int, scans: tuple[str, ...], sender: int
) -> tuple[Kept, dict[str, str]]:
    stored = dump(question.images)
    kept = Kept("photos", question.id, file_store.digest(stored.encode()), owner, sender=sender, scans=scans)
    return kept, {"images": stored}


async def spare(view: RunView, listed: Sequence[Kept]) -> list[Kept]:
    """Those that no run needs any more, the oldest first."""
    if not (photos := [k for k in listed if k.kind == "photos" and k.name != view.run.question]):
        return []
    runs = await view.lease.database.read(state.runs(view.caller.place))
    needed = {run.question for run in runs.values() if run.outcome != state.Done()}
    return [kept for kept in photos if kept.name not in needed or not kept.usable]


async def restore(listed: Sequence[Kept], scope: Scope) -> None:
    """Puts the data back into the transcript's questions. The window decides which of them are sent."""
    transcript, place, database = scope.transcript, scope.caller.place, scope.lease.database
    kept = {k.name: k for k in listed if k.kind == "photos" and k.usable}
    present, earlier, seen = last_opening(transcript), list[Image](), set[str]()
    for at in reversed(range(present + 1)):
        if not isinstance(asked := transcript[at], Question) or asked.id in seen:
            continue
        if len(seen) > FOLLOW_UPS or len(earlier) >= ENOUGH_IMAGES or _size(earlier) >= ENOUGH_BYTES:
            return
        seen.add(asked.id)
        images: tuple[Image, ...] = ()
        if asked.images and asked.id in kept:
            with suppress(BadFile):
                (stored,) = await Shelf.of(place).fetch(database, kept[asked.id], ["images"])
                images = load(tuple[Image, ...], stored)
        if images:
            transcript[at] = replace(asked, images=images)
            earlier += images if at != present else ()


async def settle(view: RunView) -> list[Write]:
    """As a run ends or begins to wait."""
    place, turn, over = view.caller.place, view.turn, view.run.outcome == state.Done()
    home = Shelf.of(place)
    writes: list[Write] = []
    unseen = turn.halt and turn.halt.reason == "no_vision"  # and so each follow-up would be refused too
    if turn.question.images and (unseen or not over):
        for kept in await view.lease.database.read(home.listed()):
            if (kept.kind, kept.name) == ("photos", view.run.question) and kept.usable:
                writes += [home.drop(kept)] if unseen else home.finish(kept, file_store.KEPT_SECONDS)
    return writes


def _size(images: Sequence[Image]) -> int:
    return sum(len(image.data) for image in images)
