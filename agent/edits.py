"""What a question that is asked again inherits from its earlier try: what was done cannot be taken back."""

from dataclasses import replace

from agent.guards import exposure
from agent.results import cut_off_at_form, unknown_outcome
from agent.transcript import Call, Entry, Reply, Result, Started, Step, Turn, without_data
from agent.trust import Trust, mixed

EARLIER = "[This call is from an earlier try at this question. It still counts, so do not make it again.]"
EARLIER_FAILURE = "[This call is from an earlier try at this question.]"
GIVING_WAY = (
    "[This call is from an earlier try at this question. A later call takes its place, "
    "so your answer will undo it. To keep it, make it again.]"
)


def carried_over(turn: Turn, *, edited: bool = True) -> list[Entry]:
    """The entries to follow the new question: calls that had an effect or may have, and the remarks."""
    # The reads are gone, but what they said may live on in these calls' arguments.
    echoed: Trust = "model" if exposure.read_in(turn) == "model" else "unknown"
    undone = replaced_calls(turn)
    leaving = [] if turn.succeeded else _giving_way(turn)
    entries: list[Entry] = []
    for step in turn.steps:
        effects = [(call, _effect(call, step)) for call in step.reply.calls]
        done = [(call, result) for call, result in effects if result and not _among(call, undone)]
        if done:
            answered = not edited and (step.reply.answered or turn.succeeded)
            entries.append(Reply(calls=tuple(call for call, _ in done), carried=True, answered=answered))
        for call, result in done:
            if call.id in step.started:
                entries.append(Started(call.id))
            entries.append(
                replace(
                    result,
                    note=GIVING_WAY if _among(call, leaving) else _note_on(result),
                    trust=mixed(result.trust, echoed),
                    files=(),  # the person has them already
                    delivered=False,
                    images=without_data(result.images),
                    replaces=tuple(old for old in result.replaces if any(map(old.same, leaving))),
                )
            )
    return [*entries, *turn.remarks]


def _note_on(result: Result) -> str:
    return EARLIER_FAILURE if result.failed else EARLIER


def _effect(call: Call, step: Step) -> Result | None:
    """The call's result, unless it is known to have changed nothing."""
    result = step.results.get(call.id)
    started = call.id in step.started
    if started and step.stands_at_a_form(call):
        return cut_off_at_form(call)
    if started and (not result or (result.status == "unknown" and result.writes is False)):
        return replace(unknown_outcome(call), writes=None)
    if not result or not result.began or result.writes is False:
        return None
    return result if started or not result.failed else None


def present_try(turn: Turn) -> list[Step]:
    """The steps that the model has taken since the asker last edited, retried or added to the question."""
    ends = [number for number, step in enumerate(turn.steps, 1) if step.reply.carried or step.remarks]
    return turn.steps[max(ends, default=0) :]


def replaced_calls(turn: Turn) -> list[Call]:
    """The calls whose place later ones have taken. None has until the turn has succeeded."""
    return _giving_way(turn) if turn.succeeded else []


def _giving_way(turn: Turn) -> list[Call]:
    """The calls that later ones replace. One that the model makes again stays, run or not."""
    made: list[Call] = []
    leaving: list[Call] = []
    for step in turn.steps:
        for result in step.results.values():
            leaving += [old for old in made if any(map(old.same, result.replaces))]
        leaving = [old for old in leaving if not any(map(old.same, step.reply.calls))]
        made += [call for call, _ in step.successes]
    return [call for call in made if _among(call, leaving)]


def _among(call: Call, calls: list[Call]) -> bool:
    """By identity, since two steps may hold equal calls."""
    return any(call is other for other in calls)
