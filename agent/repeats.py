"""When the same call may be made again in a turn, and when that is a loop."""

from collections.abc import Sequence

from agent.tool import Tool
from agent.transcript import Call, Result, Step, Turn

MAX_IN_A_ROW = 3  # times that a call may bring nothing new before the tool use ends
MAX_CALLS = 10  # of one reply
OVERTAKEN = "Not run, as the user wrote again first. Make the call again if it is still wanted."
NOT_RUN = f"Not run: only {MAX_CALLS} calls of a reply are, so none from here on was. Ask again if need be."
NO_OUTPUT = "(no output)"
REPEATED = "You already made this call, and its result is above. Use it to answer, or do something else."


def barred(call: Call, tool: Tool, turn: Turn) -> bool:
    """Whether an earlier call with these arguments rules this one out."""
    *before, step = turn.steps
    if next(first for first in step.reply.calls if _same(first, call)) is not call:
        return True
    if any(step.verdicts.get(twin.id) is False for step in before for twin in _twins(call, step)):
        return True
    if any(twin.id in step.questions for step in before for twin in _twins(call, step)):
        return True  # the asker has answered that
    ran = _outcomes(call, before)
    writes = tool.writes or any(step.reply.carried and _twins(call, step) for step in before)
    if writes and any(not failed for _, failed in ran):
        return not (tool.repeatable and _perhaps_undone(call, before))
    if tool.repeatable:
        return False
    # It may have an effect. A failure may have left one, and only a result that changes shows a reader.
    runs = 1 if ran and ran[0][0] in (NO_OUTPUT, "null") else 2  # what returns nothing is no reader
    unchanging = len(set(ran)) == 1 and in_a_row(call, before) >= runs
    return unchanging or any(failed for _, failed in ran)


def nothing_new(call: Call, result: Result, turn: Turn) -> bool:
    """Whether the last step's call gave the same the time before, and nothing has moved since."""
    before = turn.steps[:-1]
    seen = {image for step in before for earlier in step.results.values() for image in earlier.images}
    if result.files or not seen.issuperset(result.images):
        return False
    return _outcomes(call, before)[-1:] == [(result.text, False)] and in_a_row(call, before) > 0


def looping(turn: Turn) -> bool:
    calls = turn.latest_steps[-1].reply.calls if turn.latest_steps else ()
    return any(in_a_row(call, turn.steps) >= MAX_IN_A_ROW for call in calls)


def in_a_row(call: Call, steps: Sequence[Step]) -> int:
    """The steps that made this call since any call's result last changed, or a new one had its effect."""
    count = 0
    for index, step in enumerate(steps):
        for other in step.reply.calls:
            if (result := step.results.get(other.id)) and result.text not in (REPEATED, NOT_RUN, OVERTAKEN):
                earlier = _outcomes(other, steps[:index])
                if earlier[-1][0] != result.text if earlier else other.id in step.started:
                    count = 0
        count += bool(_twins(call, step))
    return count


def _perhaps_undone(call: Call, steps: Sequence[Step]) -> bool:
    """Whether another tool has written since this call last did, as in remember, forget, remember."""
    for step in reversed(steps):
        wrote = [c for c in step.reply.calls if (r := step.results.get(c.id)) and r.writes and not r.failed]
        if any(_same(other, call) for other in wrote):
            break
        if any(other.tool != call.tool for other in wrote):
            return True
    return False


def _outcomes(call: Call, steps: Sequence[Step]) -> list[tuple[str, bool]]:
    """The text of each result that this call had, and whether it failed."""
    results = (step.results.get(twin.id) for step in steps for twin in _twins(call, step))
    return [
        (result.text, result.failed)
        for result in results
        if result and result.text not in (REPEATED, NOT_RUN, OVERTAKEN)
    ]


def _twins(call: Call, step: Step) -> list[Call]:
    return [other for other in step.reply.calls if _same(other, call)]


def _same(one: Call, other: Call) -> bool:
    return (one.tool, one.arguments) == (other.tool, other.arguments)
