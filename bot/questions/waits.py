"""A run that waits for a person: its buttons, and the ways out of the wait."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import tzinfo

from agent.tools import suspended
from agent.tools.forms import answered, options
from agent.transcript import (
    AnswerNeeded,
    ApprovalNeeded,
    Entry,
    FormFilled,
    FormNeeded,
    Halt,
    Verdict,
    Wait,
    entries_of,
    last_turn,
    turns,
)
from bot import intents
from bot.ask import Ask, Decide
from bot.chat import Place
from bot.delivery import outbox
from bot.intake.incoming import Declined, Incoming, stale
from bot.jobs import dump_job
from bot.language import in_language, t
from bot.markdown.text import Text
from bot.policy.access import Caller, Right
from bot.policy.options import BUILT_IN
from bot.run import state
from bot.run.journal import Journal
from bot.run.state import Run, Waiting, Working
from bot.store import conversations, private_forms, questions
from bot.store.database import Database
from bot.store.ops import Write
from bot.view import card, forms, waiting
from bot.view.post import Post
from bot.worker import NotNow

FINDING_SECONDS = 3  # for which an answer is offered to the other processes, if this one lacks its call
OFFER_SECONDS = 0.05


async def on_verdict(incoming: Incoming, verb: str, name: str, pause: str) -> None:
    """Approve, Deny, or Allow for the rest of this run."""
    run, wait = await _waiting(incoming, name, pause)
    if wait.options:
        raise stale()
    tools = incoming.runtime.toolbox.tools
    built_in = any(tool.name == wait.tool and tool.source == BUILT_IN for tool in tools)
    # A held call is one that its tool would have let the asker have unasked.
    await incoming.require(Right.APPROVE if built_in or wait.held else Right.ADMINISTER, run.ask.author.id)
    decision = Decide(name, incoming.place, run.pauses, "denied" if verb == "refuse" else "approved")
    if verb == "allow":  # for no call that this person could not have approved
        for_all = built_in or await incoming.caller.may(Right.ADMINISTER)
        decision = replace(decision, decision="allowed" if for_all else "allowed_if_held")
    incoming.write(questions.push_turn(incoming.place, decision))


async def on_choice(incoming: Incoming, name: str, pause: str, option: str) -> None:
    run, wait = await _waiting(incoming, name, pause)
    if int(option) >= wait.options:
        raise stale()
    asker = run.ask.author.id
    if asker < 0:  # asked in a chat's name, which no press carries
        await incoming.require(Right.MANAGE, asker)
    elif incoming.person.id != asker:
        raise Declined(t("Only the person who asked can answer."))
    incoming.write(questions.push_turn(incoming.place, answer(run, int(option))))


def answer(run: Run, given: int | str) -> Decide:
    """The decision for an option's index, or a typed text, at the run's present wait."""
    return Decide(run.ask.run, run.ask.place, run.pauses, "answered", given)


async def _waiting(incoming: Incoming, name: str, pause: str) -> tuple[Run, Waiting]:
    """A second press makes a second job, which finds the wait over and does nothing."""
    runs = await incoming.read(state.runs(incoming.place))
    run = runs.get(name)
    if not run or not isinstance(run.outcome, Waiting) or run.pauses != int(pause):
        raise stale()
    return run, run.outcome


def answer_in(ask: Ask, runs: Iterable[Run]) -> Decide | None:
    """If it is a typed answer, and its run still waits for one."""
    for run in runs:
        if isinstance(run.phase, Waiting) and ask.intent == intents.Answer(run.question, run.pauses):
            return answer(run, ask.content.own_words.strip())
    return None


async def copy_if_not_last(database: Database, run: Run, transcript: Sequence[Entry]) -> list[Entry]:
    """New entries belong to the last turn. So a run whose turn is no longer last goes on in a copy of it."""
    found = turns(transcript)
    if found and found[-1].question.id == run.question:
        return []
    return entries_of(await conversations.find_turn(database, run.ask.place, run.question))


async def left_to_another_process(journal: Journal, decision: Decide) -> bool:
    """Only the process that keeps a call open can send it a form's answers, so the job is offered around.

    True means that the job is finished here. If no other process takes it in time, that one has died.
    """
    turn = journal.turn
    entry = _entry_for(decision, turn.waits[0], journal.caller.options.timezone)
    if not (isinstance(entry, FormFilled) and entry.draft.outcome):
        return False
    needs = [turn.steps[-1].forms.get(call.id) for call in turn.open_calls]
    if not any(need and suspended.is_lost(need.form.suspended) for need in needs):
        return False
    if not decision.offered_since:
        offered = replace(decision, offered_since=time.time())
        await journal.lease.finish(*questions.put_next(journal.lease, dump_job(offered)))
        return True
    if abs(time.time() - decision.offered_since) < FINDING_SECONDS:
        raise NotNow(OFFER_SECONDS)
    return False


async def resume(journal: Journal, decision: Decide, copy: Sequence[Entry]) -> None:
    """The transcript has the copy already, and the history has not."""
    wait = journal.run.phase
    assert isinstance(wait, Waiting)
    need = journal.turn.waits[0]
    entry = _entry_for(decision, need, journal.caller.options.timezone)
    tidying = []
    if isinstance(need, FormNeeded) and isinstance(entry, FormFilled):
        tidying = _tidy_form(journal, replace(need, draft=entry.draft), decision)
    journal.transcript.append(entry)
    # The wait was a person's, so it counts neither as the run's time nor toward a notification.
    now = time.time()
    moved = journal.advance(
        Working(), started_at=now - wait.seconds, ask=replace(journal.run.ask, asked_at=now)
    )
    await journal.save([*copy, entry], *moved, *tidying)


def _tidy_form(journal: Journal, need: FormNeeded, decision: Decide) -> list[Write]:
    """Closes a finished form's private message. After a typed answer, the form goes on below that."""
    run = journal.run
    was_typed = decision.decision == "answered" and isinstance(decision.answer, str)
    if run.private_form:
        place = Place.private_chat(run.private_form.address)
        if need.draft.outcome:
            journal.run = replace(run, private_form=None)
            receipt = Post(forms.receipt(need), replaces=run.private_form, only_replace=True)
            return [outbox.post(place, receipt, droppable=False), private_forms.drop(run.ask)]
        if was_typed or decision.decision == "resent":
            journal.run = replace(run, private_form=None)
            return [outbox.delete(place, run.private_form), private_forms.drop(run.ask)]
    elif was_typed and run.card and run.ask.place.private:
        journal.run = replace(run, card=None, pages=tuple(page for page in run.pages if page != run.card))
        return [outbox.delete(run.ask.place, run.card)]
    return []


def _entry_for(decision: Decide, need: Wait, timezone: tzinfo | None) -> Entry:
    match decision.decision:
        case "answered" if isinstance(need, FormNeeded):
            given = decision.answer
            return answered(
                need, options(need.form, need.draft)[given] if isinstance(given, int) else given, timezone
            )
        case "denied" if isinstance(need, FormNeeded):
            return need.declined()
        case "resent" if isinstance(need, FormNeeded):
            return FormFilled(need.call_id, need.draft)
        case "answered" if isinstance(need, AnswerNeeded):
            return need.answered(waiting.chosen(need, decision.answer))
        case "expired" if not isinstance(need, ApprovalNeeded):
            return Halt("unanswered")
        case "stopped" | "expired":
            return Halt(decision.decision)
        case "allowed":
            return Verdict(need.call_id, True, rest_of_turn=True)
        case "allowed_if_held":
            return Verdict(need.call_id, True, rest_of_turn=True, only_held=True)
    return Verdict(need.call_id, decision.decision == "approved")


async def supersede(caller: Caller, run: Run, transcript: list[Entry] | None) -> list[Write]:
    """Forgets a run. If it waits, that ends, and its buttons go. With no transcript, its turn is erased."""
    writes = state.forget(run)
    wait = run.phase
    if not isinstance(wait, Waiting):
        return writes
    place = run.ask.place
    halt = Halt("superseded")
    askers_language = replace(caller, person=run.ask.author).language
    notice = "⏹ " + in_language(askers_language, lambda: _why_left(wait, halt))
    if transcript is None:  # the outbox is stored, so this must not quote what is erased
        first, *rest = [Text(notice)]
    else:
        entries = [*await copy_if_not_last(caller.runtime.database, run, transcript), halt]
        transcript += entries
        writes += conversations.append(place, entries, run.ask.owner)
        first, *rest = card.left_behind(last_turn(transcript), notice, caller.runtime.wording)
    if run.card:
        posts = [Post(first, replaces=run.card, only_replace=True), *map(Post, rest)]
        writes += [outbox.post(place, post, droppable=False) for post in posts]
    return writes


def _why_left(wait: Waiting, halt: Halt) -> str:
    if wait.options:
        return t("The conversation moved on, so I no longer need an answer.")
    return f"{wait.tool}: {card.explanation(halt)}"
