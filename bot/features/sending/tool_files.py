"""Sending the files that tools make.

They follow the run's next ending, if they are still listed as outgoing.
"""

import io
from contextlib import suppress

from agent.transcript import File, Result
from bot.features.sending import outgoing_files
from bot.language import t
from bot.markdown.text import Text
from bot.policy import private_results
from bot.run.hooks import RunView
from bot.store.ops import Write
from bot.view import notices
from bot.view.post import Post, Upload

# Telegram's limits for a photo.
PHOTO_BYTES = 10 << 20
PHOTO_SIDES = 10_000  # width and height together
PHOTO_RATIO = 20
PHOTO_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"RIFF")  # a GIF would lose its motion


async def keep(view: RunView, result: Result) -> list[Write]:
    """Store a result's files before the result is saved, so that a saved result's files are always there."""
    contents = {_id(view, file): file.data for file in result.files if file.data}
    if contents:
        await outgoing_files.keep(view.caller, view.lease, view.run.question, view.run.ask.owner, contents)
    return []


async def posts(view: RunView) -> list[Post]:
    """Return a post for each file. In a group, that of a private tool goes to the asker alone."""
    made = [
        (call.tool, file)
        for step in view.turn.steps
        for call in step.reply.calls
        if call.id in step.results
        for file in step.results[call.id].files
    ]
    if not made:
        return []
    place = view.caller.place
    database = view.lease.database
    unsent = await database.read(outgoing_files.index(place))
    public_tools = private_results.public_tools(view.caller.runtime)
    asker = view.turn.question.author_id or view.caller.person.id
    for_all = []
    for_the_asker = []
    for tool, file in made:
        outgoing = unsent.pop(_id(view, file), None)
        if not outgoing:
            continue
        data = file.data or await outgoing_files.read(database, place, outgoing)
        if place.private or tool in public_tools:
            for_all.append(_post(file.name, data))
        else:
            for_the_asker.append(_post(file.name, data, only_for=asker))
    if not for_the_asker:
        return for_all
    if asker < 0:  # whoever writes as a chat has no private one
        return [*for_all, Post(Text(t("A tool's file is not for the whole group. Ask in your own name.")))]
    return [*for_all, Post(Text(notices.sent_in_private())), *for_the_asker]


def drop(view: RunView) -> list[Write]:
    """Drop the run's outgoing files, also those of a result that a crash kept from being saved."""
    return [outgoing_files.drop(view.caller.place, view.run.question)] if view.turn.tool_steps else []


def _id(view: RunView, file: File) -> str:
    return outgoing_files.id_of(view.run.question, f"{file.digest} {file.name}")


def _post(name: str, data: bytes, only_for: int = 0) -> Post:
    if not data:
        lost = t("The file {name} was lost before I could send it. Please ask for it again.", name=name)
        return Post(Text(f"⚠️ {lost}"), only_for=only_for)
    return Post(file=Upload(name, data, "photo" if _is_photo(data) else "document"), only_for=only_for)


def _is_photo(data: bytes) -> bool:
    """Whether Telegram takes the file as a photo. Only its header is read."""
    if len(data) > PHOTO_BYTES or not data.startswith(PHOTO_STARTS):
        return False
    from PIL import Image

    with suppress(Exception), Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as image:
        fits = sum(image.size) <= PHOTO_SIDES and max(image.size) <= PHOTO_RATIO * min(image.size)
        return fits and not getattr(image, "is_animated", False)
    return False
