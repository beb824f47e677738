"""The jobs that work on a whole history: /new, /forget and /export."""

from collections.abc import Callable

from agent.transcript import Entry, turns
from bot import confidence
from bot.access import Right, Visitor, visit
from bot.chat import Place
from bot.delivery import outbox
from bot.jobs import Clear, Export
from bot.language import language, t
from bot.runtime import Runtime
from bot.store import attachments, conversations
from bot.store.queue import Lease
from bot.turn import erasure
from bot.turn.opening import close_pause
from bot.view import notices, records
from bot.view.post import File, Post
from bot.view.text import Text

FILE_CHARS = 5_000_000  # at four bytes a character, still well under Telegram's 50 MB


async def _still_may(runtime: Runtime, lease: Lease, job: Clear | Export, right: Right) -> Visitor | None:
    """The right may have gone while the job waited. If so, this ends the job."""
    visitor = await visit(runtime, job.place, job.author)
    language.set(visitor.language)
    if await visitor.may(right):
        return visitor
    await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
    return None


async def clear(runtime: Runtime, lease: Lease, job: Clear) -> None:
    if not (visitor := await _still_may(runtime, lease, job, Right.OWN_CHAT if job.erase else Right.ASK)):
        return
    conversation, files = await runtime.database.read(
        conversations.recent(job.place) & attachments.names(job.place)
    )
    writes = close_pause(visitor, conversation, erasing=bool(job.erase))
    if job.erase:
        writes += await erasure.of_conversation(runtime.database, job.place, job.erase == "chat")
        await lease.finish(*writes, erasure.then_report(job.place, job.author))
        return
    await lease.finish(
        *writes,
        *attachments.erase(job.place, files),
        *conversations.start_afresh(job.place, conversation.offset + len(conversation.transcript)),
        *outbox.say(job.place, t("A new conversation starts here."), reply_to=job.message_id),
    )


async def export(runtime: Runtime, lease: Lease, job: Export) -> None:
    if not (visitor := await _still_may(runtime, lease, job, Right.OWN_CHAT)):
        return
    posts = await _files(visitor, confidence.for_the_chat)
    writes = [outbox.post(job.place, post) for post in posts]
    if (
        confidence.reachable(visitor)
        and (fuller := await _files(visitor, confidence.for_the_person)) != posts
    ):
        writes += outbox.say(job.place, notices.sent_in_private())
        writes += [outbox.post(Place.private_chat(job.author.id), post) for post in fuller]
    await lease.finish(*writes)


async def _files(visitor: Visitor, shown: Callable[[Visitor, list[Entry]], list[Entry]]) -> list[Post]:
    files: list[list[str]] = []
    room = 0
    async for entries in conversations.pieces(visitor.runtime.database, visitor.place):
        for turn in turns(shown(visitor, entries)):
            if not (text := records.export([turn])):
                continue
            if len(text) > room:
                files.append([])
                room = FILE_CHARS
            files[-1].append(text)
            room -= len(text)
    return [
        Post(file=File(f"conversation{f'-{number}' if len(files) > 1 else ''}.txt", "\n".join(parts)))
        for number, parts in enumerate(files, 1)
    ] or [Post(Text(t("There is nothing to export yet.")))]
