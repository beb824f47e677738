"""/forget: of a conversation, or of all about a person or a group. It says no more than is so."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

from agent.transcript import Question
from bot.access import Right, visit
from bot.chat import Person, Place
from bot.delivery import outbox
from bot.delivery.calls import name_of
from bot.jobs import Erase, Purge, dump_job
from bot.language import language, t
from bot.runtime import Runtime
from bot.store import attachments, chats, conversations, notes, questions, upkeep
from bot.store.database import Command, Database
from bot.store.queue import Lease, push
from bot.turn.opening import close_pause
from bot.view import notices
from bot.worker import NotNow

log = logging.getLogger(__name__)

OUTBOX_SECONDS = 0.2


async def of_conversation(database: Database, place: Place, whole_chat: bool) -> list[Command]:
    """Unless `whole_chat`, what a forum's other topics keep stays, and so do the choices that they share."""
    ((memories, reminders), heard), files = await database.read(
        notes.memories(place) & notes.reminders(place) & notes.all_heard(place) & attachments.names(place)
    )
    reminders = [r for r in reminders if whole_chat or r.place.topic == place.topic]
    return [
        *attachments.erase(place, files),
        *conversations.erase(place),
        questions.erase(place),
        *(notes.forget(place, memory) for memory in memories if whole_chat or memory.topic == place.topic),
        *(write for reminder in reminders for write in notes.cancel(reminder)),
        *(
            notes.unhear(place, kept)
            for kept, line in heard.items()
            if whole_chat or line.topic == place.topic
        ),
        *([chats.forget_choices(place.chat)] if whole_chat else []),
    ]


async def plan(runtime: Runtime, lease: Lease, job: Erase) -> None:
    """Finds the conversations, and stops the subject's questions in them."""
    database, visitor = runtime.database, await visit(runtime, job.place, job.author)
    language.set(visitor.language)
    if job.subject != job.author.id and not await visitor.may(Right.ADMINISTER):
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    everywhere = await upkeep.places(database)
    # The last step takes all that the chat's topics share.
    own = [place for place in everywhere if place.chat == job.subject and place.topic]
    own.append(await upkeep.main_place(database, job.subject))
    stops = [questions.stop(own[-1], p.run) for p in await database.read(questions.pending(own[-1]))]
    shared = []
    for place in (place for place in everywhere if not place.private and place.chat != job.subject):
        waiting = [p for p in await database.read(questions.pending(place)) if p.author == job.subject]
        stops += [questions.stop(place, p.run) for p in waiting]
        if waiting or await _left_in_group(runtime, place, job):
            shared.append(place)
    await lease.finish(*(write for stop in stops for write in stop), _onward(job, (*shared, *own)))


async def step(runtime: Runtime, lease: Lease, job: Erase) -> None:
    """In the lane of the conversation, so that no run writes to it meanwhile."""
    place, database = job.left[0], runtime.database
    run = await database.read(conversations.latest_run(place))
    if run and run.waiting_for and job.subject in (place.chat, run.ask.author.id, run.ask.owner):
        conversation = await database.read(conversations.recent(place))
        asker = await visit(runtime, place, run.ask.author)
        await lease.commit(*close_pause(asker, conversation, erasing=True))
    if place.chat == job.subject:
        writes = await of_conversation(database, place, whole_chat=not place.topic)
    else:
        writes = [*await _left_in_group(runtime, place, job), conversations.note_erasure()]
    await lease.finish(*writes, _onward(job, job.left[1:]))


def then_report(place: Place, author: Person, subject: int = 0) -> Command:
    return push("chores", f"purge:{place.key}", dump_job(Purge(place, author, subject)))


async def report(runtime: Runtime, lease: Lease, job: Purge) -> None:
    """A chore, so that the next question does not wait for the disk."""
    language.set((await visit(runtime, job.place, job.author)).language)
    if job.subject:
        text = t("I have deleted the conversations, files, memories and reminders of {id}.", id=job.subject)
    else:
        text = t("I have deleted this conversation's history, files, memories and reminders.")
    if runtime.settings.redis_url:  # anyone else's server is theirs to look after
        log.warning("Data was erased, but Redis's files keep it until you run BGREWRITEAOF (BGSAVE for RDB).")
        text += " " + t(
            "A copy may stay in the database's files until the bot's operator has them rewritten."
        )
    elif await runtime.database.read(outbox.waiting(job.place)):  # such a message may quote what was erased
        raise NotNow(OUTBOX_SECONDS)
    elif await runtime.disk.purge(runtime.database):
        text = f"{t('Done.')} {text}"
    else:
        text += " " + t("But I failed to clear my disk, so a copy is still there. I will keep trying.")
    await lease.finish(*outbox.say(job.place, text, droppable=False))


def _onward(job: Erase, left: tuple[Place, ...]) -> Command:
    if not left:
        return then_report(job.place, job.author, job.subject)
    return questions.push_turn(left[0], replace(job, left=left))


@dataclass(frozen=True)
class _Author:
    id: int
    names: Collection[str]

    def wrote(self, author_id: int, name: str) -> bool:
        """Older records have a name and no id."""
        return author_id == self.id if author_id else name in self.names


async def _left_in_group(runtime: Runtime, place: Place, job: Erase) -> list[Command]:
    """The writes that take out what the subject left in one conversation of a group."""
    database, subject = runtime.database, job.subject
    (((((memories, reminders), heard), held), files), conversation), aside = await database.read(
        notes.memories(place)
        & notes.reminders(place)
        & notes.all_heard(place)
        & questions.all_held(place)
        & attachments.names(place)
        & conversations.recent(place)
        & conversations.set_aside(place)
    )
    openings: dict[int, tuple[int, str, list[str]]] = {}  # by index: the author's id and name, and the files
    length = 0
    async for entries in conversations.pieces(database, place):
        for index, entry in enumerate(entries, length):
            if isinstance(entry, Question):
                attached = [name for name in files if f"[File {name!r}" in entry.text]
                openings[index] = entry.author_id, entry.author, attached
        length += len(entries)

    run, refused = conversation.run, conversation.refused
    people = [job.author, *(note.author for note in memories), *(note.author for note in reminders)]
    names = {person.name for person in [*people, *([run.ask.author] if run else [])] if person.id == subject}
    names |= {name for author_id, name, _ in openings.values() if author_id == subject}
    if not all([*(found[0] for found in openings.values()), *(line.author_id for line in heard.values())]):
        names |= {await name_of(runtime.bot, place, subject)} - {""}
    author = _Author(subject, names)

    ends = dict(zip(openings, [*openings, length][1:], strict=True))
    own = [index for index, (author_id, name, _) in openings.items() if author.wrote(author_id, name)]
    writes = [
        *(notes.forget(place, memory) for memory in memories if memory.author.id == subject),
        *(write for r in reminders if r.author.id == subject for write in notes.cancel(r)),
        *(
            notes.unhear(place, kept)
            for kept, line in heard.items()
            if author.wrote(line.author_id, line.author)
        ),
        *(questions.unhold(place, ask.run) for ask in held if ask.author.id == subject),
        *(write for index in own for name in openings[index][2] for write in attachments.drop(place, name)),
        *(("DEL", key) for key, stored in aside.items() if str(subject) in stored),
        *([conversations.drop_refused(place)] if refused and refused.author.id == subject else []),
    ]
    if own:
        writes += conversations.cut_out(place, subject, [range(index, ends[index]) for index in own])
    if (own and ends[own[-1]] == length) or (run and run.ask.author.id == subject):
        writes += [*conversations.drop_run(place), attachments.drop_images(place)]
    return writes
