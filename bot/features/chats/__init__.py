"""/chats: the conversations that /new has closed, and going on with one."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bot.chat import MessageRef, Person, Place
from bot.delivery import outbox
from bot.feature import Feature, Storage
from bot.features.chats import naming
from bot.features.chats.titles import heading
from bot.intake.handlers import Command, OnPress, UpdateHooks
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import Job
from bot.language import t
from bot.markdown.text import Text
from bot.policy.access import Right, identify
from bot.questions.close_chapter import leave_chapter
from bot.run.hooks import RunHooks
from bot.runtime import Runtime
from bot.store import chapters, questions
from bot.store.queue import Lease
from bot.view import notices
from bot.view.post import Button, Post, grid

ON_A_PAGE = 8


@dataclass(frozen=True, slots=True)
class Reopen(Job):
    """It waits in the conversation's lane, so the questions before it are answered where they were asked."""

    kind: ClassVar[str] = "reopen"

    place: Place
    author: Person
    chapter: int
    listing: MessageRef | None  # the list to replace; a group gets a new message, which all see


async def show(incoming: Incoming, page: str) -> None:
    book = await incoming.read(chapters.book(incoming.place))
    if not book.closed:
        raise Declined(t("There are no earlier conversations here yet. /new starts another one."))
    last_page = (len(book.closed) - 1) // ON_A_PAGE
    current = min(int(page), last_page) if incoming.pressed else 0
    start = current * ON_A_PAGE
    shown = dict(enumerate(book.closed[start : start + ON_A_PAGE], start + 1))
    headings = {number: heading(incoming.place, chapter) for number, chapter in shown.items()}
    got = await incoming.gather(*headings.values())
    lines = [t("Earlier conversations. Press a number to go on with one.")]
    lines += [f"{number}. {got[read]}" for number, read in headings.items()]
    numbers = [Button(str(number), f"reopen:{chapter.id}") for number, chapter in shown.items()]
    targets = {"◀": current - 1, "▶": current + 1}
    arrows = [Button(arrow, f"chats:{to}") for arrow, to in targets.items() if 0 <= to <= last_page]
    incoming.reply("\n".join(lines), grid(numbers, 4) + grid(arrows, 2))


async def choose(incoming: Incoming, name: str) -> None:
    place = incoming.place
    book = chapters.book(place)
    jobs = questions.turn_jobs(place)
    got = await incoming.gather(book, jobs)
    if not got[book].find(int(name)):
        raise stale()
    if got[jobs] >= 2 * questions.MAX_PENDING_A_CHAT:
        raise Declined(t("Too many questions are waiting here. Ask again when some are answered."))
    listing = MessageRef(place.address, incoming.message.message_id) if place.private else None
    incoming.write(questions.push_turn(place, Reopen(place, incoming.person, int(name), listing)))


async def reopen(runtime: Runtime, lease: Lease, job: Reopen) -> None:
    caller = await identify(runtime, job.place, job.author)
    if not await caller.may(Right.ASK):  # the right may have gone while the job waited
        await lease.finish(*outbox.say(job.place, notices.no_longer_allowed()))
        return
    book = await runtime.database.read(chapters.book(job.place))
    chapter = book.find(job.chapter)
    if chapter:
        title = await runtime.database.read(heading(job.place, chapter))
        post = Post(Text(t("We go on with this conversation: {title}", title=title)), replaces=job.listing)
        await lease.finish(*await leave_chapter(caller, lease, chapter), outbox.post(job.place, post))
    elif book.open.id == job.chapter:  # the button was pressed twice
        await lease.finish()
    else:  # the conversation has been erased
        await lease.finish(*outbox.say(job.place, notices.stale_button()))


FEATURE = Feature(
    commands=[Command("chats", show, "Go on with an earlier conversation")],
    buttons=[OnPress(r"chats:(\d{1,4})", show), OnPress(r"reopen:(\d{1,18})", choose)],
    jobs={Reopen: reopen, naming.NameTopic: naming.name_topic},
    storage=Storage(
        keys={"unnamed:CONV": "marks a private topic that is yet to be named; 30 days"},
        lua=[Path(__file__).with_name("naming.lua")],
    ),
    updates=UpdateHooks(on_update={"message": naming.notice}),
    runs=RunHooks(on_end=naming.when_unnamed),
)
