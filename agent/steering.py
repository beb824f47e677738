"""What a model may do unasked while it reads words that are not the asker's, which may be steering it."""

from collections.abc import Mapping
from itertools import takewhile

from agent.tool import Context, Tool
from agent.transcript import AnswerNeeded, Call, FormNeeded, Turn

MAX_ADDITIONS = 5  # in a turn, unasked


def holds(call: Call, tools: Mapping[str, Tool], turn: Turn, context: Context) -> bool:
    """Whether the call must wait for the asker because of what is in view."""
    tool = tools[call.tool]
    if context.in_view == "model" or not tool.guarded:
        return False
    if context.in_view == "unknown" and callable(tool.approval):
        return False  # its own rule has let it pass, and must not leave it worse off than no rule
    if tool.writes:
        only_adds = tool.adds(call.arguments) if callable(tool.adds) else tool.adds
        return not only_adds or _writes_before(call, tools, turn) >= MAX_ADDITIONS
    if context.in_view == "unknown":  # or tools that declare nothing could never follow one another
        return False
    if tool.writes is None:
        return True
    if tool.trust == "model":  # it reaches nobody, so an address in its arguments does no harm
        return False
    from agent.guards import provenance  # here, since it imports an HTTP client

    given = provenance.addresses(call.arguments)
    return not all(provenance.may_open(url, context.transcript) for url in given)


def why_waiting(turn: Turn) -> str:
    """What a paused turn waits for, worded for the author of a program that settles no waits."""
    wait = turn.waits[0]
    if isinstance(wait, AnswerNeeded):
        return (
            f"The model asks: {wait.question} ({' / '.join(wait.options)}) To answer, add "
            "last_turn(transcript).waits[0].answered(text) to the transcript and call Agent.run."
        )
    if isinstance(wait, FormNeeded):
        return (
            f"{wait.form.source} asks: {wait.form.message} To answer, add accepted(values) or declined() "
            "of last_turn(transcript).waits[0] to the transcript and call Agent.run. "
            "An Agent with attended=False declines at once."
        )
    call = turn.awaiting_verdict[0]
    waits = f"The call of {call.tool} waits for approval"
    verdict = "add a Verdict to the transcript and call Agent.run"
    if wait.again:
        return (
            f"{waits}, since it was made before and may have an effect. To decide, {verdict}. "
            "If the tool only reads, declare it with writes=False."
        )
    if not wait.held:
        return f"{waits}. To decide, {verdict}."
    return (
        f"{waits}, since the model has read text that the asker did not write. To decide, {verdict}. "
        "To avoid the wait, start a new transcript, or declare the tool with writes=False if it only reads, "
        "or with guarded=False if any text may set it off. If that text came from a tool of yours that "
        'returns nobody else\'s words, declare that tool with trust="model".'
    )


def refused(turn: Turn) -> bool:
    """Whether a held call was denied. That stands for all later ones, so that nobody can be worn down."""
    return any(step.verdicts.get(call_id) is False for step in turn.steps for call_id in step.held_call_ids)


def changes(turn: Turn) -> list[tuple[Call, int]]:
    """Each call that changed something, and each that may have and ran again, with the number of its runs."""
    ran = [
        (call, result) for step in turn.steps for call, result in step.successes if result.writes is not False
    ]
    changed: list[tuple[Call, int]] = []
    for call, result in ran:
        runs = [other for other, _ in ran if other.same(call)]
        already_listed = any(call.same(other) for other, _ in changed)
        if result.writes:
            changed.append((call, 1))
        elif len(runs) > 1 and not already_listed:
            changed.append((call, len(runs)))
    return changed


def _writes_before(call: Call, tools: Mapping[str, Tool], turn: Turn) -> int:
    """The number of the turn's writes that are done, or are ahead of this call in its reply."""
    done = sum(1 for step in turn.steps for _, result in step.successes if result.writes)
    ahead = takewhile(lambda other: other is not call, turn.open_calls)
    return done + sum(1 for other in ahead if other.tool in tools and tools[other.tool].writes)
