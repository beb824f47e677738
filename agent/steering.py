"""What a model may do unasked while it reads words that are not the asker's, which may be steering it."""

from collections.abc import Iterator, Mapping
from itertools import takewhile

from agent.tool import Context, Tool
from agent.transcript import AnswerNeeded, Call, Result, Turn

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
    from agent.guards.provenance import addresses, may_open

    given = addresses(call.arguments) if tool.trust != "model" else ()
    return not all(may_open(url, context.transcript) for url in given)


def why_waiting(turn: Turn) -> str:
    """For the author of a program that gives no verdicts and no answers."""
    if isinstance(wait := turn.waits[0], AnswerNeeded):
        return (
            f"The model asks: {wait.question} ({' / '.join(wait.options)}) To answer, add "
            "last_turn(transcript).waits[0].answered(text) to the transcript and call Agent.run."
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
    """One denial stands for all that the turn would have held, so that nobody can be worn down."""
    return any(step.verdicts.get(name) is False for step in turn.steps for name in step.held_call_ids)


def changes(turn: Turn) -> list[tuple[Call, int]]:
    """Each call that changed something, and each that may have and ran again, with the number of its runs."""
    ran = [(call, result) for call, result in _worked(turn) if result.writes is not False]
    made = [(call.tool, call.arguments) for call, _ in ran]
    return [
        (call, 1 if result.writes else made.count(made[n]))
        for n, (call, result) in enumerate(ran)
        if result.writes or (made.count(made[n]) > 1 and made.index(made[n]) == n)
    ]


def _worked(turn: Turn) -> Iterator[tuple[Call, Result]]:
    for step in turn.steps:
        for call in step.reply.calls:
            if (result := step.results.get(call.id)) and not result.failed:
                yield call, result


def _writes_before(call: Call, tools: Mapping[str, Tool], turn: Turn) -> int:
    """Those that are done, and those ahead of it in its reply."""
    ahead = takewhile(lambda other: other is not call, turn.open_calls)
    done = sum(bool(result.writes) for _, result in _worked(turn))
    return done + sum(bool(tools[other.tool].writes) for other in ahead if other.tool in tools)
