"""Whose words the model has before it, beside the asker's. `agent.steering` draws the consequences."""

from collections.abc import Sequence

from agent.context import window
from agent.transcript import Entry, Summary, Turn, last_turn, turns
from agent.trust import Trust, mixed


def in_view(transcript: Sequence[Entry], history: int) -> Trust:
    """In the last turn, and in all that a request may carry of the others in `history` tokens."""
    summary, found = _unsummarised(transcript)
    last = last_turn(transcript)
    kinds = [summary, read_in(last)]
    for back, turn in enumerate(reversed([t for t in window.current_turns(found) if t is not found[-1]])):
        kind = mixed(read_in(turn), "model" if turn.question.same_asker(last.question) else "unknown")
        if back and history >= 0:  # the turn before is shortened, but never left out
            question, *_, answer = window.past(turn, 0)  # the least that it takes
            history -= window.size([question, answer])
        kinds.append("unknown" if history < 0 and kind != "model" else kind)  # later answers may quote it
    return mixed(*kinds)


def retold(entries: Sequence[Entry]) -> Trust:
    """In a summary of all but the last turn. It is asked to keep requests, so it keeps their trust too."""
    summary, found = _unsummarised(entries)
    told = [turn for turn in window.current_turns(found) if turn is not found[-1]]
    shared: Trust = "unknown" if any(turn.question.author for turn in told) else "model"
    return mixed(summary, shared, *map(read_in, told))


def _unsummarised(transcript: Sequence[Entry]) -> tuple[Trust, list[Turn]]:
    """The trust of the latest summary, and the turns after it."""
    text, start = window.unsummarised(transcript)
    summary = transcript[start - 1] if text else None
    return summary.trust if isinstance(summary, Summary) else "model", turns(transcript[start:])


def read_in(turn: Turn) -> Trust:
    results = (result.trust for step in turn.steps for result in step.results.values())
    return mixed("outside" if turn.question.images else turn.question.trust, *results)
