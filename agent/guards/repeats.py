"""When the same call may be made again in a turn, and when that is a loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from agent.tool import Tool
from agent.transcript import Call, Reply, Result, Step, Turn

MAX_IN_A_ROW = 3  # times that a call may bring nothing new before the tool use ends

# "remind" refuses a call with an effect, and tells the model that a person is asked if it insists.
Ruling: TypeAlias = Literal["run", "refuse", "remind", "ask"]


@dataclass(frozen=True, slots=True)
class _Run:
    """An earlier run of a call."""

    reply: Reply
    result: Result


def ruling(call: Call, tool: Tool, turn: Turn) -> Ruling:
    """What becomes of a call of the last step, given the turn's earlier calls."""
    *before, step = turn.steps
    if _same_calls(call, step, tool)[0] is not call or _settled_by_a_person(call, tool, before):
        return "refuse"
    runs = _runs(call, before, tool)
    if tool.writes is False:
        return "run" if tool.repeatable or not _tried_in_vain(call, before) else "refuse"
    if tool.repeatable:
        runs = [run for run in runs if not run.result.failed]
    if tool.name in turn.may_repeat or (tool.repeatable and _perhaps_undone(call, before)):
        return "run"
    if not runs:
        return "ask" if _redoes_a_finished_job(tool, before) else "run"
    if _likely_wanted(runs[-1], tool) or _was_reminded(call, tool, before):
        return "ask"
    return "remind"


def _settled_by_a_person(call: Call, tool: Tool, steps: Sequence[Step]) -> bool:
    """Whether someone has denied this call, declined its form, or answered the question that it asks."""
    return any(
        step.verdicts.get(other.id) is False
        or other.id in step.questions
        or (other.id in step.forms and step.forms[other.id].draft.outcome == "declined")
        for step in steps
        for other in _same_calls(call, step, tool)
    )


def _tried_in_vain(call: Call, steps: Sequence[Step]) -> bool:
    """Whether a read that is not free to repeat, such as a paid one, has failed or keeps giving the same."""
    results = [run.result for run in _runs(call, steps)]
    unchanging = len({result.text for result in results}) == 1 and in_a_row(call, steps) >= 2
    return unchanging or any(result.failed for result in results)


def _likely_wanted(last: _Run, tool: Tool) -> bool:
    """Whether a repeat is probably meant.

    A question is asked again to get past a failure, and a tool that declares nothing may be polled.
    """
    if last.reply.carried:
        return last.result.failed
    return tool.writes is None and not last.result.failed


def _was_reminded(call: Call, tool: Tool, steps: Sequence[Step]) -> bool:
    """Whether the model was told, the last time that it made this call, that it had made it before."""
    for step in reversed(steps):
        if same := _same_calls(call, step, tool):
            result = step.results.get(same[0].id)
            return result is not None and result.status == "repeated"
    return False


def _redoes_a_finished_job(tool: Tool, steps: Sequence[Step]) -> bool:
    """Whether the same question was answered with this tool. The call is then likely the old one again."""
    if tool.adds:
        return False
    return any(
        call.tool == tool.name and not step.results[call.id].failed
        for step in steps
        if step.reply.answered
        for call in step.reply.calls
    )


def nothing_new(call: Call, result: Result, turn: Turn) -> bool:
    """Whether the last step's call gave the same the time before, and nothing has moved since."""
    before = turn.steps[:-1]
    seen = {image for step in before for earlier in step.results.values() for image in earlier.images}
    if result.files or not seen.issuperset(result.images):
        return False
    runs = _runs(call, before)
    if not runs:
        return False
    last = runs[-1].result
    return not last.failed and last.text == result.text and in_a_row(call, before) > 0


def looping(turn: Turn) -> bool:
    """Whether a call of the last step has brought nothing new too many times in a row."""
    calls = turn.latest_steps[-1].reply.calls if turn.latest_steps else ()
    return any(in_a_row(call, turn.steps) >= MAX_IN_A_ROW for call in calls)


def in_a_row(call: Call, steps: Sequence[Step]) -> int:
    """The steps that made this call since any call's result last changed, or a new one had its effect."""
    count = 0
    for index, step in enumerate(steps):
        if any(_brought_news(other, step, steps[:index]) for other in step.reply.calls):
            count = 0
        if _same_calls(call, step) and not step.reply.carried:
            count += 1
    return count


def _brought_news(call: Call, step: Step, before: Sequence[Step]) -> bool:
    result = step.results.get(call.id)
    if not result or not result.began:
        return False
    if step.verdicts.get(call.id):  # a person wanted it, even if it gave the same
        return True
    runs = _runs(call, before)
    return runs[-1].result.text != result.text if runs else call.id in step.started


def _perhaps_undone(call: Call, steps: Sequence[Step]) -> bool:
    """Whether another tool has written since this call last did, as in remember, forget, remember."""
    for step in reversed(steps):
        wrote = [other for other, result in step.successes if result.writes]
        if any(map(call.same, wrote)):
            return False
        if any(other.tool != call.tool for other in wrote):
            return True
    return False


def _runs(call: Call, steps: Sequence[Step], tool: Tool | None = None) -> list[_Run]:
    """The times that the same call reached its tool in these steps."""
    runs = []
    for step in steps:
        for other in _same_calls(call, step, tool):
            result = step.results.get(other.id)
            if result and result.began:
                runs.append(_Run(step.reply, result))
    return runs


def _same_calls(call: Call, step: Step, tool: Tool | None = None) -> list[Call]:
    """The step's calls that are the same as this one. With its tool, those that mean the same."""
    others = [other for other in step.reply.calls if other.tool == call.tool]
    if not tool:
        return [other for other in others if other.arguments == call.arguments]
    return [other for other in others if _meaning(other, tool) == _meaning(call, tool)]


def _meaning(call: Call, tool: Tool) -> dict[str, Any]:
    """Its arguments without those that only state a default, and with 7, 7.0 and "7" alike."""
    properties = tool.parameters.get("properties", {})
    meaning = {}
    for name, value in call.arguments.items():
        schema = properties.get(name)
        default = schema.get("default") if isinstance(schema, dict) else None
        if value is not None and _comparable(value) != _comparable(default):
            meaning[name] = _comparable(value)
    return meaning


def _comparable(value: Any) -> Any:
    return str(value).removesuffix(".0") if type(value) in (int, float) else value
