"""/retry asks the conversation's last question again, with its remarks and with what was done for it."""

from dataclasses import dataclass, replace

from agent.edits import carried_over
from agent.transcript import Entry, last_turn
from agent.trust import mixed
from bot import intents
from bot.ask import Ask, RefusedAsk
from bot.intake.incoming import Incoming
from bot.language import t
from bot.policy.access import Right
from bot.questions import asks, edit
from bot.questions.start import Found, Refused, Start, question_of, stamped
from bot.run.state import Run
from bot.store import questions
from bot.view import notices


async def on_command(incoming: Incoming, _: str) -> None:
    """Whose question it is shows only when its turn comes, so the right is checked then."""
    ask = replace(asks.plain(incoming, ""), intent=intents.Retry())
    asks.enqueue(incoming, ask, await incoming.read(questions.pending(incoming.place)))


async def start(found: Found, ask: Ask) -> Start:
    refused = found.conversation.refused
    last = await _after_a_refusal(found, refused, ask.run) if refused else _after_a_run(found)
    asked = last.ask
    if not await found.caller.may(Right.MANAGE, asked.owner):
        raise Refused(notices.only_own())
    question = stamped(found, last_turn(last.entries).question)
    content = replace(asked.content, pieces=asked.parts, typed=question.typed, trust=question.trust)
    ask = replace(
        ask, content=content, remarks=asked.remarks, first_asker=question.author_id, edited=asked.edited
    )
    entries = [question, *last.entries[1:]]
    # An offer to answer it would ask it once more, as a new question.
    writes = [questions.drop_stale(ask.place, asked.run)] if refused else []
    return Start(ask, question.id, entries, found.notice, writes, replaces=last.run)


@dataclass(frozen=True)
class _LastTry:
    ask: Ask
    entries: list[Entry]  # that open the next try
    run: Run | None  # none if the question was only ever refused


def _after_a_run(found: Found) -> _LastTry:
    run = _latest_run(found)
    if not run:
        raise Refused(t("There is nothing to retry yet."))
    turn = last_turn(found.conversation.transcript)
    content = run.ask.content
    only_words = content.typed is None and not content.attachments
    question = replace(
        turn.question,
        text=content.text,
        brief="",
        images=(),
        typed=turn.question.typed if only_words else content.typed,
        trust=mixed(turn.question.trust, content.trust),
    )
    has_acted = any(step.started for step in turn.steps if not step.reply.carried)
    asked = replace(run.ask, edited=run.ask.edited and not has_acted)
    return _LastTry(asked, [question, *carried_over(turn, edited=False)], run)


def _latest_run(found: Found) -> Run | None:
    """That of the conversation's last turn."""
    question = found.conversation.last_question
    runs = reversed(found.runs.values())
    return next((run for run in runs if question and run.question == question.id), None)


async def _after_a_refusal(found: Found, refused: RefusedAsk, name: str) -> _LastTry:
    """An edit may have been refused, and then its question has had a run."""
    before = edit.amended(refused.ask, found.runs.values(), None)
    if before:
        return _LastTry(refused.ask, await before.entries(found, refused.ask), before.run)
    return _LastTry(refused.ask, [question_of(refused.ask, name)], None)
