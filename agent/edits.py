"""What a question that is asked again inherits from its earlier try: what was done cannot be taken back."""

from dataclasses import replace

from agent.guards import exposure
from agent.results import unknown_outcome
from agent.transcript import Call, Entry, Reply, Result, Started, Step, Turn, without_data
from agent.trust import Trust, mixed

EARLIER = "[This call is from an earlier try at this question. It still counts, so do not make it again.]"
EARLIER_FAILURE = "[This call is from an earlier try at this question.]"


def carried_over(turn: Turn, *, edited: bool = True) -> list[Entry]:
    """The entries to follow the new question: calls that had an effect or may have, and the remarks."""
    # The reads are gone, but what they said may live on in these calls' arguments.
    echoed: Trust = "model" if exposure.read_in(turn) == "model" else "unknown"
    undone = replaced_calls(turn)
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
                    note=EARLIER_FAILURE if result.failed else EARLIER,
                    trust=mixed(result.trust, echoed),
                    files=(),  # the person has them already
                    delivered=False,
                    images=without_data(result.images),
                    replaces=() if turn.succeeded else result.replaces,
                )
            )
    return [*entries, *turn.remarks]


def _effect(call: Call, step: Step) -> Result | None:
    """The call's result, unless it is known to have changed nothing."""
    result = step.results.get(call.id)
    started = call.id in step.started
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
    """The calls whose place later ones have taken. None has until the turn has succeeded.

    A call that the model makes again is wanted after all, whether or not it is run.
    """
    if not turn.succeeded:
        return []
    made: list[Call] = []
    replaced: list[Call] = []
    for step in turn.steps:
        for result in step.results.values():
            replaced += [old for old in made if any(old.same(each) for each in result.replaces)]
        made += [call for call, _ in step.successes]
    wanted = [call for step in present_try(turn) for call in step.reply.calls]
    return [call for call in made if _among(call, replaced) and not any(map(call.same, wanted))]


def _among(call: Call, calls: list[Call]) -> bool:
    """By identity, since two steps may hold equal calls."""
    return any(call is other for other in calls)
