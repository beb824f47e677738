"""/retry asks the conversation's last question again, with its remarks and with what was done for it."""

from dataclasses import replace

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
    latest = _latest_run(found)
    if refused:
        asked = refused.ask
        entries = await _after_a_refusal(found, refused, ask.run)
    elif latest:
        asked = latest.ask
        entries = _after_a_run(found, asked)
    else:
        raise Refused(t("There is nothing to retry yet."))
    if not await found.caller.may(Right.MANAGE, asked.owner):
        raise Refused(notices.only_own())
    question = stamped(found, last_turn(entries).question)
    content = replace(asked.content, pieces=asked.parts, typed=question.typed, trust=question.trust)
    ask = replace(ask, content=content, remarks=asked.remarks, first_asker=question.author_id)
    return Start(ask, question.id, [question, *entries[1:]], found.notice, replaces=latest)


def _latest_run(found: Found) -> Run | None:
    """That of the conversation's last turn."""
    question = found.conversation.last_question
    runs = reversed(found.runs.values())
    return next((run for run in runs if question and run.question == question.id), None)


def _after_a_run(found: Found, asked: Ask) -> list[Entry]:
    turn = last_turn(found.conversation.transcript)
    content = asked.content
    only_words = content.typed is None and not content.attachments
    question = replace(
        turn.question,
        text=content.text,
        brief="",
        images=(),
        typed=turn.question.typed if only_words else content.typed,
        trust=mixed(turn.question.trust, content.trust),
    )
    return [question, *carried_over(turn, edited=False)]


async def _after_a_refusal(found: Found, refused: RefusedAsk, name: str) -> list[Entry]:
    """An edit may have been refused, and then its question has had a run."""
    before = edit.amended(refused.ask, found.runs.values(), None)
    if before:
        return await before.entries(found, refused.ask)
    return [question_of(refused.ask, name)]
