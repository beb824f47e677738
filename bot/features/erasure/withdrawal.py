"""Taking what has been erased out of the turns that quote it, in all the topics of its chat."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from agent.transcript import Entry
from bot.ask import Ask
from bot.chat import Place
from bot.erasures import Erasure, Withdraw
from bot.features.erasure import quotations
from bot.jobs import load_job
from bot.run import state
from bot.runtime import Runtime
from bot.store import chapters, conversations, questions
from bot.store.database import Database
from bot.store.ops import Write, reply
from bot.store.queue import Lease, push


async def withdraw(runtime: Runtime, lease: Lease, job: Withdraw) -> None:
    """Look for the conversations that quote what is erased, as a chore, and then visit the lane of each.

    It looks again until it finds none, since a search may meanwhile have quoted a quotation.
    """
    database = runtime.database
    if job.left:
        writes = await in_conversation(database, job.left[0], job.erased)
        writes += await _in_asks(database, job.left[0], job.erased)
        await lease.finish(*writes, replace(job, left=job.left[1:]).queued())
        return
    left = [place for place in await _places(database, job.erased) if await _due(runtime, place, job)]
    if left:
        await lease.finish(replace(job, left=tuple(left), looked=True).queued())
    elif job.then:
        await lease.finish(push("chores", *job.then))
    else:
        await lease.finish()


async def in_conversation(database: Database, place: Place, erased: Sequence[Erasure]) -> list[Write]:
    """Return the writes that rewrite one conversation. They must be committed in its lane."""
    changes = await _changes(database, place, erased)
    if not changes:
        return []
    book = await database.read(chapters.book(place))
    return [
        *(conversations.rewrite(place, index, entry, owner) for index, entry, owner in changes),
        *chapters.unsummarise(place, book, [index for index, _, _ in changes]),
        *conversations.drop_derived(place),
        conversations.note_erasure(),
    ]


async def asked_about(runtime: Runtime, place: Place, erased: Sequence[Erasure]) -> bool:
    """Whether a question that waits, or may be asked again, quotes a person who is erased."""
    here = _persons_in(place, erased)
    if not here:
        return False
    for stored in await runtime.database.read(reply("LRANGE", f"turns:lane:{place.key}", 0, -1)):
        with suppress(ValueError):  # it fails when its own turn comes
            job = load_job(stored)
            if isinstance(job, Ask) and quotations.withdrawn_from_ask(job, here) != job:
                return True
    return bool(await _in_asks(runtime.database, place, here))


def _persons_in(place: Place, erased: Sequence[Erasure]) -> list[Erasure]:
    return [erasure for erasure in erased if erasure.reach == "person" and erasure.place.chat == place.chat]


async def _in_asks(database: Database, place: Place, erased: Sequence[Erasure]) -> list[Write]:
    """Return the writes that rewrite the copies of a question that /retry, an edit or a button would ask
    again.
    """
    here = [erasure for erasure in erased if erasure.place.chat == place.chat]
    if not any(erasure.reach == "person" or erasure.files for erasure in here):
        return []
    runs = state.runs(place)
    stale = questions.stale(place)
    recent = conversations.recent(place)
    got = await database.gather(runs, stale, recent)
    writes: list[Write] = []
    for run in got[runs].values():
        ask = quotations.withdrawn_from_ask(run.ask, here)
        if ask != run.ask:
            writes += state.advance(run, ask=ask, heading="")[1]  # the heading has a voice note's words
    for old in got[stale]:
        ask = quotations.withdrawn_from_ask(old, here)
        if ask != old:
            writes += questions.keep_stale(ask)
    refused = got[recent].refused
    if refused:
        ask = quotations.withdrawn_from_ask(refused.ask, here)
        if ask != refused.ask:
            writes.append(conversations.mark_refused(replace(refused, ask=ask)))
    return writes


async def _places(database: Database, erased: Sequence[Erasure]) -> list[Place]:
    """Return the conversations that may quote what is erased.

    Those that were erased or rewritten first are left out, since all that they hold now came afterwards.
    """
    found = []
    for erasure in {erasure.place.chat: erasure for erasure in erased}.values():
        place = erasure.place
        known = conversations.topics(place)
        asking = questions.pending(place)
        got = await database.gather(known, asking)
        topics = {0, place.topic, *got[known], *(other.topic for other in got[asking] if other.topic > 0)}
        if erasure.reach == "chat":  # which has taken the list of topics too
            topics |= await conversations.scan_topics(database, place)
        found += [replace(place, topic=topic) for topic in sorted(topics)]
    done = {erasure.place.key for erasure in erased if erasure.reach != "person"}
    return [place for place in found if place.key not in done]


async def _due(runtime: Runtime, place: Place, job: Withdraw) -> bool:
    """Whether a conversation needs a visit.

    One with a run at work always gets a first one, since that run may hold the text from before it was
    erased.
    """
    database = runtime.database
    if await asked_about(runtime, place, job.erased):
        return True
    if not job.looked:
        end = await database.read(conversations.length(place))
        last = await anext(conversations.turns_before(database, place, end), None)
        if last and not (last.ended or last.paused):
            return True
    return bool(await _changes(database, place, job.erased))


async def _changes(
    database: Database, place: Place, erased: Sequence[Erasure]
) -> list[tuple[int, Entry, int]]:
    """Return each entry that changes: its index, its new form, and whose storage it counts toward."""
    here = [erasure for erasure in erased if erasure.place.chat == place.chat]
    changes = []
    taken: dict[str, set[str]] = {}
    async for span, turn in conversations.placed_turns(database, place):
        entries = quotations.withdrawn(turn, place.topic, here, taken)
        pairs = zip([turn.question, *turn.added], entries, strict=True)
        for index, (old, new) in enumerate(pairs, span.start):
            if new != old:
                changes.append((index, new, turn.question.author_id))
    return changes
