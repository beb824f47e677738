"""The ways out of a wait for a person. Other turns may have followed the one that waits."""

import time
from dataclasses import replace

from agent.transcript import Entry, Halt, Question, Verdict, entries_of, last_turn
from bot.access import Caller
from bot.delivery import outbox
from bot.jobs import Decide
from bot.language import in_language
from bot.run import state
from bot.run.journal import Journal
from bot.run.state import Run, Waiting, Working
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Write
from bot.view import card
from bot.view.post import Post
from bot.view.text import Text


def last_question(transcript: list[Entry]) -> Question | None:
    return next((entry for entry in reversed(transcript) if isinstance(entry, Question)), None)


async def bring_back(database: Database, run: Run, transcript: list[Entry]) -> list[Entry]:
    """Entries attach to the last turn. So if that is not the run's, this appends a copy, and gives it."""
    if (last := last_question(transcript)) and last.id == run.question:
        return []
    turn = await conversations.find_turn(database, run.ask.place, run.question)
    transcript += (copy := entries_of(turn))
    return copy


async def resume(journal: Journal, wait: Waiting, decision: Decide, copy: list[Entry]) -> None:
    entry: Entry = Halt(decision.decision)
    if decision.decision in ("approved", "denied"):
        entry = Verdict(journal.turn.awaiting_verdict[0].id, decision.decision == "approved")
    journal.transcript.append(entry)
    # The wait was a person's, so it counts neither as the run's time nor toward a notification.
    ask = replace(journal.run.ask, asked_at=time.time())
    moved = journal.advance(Working(), started_at=ask.asked_at - wait.seconds, ask=ask)
    await journal.save([*copy, entry], *moved)


async def supersede(caller: Caller, run: Run, transcript: list[Entry] | None) -> list[Write]:
    """Forgets a run. If it waits, that ends, and its buttons go. With no transcript, its turn is erased."""
    if not isinstance(run.phase, Waiting):
        return state.forget(run)
    place, halt, writes = run.ask.place, Halt("superseded"), state.forget(run)
    why = in_language(replace(caller, person=run.ask.author).language, lambda: card.explanation(halt))
    pages = [Text(f"⏹ {run.phase.tool}: {why}")]  # the outbox is stored, so it must not quote what is erased
    if transcript is not None:
        copy = await bring_back(caller.runtime.database, run, transcript)
        transcript.append(halt)
        writes += conversations.append(place, [*copy, halt], run.ask.owner)
        pages = card.left_behind(last_turn(transcript), pages[0].text)
    posts = [Post(pages[0], replaces=run.card, only_replace=True), *map(Post, pages[1:])] if run.card else []
    return [*writes, *(outbox.post(place, post, droppable=False) for post in posts)]
