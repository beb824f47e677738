"""The ways out of a wait for a person. Other turns may have followed the one that waits."""

import time
from collections.abc import Iterable
from dataclasses import replace

from agent.transcript import (
    AnswerNeeded,
    ApprovalNeeded,
    Entry,
    Halt,
    Question,
    Verdict,
    entries_of,
    last_turn,
)
from bot.delivery import outbox
from bot.jobs import Ask, Decide
from bot.language import in_language, t
from bot.markdown.text import Text
from bot.policy.access import Caller
from bot.run import state
from bot.run.journal import Journal
from bot.run.state import Run, Waiting, Working
from bot.store import conversations
from bot.store.database import Database
from bot.store.ops import Write
from bot.view import card, waiting
from bot.view.post import Post

ALLOWING = ("allowed", "allowed_if_held")


def last_question(transcript: list[Entry]) -> Question | None:
    return next((entry for entry in reversed(transcript) if isinstance(entry, Question)), None)


async def bring_back(database: Database, run: Run, transcript: list[Entry]) -> list[Entry]:
    """Entries attach to the last turn. So if that is not the run's, this appends a copy, and gives it."""
    if (last := last_question(transcript)) and last.id == run.question:
        return []
    turn = await conversations.find_turn(database, run.ask.place, run.question)
    transcript += (copy := entries_of(turn))
    return copy


def answer_in(ask: Ask, runs: Iterable[Run]) -> Decide | None:
    """If it is a typed answer, and its run still waits for one."""
    for run in runs:
        if isinstance(run.phase, Waiting) and (run.question, run.pauses) == (ask.steers, ask.answers):
            return Decide(run.ask.run, ask.place, run.pauses, "answered", ask.own_words.strip())
    return None


def _entry(journal: Journal, decision: Decide) -> Entry:
    need, word = journal.turn.waits[0], decision.decision
    if isinstance(need, AnswerNeeded) and word == "answered":
        return need.answered(waiting.chosen(need, decision.answer))
    if isinstance(need, AnswerNeeded) and word == "expired":
        return Halt("unanswered")
    if word in ("stopped", "expired"):
        return Halt(word)
    may_repeat = isinstance(need, ApprovalNeeded) and need.again and word in ALLOWING
    return Verdict(need.call_id, word != "denied", rest_of_turn=may_repeat)


async def resume(journal: Journal, wait: Waiting, decision: Decide, copy: list[Entry]) -> None:
    journal.transcript.append(entry := _entry(journal, decision))
    allowed = journal.run.allowed
    if decision.decision in ALLOWING:
        allowed = allowed | {wait.tool: decision.decision == "allowed"}
    # The wait was a person's, so it counts neither as the run's time nor toward a notification.
    ask = replace(journal.run.ask, asked_at=time.time())
    moved = journal.advance(Working(), started_at=ask.asked_at - wait.seconds, ask=ask, allowed=allowed)
    await journal.save([*copy, entry], *moved)


async def supersede(caller: Caller, run: Run, transcript: list[Entry] | None) -> list[Write]:
    """Forgets a run. If it waits, that ends, and its buttons go. With no transcript, its turn is erased."""
    if not isinstance(run.phase, Waiting):
        return state.forget(run)
    place, halt, writes = run.ask.place, Halt("superseded"), state.forget(run)
    wait, spoken = run.phase, replace(caller, person=run.ask.author).language
    # The outbox is stored, so this must not quote what is erased.
    pages = [Text("⏹ " + in_language(spoken, lambda: _left(wait, halt)))]
    if transcript is not None:
        copy = await bring_back(caller.runtime.database, run, transcript)
        transcript.append(halt)
        writes += conversations.append(place, [*copy, halt], run.ask.owner)
        pages = card.left_behind(last_turn(transcript), pages[0].text)
    posts = [Post(pages[0], replaces=run.card, only_replace=True), *map(Post, pages[1:])] if run.card else []
    return [*writes, *(outbox.post(place, post, droppable=False) for post in posts)]


def _left(wait: Waiting, halt: Halt) -> str:
    if wait.options:
        return t("The conversation moved on, so I no longer need an answer.")
    return f"{wait.tool}: {card.explanation(halt)}"
