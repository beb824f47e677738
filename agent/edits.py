"""What an edited question inherits from the turn that it replaces: what was done cannot be taken back."""

from dataclasses import replace

from agent import sight
from agent.calls import UNKNOWN_OUTCOME
from agent.transcript import Call, Entry, Reply, Result, Started, Step, Turn, without_data
from agent.trust import Trust, mixed

EARLIER = "[This call was made before the user edited the question. Do not make it again.]\n"


def carried_over(turn: Turn) -> list[Entry]:
    """To follow the new question: the calls that had an effect or may have, and the asker's remarks."""
    # The reads are gone, but what they said may live on in these calls' arguments.
    echoed: Trust = "model" if sight.read_in(turn) == "model" else "unknown"
    entries: list[Entry] = []
    for step in turn.steps:
        done = [(call, result) for call in step.reply.calls if (result := _effect(call, step))]
        if done:
            entries.append(Reply(calls=tuple(call for call, _ in done), carried=True))
        for call, result in done:
            text = result.text if step.reply.carried else EARLIER + result.text
            trust, images = mixed(result.trust, echoed), without_data(result.images)
            entries += [Started(call.id)] if call.id in step.started else []
            # Without its files, which the person has already.
            entries.append(replace(result, text=text, trust=trust, files=(), images=images))
    return [*entries, *turn.remarks]


def _effect(call: Call, step: Step) -> Result | None:
    """The call's result, unless it is known to have changed nothing."""
    result, started = step.results.get(call.id), call.id in step.started
    if started and (not result or (result.failed and result.text == UNKNOWN_OUTCOME)):
        return Result(call.id, UNKNOWN_OUTCOME, failed=True, trust="model", writes=None)
    return result if result and result.writes is not False and (started or not result.failed) else None
