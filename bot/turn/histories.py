"""The jobs that work on a whole history: /new, /forget and /export."""

from agent.transcript import Entry, Question, turns
from bot.access import Right, Visitor, visit
from bot.delivery import outbox
from bot.jobs import Clear, Export
from bot.language import language, t
from bot.runtime import Runtime
from bot.store import attachments, chats, conversations, notes, questions
from bot.store.database import Command
from bot.store.queue import Lease
from bot.turn.opening import close_pause
from bot.view import records
from bot.view.post import File, Post
from bot.view.text import Text

ENTRIES_AT_ONCE = 200
FILE_CHARS = 5_000_000  # at four bytes a character, still well under Telegram's 50 MB


async def _still_may(runtime: Runtime, lease: Lease, job: Clear | Export, right: Right) -> Visitor | None:
    """The right may have gone while the job waited. If so, this ends the job."""
    visitor = await visit(runtime, job.place, job.author)
    language.set(visitor.language)
    if await visitor.may(right):
        return visitor
    await lease.finish(*outbox.say(job.place, t("You may no longer do that, so I did not.")))
    return None


async def clear(runtime: Runtime, lease: Lease, job: Clear) -> None:
    if not (visitor := await _still_may(runtime, lease, job, Right.OWN_CHAT if job.erase else Right.ASK)):
        return
    conversation, files = await runtime.database.read(
        conversations.recent(job.place) & attachments.names(job.place)
    )
    writes = [*close_pause(visitor, conversation), *attachments.erase(job.place, files)]
    if job.erase:
        writes += await _erasure(runtime, job)
        text = t("Done. I have deleted all that I stored about this conversation.")
    else:
        writes += conversations.start_afresh(job.place, conversation.offset + len(conversation.transcript))
        text = t("A new conversation starts here.")
    await lease.finish(*writes, *outbox.say(job.place, text, reply_to=job.message_id))


async def _erasure(runtime: Runtime, job: Clear) -> list[Command]:
    """What a forum's other topics keep stays, and so do the choices that they share."""
    place, whole = job.place, job.erase == "chat"
    (memories, reminders), heard = await runtime.database.read(
        notes.memories(place) & notes.reminders(place) & notes.heard(place)
    )
    return [
        *conversations.erase(place),
        questions.erase(place),
        *(notes.forget(place, memory) for memory in memories if whole or memory.topic == place.topic),
        *(write for r in reminders if whole or r.place.topic == place.topic for write in notes.cancel(r)),
        *(notes.unhear(place, line) for line in heard),
        *([chats.forget_choices(place.chat)] if whole else []),
    ]


async def export(runtime: Runtime, lease: Lease, job: Export) -> None:
    """Read in pieces, so that a long history stalls neither Redis nor this process."""
    if not await _still_may(runtime, lease, job, Right.OWN_CHAT):
        return
    files: list[list[str]] = []
    unfinished: list[Entry] = []
    position = room = 0
    while True:
        read = await runtime.database.read(conversations.history(job.place, position, ENTRIES_AT_ONCE))
        position += len(read)
        entries = unfinished + read
        last = max((i for i, entry in enumerate(entries) if isinstance(entry, Question)), default=0)
        whole, unfinished = (entries[:last], entries[last:]) if read else (entries, [])
        for turn in turns(whole):
            if not (text := records.export([turn])):
                continue
            if len(text) > room:
                files.append([])
                room = FILE_CHARS
            files[-1].append(text)
            room -= len(text)
        if not read:
            break
    posts = [
        Post(file=File(f"conversation{f'-{number}' if len(files) > 1 else ''}.txt", "\n".join(parts)))
        for number, parts in enumerate(files, 1)
    ] or [Post(Text(t("There is nothing to export yet.")))]
    await lease.finish(*(outbox.post(job.place, post) for post in posts))
